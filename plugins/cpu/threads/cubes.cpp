#include "threads/cubes.hpp"

#include <cubist/sdk/float_environment.hpp>

#include <algorithm>
#include <atomic>

namespace cubist::cpu {

void Cubes::run(std::uint64_t first, std::uint64_t end, Scratch& scratch) const {
  const sdk::DefaultFloatEnvironment for_kernels;
  scratch.lend(*program, [&](std::byte* memory) {
    while (first < end) {
      const std::uint64_t row = first / width, x = first % width;
      const std::uint64_t length = std::min(width - x, end - first);
      program->run(arguments, memory, static_cast<std::uint32_t>(x),
                   static_cast<std::uint32_t>(x + length), static_cast<std::uint32_t>(row % height),
                   static_cast<std::uint32_t>(row / height), streams ? 1 : 0);
      first += length;
    }
  });
  // Streaming stores are not ordered by a release.
  if (streams) std::atomic_thread_fence(std::memory_order_seq_cst);
}

}  // namespace cubist::cpu
