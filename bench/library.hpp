#pragma once

#include "job.hpp"
#include "workload.hpp"

#include <cubist/host.hpp>

namespace cubist::bench {

/// The kernel library's side of a job. It throws if the result is wrong.
Timer library_timer(const Device& device, const Job& job);

}  // namespace cubist::bench
