// A user's global may call a plugin after the statics of its driver, or of a layer, are destroyed.
// Then a call must fail, and a release must do nothing.
#pragma once

#include <cubist/sdk/guard.hpp>

#include <atomic>
#include <cstdlib>

namespace cubist::sdk {

inline std::atomic<bool> has_driver_ended{false};

/// Call this once the driver has started, so that the handler runs before the driver's own.
inline void watch_for_exit() {
  [[maybe_unused]] static const int once = std::atexit([] { has_driver_ended = true; });
}

/// As `guard`, for a body that calls the driver.
template <class Body>
cubist_status guard_driver(const cubist_sink* error, const Body& body) noexcept {
  if (!has_driver_ended) return guard(error, body);
  write(error, "the process is exiting, and the driver has shut down");
  return CUBIST_DEVICE_LOST;
}

}  // namespace cubist::sdk
