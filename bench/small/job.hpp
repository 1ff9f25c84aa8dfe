// Jobs so small that starting them is much of their cost.
#pragma once

#include "../workload.hpp"

namespace cubist::bench::small {

/// "series" adds up the powers of each element to this one.
inline constexpr int series_degree = 32;
/// "chain" is so many launches. Each adds one to the last one's elements, and turns them by so many
/// places, so that every cube reads what two others wrote.
inline constexpr std::uint32_t chain_length = 1000, chain_turn = 300;

struct Job {
  /// "series", "sum" or "chain".
  std::string name;
  /// "waited" waits for each run, and "queued" once for many. "graph" replays a recorded one.
  std::string manner;
  /// Of floats, and a multiple of `cube_size` unless it is a sum.
  std::uint32_t count = 0;

  std::string text() const;
  static Job parse(const std::string& text);
  /// Random, and fresh in each run.
  std::vector<float> input() const;
};

/// Against OpenMP. The series keeps each of so many cores busy for about 20 us.
std::vector<Job> cpu_jobs(std::uint32_t cores);
/// Against a hand-written command buffer.
std::vector<Job> vulkan_jobs();

/// One side's way to do a job, whose input it holds.
struct Way {
  std::function<void()> run, wait;
  std::function<std::vector<float>()> output;
};

/// Checks the first run's result. The time is the mean of one run, or of one launch of a chain.
Timer prepare(const Job& job, const std::vector<float>& input, const Way& way);

}  // namespace cubist::bench::small
