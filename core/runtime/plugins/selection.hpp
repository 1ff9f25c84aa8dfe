// Picks a device, and starts no more plugins than that needs. Both calls throw `no_device`, with
// the reason for each device and plugin, rather than settle for another.
#pragma once

#include "runtime/plugins/registry.hpp"

namespace cubist::runtime {

struct Selection {
  ListedDevice device;
  std::string reason;
};

Selection select_device(Registry& registry);

/// By "cuda:1", or by "cuda" for that plugin's best.
ListedDevice find_device(Registry& registry, std::string_view id);

}  // namespace cubist::runtime
