#pragma once

#include "runtime/queues/plugin_queue.hpp"

namespace cubist::runtime {

class Precompiler;
class Recording;

/// Where a thread's work on a device goes. It runs unless it is recorded or only compiled.
struct Destination {
  Queue* queue = nullptr;
  Recording* recording = nullptr;
  Precompiler* precompiler = nullptr;
  /// The work is Cubist's own: what it prints or fails at is dropped.
  bool is_muted = false;
  /// Another library is adding work, which the queue's order covers.
  bool is_native = false;
  /// The function under way is called several times, and its work is to run once.
  bool is_candidate = false;
};

/// Sets that while it lives.
class Scope {
 public:
  Scope(const OpenDevice& device, Destination destination);
  ~Scope();
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

  /// Throws if the device is another process's.
  static Destination of(OpenDevice& device);
  /// For what cannot be recorded.
  static Queue& queue_for(OpenDevice& device, std::string_view operation);

 private:
  const OpenDevice& device_;
  Destination destination_;
  const Scope* outer_;
};

}  // namespace cubist::runtime
