#include "runtime/profile/device_clock.hpp"

#include "runtime/open_device.hpp"

namespace cubist::runtime {

DeviceClock::DeviceClock(OpenDevice& device)
    : device_(device), calls_(device.plugin().timestamps()), has_timestamps_(calls_.create) {}

DeviceClock::~DeviceClock() {
  for (cubist_timestamp* timestamp : all_) calls_.destroy(device_.handle(), timestamp);
}

cubist_timestamp* DeviceClock::take() {
  const std::scoped_lock lock(mutex_);
  if (!idle_.empty()) {
    cubist_timestamp* timestamp = idle_.back();
    idle_.pop_back();
    return timestamp;
  }
  if (!has_timestamps_) return nullptr;
  cubist_timestamp* timestamp = nullptr;
  Sink message;
  const std::string doing = "timing on " + device_.info.id;
  const cubist_status status = device_.loss().attempt(
      doing, message,
      [&](const cubist_sink* error) { return calls_.create(device_.handle(), &timestamp, error); });
  has_timestamps_ = status != CUBIST_UNSUPPORTED;
  if (!has_timestamps_) return nullptr;
  if (status != CUBIST_OK) throw error_of(status, doing, message);
  idle_.reserve(all_.size() + 1);  // so that a release cannot fail
  return all_.emplace_back(timestamp);
}

DeviceClock::Stamp DeviceClock::stamp(Queue& queue) {
  cubist_timestamp* timestamp = take();
  if (timestamp == nullptr) {
    queue.has_finished(queue.last_ticket(), CUBIST_WAIT_FOREVER);
    return {nullptr, std::chrono::steady_clock::now()};
  }
  const auto release = [this](cubist_timestamp* done) {
    const std::scoped_lock lock(mutex_);
    idle_.push_back(done);
  };
  Stamp made{{timestamp, release}, {}};
  queue.submit("timing", [&](cubist_queue* own, const cubist_sink* error) {
    return calls_.record(own, timestamp, error);
  });
  return made;
}

double DeviceClock::microseconds(const Stamp& from, const Stamp& to) const {
  if (!from.timestamp) {
    return std::chrono::duration<double, std::micro>(to.on_host - from.on_host).count();
  }
  u64 nanoseconds = 0;
  device_.loss().check("timing on " + device_.info.id, [&](const cubist_sink* error) {
    return calls_.elapsed(device_.handle(), from.timestamp.get(), to.timestamp.get(), &nanoseconds,
                          error);
  });
  return static_cast<double>(nanoseconds) / 1000;
}

}  // namespace cubist::runtime
