#pragma once

#include "lower/target.hpp"

namespace cubist::lower::math {

/// Turns `pow` and `powi` with a constant exponent from -1 to 4 into products or a quotient.
void expand_small_powers(ir::Kernel& kernel, const Target& target);

}  // namespace cubist::lower::math
