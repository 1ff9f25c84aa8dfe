#pragma once

#include "threads/scratch.hpp"

namespace cubist::cpu {

/// All that a thread needs to run a launch's cubes. Each helper fetches it from another core's
/// cache, so it is small, and only the arguments lie behind a pointer that changes.
struct Cubes {
  const cubist_program* program = nullptr;
  const std::uint64_t* arguments = nullptr;
  /// The grid's, along x and y.
  std::uint32_t width = 1, height = 1;
  bool streams = false;

  /// Runs those from `first` up to `end`, counted along x first. Throws if memory runs out.
  void run(std::uint64_t first, std::uint64_t end, Scratch& scratch) const;
};

}  // namespace cubist::cpu
