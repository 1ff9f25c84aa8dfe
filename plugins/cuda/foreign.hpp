#pragma once

#include "device.hpp"

namespace cubist::cuda {

/// Memory that the plugin did not allocate. Ordinary host memory is pinned for as long as it lives.
cubist_memory wrap(const Context& context, void* pointer, std::uint64_t bytes, bool is_on_host);

}  // namespace cubist::cuda
