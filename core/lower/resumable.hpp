#pragma once

#include "lower/target.hpp"

namespace cubist::lower {

/// Makes every barrier uniform. The kernel becomes a loop of rounds: in each, a unit runs until it
/// reaches a `sync_cube`, a `barrier_poll` that fails or its end, and then the whole cube syncs.
/// Takes an optimised kernel whose barriers say how they are reached.
void make_resumable(ir::Kernel& kernel, const Target& target);

}  // namespace cubist::lower
