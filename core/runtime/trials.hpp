// Times candidates on the user's own buffers, and leaves those as they were.
#pragma once

#include "runtime/open_device.hpp"

namespace cubist::runtime {

struct Verdict {
  std::size_t winner = 0;
  /// A line for each candidate, each after a newline.
  std::string report;
  /// So another run might pick another.
  bool was_short_of_memory = false;
};

/// Throws if none can run, or if `compares` and two disagree.
Verdict hold_trials(const std::shared_ptr<OpenDevice>& device, std::string_view title,
                    std::span<const Candidate> candidates, bool compares);

/// Whether it compiles and allocates. It writes only buffers of its own.
bool can_run(const std::shared_ptr<OpenDevice>& device, const Candidate& candidate);

}  // namespace cubist::runtime
