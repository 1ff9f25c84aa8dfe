#pragma once

#include "runtime/profile/device_clock.hpp"
#include "runtime/profile/profile.hpp"

#include <deque>

namespace cubist::runtime {

/// What a piece of work is called.
struct Label {
  /// In an error.
  const char* doing;
  /// In a profile. The category outlives the device's work.
  std::string_view category, name;
  u64 bytes = 0;
};

/// Times a device's work for the profile.
class Timeline {
 public:
  Timeline(OpenDevice& device, Profile& profile) : device_(device), profile_(profile) {}

  /// Calls `submit` between two stamps.
  void time(Queue& queue, const Label& label, detail::Action<> submit);
  /// Waits for the work that was timed, and gives it to the profile.
  void collect() noexcept;

 private:
  struct Timed {
    std::string_view category;
    std::string name;
    u64 bytes;
    DeviceClock::Stamp start, end;
  };
  struct Track {
    std::string name;
    std::deque<Timed> pending{};
  };

  void collect(Queue& queue, Track& track);

  OpenDevice& device_;
  Profile& profile_;
  std::mutex mutex_;
  std::map<Queue*, Track> tracks_;
};

}  // namespace cubist::runtime
