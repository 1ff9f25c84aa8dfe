// Addresses in a tile: sdk::TilePlace, in IR.
#pragma once

#include "ir/builder.hpp"

namespace cubist::ir {

struct TileOperands {
  u64 root;
  cubist_tile_form form;
  Value start, first_column;

  /// For an access at an offset that `offset` gave.
  Attributes access(u64 bytes) const {
    const u64 row_align = align_after(u64{1} << form.align_bits, sdk::row_pitch(form));
    return {root, 1, 0, align_after(row_align, bytes)};
  }
};

/// The one whose attributes and operands start at an op's `first`.
TileOperands tile_of(const Op& op, u32 first = 0);

/// How far a stored row and column lie from a tile's start. Those of columns whose bits are apart
/// can be added.
Value tile_step(Builder& out, cubist_tile_form form, Value row, Value column);
Value swizzled(Builder& out, cubist_tile_form form, Value offset);
/// In the root, of the element that is stored there.
Value tile_offset(Builder& out, const TileOperands& tile, Value row, Value column);

}  // namespace cubist::ir
