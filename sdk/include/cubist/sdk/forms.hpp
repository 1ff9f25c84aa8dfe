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

/// The attributes of a tensor op. Those that it lacks are 0.
struct TensorCopy {
  std::uint64_t tile_root;
  cubist_tile_form tile;
  std::uint64_t tensor_root;
  cubist_tensor_form tensor;
  std::uint64_t box, barrier_root, fill, padding, span, step;

  explicit constexpr TensorCopy(const std::uint64_t* attributes,
                                std::uint32_t count = max_attributes) {
    // Each tensor op has the first so many attributes of `tensor_im2col`.
    const auto read = [&](AttributeName name) {
      const std::size_t place = name.place_in(Opcode::tensor_im2col);
      return place < count ? attributes[place] : 0;
    };
    tile_root = read("tile_root");
    tile = form_in<cubist_tile_form>(read("tile"));
    tensor_root = read("tensor_root");
    tensor = form_in<cubist_tensor_form>(read("tensor"));
    box = read("box");
    barrier_root = read("barrier_root");
    fill = read("fill");
    padding = read("padding");
    span = read("span");
    step = read("step");
  }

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

/// The units of a group.
inline constexpr std::uint32_t group_dim = 128;
/// The rows that a group multiplies.
inline constexpr std::uint32_t group_rows = 64;

}  // namespace cubist::sdk
