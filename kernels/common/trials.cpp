#include "common/trials.hpp"

namespace cubist::kernels {

// Below this, the launch itself takes most of the time.
bool is_worth_trials(u64 bytes) { return bytes >= 4 << 20; }

void run_fastest(const Device& device, std::string_view name, const std::vector<u64>& key,
                 const std::vector<Candidate>& candidates) {
  device.tune(name, key, candidates);
}

}  // namespace cubist::kernels
