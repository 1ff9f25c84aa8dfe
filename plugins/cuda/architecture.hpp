#pragma once

#include <cstdint>
#include <string_view>

namespace cubist::cuda {

/// Turing, whose planes were among the first to schedule their units independently.
inline constexpr std::uint32_t min_architecture = 75;
/// The one that has `wgmma` and `setmaxnreg`.
inline constexpr std::uint32_t hopper = 90;

struct Architecture {
  /// 90 for compute capability 9.0.
  std::uint32_t number;
  /// The lowest that knows it, as 78 for 7.8. A driver refuses versions newer than itself.
  std::uint32_t ptx_version;
  std::uint32_t max_shared_kib;
};

/// The versions of PTX that brought conversions of 8-bit floats to sm_89, and their products to
/// planes. The second also lets a group multiply signed bytes by unsigned ones.
inline constexpr std::uint32_t fp8_conversion_version = 81, fp8_mma_version = 84;
/// The newest that the plugin writes.
inline constexpr std::uint32_t latest_ptx_version = 87;

/// The newest PTX that a driver takes, up to the latest above. `cuda` is 12040 for CUDA 12.4.
std::uint32_t ptx_version_of(int cuda);

/// The latest known one up to that number, since PTX runs on every later architecture too.
Architecture nearest(std::uint32_t number);
/// Of a name such as "sm_90"; 0 if it is none.
std::uint32_t architecture_of(std::string_view name);

}  // namespace cubist::cuda
