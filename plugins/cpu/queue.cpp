#include "queue.hpp"

#include <cubist/sdk/float_environment.hpp>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

namespace cubist::cpu {

Queue::~Queue() {
  Lock lock(mutex_);
  is_closing_ = true;
  work_arrived_.notify_one();
  work_finished_.wait(lock, [&] { return !has_thread_; });
}

void Queue::run(const Command& command) {
  if (command.action) return command.action();
  if (command.program == nullptr) {
    std::memcpy(command.to, command.from, command.bytes);
    return;
  }
  const auto run_cubes = [&command](std::uint64_t first, std::uint64_t end, Scratch& scratch) {
    const sdk::DefaultFloatEnvironment for_kernels;
    scratch.lend(*command.program, [&](std::byte* memory) {
      const auto [width, height, depth] = command.cube_count;
      while (first < end) {
        const std::uint64_t row = first / width, x = first % width;
        const std::uint64_t length = std::min(width - x, end - first);
        command.program->run(command.arguments.data(), memory, static_cast<std::uint32_t>(x),
                             static_cast<std::uint32_t>(x + length),
                             static_cast<std::uint32_t>(row % height),
                             static_cast<std::uint32_t>(row / height), command.streams ? 1 : 0);
        first += length;
      }
    });
    // Streaming stores are not ordered by a release.
    if (command.streams) std::atomic_thread_fence(std::memory_order_seq_cst);
  };
  const auto [x, y, z] = command.cube_count;
  const std::uint64_t count = std::uint64_t{x} * y * z;
  count == 1 ? run_cubes(0, 1, scratch_) : crew_.spread(count, scratch_, run_cubes);
}

template <class Fill>
void Queue::submit(const Fill& fill) {
  Lock lock(mutex_);
  work_finished_.wait(lock, [&] { return submitted_ - finished_ < ring_size; });
  if (commands_.empty()) commands_.resize(ring_size);
  Command& command = commands_[submitted_ % ring_size];
  command.action = nullptr;
  fill(command);
  // A second piece of work shows that the caller is not just about to wait.
  const bool wakes = ++submitted_ - finished_ == 2 || std::exchange(is_asleep_, false);
  if (!has_thread_) has_thread_ = crew_.start_thread([this] { serve(); });
  if (!has_thread_) {
    work_finished_.wait(lock, [&] { return !is_running_; });
    return run_until(submitted_, lock);
  }
  lock.unlock();
  if (wakes) work_arrived_.notify_one();
}

void Queue::copy(void* to, const void* from, std::uint64_t bytes) {
  submit([&](Command& command) {
    command.program = nullptr;
    command.to = to;
    command.from = from;
    command.bytes = bytes;
  });
}

void Queue::call(std::function<void()> action) {
  submit([&](Command& command) { command.action = std::move(action); });
}

void Queue::await(std::uint64_t ticket) {
  Lock lock(mutex_);
  work_arrived_.notify_one();
  work_finished_.wait(lock, [&] { return finished_ >= ticket; });
}

void Queue::launch(const cubist_launch& launch) {
  submit([&](Command& command) {
    command.program = launch.program;
    // Such a result would be gone from the cache before anything could read it.
    command.streams = std::any_of(launch.ranges, launch.ranges + launch.range_count,
                                  [&](const cubist_range& range) {
                                    return range.is_written != 0 && range.bytes > cache_bytes_;
                                  });
    std::ranges::copy(launch.cube_count, command.cube_count.begin());
    command.arguments.resize(launch.argument_bytes / sizeof(std::uint64_t) + 1);
    std::memcpy(command.arguments.data(), launch.arguments, launch.argument_bytes);
  });
}

void Queue::run_until(std::uint64_t ticket, Lock& lock) {
  is_running_ = true;
  while (finished_ < ticket) {
    const Command& command = commands_[finished_ % ring_size];
    lock.unlock();
    std::exception_ptr thrown;
    try {
      run(command);
    } catch (...) {
      thrown = std::current_exception();
    }
    lock.lock();
    if (!failure_) failure_ = thrown;
    ++finished_;
    work_finished_.notify_all();
  }
  is_running_ = false;
}

// Waking this thread costs more than a small launch that is waited for at once. So while work keeps
// coming, it dozes and looks again by itself.
void Queue::serve() {
  constexpr std::chrono::microseconds doze(100);
  Lock lock(mutex_);
  for (std::uint64_t seen = 0; !is_closing_;) {
    if (is_runnable()) {
      run_until(submitted_, lock);
      seen = submitted_;
    } else if (std::exchange(seen, submitted_) != submitted_) {
      work_arrived_.wait_for(lock, doze);
    } else if (!sleep(lock)) {
      break;
    }
  }
  scratch_.release();
  commands_ = std::vector<Command>();
  has_thread_ = false;
  work_finished_.notify_all();
}

// Says whether the thread is to go on.
bool Queue::sleep(Lock& lock) {
  constexpr std::chrono::milliseconds patience(10);
  const bool is_idle = finished_ == submitted_;
  const std::uint64_t seen = submitted_;
  if (is_idle) scratch_.trim();
  is_asleep_ = true;
  if (idle_ == Idle::ends) {
    work_arrived_.wait_for(lock, patience);
  } else {
    work_arrived_.wait(lock);
  }
  is_asleep_ = false;
  return idle_ == Idle::sleeps || !is_idle || submitted_ != seen;
}

bool Queue::wait(std::uint64_t ticket, std::uint64_t timeout_ns) {
  Lock lock(mutex_);
  const auto has_finished = [&] { return finished_ >= ticket; };
  if (timeout_ns < INT64_MAX / 2) {
    const auto timeout = std::chrono::nanoseconds(timeout_ns);
    if (timeout_ns == 0 ? !has_finished() : !work_finished_.wait_for(lock, timeout, has_finished)) {
      return false;
    }
  } else if (is_running_) {
    work_finished_.wait(lock, has_finished);
  } else {
    run_until(ticket, lock);
    if (is_runnable()) work_arrived_.notify_one();
  }
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  return true;
}

}  // namespace cubist::cpu
