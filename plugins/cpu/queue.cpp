#include "queue.hpp"

#include <cubist/sdk/float_environment.hpp>

#include <tbb/global_control.h>
#include <tbb/info.h>
#include <tbb/parallel_for.h>
#include <tbb/task_arena.h>

#include <algorithm>
#include <atomic>
#include <cstring>
#include <utility>

namespace cubist::cpu {

std::uint32_t default_thread_count() {
  return static_cast<std::uint32_t>(tbb::info::default_concurrency());
}

namespace {

/// The allowance is never withdrawn: a device may close at exit, after TBB's own statics are gone.
void allow_threads(std::uint32_t count) {
  static std::mutex mutex;
  static std::uint32_t allowed = default_thread_count();
  static const tbb::global_control* allowance = nullptr;
  const std::scoped_lock lock(mutex);
  if (count <= allowed) return;
  allowed = count;
  delete std::exchange(
      allowance, new tbb::global_control(tbb::global_control::max_allowed_parallelism, count));
}

}  // namespace

class Queue::Pool {
 public:
  explicit Pool(std::uint32_t thread_count) : scratches_(thread_count) {
    allow_threads(thread_count);
    arena_.initialize(static_cast<int>(thread_count));
  }

  void run(const Command& command) {
    if (command.action) return command.action();
    if (command.program == nullptr) {
      std::memcpy(command.to, command.from, command.bytes);
      return;
    }
    const auto [x, y, z] = command.cube_count;
    const std::uint64_t count = std::uint64_t{x} * y * z;
    if (count == 1 || scratches_.size() == 1) return run_cubes(command, 0, count, scratches_[0]);
    arena_.execute([&] {
      tbb::parallel_for(tbb::blocked_range<std::uint64_t>(0, count), [&](const auto& range) {
        const auto thread = static_cast<std::size_t>(tbb::this_task_arena::current_thread_index());
        run_cubes(command, range.begin(), range.end(), scratches_[thread]);
      });
    });
  }

 private:
  struct Scratch {
    std::unique_ptr<std::byte, FreeMemory> memory;
    std::uint64_t bytes = 0;
  };

  static void run_cubes(const Command& command, std::uint64_t first, std::uint64_t end,
                        Scratch& scratch) {
    if (const std::uint64_t needed = command.program->scratch_bytes; needed > scratch.bytes) {
      scratch.memory.reset(allocate_memory(needed, scratch_alignment));
      scratch.bytes = needed;
    }
    const sdk::DefaultFloatEnvironment for_kernels;
    const auto [width, height, depth] = command.cube_count;
    while (first < end) {
      const std::uint64_t row = first / width, x = first % width;
      const std::uint64_t length = std::min(width - x, end - first);
      command.program->run(command.arguments.data(), scratch.memory.get(),
                           static_cast<std::uint32_t>(x), static_cast<std::uint32_t>(x + length),
                           static_cast<std::uint32_t>(row % height),
                           static_cast<std::uint32_t>(row / height), command.streams ? 1 : 0);
      first += length;
    }
    // Streaming stores are not ordered by a release.
    if (command.streams) std::atomic_thread_fence(std::memory_order_seq_cst);
  }

  tbb::task_arena arena_;
  std::vector<Scratch> scratches_;
};

Queue::Queue(std::uint32_t thread_count)
    : pool_(std::make_unique<Pool>(thread_count)), thread_([this] { serve(); }) {}

Queue::~Queue() {
  {
    const Lock lock(mutex_);
    is_closing_ = true;
  }
  work_arrived_.notify_one();
  thread_.join();
}

template <class Fill>
void Queue::submit(const Fill& fill) {
  Lock lock(mutex_);
  work_finished_.wait(lock, [&] { return submitted_ - finished_ < commands_.size(); });
  Command& command = commands_[submitted_ % commands_.size()];
  command.action = nullptr;
  fill(command);
  // A second piece of work shows that the caller is not just about to wait.
  const bool wakes = ++submitted_ - finished_ == 2 || std::exchange(is_asleep_, false);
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
    const Command& command = commands_[finished_ % commands_.size()];
    lock.unlock();
    std::exception_ptr thrown;
    try {
      pool_->run(command);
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
    } else {
      is_asleep_ = true;
      work_arrived_.wait(lock);
      is_asleep_ = false;
    }
  }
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
