// The schedule that keeps each block in memory, and makes a nest of loops of each op.
#pragma once

#include "lower/target.hpp"

namespace cubist::schedule::memory {

/// A cube becomes one plane, whose lanes lie along the rows. For a checker it stays one unit, and
/// each op is done in the plainest way.
void schedule(ir::Kernel& kernel, const lower::Target& target);

}  // namespace cubist::schedule::memory
