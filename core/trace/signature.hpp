// What a launch tells the tracer.
#pragma once

#include "ir/kernel.hpp"

#include <span>

namespace cubist::detail::trace {

/// All that specialises a kernel, besides its arguments. It has no padding, since its bytes go into
/// keys.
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
};

}  // namespace cubist::detail::trace
