#pragma once

#include "ir/kernel.hpp"

#include <cubist/abi/plugin.h>

#include <functional>

namespace cubist::lower {

struct Target {
  /// For messages.
  std::string name;
  Capabilities capabilities;
  /// Asked about ops outside the base set.
  std::function<bool(const cubist_op_query&)> claims;
  /// See CUBIST_TARGET_TRACED_IR.
  bool takes_traced_ir = false;
  /// cubist_float_gap bits.
  u32 f32_gaps = 0;
  u32 f64_gaps = 0;
  /// The plugin's own list, which `shape` attributes count in. Empty where the config lowers them.
  std::vector<cubist_matrix_shape> matrix_shapes{};
  /// See CUBIST_TARGET_FEW_REGISTERS.
  bool has_few_registers = false;
  /// See CUBIST_TARGET_SERIAL_PLANES.
  bool has_serial_planes = false;
  /// Every size that works, or-ed together.
  u32 plane_dims = 0;
  /// See CUBIST_TARGET_CLOSE_ESTIMATES.
  bool has_close_estimates = false;
  /// See CUBIST_TARGET_OPAQUE_MATRICES.
  bool has_opaque_matrices = false;

  bool lacks(cubist_float_gap gap, ir::Type type) const;

  /// Whether the op, its regions aside, can go to the plugin as it is.
  bool takes(const ir::Kernel& kernel, const ir::Op& op) const;
  /// Whether values of this type can.
  bool takes(ir::Scalar type) const;
  /// It takes all the ops on them, or is given none.
  bool takes_barrier_objects() const;
  /// Whether an 8- or 16-bit access to a buffer may become one to the 32-bit word around it.
  bool widens_accesses() const;
};

}  // namespace cubist::lower
