#pragma once

#include "workload.hpp"

#include <cubist/host.hpp>

namespace cubist::bench {

/// Of bounds.
enum class Checks : u8 { on, off };

/// Cubist's side of a workload.
Timer our_timer(const Device& device, const Workload& workload, Checks checks = Checks::on);

}  // namespace cubist::bench
