// A driver does not survive `fork`: the child has its state, and none of its threads.
#pragma once

#include <string_view>

namespace cubist::runtime {

/// Whether a driver had started before a `fork` that led to this process.
extern bool has_forked_with_drivers;

/// Call this before a plugin starts its driver.
void watch_for_forks();

[[noreturn]] void refuse_after_fork(std::string_view what);

}  // namespace cubist::runtime
