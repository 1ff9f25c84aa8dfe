// Blocks in shared memory.
#pragma once

#include "ir/tiles.hpp"
#include "schedule/program.hpp"
#include "schedule/writer.hpp"

namespace cubist::schedule::units {

/// A row and a column: what depends on the unit, and a constant.
struct Spot {
  std::array<Value, 2> start;
  std::array<u32, 2> skip{};
};

/// How a tile keeps its rows out of each other's banks.
enum class Spacing : u8 { none, swizzled, padded };

/// Its rows and columns are those of the block, however that is stored.
struct Tile {
  Type type;
  cubist_tile_form form;
  u64 root = 0;
  /// In bytes.
  Value start = 0;

  /// It is as yet nowhere. With `is_down`, a column's elements are neighbours.
  static Tile for_block(Type block, bool is_down, Spacing spacing);

  bool is_down() const { return form.is_transposed != 0; }
  u32 align() const { return 1U << form.align_bits; }
  u32 bytes() const;
  /// From one tile of a ring to the next.
  u32 stride() const { return static_cast<u32>(ir::round_up(bytes(), align())); }
  /// The most neighbours that one access can move.
  u32 longest_run() const;

  Tile transposed() const;
  /// The part that starts there, where that is a multiple of `grain` on each axis.
  ir::TileOperands part(Writer& out, const Spot& spot, std::array<u32, 2> grain) const;

  /// An access's index and attributes, for so many bytes.
  std::pair<Value, ir::Attributes> access(Writer& out, const Spot& spot, u32 bytes) const;
  /// These move neighbours, of which there are a power of two.
  Values read(Writer& out, const Spot& spot, u32 count = 1) const;
  void write(Writer& out, const Spot& spot, Values elements) const;
};

}  // namespace cubist::schedule::units
