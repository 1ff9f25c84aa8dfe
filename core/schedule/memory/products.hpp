// Products of blocks in memory: a few rows at a time pass a packed panel, with their sums in
// registers.
#pragma once

#include "schedule/memory/factors.hpp"

namespace cubist::schedule::memory {

/// Stores `a * b`, plus `start` if there is one. That may be the result's own home.
void multiply(Writer& out, const Method& method, const Factor& a, const Factor& b,
              const std::optional<Home>& start, const Home& result);

}  // namespace cubist::schedule::memory
