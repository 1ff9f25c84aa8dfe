#pragma once

#include "common/layout.hpp"

namespace cubist::kernels {

/// Copies through shared memory, if the two tensors lie in memory along different axes, and says
/// whether it did. They hold unsigned integers, in one shape, and are merged.
bool copy_by_tiles(const Strided& x, const Strided& out);

}  // namespace cubist::kernels
