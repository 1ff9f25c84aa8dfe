#include "runtime/queues/scope.hpp"

#include "ir/fail.hpp"
#include "runtime/open_device.hpp"

#include <utility>

namespace cubist::runtime {
namespace {

thread_local const Scope* innermost = nullptr;
/// Of all threads. While there is none, a launch need not look up its thread's.
std::atomic<u32> live_count = 0;

}  // namespace

Scope::Scope(const OpenDevice& device, Destination destination)
    : device_(device), destination_(destination), outer_(std::exchange(innermost, this)) {
  ++live_count;
}

Scope::~Scope() {
  innermost = outer_;
  --live_count;
}

Destination Scope::of(OpenDevice& device) {
  device.require_own();
  for (const Scope* scope = live_count != 0 ? innermost : nullptr; scope != nullptr;
       scope = scope->outer_) {
    if (&scope->device_ == &device) return scope->destination_;
    if (!scope->destination_.is_candidate) continue;
    fail(ErrorCode::invalid_argument,
         "a candidate that is tuned on {} uses {}, where each trial's work would be real; do that "
         "outside it, or call tune on that device",
         scope->device_.info.id, device.info.id);
  }
  return {&device.queues().first()};
}

Queue& Scope::queue_for(OpenDevice& device, std::string_view operation) {
  const Destination destination = of(device);
  if (destination.recording == nullptr) return *destination.queue;
  fail(ErrorCode::invalid_argument,
       "{} on {}: its work is being recorded, for a graph or for tuning, and has not run; do this "
       "before or after",
       operation, device.info.id);
}

}  // namespace cubist::runtime
