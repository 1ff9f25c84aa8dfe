#pragma once

#include <cubist/runtime/device.hpp>

#include <mutex>
#include <unordered_map>

namespace cubist::runtime {

/// Knows which candidate is fastest on one device.
class Tuner {
 public:
  explicit Tuner(bool checks_results) : checks_results_(checks_results) {}

  /// Runs the fastest that can run.
  std::size_t run(const std::shared_ptr<OpenDevice>& device, std::string_view name,
                  std::span<const u64> key, std::span<const Candidate> candidates);

  /// Held while a timed run is queued, so that two threads' trials do not time each other.
  std::mutex timing_mutex;

 private:
  /// The candidates' indices, the fastest first.
  using Ranking = std::vector<std::size_t>;

  /// Finds the ranking, remembers it, and runs the best.
  std::size_t settle(const std::shared_ptr<OpenDevice>& device, const std::string& question,
                     std::string_view name, std::span<const u64> key,
                     std::span<const Candidate> candidates);
  void remember(const std::string& question, const Ranking& ranking);

  const bool checks_results_;
  std::mutex mutex_;
  /// A ranking is empty while some thread is finding it.
  std::unordered_map<std::string, Ranking> rankings_;
};

}  // namespace cubist::runtime
