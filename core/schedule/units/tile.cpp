#include "schedule/units/tile.hpp"

#include "schedule/elements.hpp"

#include <bit>

namespace cubist::schedule::units {

using namespace ir;

Tile Tile::for_block(Type block, bool is_down, Spacing spacing) {
  const Scalar stored = Writer::stored_type(block.scalar);
  const u32 rows = is_down ? block.columns : block.rows,
            columns = is_down ? block.rows : block.columns;
  const u8 swizzle =
      spacing == Spacing::swizzled ? widest_swizzle(rows, u64{columns} * Type(stored).bytes()) : 0;
  cubist_tile_form form = tile_form(stored, rows, columns, swizzle);
  if (spacing != Spacing::none && swizzle == 0 && rows > 1 && form.pitch % 32 == 0)
    form.pitch += 16;
  form.is_transposed = is_down ? 1 : 0;
  return {block, form};
}

u32 Tile::bytes() const {
  if (form.swizzle != 0) return type.element_count() * element_of(form).bytes();
  return (is_down() ? type.columns : type.rows) * form.pitch;
}

u32 Tile::longest_run() const {
  return static_cast<u32>(
      align_after(16 / element_of(form).bytes(), is_down() ? type.rows : type.columns));
}

Tile Tile::transposed() const {
  Tile other = *this;
  std::swap(other.type.rows, other.type.columns);
  other.form.is_transposed ^= 1;
  return other;
}

TileOperands Tile::part(Writer& out, const Spot& spot, std::array<u32, 2> grain) const {
  const u32 down = is_down() ? 1 : 0, pitch = sdk::row_pitch(form);
  const auto on_axis = [&](u32 axis) { return out.plus(spot.start.at(axis), spot.skip.at(axis)); };
  TileOperands operands{root, form, out.add(start, out.times(on_axis(down), pitch)),
                        on_axis(1 - down)};
  operands.form.align_bits = static_cast<u8>(std::countr_zero(align() | grain.at(down) * pitch));
  return operands;
}

// Only a position among 8 rows and in a panel takes part in the swizzle. So the accesses of a unit
// share a few indices, which a loop does not change.
std::pair<Value, Attributes> Tile::access(Writer& out, const Spot& spot, u32 bytes) const {
  const u32 down = is_down() ? 1 : 0, size = element_of(form).bytes();
  const u32 row = spot.skip.at(down), column = spot.skip.at(1 - down);
  const u32 near_row = form.swizzle != 0 ? row % 8 : 0;
  const u32 near_column = form.swizzle != 0 ? column % (form.swizzle / size) : 0;
  const Value near = tile_step(out, form, out.plus(spot.start.at(down), near_row),
                               out.plus(spot.start.at(1 - down), near_column));
  const u32 far =
      (row - near_row) * sdk::row_pitch(form) + sdk::column_offset(form, column - near_column);
  return {out.add(swizzled(out, form, near), start), {root, 1, far, bytes}};
}

Values Tile::read(Writer& out, const Spot& spot, u32 count) const {
  const Type vector(element_of(form).scalar, count);
  const auto [index, place] = access(out, spot, vector.bytes());
  const Value loaded = out.emit(Opcode::load, vector, {index}, place);
  Values elements;
  for (u32 i = 0; i < count; ++i)
    elements.push_back(out.from_stored(out.extract(loaded, i), type.scalar));
  return elements;
}

void Tile::write(Writer& out, const Spot& spot, Values elements) const {
  const Value vector = to_vector(out, std::move(elements));
  const auto [index, place] = access(out, spot, out.type(vector).bytes());
  out.emit_effect(Opcode::store, {index, vector}, place);
}

}  // namespace cubist::schedule::units
