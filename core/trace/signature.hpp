// What a launch tells the tracer.
#pragma once

#include "ir/kernel.hpp"

#include <span>

namespace cubist::detail::trace {

/// All that specialises a kernel, besides its arguments.
struct LaunchShape {
  Dim3 cube_dim;
  bool counts_units = false;
  bool is_checked = true;
  bool is_unaliased = false;
  /// Indices into global memory have 64 bits.
  bool is_large = false;
  std::array<u16, 4> cluster_dim{1, 1, 1};

  Dim3 cluster() const { return {cluster_dim[0], cluster_dim[1], cluster_dim[2]}; }
};

struct Signature {
  std::string name;
  LaunchShape shape;
  std::span<const ir::Parameter> parameters;
  Capabilities capabilities;
  /// What the user's code is told in place of those, by a caller that finds out for itself what
  /// the kernel then depends on.
  const Capabilities* shown = nullptr;
};

/// What the user's code has asked about the device.
struct Questions {
  bool for_capabilities = false;
  bool for_plane_dim = false;
  /// Those that it was told the device has.
  u64 features = 0;
};

}  // namespace cubist::detail::trace
