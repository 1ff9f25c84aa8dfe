#include "trace/tiles.hpp"

#include <fmt/format.h>

#include <bit>

namespace cubist::detail::trace {
namespace {

using ir::Value;

u8 panel_bytes(Tracer& tracer, std::optional<u32> swizzle, u32 rows, u64 row_bytes) {
  const u32 widest = ir::widest_swizzle(rows, row_bytes), bytes = swizzle.value_or(widest);
  if (bytes > widest) {
    tracer.refuse(fmt::format(
        "a swizzle of {0} bytes needs a multiple of 8 rows, each a multiple of {0} bytes, and this "
        "tile has {1} rows of {2} bytes; use Swizzle::automatic",
        bytes, rows, row_bytes));
  }
  return tracer.signature.capabilities.has_shared_banks ? static_cast<u8>(bytes) : 0;
}

/// Moves a tile's start by so many steps.
void advance(Tracer& tracer, TileData& tile, Value steps, u64 step) {
  ir::Builder& out = tracer.out;
  const Value start = tracer.read(tile.start);
  tile.start = tracer.add(out.apply(Opcode::add, {start, out.with(Opcode::mul, steps, step)}));
  const u64 align = ir::align_after(u64{1} << tile.form.align_bits, step);
  tile.form.align_bits = static_cast<u8>(std::countr_zero(align));
}

}  // namespace

ir::TileOperands operands_of(Tracer& tracer, const TileData& tile) {
  return {tracer.span(tile.memory).root, tile.form, tracer.read(tile.start),
          tracer.read(tile.first_column)};
}

Value wrapped(Tracer& tracer, Handle index, u32 count) {
  ir::Builder& out = tracer.out;
  const Value wanted = tracer.read(index);
  ir::Values operands = widened(out, wanted, out.constant(Scalar::u32, count));
  // Whole turns are added, so that -1 is the last whether it is signed or has wrapped round.
  if (!std::has_single_bit(count)) {
    operands[0] = out.with(Opcode::add, operands[0], u64{1U << 30} / count * count);
  }
  return out.convert(out.apply(Opcode::rem, operands), Scalar::u32);
}

void require_whole(Tracer& tracer, u32 units, std::string_view what) {
  const LaunchShape& shape = tracer.signature.shape;
  if (shape.counts_units) {
    tracer.refuse(
        fmt::format("{} needs all of {} units, and units(n) may leave some out; launch with a Grid",
                    what, units));
  }
  const u32 count = tracer.out.kernel.unit_count();
  if (count % units != 0) {
    if (tracer.has_blocks) {
      tracer.refuse(
          fmt::format("{} is for the units of a cube, and a kernel with blocks runs once for each "
                      "cube; use blocks for this too, or a kernel of its own",
                      what));
    }
    tracer.refuse(fmt::format("{} needs all of {} units, and this cube has {}; use cubes of {}",
                              what, units, count, ir::round_up(count, units)));
  }
}

TileData new_tiles(Scalar type, u32 count, u32 rows, u32 columns, std::optional<u32> swizzle,
                   Site where) {
  Tracer& tracer = Tracer::at(where);
  const u64 size = ir::Type(type).bytes(), row_bytes = columns * size;
  const double bytes = 1.0 * count * rows * static_cast<double>(row_bytes);
  if (bytes == 0 || bytes > 1 << 30) {
    tracer.refuse(fmt::format("{} tiles of {} x {} are empty or far too large; use 1 byte to {}",
                              count, rows, columns,
                              tracer.signature.capabilities.max_shared_bytes));
  }
  const cubist_tile_form form =
      ir::tile_form(type, rows, columns, panel_bytes(tracer, swizzle, rows, row_bytes));
  const u32 align = 1U << form.align_bits;
  const u64 stride = ir::round_up(rows * row_bytes, align);
  const Handle memory = new_array(Storage::shared, {.type = type}, count * stride / size, where);
  tracer.out.kernel.roots[tracer.span(memory).root].align = align;
  const Handle zero = tracer.add(tracer.out.constant(Scalar::u32, 0));
  return {.memory = memory,
          .start = zero,
          .first_column = zero,
          .form = form,
          .rows = rows,
          .columns = columns,
          .count = count,
          .stride = static_cast<u32>(stride)};
}

TileData tile_at(TileData tiles, Handle index, Site where) {
  Tracer& tracer = Tracer::at(where);
  advance(tracer, tiles, wrapped(tracer, index, tiles.count), tiles.stride);
  return tiles;
}

TileData tile_part(TileData tile, u32 rows, u32 columns, Handle i, Handle j, Site where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  const bool is_transposed = tile.form.is_transposed != 0;
  const u64 height = is_transposed ? columns : rows;
  const u64 length = u64{is_transposed ? rows : columns} * tile.width;
  if (height * length == 0 || tile.rows % height != 0 || tile.columns % length != 0) {
    tracer.refuse(
        fmt::format("parts of {} x {} do not fill a tile of {} x {}; use sizes that divide its own",
                    rows, columns, is_transposed ? tile.columns : tile.rows,
                    is_transposed ? tile.rows : tile.columns / tile.width));
  }
  if (is_transposed) std::swap(i, j);
  if (const auto parts = static_cast<u32>(tile.rows / height); parts > 1) {
    advance(tracer, tile, wrapped(tracer, i, parts), height * sdk::row_pitch(tile.form));
  }
  if (const auto parts = static_cast<u32>(tile.columns / length); parts > 1) {
    const Value skipped = out.with(Opcode::mul, wrapped(tracer, j, parts), length);
    tile.first_column =
        tracer.add(out.apply(Opcode::add, {tracer.read(tile.first_column), skipped}));
  }
  tile.rows = static_cast<u32>(height);
  tile.columns = static_cast<u32>(length);
  return tile;
}

TileData transposed(TileData tile, Site where) {
  if (tile.width != 1) {
    Tracer::at(where).refuse(
        "a tile of vectors cannot be transposed; transpose the tile of scalars");
  }
  tile.form.is_transposed ^= 1;
  return tile;
}

TileData vectorized(TileData tile, u32 width, Site where) {
  const u64 widest = tile.form.is_transposed != 0
                         ? 1
                         : ir::align_after(16 / sdk::element_of(tile.form).bytes(), tile.columns);
  if (!std::has_single_bit(width) || width > widest) {
    Tracer::at(where).refuse(fmt::format(
        "vectorized({}): a tile's vectors have at most 16 bytes, and fill its rows as they are "
        "stored; use a power of two up to {}",
        width, widest));
  }
  tile.width = width;
  return tile;
}

Handle tile_reference(const TileData& tile, Handle row, Handle column, Site where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  if (tile.form.is_transposed != 0) std::swap(row, column);
  const Value down = tracer.read(row), across = tracer.read(column);
  const auto is_below = [&](Value index, u32 count) {
    return out.apply(Opcode::lt, widened(out, index, out.constant(Scalar::u32, count)));
  };
  const ir::TileOperands operands = operands_of(tracer, tile);
  const Value stored_row = out.convert(down, Scalar::u32);
  const Value stored_column = out.with(Opcode::mul, out.convert(across, Scalar::u32), tile.width);
  const ir::Type type(sdk::element_of(tile.form).scalar, tile.width);
  return add_reference_to(
      tracer, {.type = type,
               .index = tile_offset(out, operands, stored_row, stored_column),
               .is_inside = out.apply(Opcode::and_, {is_below(down, tile.rows),
                                                     is_below(across, tile.columns / tile.width)}),
               .is_checked = tracer.signature.shape.is_checked,
               .root = operands.root,
               .stride = 1,
               .align = operands.align(type.bytes())});
}

}  // namespace cubist::detail::trace
