#pragma once

#include <cubist/runtime/device.hpp>

#include <mutex>
#include <unordered_map>

namespace cubist::runtime {

/// Knows which candidate is fastest on one device.
class Tuner {
 public:
  explicit Tuner(bool checks_results) : checks_results_(checks_results) {}

  /// Runs that candidate.
  std::size_t run(const std::shared_ptr<OpenDevice>& device, std::string_view name,
                  std::span<const u64> key, std::span<const Candidate> candidates);

 private:
  std::optional<std::size_t> known(const std::string& question);
  std::size_t choose(const std::shared_ptr<OpenDevice>& device, const std::string& question,
                     std::string_view name, std::span<const u64> key,
                     std::span<const Candidate> candidates);

  const bool checks_results_;
  std::mutex mutex_;
  std::unordered_map<std::string, std::size_t> winners_;
  /// Trials at the same time would disturb each other's times. A candidate may tune too.
  std::recursive_mutex trials_mutex_;
};

}  // namespace cubist::runtime
