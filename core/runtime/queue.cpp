#include "runtime/queue.hpp"

#include <fmt/format.h>

#include <utility>

namespace cubist::runtime {

Error Queue::note(cubist_status status, const char* doing, const Sink& message) {
  return loss_.note(status, fmt::format("{} on {}", doing, device_id_), message);
}

void Queue::refuse(cubist_status status, const char* doing, const Sink& message) {
  const Error error = note(status, doing, message);
  loss_.require_alive();
  throw Error(error);
}

u64 Queue::settled_ticket() {
  const std::scoped_lock lock(mutex_);
  return last_ticket();
}

void Queue::report(const Error& error) {
  const std::scoped_lock lock(mutex_);
  if (!unreported_) unreported_ = error;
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
    const std::scoped_lock lock(mutex_);
    const Error error = note(status, "waiting", message);
    if (!unreported_) unreported_ = error;
    return loss_.has_happened() || timeout_ns == CUBIST_WAIT_FOREVER;
  }
  while (known < ticket && !finished_.compare_exchange_weak(known, ticket)) {
  }
  return true;
}

void Queue::wait(u64 ticket) {
  has_finished(ticket, CUBIST_WAIT_FOREVER);
  const std::scoped_lock lock(mutex_);
  loss_.require_alive();
  if (const auto error = std::exchange(unreported_, std::nullopt)) throw Error(*error);
}

}  // namespace cubist::runtime
