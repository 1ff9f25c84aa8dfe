// While the process exits, a user's global or another thread may still call a plugin, and its work
// may still run. The driver, and any layer, must be left in peace before its statics are destroyed.
#pragma once

#include <cubist/sdk/float_environment.hpp>
#include <cubist/sdk/guard.hpp>

#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <cstdlib>
#include <functional>
#include <list>
#include <mutex>
#include <thread>

namespace cubist::sdk {

/// From here on, a call fails. The host puts this off until the program's globals are gone.
inline std::atomic<bool> has_driver_ended{false};

namespace exit_detail {

using Clock = std::chrono::steady_clock;
using Finish = std::function<void(std::uint64_t timeout_ns)>;

/// An endless kernel must not keep the process alive.
inline constexpr std::chrono::seconds patience(20);
/// Enough for the rest of an exit, unless that waits for a thread which lingers.
inline constexpr std::chrono::seconds lingering(5);

inline std::atomic<bool> is_exiting{false};
// NOLINTNEXTLINE(bugprone-throwing-static-initialization): it is a constant
inline constinit std::atomic<Clock::time_point> lingers_until{};
inline std::atomic<int> call_count{0};
inline thread_local bool is_in_call = false, is_exiting_thread = false;

struct Devices {
  const pid_t owner = getpid();
  std::mutex mutex;
  std::list<Finish> finishes;
};

inline Devices& devices() {
  static auto* const never_destroyed = new Devices;
  return *never_destroyed;
}

inline void begin_exit() {
  is_exiting_thread = true;
  lingers_until = Clock::now() + lingering;
  is_exiting = true;
}

inline void end_driver() {
  if (has_driver_ended) return;
  begin_exit();
  const Clock::time_point deadline = Clock::now() + patience;
  lingers_until = deadline + lingering;
  has_driver_ended = true;
  // Nothing would end after a fork, or if a signal's handler exits from inside a call.
  if (getpid() == devices().owner && !is_in_call) {
    while (call_count != 0 && Clock::now() < deadline) {
      std::this_thread::sleep_for(std::chrono::microseconds(100));
    }
    const std::scoped_lock lock(devices().mutex);
    for (const Finish& finish : devices().finishes) {
      const std::chrono::nanoseconds left = deadline - Clock::now();
      const cubist_sink nobody{sizeof nobody, nullptr, [](void*, const void*, std::uint64_t) {}};
      if (left.count() > 0)
        guard(&nobody, [&] { finish(static_cast<std::uint64_t>(left.count())); });
    }
  }
  lingers_until = Clock::now() + lingering;
}

inline bool add_handlers() {
  devices();
  // The host never puts off a handler of on_exit.
  on_exit([](int /*status*/, void* /*argument*/) { begin_exit(); }, nullptr);
  return std::atexit(end_driver) == 0;
}

/// The process may exit while the driver starts.
inline void watch_from_start() { [[maybe_unused]] static const bool once = add_handlers(); }

/// A thread seldom catches an error that only the exit has caused, and would then abort the
/// process.
inline void linger() {
  while (!is_exiting_thread && Clock::now() < lingers_until.load()) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
}

class Call {
 public:
  Call() {
    ++call_count;
    is_in_call = true;
  }
  ~Call() {
    is_in_call = false;
    --call_count;
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

 private:
  /// The threads that a driver starts inherit it too.
  DefaultFloatEnvironment for_driver_;
};

}  // namespace exit_detail

/// Call this once the driver has started, so that the handler runs before the driver's own.
inline void watch_for_exit() {
  [[maybe_unused]] static const bool once = exit_detail::add_handlers();
}

/// The same for a driver with this entry point. If the program links that itself, the driver may
/// have started without the host, which then cannot put off its end, nor may it put off ours.
inline void watch_for_exit(const char* entry_point) {
  watch_for_exit();
  [[maybe_unused]] static const bool once =
      dlsym(dlopen(nullptr, RTLD_LAZY), entry_point) != nullptr &&
      on_exit([](int /*status*/, void* /*argument*/) { exit_detail::end_driver(); }, nullptr) == 0;
}

/// The last member of a device whose driver must not shut down under running work. At the exit,
/// once no call is under way, `finish` is to wait for that work.
class FinishAtExit {
 public:
  explicit FinishAtExit(exit_detail::Finish finish) {
    const std::scoped_lock lock(all_.mutex);
    own_ = all_.finishes.insert(all_.finishes.end(), std::move(finish));
  }
  ~FinishAtExit() {
    const std::scoped_lock lock(all_.mutex);
    all_.finishes.erase(own_);
  }
  FinishAtExit(const FinishAtExit&) = delete;
  FinishAtExit& operator=(const FinishAtExit&) = delete;

 private:
  exit_detail::Devices& all_ = exit_detail::devices();
  std::list<exit_detail::Finish>::iterator own_;
};

/// As `guard`, for a body that calls the driver.
template <class Body>
cubist_status guard_driver(const cubist_sink* error, const Body& body) noexcept {
  const cubist_status status = guard(error, [&] {
    exit_detail::watch_from_start();
    const exit_detail::Call call;
    if (!has_driver_ended) return guard(error, body);
    throw Failure(CUBIST_DEVICE_LOST, "the process is exiting, and the driver has shut down");
  });
  if (status == CUBIST_DEVICE_LOST) exit_detail::linger();
  return status;
}

/// For a body that gives a handle back to the driver, which the exit makes needless.
template <class Body>
void release_to_driver(const Body& body) noexcept {
  const exit_detail::Call call;
  if (!exit_detail::is_exiting) body();
}

}  // namespace cubist::sdk
