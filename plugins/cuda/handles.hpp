// The ABI's handles that stand over several parts of the plugin.
#pragma once

#include "queue.hpp"

struct cubist_queue : cubist::cuda::Queue {
  using Queue::Queue;
};

struct cubist_device {
  explicit cubist_device(std::uint32_t index) : context(index), queue(context) {}

  cubist::cuda::Context context;
  cubist_queue queue;
};

namespace cubist::cuda {

/// The plugin's `extension`.
const void* find_extension(const char* name, std::uint32_t version);

}  // namespace cubist::cuda
