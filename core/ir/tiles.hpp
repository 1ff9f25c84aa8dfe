// Addresses in a tile: sdk::TilePlace, in IR.
#pragma once

#include "ir/builder.hpp"

namespace cubist::ir {

struct TileOperands {
  u64 root;
  cubist_tile_form form;
  Value start, first_column;

  /// Of an access to so many bytes, at an offset that `tile_offset` gave.
  u64 align(u64 bytes) const {
    return align_after(align_after(u64{1} << form.align_bits, sdk::row_pitch(form)), bytes);
  }
  Attributes access(u64 bytes) const { return {root, 1, 0, align(bytes)}; }
};

/// The widest swizzle that suits a tile, in bytes; 0 if none does.
u8 widest_swizzle(u32 rows, u64 row_bytes);
/// Of a whole tile, which has the alignment that its swizzle needs.
cubist_tile_form tile_form(Scalar type, u32 rows, u32 columns, u8 swizzle);

/// The one with these attributes, whose operands start at the op's `first`.
TileOperands tile_of(const Op& op, AttributeName root, AttributeName form, u32 first);
/// Of an op that has only one.
TileOperands tile_of(const Op& op);

/// The same tile, whose first column has become a part of its start. It has no swizzle, and starts
/// at a multiple of its own rows and columns.
TileOperands at_column_zero(Builder& out, TileOperands tile, std::array<u32, 2> size);

/// How far a stored row and column lie from a tile's start. Those of columns whose bits are apart
/// can be added.
Value tile_step(Builder& out, cubist_tile_form form, Value row, Value column);
Value swizzled(Builder& out, cubist_tile_form form, Value offset);
/// In the root, of the element that is stored there.
Value tile_offset(Builder& out, const TileOperands& tile, Value row, Value column);

}  // namespace cubist::ir
