#pragma once

#include "runtime/plugins/plugin.hpp"

#include <atomic>
#include <mutex>

namespace cubist::runtime {

/// Whether any call has lost a device. After that, its plugin is only asked to release handles.
class Loss {
 public:
  bool has_happened() const { return has_happened_.load(std::memory_order_acquire); }
  bool was_thrown() const { return was_thrown_; }

  void require_alive() {
    if (!has_happened()) return;
    was_thrown_ = true;
    throw Error(*error_);
  }

  /// As `error_of`, and keeps the first loss.
  Error note(cubist_status status, std::string_view doing, const Sink& message) {
    Error error = error_of(status, doing, message);
    if (status != CUBIST_DEVICE_LOST) return error;
    std::call_once(once_, [&] { error_ = error; });
    has_happened_.store(true, std::memory_order_release);
    return error;
  }

  /// Runs an ABI call on the device, which takes the error sink. Throws only if the device is lost.
  template <class AbiCall>
  cubist_status attempt(std::string_view doing, Sink& message, const AbiCall& call) {
    require_alive();
    const cubist_status status = call(message.get());
    if (status != CUBIST_DEVICE_LOST) return status;
    note(status, doing, message);
    require_alive();
    return status;
  }

  /// The same, and throws if it fails in any way.
  template <class AbiCall>
  void check(std::string_view doing, const AbiCall& call) {
    Sink message;
    const cubist_status status = attempt(doing, message, call);
    if (status != CUBIST_OK) throw error_of(status, doing, message);
  }

 private:
  std::once_flag once_;
  std::optional<Error> error_;
  std::atomic<bool> has_happened_ = false, was_thrown_ = false;
};

}  // namespace cubist::runtime
