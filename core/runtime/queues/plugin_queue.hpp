#pragma once

#include "runtime/os/spin_lock.hpp"
#include "runtime/queues/failures.hpp"
#include "runtime/queues/loss.hpp"

#include <atomic>
#include <mutex>

namespace cubist::runtime {

class OpenDevice;

/// A plugin's queue: it counts tickets, and lets one thread submit at a time.
class Queue {
 public:
  Queue(OpenDevice& device, cubist_queue* queue);

  /// Makes an ABI call that takes the queue and the error sink, and gives its ticket. Gives 0
  /// instead if `veto` is set by the time that it is this thread's turn.
  template <class AbiCall>
  u64 submit(const char* doing, const AbiCall& call, const std::atomic<bool>* veto = nullptr) {
    Sink message;
    const std::scoped_lock lock(lock_);
    if (veto != nullptr && *veto) return 0;
    loss_.require_alive();
    const cubist_status status = call(queue_, message.get());
    if (status != CUBIST_OK) refuse(status, doing, message);
    const u64 ticket = submitted_.load(std::memory_order_relaxed) + 1;
    note_submitter(ticket);
    if (is_checked_) collect_fault(ticket);
    submitted_.store(ticket, std::memory_order_release);
    return ticket;
  }

  cubist_queue* handle() const { return queue_; }
  /// The last, once any call that is under way has returned.
  u64 settled_ticket();
  bool is_known_done(u64 ticket) const { return ticket <= finished_.load(); }
  u64 last_ticket() const { return submitted_.load(std::memory_order_acquire); }

  /// Whether the ticket finished in time. An error is reported.
  bool has_finished(u64 ticket, u64 timeout_ns = 0);

  /// A plugin may note a ticket's place only once it is asked, and then waits for later work too.
  void pin(u64 ticket) { has_finished(ticket); }

  void require_alive() { loss_.require_alive(); }
  /// For an error that no piece of work can be blamed for. Each thread with unfinished work here
  /// hears of it at its next wait.
  void report(const Error& error);
  /// What a checker found in that work.
  std::optional<Error> take_fault(u64 ticket);

 private:
  Error note(cubist_status status, const char* doing, const Sink& message);
  [[noreturn]] void refuse(cubist_status status, const char* doing, const Sink& message);
  // These are called with the lock held.
  void note_submitter(u64 ticket);
  void collect_fault(u64 ticket);
  void blame_submitters(const Error& error);

  const Calls& calls_;
  Loss& loss_;
  Failures& failures_;
  /// Its work is waited for at once, so that each fault is known to be that work's.
  const bool is_checked_;
  cubist_queue* queue_;
  std::string device_id_;
  std::atomic<u64> submitted_{0};
  std::atomic<u64> finished_{0};
  SpinLock lock_;
  /// The threads that may have unfinished work, each with its last ticket. The latest is last.
  std::vector<std::pair<u64, u64>> submitters_;
  std::map<u64, Error> faults_;
};

}  // namespace cubist::runtime
