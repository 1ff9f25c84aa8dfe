// The library's way to the tuner. The tests link their own, to run each candidate in turn.
#pragma once

#include <cubist/host.hpp>

namespace cubist::kernels {

/// `bytes` is about what the job moves, or its like in arithmetic.
bool is_worth_trials(u64 bytes);

void run_fastest(const Device& device, std::string_view name, const std::vector<u64>& key,
                 const std::vector<Candidate>& candidates);

}  // namespace cubist::kernels
