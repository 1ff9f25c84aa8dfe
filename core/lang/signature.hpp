// What a launch tells the tracer, and what the tracer asks of later launches.
#pragma once

#include "ir/kernel.hpp"

#include <map>
#include <span>

namespace cubist::lang {

/// The start of every argument block.
struct GridArguments {
  std::array<u32, 3> cube_count;
  /// Where this launch starts, in a grid that the host has split.
  std::array<u32, 3> first_cube;
  /// The n of `units(n)`.
  u64 unit_count;
};

/// A slice in the argument block.
struct SliceArgument {
  u64 address;
  u64 length;
};

/// A vector parameter counts as aligned at its own size, or at this.
inline constexpr u32 max_vector_alignment = 16;

/// Past this many bytes in a buffer, or units in a grid, a launch is large.
inline constexpr u64 max_small_size = INT32_MAX;

/// One device parameter. These bytes are part of the kernel's key, so there is no padding.
struct Parameter {
  ir::Scalar scalar;
  u16 offset;  ///< in the argument block; a narrow scalar is widened to 32 bits there
  u8 width;    ///< of a slice's elements; 0 for a scalar
  bool is_vector;
  bool is_read_only;
  bool is_aligned;
};

/// What the rest of a launch adds to the key. It has no padding either.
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

/// The 32-bit forms that a kernel uses, and that a large launch might overflow.
struct NarrowForms {
  bool absolute_pos = false;
  std::array<bool, 3> absolute_pos_axis{};
  bool cube_pos = false;
  bool cube_count = false;
  /// The parameters whose `len()` is taken, each with the least width that it is taken at.
  std::map<u32, u32> lengths;
};

struct Signature {
  std::string name;
  LaunchShape shape;
  std::span<const Parameter> parameters;
  u32 argument_bytes = 0;
  Capabilities capabilities;
};

}  // namespace cubist::lang
