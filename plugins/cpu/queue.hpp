#pragma once

#include "threads/crew.hpp"

#include <array>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <optional>
#include <vector>

namespace cubist::cpu {

/// Runs work in order on a thread of its own, which spreads each launch's cubes over the crew. A
/// thread that waits takes that thread's place if it can, which saves two wake-ups. So does one
/// that adds work, where the queue is full or the system refuses it a thread.
class Queue {
 public:
  /// What its thread does when no work comes. The host keeps a released queue, for the next user.
  enum class Idle : std::uint8_t { sleeps, ends };

  Queue(Crew& crew, Idle idle) : crew_(crew), idle_(idle) {}
  ~Queue();

  void copy(void* to, const void* from, std::uint64_t bytes);
  void launch(const cubist_launch& launch);
  /// Adds work that is a call, on whichever thread runs the queue.
  void call(std::function<void()> action);
  /// For another queue: it takes no error away from this one's own waits.
  void await(std::uint64_t ticket);
  /// Says whether the ticket finished in time.
  bool wait(std::uint64_t ticket, std::uint64_t timeout_ns);

 private:
  /// A launch if it has a program, a call if it has an action, and else a copy.
  struct Command {
    const cubist_program* program = nullptr;
    std::array<std::uint32_t, 3> cube_count{};
    std::vector<std::uint64_t> arguments;
    bool streams = false;
    std::function<void()> action;
    void* to = nullptr;
    const void* from = nullptr;
    std::uint64_t bytes = 0;
  };
  using Lock = std::unique_lock<std::mutex>;

  template <class Fill>
  void submit(const Fill& fill);
  void serve();
  bool sleep(Lock& lock);
  void run(const Command& command);
  /// If it `gives_way`, it stops early for an heir.
  void run_until(std::uint64_t ticket, Lock& lock, bool gives_way = false);
  /// Runs the work up to the ticket on this thread, unless another is busy with it for long.
  void finish(std::uint64_t ticket, Lock& lock);
  /// Has the queue's thread start at once on any work that nobody runs.
  void hurry();
  /// Says whether the ticket finished in time.
  bool sleep_until_finished(std::uint64_t ticket, Lock& lock,
                            std::optional<std::chrono::nanoseconds> timeout = {});
  bool is_runnable() const { return !is_running_ && heirs_ == 0 && finished_ < submitted_; }

  Crew& crew_;
  const Idle idle_;
  const std::uint64_t cache_bytes_ = last_cache_bytes();
  /// Of whichever thread runs the queue.
  Scratch scratch_;
  static constexpr std::size_t ring_size = 1024;
  /// A ring, whose commands keep their storage while the queue has a thread.
  std::vector<Command> commands_;
  std::uint64_t submitted_ = 0;
  /// Whoever runs the queue counts this up without the lock, and wakes the sleepers only when it
  /// reaches the first ticket that any of them awaits.
  std::atomic<std::uint64_t> finished_ = 0, awaited_ = UINT64_MAX;
  /// From then on, the thread may run the work that is waiting.
  Clock::time_point due_;
  /// The callers that wait to run the queue themselves.
  std::atomic<std::uint32_t> heirs_ = 0;
  std::atomic<bool> is_running_ = false;
  bool is_closing_ = false;
  bool has_thread_ = false;
  /// Whether the thread needs waking. Else it looks for work by itself, every so often.
  bool is_asleep_ = false;
  std::exception_ptr failure_;
  std::mutex mutex_;
  std::condition_variable work_arrived_;
  std::condition_variable work_finished_;
};

}  // namespace cubist::cpu
