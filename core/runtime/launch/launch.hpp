// One launch, from its arguments to the work that a queue takes.
#pragma once

#include "runtime/launch/accesses.hpp"
#include "runtime/launch/argument_block.hpp"
#include "runtime/launch/grid.hpp"

#include <cubist/sdk/stack.hpp>

namespace cubist::runtime {

/// It takes some 50 KiB, and allocates nothing in the common case.
class Launch {
 public:
  Launch(const OpenDevice& device, const Grid& given, const Source& kernel);
  Launch(const Launch&) = delete;
  Launch& operator=(const Launch&) = delete;

  const Source& source;
  const Refusals refusals;
  LaunchGrid grid;
  LaunchKey key;
  Arguments arguments;
  ArgumentBlock block;
  Accesses accesses;

  tracing::Signature signature() const;

  /// The key of the same launch with buffers that are unaligned and overlap.
  std::vector<u64> general_key() const;
  /// Makes this launch one of those.
  void generalise();

 private:
  /// The words of the key that come before the parameters.
  u32 plain_words_ = 0;
};

// It is not inlined, so that its frame is only taken once the stack is known to hold it.
[[gnu::noinline]] void launch_here(OpenDevice& device, const Grid& grid, const Source& source);
void launch_sheltered(OpenDevice& device, const Grid& grid, const Source& source);

/// Sends it to where this thread's work on the device goes.
inline void launch(OpenDevice& device, const Grid& grid, const Source& source) {
  constexpr std::size_t driver_bytes = 45 << 10;
  // The size of a fiber's stack is unknown, and another stack for each launch would be slow.
  const std::size_t left = sdk::Stack::bytes_left();
  if (left == 0 || left >= sizeof(Launch) + driver_bytes) return launch_here(device, grid, source);
  launch_sheltered(device, grid, source);
}

}  // namespace cubist::runtime
