// How threads wait for a change: they spin, since it often comes soon, and then sleep.
#pragma once

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>

namespace cubist::cpu {

using Clock = std::chrono::steady_clock;

/// Waking a crew takes as long as several small launches, so its threads spin for this long first.
inline constexpr std::chrono::milliseconds crew_patience(1);

/// Says whether it came about in time. After each turn, any thread that waits for this core gets
/// it.
template <class Predicate>
bool spin_until(const Predicate& is_done, Clock::duration patience) {
  constexpr std::chrono::microseconds turn(10);
  if (is_done()) return true;
  const Clock::time_point start = Clock::now();
  for (Clock::time_point now = start, turn_end = start + turn; now - start < patience;
       now = Clock::now()) {
    if (now > turn_end) {
      std::this_thread::yield();
      turn_end = now + turn;
    }
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    asm volatile("yield");
#endif
    if (is_done()) return true;
  }
  return false;
}

/// Ringing costs one read while nobody sleeps. The change must be made, and the predicate must read
/// it, by sequentially consistent atomics.
class Bell {
 public:
  void ring() {
    if (sleepers_ == 0) return;
    {
      const std::scoped_lock until_they_sleep(mutex_);
    }
    rung_.notify_all();
  }

  template <class Predicate>
  void sleep_until(const Predicate& is_done) {
    std::unique_lock lock(mutex_);
    ++sleepers_;
    rung_.wait(lock, is_done);
    --sleepers_;
  }

 private:
  std::atomic<std::uint32_t> sleepers_ = 0;
  std::mutex mutex_;
  std::condition_variable rung_;
};

}  // namespace cubist::cpu
