#pragma once

#include "adapter.hpp"

#include <cubist/abi/plugin.h>

namespace cubist::vulkan {

/// The cooperative matrices that the device lists and that planes of this size can use, the best
/// first. They have no layouts yet.
std::vector<cubist_matrix_shape> usable_shapes(const Adapter& adapter, std::uint32_t plane_dim);
/// Those that can do without layouts, with some in which a unit reads its sums from a tile in runs.
std::vector<cubist_matrix_shape> opaque_shapes(const Adapter& adapter, std::uint32_t plane_dim);

}  // namespace cubist::vulkan
