#pragma once

#include "random/values.hpp"

namespace cubist::conformance::random {

/// A chain of integer ops on positions and small numbers, with branches on comparisons between
/// them. The compiler knows the ranges of such values, and folds what those decide.
void compute_in_ranges(Values& values, Dice& dice);

}  // namespace cubist::conformance::random
