#pragma once

#include "program.hpp"

#include <cubist/abi/ir.h>

namespace cubist::reference {

/// Turns regions into jumps and vectors into scalars. It neither drops nor reorders an op.
Program compile(const cubist_kernel& kernel);

}  // namespace cubist::reference
