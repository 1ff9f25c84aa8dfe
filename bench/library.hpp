#pragma once

#include "job.hpp"
#include "oracle.hpp"
#include "workload.hpp"

namespace cubist::bench {

/// A job's random tensors, the library's call on them, and what that must give.
struct Work {
  std::function<void()> run;
  std::vector<std::pair<AnyTensorBuffer, oracle::Oracle>> results;
  std::vector<AnyTensorBuffer> inputs{};
};

ElementType type_named(const std::string& name);
Work work_for(const Device& device, const Job& job);
/// Spoils the results, has `run` write them, and throws if they are wrong.
void check(const Job& job, const Work& work, const std::function<void()>& run);

/// The kernel library's side of a job. It throws if the result is wrong.
Timer library_timer(const Device& device, const Job& job);

}  // namespace cubist::bench
