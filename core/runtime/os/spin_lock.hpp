#pragma once

#include <atomic>
#include <chrono>
#include <thread>

namespace cubist::runtime {

/// For the path of each launch or allocation, where a mutex would show. A thread that has to wait
/// for long sleeps between its tries.
class SpinLock {
 public:
  void lock() {
    if (!try_lock()) wait();
  }
  void unlock() { is_held_.store(false, std::memory_order_release); }

 private:
  bool try_lock() { return !is_held_.exchange(true, std::memory_order_acquire); }

  [[gnu::noinline]] void wait() {
    for (int tries = 0; tries < 64; ++tries) {
      std::this_thread::yield();
      if (try_lock()) return;
    }
    while (!try_lock()) std::this_thread::sleep_for(std::chrono::microseconds(50));
  }

  std::atomic<bool> is_held_ = false;
};

}  // namespace cubist::runtime
