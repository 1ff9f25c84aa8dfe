// The threads of a device. A library's pool would do, but those abort the process where the system
// refuses them a thread.
#pragma once

#include "scratch.hpp"

#include <sched.h>

#include <array>
#include <atomic>
#include <condition_variable>
#include <functional>
#include <mutex>
#include <vector>

namespace cubist::cpu {

class Crew {
 public:
  /// Does the items from `first` up to `end`.
  using Task = std::function<void(std::uint64_t first, std::uint64_t end, Scratch& scratch)>;

  /// `thread_count` includes the caller of `spread`. The others start when they are first needed.
  explicit Crew(std::uint32_t thread_count);
  ~Crew();
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;

  /// Does `count` items, on this thread and on those that are free. Throws what the task does.
  void spread(std::uint64_t count, Scratch& scratch, const Task& task);

  /// Says whether the system allowed one. It takes nothing over from the calling thread, and the
  /// crew waits for it at its end.
  bool start_thread(std::function<void()> body);

 private:
  static constexpr std::size_t line_bytes = 128;

  /// Lets threads wait for a change: they spin, since it often comes soon, and then sleep.
  class Bell {
   public:
    void ring();
    template <class Predicate>
    static bool spin_until(const Predicate& is_done);
    template <class Predicate>
    void sleep_until(const Predicate& is_done);

   private:
    std::atomic<std::uint32_t> sleepers_ = 0;
    std::mutex mutex_;
    std::condition_variable rung_;
  };

  /// The items that one thread does first. It has the same in each launch, and so a warm cache.
  struct alignas(line_bytes) Share {
    std::atomic<std::uint64_t> next = 0;
    std::uint64_t end = 0;
  };

  /// Where one call of `spread` offers its work.
  struct alignas(line_bytes) Board {
    std::atomic<bool> is_taken = false, is_open = false, has_failed = false;
    std::atomic<std::uint32_t> visitors = 0;
    const Task* task = nullptr;
    std::uint32_t share_count = 0;
    std::uint64_t least_portion = 1;
    std::vector<Share> shares;
    std::exception_ptr failure;

    void work(std::uint32_t seat, Scratch& scratch) noexcept;
  };

  void hire(std::uint32_t count);
  void help(std::uint32_t seat);

  /// With more queues at work than this, every core is busy anyway.
  std::array<Board, 8> boards_;
  alignas(line_bytes) std::atomic<std::uint64_t> offer_count_ = 0;
  /// A helper with a seat past these ends. The caller has seat 0.
  std::atomic<std::uint32_t> seat_count_;
  std::atomic<std::uint32_t> filled_seats_ = 1;
  alignas(line_bytes) Bell offered_;
  alignas(line_bytes) Bell left_;
  std::mutex hiring_;

  /// Those of the process when the device opened.
  cpu_set_t cores_{};
  std::mutex mutex_;
  std::condition_variable thread_ended_;
  std::uint32_t live_threads_ = 0;
};

}  // namespace cubist::cpu
