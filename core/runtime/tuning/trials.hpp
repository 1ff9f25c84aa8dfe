// Times candidates on copies of the user's buffers.
#pragma once

#include "runtime/open_device.hpp"

namespace cubist::runtime {

struct Verdict {
  /// The candidates' indices, the fastest first.
  std::vector<std::size_t> ranking;
  /// A line for each in that order, each after a newline.
  std::string report;
  /// So another run might pick another.
  bool was_short_of_memory = false;
};

/// Throws if none can run, or if `compares` and two disagree.
Verdict hold_trials(const std::shared_ptr<OpenDevice>& device, std::string_view title,
                    std::span<const Candidate> candidates, bool compares);

/// Runs all of its work, or else gives its error, having run only its set-up.
std::optional<Error> try_to_run(const std::shared_ptr<OpenDevice>& device,
                                const Candidate& candidate);

}  // namespace cubist::runtime
