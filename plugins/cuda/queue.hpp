#pragma once

#include "device.hpp"

#include <atomic>
#include <deque>
#include <mutex>
#include <optional>
#include <vector>

namespace cubist::cuda {

/// A stream. Recording an event would double the cost of a launch, so a ticket is only a count
/// until someone polls it or follows it.
class Queue {
 public:
  /// Without a stream of the user's, it makes its own.
  explicit Queue(const Context& owner, std::optional<CUstream> adopted = {});
  ~Queue();
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;

  const Context& context;
  CUstream stream() const { return stream_; }

  /// Makes a driver call that takes the stream.
  template <class Call>
  void submit(const Call& call) {
    const Context::Scope scope(context);
    if (!is_own_) require_no_capture();
    check(call(stream_));
    take_ticket();
  }
  void take_ticket() {
    submitted_.store(submitted_.load(std::memory_order_relaxed) + 1, std::memory_order_release);
  }

  void follow(Queue& other, std::uint64_t ticket);

  /// Says whether the ticket finished in time.
  bool wait(std::uint64_t ticket, std::uint64_t timeout_ns);

 private:
  struct Marker {
    CUevent event;
    /// The last before it.
    std::uint64_t ticket;
  };

  // With the mutex held.
  const Marker* marker_after(std::uint64_t ticket) const;
  const Marker& mark(std::uint64_t ticket);
  void drop_finished();

  bool poll(std::uint64_t ticket);
  void require_no_capture() const;

  CUstream stream_ = nullptr;
  bool is_own_;
  std::atomic<std::uint64_t> submitted_{0};

  std::mutex mutex_;
  std::deque<Marker> markers_;
  std::vector<CUevent> spare_events_;
  std::uint64_t finished_ = 0;
};

}  // namespace cubist::cuda
