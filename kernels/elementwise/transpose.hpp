#pragma once

#include <cubist/host.hpp>

namespace cubist::kernels {

/// Copies through shared memory, if the two tensors lie in memory along different axes, and says
/// whether it did. They hold unsigned integers, in one shape.
bool copy_by_tiles(const AnyTensorBuffer& x, const AnyTensorBuffer& out);

}  // namespace cubist::kernels
