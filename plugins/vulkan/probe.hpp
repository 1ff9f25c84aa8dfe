// What no query tells, and only running a shader shows.
#pragma once

#include "adapter.hpp"

namespace cubist::vulkan {

struct Behaviour {
  /// Vulkan leaves it open whether Fma rounds once, but promises that it always does the same.
  bool fuses_f32 = false;
  bool fuses_f64 = false;
  /// Empty, unless it is wrong.
  std::string fault;
};

/// Runs once for each device in a process.
Behaviour probe(VkPhysicalDevice physical);

}  // namespace cubist::vulkan
