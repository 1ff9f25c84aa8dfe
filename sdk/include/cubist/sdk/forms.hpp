// The structs that attributes hold, and the operands of the ops that have them.
#pragma once

#include <cubist/abi/ir.h>
#include <cubist/sdk/ops.hpp>

#include <bit>
#include <cstdint>

namespace cubist::sdk {

template <class Form>
constexpr Form form_in(std::uint64_t attribute) {
  return std::bit_cast<Form>(attribute);
}

template <class Form>
constexpr std::uint64_t to_attribute(Form form) {
  return std::bit_cast<std::uint64_t>(form);
}

constexpr Type element_of(const auto& form) { return static_cast<Scalar>(form.scalar); }

/// Of an attribute that has a number for each axis.
constexpr std::uint32_t on_axis(std::uint64_t axes, std::uint32_t axis) {
  return (axes >> (axis * CUBIST_AXIS_BITS)) & ((1U << CUBIST_AXIS_BITS) - 1);
}

/// How far a column lies from the start of its row, before the swizzle.
constexpr std::uint32_t column_offset(cubist_tile_form tile, std::uint32_t column) {
  const std::uint32_t byte = column * element_of(tile).bytes();
  return tile.swizzle == 0 ? byte : byte / tile.swizzle * tile.pitch + byte % tile.swizzle;
}

constexpr std::uint32_t row_pitch(cubist_tile_form tile) {
  return tile.swizzle == 0 ? tile.pitch : tile.swizzle;
}

/// The bits of an offset that a swizzle flips, by those that are 3 higher.
constexpr std::uint32_t swizzled_bits(cubist_tile_form tile) {
  return tile.swizzle == 0 ? 0 : tile.swizzle - 16U;
}

/// A tile with its two operands.
struct TilePlace {
  cubist_tile_form form;
  std::uint32_t start, first_column;

  /// In the root, of the element that is stored there.
  constexpr std::uint32_t offset(std::uint32_t row, std::uint32_t column) const {
    const std::uint32_t plain =
        start + row * row_pitch(form) + column_offset(form, first_column + column);
    return plain ^ ((plain >> 3) & swizzled_bits(form));
  }
};

/// Where the attributes of the tensor ops stand.
struct TensorCopy {
  std::uint64_t tile_root;
  cubist_tile_form tile;
  std::uint64_t tensor_root;
  cubist_tensor_form tensor;
  std::uint64_t box, barrier_root, fill, padding, span, step;

  explicit constexpr TensorCopy(const std::uint64_t* attributes, std::uint32_t count = 10)
      : tile_root(attributes[0]),
        tile(form_in<cubist_tile_form>(attributes[1])),
        tensor_root(attributes[2]),
        tensor(form_in<cubist_tensor_form>(attributes[3])),
        box(attributes[4]),
        barrier_root(count > 5 ? attributes[5] : 0),
        fill(count > 6 ? attributes[6] : 0),
        padding(count > 7 ? attributes[7] : 0),
        span(count > 8 ? attributes[8] : 0),
        step(count > 9 ? attributes[9] : 0) {}

  constexpr std::uint32_t rank() const { return tensor.rank; }
  constexpr std::uint32_t columns() const { return on_axis(box, rank() - 1); }
  constexpr std::uint32_t rows() const {
    std::uint32_t count = 1;
    for (std::uint32_t axis = 0; axis + 1 < rank(); ++axis) count *= on_axis(box, axis);
    return count;
  }
  constexpr std::uint32_t bytes() const { return rows() * columns() * element_of(tile).bytes(); }

  // In the argument block.
  constexpr std::uint32_t size_offset(std::uint32_t axis) const { return tensor.axes + 16 * axis; }
  constexpr std::uint32_t stride_offset(std::uint32_t axis) const { return size_offset(axis) + 8; }

  // Among the operands.
  static constexpr std::uint32_t first_coordinate = 2;
  constexpr std::uint32_t barrier_operand() const { return first_coordinate + rank(); }
};

constexpr bool is_tensor_copy(Opcode code) { return info(code).name.starts_with("tensor_"); }
constexpr bool is_barrier_op(Opcode code) { return info(code).name.starts_with("barrier_"); }

/// Whether the op is about barrier objects, asynchronous copies, clusters or matrices.
constexpr bool is_tile_op(Opcode code) { return code >= Opcode::barrier_init; }

/// The units of a group.
inline constexpr std::uint32_t group_dim = 128;
/// The rows that a group multiplies.
inline constexpr std::uint32_t group_rows = 64;

}  // namespace cubist::sdk
