#pragma once

#include "program.hpp"

#include <cubist/abi/ir.h>

namespace cubist::reference {

/// All but the ops of hardware that it lacks.
bool is_interpreted(Opcode code);

/// Turns regions into jumps and vectors into scalars. It neither drops nor reorders an op.
Program compile(const cubist_kernel& kernel);

}  // namespace cubist::reference
