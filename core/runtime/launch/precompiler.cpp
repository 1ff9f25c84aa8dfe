#include "runtime/launch/precompiler.hpp"

#include <cubist/sdk/host_limits.hpp>

#include <algorithm>
#include <thread>

namespace cubist::runtime {

void Precompiler::add(Launch& launch) {
  const CompiledKernel named{.name = launch.source.name()};
  leave_unfilled(launch.accesses.touches(), &named);
  const bool is_general = launch.accesses.touches().empty();
  std::vector<u64> key = is_general ? launch.general_key() : launch.key.copy();
  if (!keys_.insert(key).second) return;
  if (is_general) launch.generalise();
  jobs_.push_back({std::move(key), trace_of(launch), launch.arguments.plain.hides_pointer(),
                   is_general, is_optional_});
}

void Precompiler::leave_unfilled(std::span<const Touch> touches, const CompiledKernel* kernel) {
  put_off_.add(touches, kernel == nullptr && touches.size() == 1);
  for (const Touch& touch : touches) {
    if (!touch.is_written || !made_.contains(*touch.allocation)) continue;
    (*touch.allocation)->unfilled.add(touch.offset, touch.bytes, number_of(kernel));
  }
}

bool Precompiler::admits(std::span<const Touch> touches) {
  const bool can_run = std::ranges::all_of(touches, [&](const Touch& touch) {
    const Allocation& allocation = **touch.allocation;
    if (touch.is_written) return made_.contains(*touch.allocation);
    return !allocation.unfilled && !allocation.first_writes.is_waiting(touch.offset, touch.bytes);
  });
  if (!can_run) leave_unfilled(touches, nullptr);
  return can_run;
}

void Precompiler::add_optional(detail::Action<> work) {
  const bool before = std::exchange(is_optional_, true);
  try {
    work();
  } catch (...) {
    is_optional_ = before;
    throw;
  }
  is_optional_ = before;
}

void Precompiler::compile() {
  std::atomic<std::size_t> next = 0;
  std::vector<std::exception_ptr> failures(jobs_.size());
  const auto work = [&] {
    for (std::size_t i = next++; i < jobs_.size(); i = next++) {
      Job& job = jobs_[i];
      try {
        auto kernel = load(device_, std::move(job.traced));
        device_.kernels().keep(job.key, {.kernel = std::move(kernel),
                                         .is_unsteady = job.is_unsteady,
                                         .is_general = job.is_general});
      } catch (...) {
        if (!job.is_optional) failures[i] = std::current_exception();
      }
    }
  };
  {
    const std::size_t count = std::min<std::size_t>(sdk::HostLimits().core_count(), jobs_.size());
    std::vector<std::jthread> helpers;
    try {
      while (helpers.size() + 1 < count) helpers.emplace_back(work);
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): fewer threads do it all
    }
    work();
  }
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace cubist::runtime
