#include "runtime/os/forks.hpp"

#include "ir/fail.hpp"

#include <pthread.h>

namespace cubist::runtime {

bool has_forked_with_drivers = false;

void watch_for_forks() {
  [[maybe_unused]] static const int once =
      pthread_atfork(nullptr, nullptr, [] { has_forked_with_drivers = true; });
}

void refuse_after_fork(std::string_view what) {
  fail(
      ErrorCode::device_lost,
      "{} cannot be used here: a driver had started before fork(), and does not survive that; fork "
      "before the first use of Cubist, or start a new program with exec",
      what);
}

}  // namespace cubist::runtime
