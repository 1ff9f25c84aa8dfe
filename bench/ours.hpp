#pragma once

#include "workload.hpp"

#include <cubist/host.hpp>

namespace cubist::bench {

/// Cubist's side of a workload.
Timer our_timer(const Device& device, const Workload& workload);

}  // namespace cubist::bench
