// The cooperative matrices that a device multiplies.
#pragma once

#include "device.hpp"

namespace cubist::vulkan {

/// Those that work in the target's planes and whose layouts could be found, the largest first.
std::vector<cubist_matrix_shape> measure_shapes(const Device& device, spirv::Target target);

}  // namespace cubist::vulkan
