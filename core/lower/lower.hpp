#pragma once

#include "lower/target.hpp"

namespace cubist::lower {

/// Optimises a verified kernel and fits it to the target. Afterwards it holds only ops that the
/// target takes; for one that takes traced IR it is only checked. Throws `unsupported` where the
/// target lacks a feature or a limit is exceeded.
void lower(ir::Kernel& kernel, const Target& target);

}  // namespace cubist::lower
