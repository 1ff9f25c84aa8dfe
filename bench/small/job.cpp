#include "job.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <sstream>

namespace cubist::bench::small {
namespace {

void check(const Job& job, const std::vector<float>& in, const std::vector<float>& out) {
  if (job.name == "sum") {
    const double exact = std::accumulate(in.begin(), in.end(), 0.0);
    return require_close(out.at(0), exact, 1e-6 * exact);
  }
  for (std::size_t i = 0; i < in.size(); ++i) {
    if (job.name == "series") {
      const double x = in[i];
      require_close(out.at(i), (1 - std::pow(x, series_degree + 1)) / (1 - x), 2e-5);
    } else {
      const double first = in[(i + std::size_t{chain_length} * chain_turn) % in.size()];
      require_close(out.at(i), first + chain_length, 1e-3);
    }
  }
}

}  // namespace

std::string Job::text() const { return fmt::format("{} {} {}", name, manner, count); }

Job Job::parse(const std::string& text) {
  Job job;
  std::istringstream(text) >> job.name >> job.manner >> job.count;
  return job;
}

std::vector<float> Job::input() const {
  std::mt19937 random(std::random_device{}());
  // A sum that cancels could not be told from one that skips values.
  std::uniform_real_distribution<float> uniform(name == "sum" ? 0 : -0.9F, 0.9F);
  std::vector<float> values(count);
  std::ranges::generate(values, [&] { return uniform(random); });
  return values;
}

std::vector<Job> cpu_jobs(std::uint32_t cores) {
  const std::uint32_t series_count = cores * 64 * cube_size, sum_count = 700'000;
  return {{"series", "waited", series_count},
          {"series", "queued", series_count},
          {"sum", "waited", sum_count},
          {"sum", "queued", sum_count}};
}

std::vector<Job> vulkan_jobs() {
  return {{"chain", "graph", 4 * cube_size}, {"chain", "waited", 4 * cube_size}};
}

Timer prepare(const Job& job, const std::vector<float>& input, const Way& way) {
  way.run();
  way.wait();
  check(job, input, way.output());
  if (job.manner == "queued") return {[way] { return time_calls(way.run, way.wait); }};
  return {[way, launches = job.name == "chain" ? chain_length : 1] {
    const auto run_and_wait = [&] {
      way.run();
      way.wait();
    };
    return time_calls(run_and_wait, [] {}) / launches;
  }};
}

}  // namespace cubist::bench::small
