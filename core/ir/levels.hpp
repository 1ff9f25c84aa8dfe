// Finds how much is known of each value, where values flow through branches and around loops.
#pragma once

#include "ir/kernel.hpp"

#include <functional>

namespace cubist::ir {

/// For each value.
using Levels = std::vector<u8>;

struct LevelRules {
  u8 lowest, highest;
  /// Whether a region's results are also no higher than the conditions that choose among them.
  bool follows_conditions;
  /// Of the results of an op without regions. It must not rise when its operands fall.
  std::function<u64(const Op&, const Levels&)> of_plain_op;
};

/// The highest levels that the rules allow, in a kernel with flat exits. A region's result or
/// parameter is no higher than any value that it may take.
Levels find_levels(const Kernel& kernel, const LevelRules& rules);

}  // namespace cubist::ir
