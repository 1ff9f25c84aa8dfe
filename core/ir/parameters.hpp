// A kernel's typed parameters, and how a launch packs them into its argument block.
#pragma once

#include <cubist/types.hpp>

#include <array>
#include <bit>
#include <string>
#include <string_view>

namespace cubist::ir {

using sdk::Scalar;

/// With the plain values that specialise a C++ kernel.
inline constexpr u32 max_parameters = 256;
inline constexpr u32 max_block_bytes = 4128;
inline constexpr u32 max_tensor_rank = 8;
inline constexpr u32 max_tensor_map_rank = 5;
/// A vector parameter counts as aligned at its own size, or at this.
inline constexpr u32 max_vector_alignment = 16;
/// Past this many bytes in a buffer, or units in a grid, a launch is large.
inline constexpr u64 max_small_size = INT32_MAX;

enum class ParameterKind : u8 { scalar, divisor, slice, tensor, tensor_map };
inline constexpr std::array<std::string_view, 5> parameter_kind_names{"scalar", "divisor", "slice",
                                                                      "tensor", "tensor_map"};

/// All of a tensor that specialises a kernel. A run is the axes that follow each other in memory.
struct TensorKind {
  u8 rank;
  bool is_contiguous;
  /// On the last axis.
  bool has_unit_stride;
  /// The most runs that it has, unless it is contiguous.
  u8 run_count;
  /// Its numbers are passed in 64 bits.
  bool is_wide;
  // What does not fit 32 bits: the element count, and a bit for each axis.
  bool has_huge_count;
  u8 huge_extents;
  u8 huge_strides;

  bool operator==(const TensorKind&) const = default;
};

/// What a launch has found of a tensor map, or of a tensor in a launch that may have blocks.
struct Regularity {
  /// See cubist_tensor_form.
  u8 is_regular : 1;
  // The others are for a tensor alone.
  /// It is regular once its last two axes are exchanged, and they are passed in that order.
  u8 is_transposed : 1;
  /// The axis whose stride is 1 is a multiple of 16 bytes long.
  u8 has_whole_rows : 1;
  u8 unused : 5;

  bool operator==(const Regularity&) const = default;
};

/// It has no padding, since its bytes go into keys; and no initialisers, since a launch has an
/// array of them on its stack.
struct Parameter {
  /// Of a lane. It is u8 for structs.
  Scalar scalar;
  ParameterKind kind;
  u8 width;
  /// Of its memory's address.
  u8 align;
  /// Its elements are vectors, if only of one lane.
  bool is_vector;
  bool is_read_only;
  Regularity regularity;
  /// For a tensor. A tensor map has only its rank.
  TensorKind tensor;
  /// For a slice whose elements are structs.
  u32 struct_size;

  bool operator==(const Parameter&) const = default;

  bool has_memory() const { return kind >= ParameterKind::slice; }
  /// Its axes in the order of the argument block.
  u32 passed_axis(u32 place) const {
    const bool is_exchanged = regularity.is_transposed != 0 && place + 2 >= tensor.rank;
    return is_exchanged ? 2U * tensor.rank - 3 - place : place;
  }
  sdk::Type element() const { return {scalar, width}; }
  u32 element_size() const { return struct_size != 0 ? struct_size : element().bytes(); }
  /// The most that a kernel assumes, unless it is of structs.
  u8 best_align() const;
  /// What any memory of its elements has.
  u8 least_align() const { return struct_size != 0 ? align : static_cast<u8>(size_of(scalar)); }
};

/// For messages, such as "slice of f32x4".
std::string to_string(const Parameter& parameter);

// These say what is wrong, and are empty if nothing is. A parameter's alignment is not looked at.
std::string fault_of(const Parameter& parameter);
/// Of their number and size.
std::string fault_of(const std::vector<Parameter>& parameters);

/// One of the numbers that a launch passes.
enum class Part : u8 {
  value,
  // What it takes to divide by a divisor's value, or by the length of a run.
  multiplier,
  first_shift,
  second_shift,
  address,
  /// In elements.
  length,
  extent,
  stride,
  run_stride,
  run_length,
  // The grid's, which come before the parameters.
  cube_count,
  /// Where this launch starts, in a grid that the host has split.
  first_cube,
  /// The n of `units(n)`. For a persistent kernel, the cubes that share out the grid's.
  unit_count,
  // The log's, which follow the parameters of a kernel that has messages.
  prints,
  failure,
  /// The number, in the page of prints, of the kernel's first message.
  first_message,
};
inline constexpr std::array<std::string_view, 16> part_names{
    "value",      "multiplier", "first_shift", "second_shift", "address",    "length",
    "extent",     "stride",     "run_stride",  "run_length",   "cube_count", "first_cube",
    "unit_count", "prints",     "failure",     "first_message"};

struct Field {
  /// 0 for the grid and the log.
  u16 parameter = 0;
  Part part = Part::value;
  /// Or the run.
  u8 axis = 0;

