#pragma once

#include "runtime/queues/plugin_queue.hpp"

#include <chrono>

namespace cubist::runtime {

/// Times work by the device's timestamps. Without those, it waits and reads the host's clock.
class DeviceClock {
 public:
  struct Stamp {
    /// Goes back to the clock when it is released, which must be after its work.
    std::shared_ptr<cubist_timestamp> timestamp;
    std::chrono::steady_clock::time_point on_host;
  };

  explicit DeviceClock(OpenDevice& device);
  ~DeviceClock();
  DeviceClock(const DeviceClock&) = delete;
  DeviceClock& operator=(const DeviceClock&) = delete;

  /// The time at which the queue's work so far ends.
  Stamp stamp(Queue& queue);
  /// Once both have been waited for.
  double microseconds(const Stamp& from, const Stamp& to) const;

 private:
  cubist_timestamp* take();

  OpenDevice& device_;
  const TimestampCalls calls_;
  std::mutex mutex_;
  bool has_timestamps_;
  std::vector<cubist_timestamp*> all_, idle_;
};

}  // namespace cubist::runtime
