// What no query tells, and only running a shader shows.
#pragma once

#include "adapter.hpp"

#include <cubist/abi/plugin.h>

namespace cubist::vulkan {

struct Behaviour {
  /// Vulkan leaves it open whether Fma rounds once, but promises that it always does the same.
  bool fuses_f32 = false;
  bool fuses_f64 = false;
  std::vector<cubist_matrix_shape> matrix_shapes;
  /// See `Trait::doubled_factors`.
  bool doubles_factors = false;
  /// See `Trait::matrix_loads`.
  bool loads_matrices = false;
  /// See CUBIST_TARGET_OPAQUE_MATRICES.
  bool has_opaque_matrices = false;
  /// Empty, unless it is wrong.
  std::string fault;
};

/// Runs once in a process for each device and its settings. With `skips_layouts`, any matrices
/// are opaque.
Behaviour probe(const Adapter& adapter, bool skips_layouts);

}  // namespace cubist::vulkan