  bool operator==(const Field&) const = default;
  /// As an attribute holds it.
  u32 bits() const { return std::bit_cast<u32>(*this); }
  static Field from(u64 bits) { return std::bit_cast<Field>(static_cast<u32>(bits)); }

  bool is_of_grid() const { return part >= Part::cube_count && part <= Part::unit_count; }
  bool is_of_log() const { return part >= Part::prints; }
  bool is_address() const {
    return part == Part::address || part == Part::prints || part == Part::failure;
  }
};

// The block is the grid's fields, the fields of each parameter, and the log's. Each takes 4 or 8
// bytes, and is aligned to its size. A narrower scalar is widened.

struct GridArguments {
  std::array<u32, 3> cube_count;
  std::array<u32, 3> first_cube;
  u64 unit_count;
};

struct LogArguments {
  u64 prints;
  u64 failure;
  u64 first_message;
};

constexpr u32 packed_bytes(Scalar type) {
  return type == Scalar::u64 || type == Scalar::i64 || type == Scalar::f64 ? 8 : 4;
}

/// Calls `visit(part, axis, type)` for each of a parameter's fields, in the order of the block.
template <class Visit>
[[gnu::always_inline]] inline void for_each_field(const Parameter& parameter, const Visit& visit) {
  const auto visit_division = [&](u32 run, Scalar type) {
    const Scalar word = packed_bytes(type) == 8 ? Scalar::u64 : Scalar::u32;
    visit(Part::multiplier, run, word);
    visit(Part::first_shift, run, word);
    visit(Part::second_shift, run, word);
  };
  if (!parameter.has_memory()) {
    visit(Part::value, 0U, parameter.scalar);
    if (parameter.kind == ParameterKind::divisor) visit_division(0, parameter.scalar);
    return;
  }
  visit(Part::address, 0U, Scalar::u64);
  visit(Part::length, 0U, Scalar::u64);
  if (parameter.kind == ParameterKind::slice) return;
  const TensorKind tensor = parameter.tensor;
  const Scalar number = tensor.is_wide ? Scalar::u64 : Scalar::u32;
  if (parameter.kind == ParameterKind::tensor_map || parameter.regularity.is_regular != 0) {
    for (u32 place = 0; place < tensor.rank; ++place) {
      visit(Part::extent, parameter.passed_axis(place), Scalar::u64);
      visit(Part::stride, parameter.passed_axis(place), Scalar::u64);
    }
  } else {
    for (u32 axis = 0; axis < tensor.rank; ++axis) {
      visit(Part::extent, axis, number);
      visit(Part::stride, axis, number);
    }
  }
  for (u32 run = tensor.run_count; run-- > 0;) {
    visit(Part::run_stride, run, number);
    if (run == 0) break;
    visit(Part::run_length, run, number);
    visit_division(run, number);
  }
}

}  // namespace cubist::ir
