// The work for six further kernels in the style of a GPU, as data that Cubist and its peer share.
#pragma once

#include "workload.hpp"

#include <array>

namespace cubist::bench {

/// Floats or integers.
using Words = std::vector<std::uint32_t>;

inline constexpr std::array problem_names{"stencil",   "mandelbrot", "nbody",
                                          "histogram", "spmv",       "bitonic"};

/// Its kernel takes the inputs, the output, and two numbers.
struct Problem {
  std::vector<Words> inputs;
  /// What the output holds at first; and before each run, if the kernel works on that.
  Words start;
  bool works_in_place = false;
  std::array<std::uint32_t, 2> cubes{}, cube{cube_size, 1};
  /// For each launch of a run.
  std::vector<std::array<std::uint32_t, 2>> numbers;
  /// Throws if the output is wrong.
  std::function<void(const Problem&, const Words& output)> check;
};

/// With fresh random data; none for another name.
std::optional<Problem> problem_named(const std::string& name);

/// Checks a run, and times it.
Timer prepare(const Problem& problem, const std::function<void()>& run,
              const std::function<void()>& wait, const std::function<Words()>& output);

}  // namespace cubist::bench
