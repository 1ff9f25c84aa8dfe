#include "ir/tiles.hpp"

#include <bit>

namespace cubist::ir {

u8 widest_swizzle(u32 rows, u64 row_bytes) {
  const u64 bytes = align_after(128, row_bytes);
  return rows % 8 == 0 && bytes >= 32 ? static_cast<u8>(bytes) : 0;
}

cubist_tile_form tile_form(Scalar type, u32 rows, u32 columns, u8 swizzle) {
  return {.pitch = swizzle != 0 ? rows * swizzle : columns * Type(type).bytes(),
          .scalar = static_cast<u8>(type),
          .swizzle = swizzle,
          .align_bits = static_cast<u8>(std::countr_zero(std::max(8U * swizzle, 128U)))};
}

TileOperands tile_of(const Op& op, AttributeName root, AttributeName form, u32 first) {
  return {op.attribute(root), form_in<cubist_tile_form>(op.attribute(form)), op.operands[first],
          op.operands[first + 1]};
}

TileOperands tile_of(const Op& op) { return tile_of(op, "tile_root", "tile", 0); }

TileOperands at_column_zero(Builder& out, TileOperands tile, std::array<u32, 2> size) {
  const u32 bytes = element_of(tile.form).bytes();
  const u64 step = u64{size.at(tile.form.is_transposed != 0 ? 0 : 1)} * bytes;
  tile.start =
      out.apply(Opcode::add, {tile.start, out.with(Opcode::mul, tile.first_column, bytes)});
  tile.first_column = out.constant(Scalar::u32, 0);
  tile.form.align_bits = static_cast<u8>(std::countr_zero(step | u64{1} << tile.form.align_bits));
  return tile;
}

Value tile_step(Builder& out, cubist_tile_form form, Value row, Value column) {
  Value byte = out.with(Opcode::mul, column, element_of(form).bytes());
  if (form.swizzle != 0) {
    const Value panel =
        out.with(Opcode::shr_unchecked, byte, static_cast<u64>(std::countr_zero(form.swizzle)));
    const Value panel_start = out.with(Opcode::mul, panel, form.pitch);
    byte = out.apply(Opcode::add, {panel_start, out.with(Opcode::and_, byte, form.swizzle - 1U)});
  }
  return out.apply(Opcode::add, {out.with(Opcode::mul, row, sdk::row_pitch(form)), byte});
}

Value swizzled(Builder& out, cubist_tile_form form, Value offset) {
  if (form.swizzle == 0) return offset;
  const Value higher = out.with(Opcode::shr_unchecked, offset, 3);
  return out.apply(Opcode::xor_,
                   {offset, out.with(Opcode::and_, higher, sdk::swizzled_bits(form))});
}

Value tile_offset(Builder& out, const TileOperands& tile, Value row, Value column) {
  const Value step =
      tile_step(out, tile.form, row, out.apply(Opcode::add, {tile.first_column, column}));
  return swizzled(out, tile.form, out.apply(Opcode::add, {tile.start, step}));
}

}  // namespace cubist::ir
