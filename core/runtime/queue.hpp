#pragma once

#include "runtime/loss.hpp"

#include <atomic>
#include <mutex>

namespace cubist::runtime {

class OpenDevice;

/// A plugin's queue: it counts tickets, lets one thread submit at a time, and remembers failure.
class Queue {
 public:
  Queue(const Calls& calls, Loss& loss, cubist_queue* queue, std::string device_id)
      : calls_(calls), loss_(loss), queue_(queue), device_id_(std::move(device_id)) {}

  /// Makes an ABI call that takes the queue and the error sink, and gives its ticket. Gives 0
  /// instead if `veto` is set by the time that it is this thread's turn.
  template <class AbiCall>
  u64 submit(const char* doing, const AbiCall& call, const std::atomic<bool>* veto = nullptr) {
    Sink message;
    const std::scoped_lock lock(mutex_);
    if (veto != nullptr && *veto) return 0;
    loss_.require_alive();
    const cubist_status status = call(queue_, message.get());
    if (status != CUBIST_OK) refuse(status, doing, message);
    const u64 ticket = submitted_.load(std::memory_order_relaxed) + 1;
    submitted_.store(ticket, std::memory_order_release);
    return ticket;
  }

  cubist_queue* handle() const { return queue_; }
  /// The last, once any call that is under way has returned.
  u64 settled_ticket();
  bool is_known_done(u64 ticket) const { return ticket <= finished_.load(); }
  u64 last_ticket() const { return submitted_.load(std::memory_order_acquire); }

  /// Throws the error of any work so far, once the ticket has finished.
  void wait(u64 ticket);

  /// Whether the ticket finished in time. An error is kept for `wait`.
  bool has_finished(u64 ticket, u64 timeout_ns = 0);

  /// A plugin may note a ticket's place only once it is asked, and then waits for later work too.
  void pin(u64 ticket) { has_finished(ticket); }

  void require_alive() { loss_.require_alive(); }
  /// Keeps the error for `wait`, unless an earlier one is kept.
  void report(const Error& error);

 private:
  Error note(cubist_status status, const char* doing, const Sink& message);
  [[noreturn]] void refuse(cubist_status status, const char* doing, const Sink& message);

  const Calls& calls_;
  Loss& loss_;
  cubist_queue* queue_;
  std::string device_id_;
  std::atomic<u64> submitted_{0};
  std::atomic<u64> finished_{0};
  std::mutex mutex_;
  std::optional<Error> unreported_;
};

}  // namespace cubist::runtime
