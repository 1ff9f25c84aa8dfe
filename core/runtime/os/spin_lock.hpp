#pragma once

#include <atomic>
#include <thread>

namespace cubist::runtime {

/// For a few instructions on the path of each launch or allocation, where a mutex would show.
class SpinLock {
 public:
  void lock() {
    while (is_held_.exchange(true, std::memory_order_acquire)) std::this_thread::yield();
  }
  void unlock() { is_held_.store(false, std::memory_order_release); }

 private:
  std::atomic<bool> is_held_ = false;
};

}  // namespace cubist::runtime
