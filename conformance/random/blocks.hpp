// Random programs on blocks. All their numbers are small and whole, so every device must give the
// very same results.
#pragma once

#include <cubist/cubist.hpp>

namespace cubist::conformance::random {

/// All that the seed's program writes. It throws `unsupported` if its blocks do not fit the device.
std::vector<f32> run_block_program(const Device& device, u32 seed);

}  // namespace cubist::conformance::random
