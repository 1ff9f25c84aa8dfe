#include "runtime/queues/plugin_queue.hpp"

#include "runtime/open_device.hpp"

#include <fmt/format.h>

#include <utility>

namespace cubist::runtime {

Queue::Queue(OpenDevice& device, cubist_queue* queue)
    : calls_(device.calls()),
      loss_(device.loss()),
      failures_(device.failures()),
      is_checked_(device.is_checker()),
      queue_(queue),
      device_id_(device.info.id) {}

Error Queue::note(cubist_status status, const char* doing, const Sink& message) {
  return loss_.note(status, fmt::format("{} on {}", doing, device_id_), message);
}

void Queue::refuse(cubist_status status, const char* doing, const Sink& message) {
  const Error error = note(status, doing, message);
  loss_.require_alive();
  throw Error(error);
}

u64 Queue::settled_ticket() {
  const std::scoped_lock lock(lock_);
  return last_ticket();
}

void Queue::note_submitter(u64 ticket) {
  const u64 thread = this_thread();
  if (submitters_.empty() || submitters_.back().first != thread) {
    std::erase_if(submitters_,
                  [&](auto other) { return other.first == thread || is_known_done(other.second); });
    submitters_.emplace_back(thread, ticket);
  }
  submitters_.back().second = ticket;
}

void Queue::blame_submitters(const Error& error) {
  std::vector<Debt> debts;
  for (const auto& [thread, ticket] : submitters_) {
    if (!is_known_done(ticket)) debts.push_back({thread, {this, 0}});
  }
  if (debts.empty()) debts.push_back({this_thread(), {this, 0}});
  failures_.blame(error, std::move(debts));
}

void Queue::report(const Error& error) {
  const std::scoped_lock lock(lock_);
  blame_submitters(error);
}

void Queue::collect_fault(u64 ticket) {
  Sink message;
  const cubist_status status = calls_.wait(queue_, ticket, CUBIST_WAIT_FOREVER, message.get());
  if (status == CUBIST_KERNEL_FAULT) {
    faults_.emplace(ticket, note(status, "waiting", message));
  } else if (status != CUBIST_OK) {
    blame_submitters(note(status, "waiting", message));
  }
  finished_ = ticket;
}

std::optional<Error> Queue::take_fault(u64 ticket) {
  const std::scoped_lock lock(lock_);
  const auto found = faults_.extract(ticket);
  return found ? std::optional(found.mapped()) : std::nullopt;
}

bool Queue::has_finished(u64 ticket, u64 timeout_ns) {
  u64 known = finished_.load();
  if (ticket <= known) return true;
  if (loss_.has_happened()) return true;

  Sink message;
  const cubist_status status = calls_.wait(queue_, ticket, timeout_ns, message.get());
  if (status == CUBIST_NOT_READY && timeout_ns != CUBIST_WAIT_FOREVER) return false;
  if (status == CUBIST_NOT_READY) message.text = "the plugin gave NOT_READY, with no timeout set";
  if (status != CUBIST_OK) {
    report(note(status, "waiting", message));
    return loss_.has_happened() || timeout_ns == CUBIST_WAIT_FOREVER;
  }
  while (known < ticket && !finished_.compare_exchange_weak(known, ticket)) {
  }
  return true;
}

}  // namespace cubist::runtime
