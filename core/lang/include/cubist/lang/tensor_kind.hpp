// What a launch tells the tracer about a tensor. Not for users.
#pragma once

#include <cubist/lang/trace.hpp>

#include <array>
#include <memory>

namespace cubist::lang::detail {

/// All of a tensor that specialises a kernel. These bytes are part of its key.
///
/// The tensor's parameters are its slice; the extent and the stride of each axis; and, unless it is
/// contiguous, the stride of each run from the last on, with a divisor by its length after all but
/// the first. A run is the axes that follow each other in memory.
struct TensorKind {
  u8 rank = 0;
  bool is_contiguous = false;
  /// On the last axis.
  bool has_unit_stride = false;
  u8 run_count = 0;
  /// Its numbers are passed in 64 bits.
  bool is_wide = false;
  // What does not fit 32 bits: the element count, and a bit for each axis.
  bool has_huge_count = false;
  u8 huge_extents = 0;
  u8 huge_strides = 0;
};

struct TensorData;
class ViewStorage;

/// Takes the parameters that follow the slice.
std::shared_ptr<const TensorData> next_tensor(Handle slice, TensorKind kind);

struct TensorMapData {
  /// A slice of all that the tensor reaches.
  Handle memory;
  cubist_tensor_form form;
  u64 fill = 0;
  /// All zeros where the tile gives it.
  std::array<u32, 5> box{};
};

/// Takes the size and the stride of each axis, which follow the slice.
TensorMapData next_tensor_map(Handle slice, u32 rank, bool is_regular);

}  // namespace cubist::lang::detail
