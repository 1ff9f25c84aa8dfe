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

}  // namespace cubist::bench
