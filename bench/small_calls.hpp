#pragma once

#include "runtime.hpp"

#include <utility>
#include <vector>

namespace cubist::bench {

/// The host's time for a bare launch, and for a small call of each family of the library.
std::vector<std::pair<std::string, Figure>> time_small_calls(const std::string& device_id);

}  // namespace cubist::bench
