// The runtime's own costs, which have a target and no peer.
#pragma once

#include <string>

namespace cubist::bench {

struct Figure {
  double microseconds;
  std::string remark;
};

/// Of allocating a buffer and freeing it.
Figure time_allocation(const std::string& device_id);
/// Of each of 50 kernels, where the disk cache has them.
Figure time_restart(const std::string& device_id);
/// Of each of a million allocations and launches, by 8 threads.
Figure time_threads(const std::string& device_id);
/// Of compiling a kernel of 10,000 ops, for the slowest of a few kinds.
Figure time_large_kernel(const std::string& device_id);
/// The processor time that the process takes in a second without work.
Figure time_idle(const std::string& device_id);

}  // namespace cubist::bench
