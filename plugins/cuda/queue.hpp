#pragma once

#include "device.hpp"

#include <atomic>
#include <mutex>

namespace cubist::cuda {

/// A stream. Recording an event would double the cost of a launch, so a ticket is only a count
/// until someone polls it.
class Queue {
 public:
  explicit Queue(const Context& context);
  ~Queue();

  /// Makes a driver call that takes the stream.
  template <class Call>
  void submit(const Call& call) {
    const Context::Scope scope(context_);
    check(call(stream_));
    submitted_.store(submitted_.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  }

  /// Says whether the ticket finished in time.
  bool wait(std::uint64_t ticket, std::uint64_t timeout_ns);

 private:
  bool poll(std::uint64_t ticket);

  const Context& context_;
  CUstream stream_ = nullptr;
  std::atomic<std::uint64_t> submitted_{0};

  std::mutex mutex_;
  CUevent marker_ = nullptr;
  /// The last ticket before the marker.
  std::uint64_t marked_ = 0;
  std::uint64_t finished_ = 0;
};

}  // namespace cubist::cuda
