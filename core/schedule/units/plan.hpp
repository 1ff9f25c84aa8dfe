// What a GPU's schedule decides before it writes any code.
#pragma once

#include "lower/target.hpp"
#include "schedule/passes.hpp"
#include "schedule/units/box.hpp"
#include "schedule/units/layout.hpp"

namespace cubist::schedule::units {

/// How a block gets from memory into its tile, the fastest first.
enum class Way : u8 {
  box,          ///< by the copy engine
  checked_box,  ///< the same, but for the blocks that cross an edge of the view inside its tensor
  copy,         ///< by asynchronous copies
  fetch,        ///< through registers, into which it is loaded a step ahead
  compute,      ///< through registers, at once
};

/// A map that reads no other block, and goes straight to a tile.
struct Load {
  const Op* map;
  Tile tile;
  RunForm run;
  Way way = Way::compute;
  std::optional<Box> box{};

  /// How many of a run's elements one store to the tile takes.
  u32 stored_length() const { return run.is_down == tile.is_down() ? tile.longest_run() : 1; }
};

/// Loads of one region that are made together and ahead of time, into a ring of stages.
struct Ring {
  std::vector<const Load*> loads;
  Way way;
  /// The first and the last statement of that region that use one of them.
  const Op *first_user, *last_user;
  /// Whether a loop goes through it step after step.
  bool is_in_loop;
};

/// Of a row of the tile through which a plane sends its results to the copy engine.
inline constexpr u32 least_exit_bytes = 128;

struct Plan {
  Plan(Writer& out, const Program& planned, const lower::Target& device, Hints hints);
  Plan(const Plan&) = delete;
  Plan& operator=(const Plan&) = delete;

  const Program& program;
  const lower::Target& target;

  Layout layout;
  /// The groups that multiply; 0 if planes or units do.
  u32 groups = 0;
  /// The groups beside those, which fill the rings.
  u32 loaders = 0;
  /// The registers that a unit's blocks take at the most.
  u32 words = 0;
  /// The blocks that have a tile, which is as yet nowhere.
  std::map<Value, Tile> tiles;
  std::map<const Op*, Load> loads;
  std::vector<Ring> rings;
  /// Whether some of the loads have a tile only so that they can run ahead.
  bool has_streams = false;
  /// The maps that a copy engine can store.
  std::map<const Op*, std::vector<Box>> stores;
  std::vector<std::string> remarks;

  bool has_loader() const { return loaders != 0; }
  u32 plane_dim() const { return target.capabilities.plane_dim; }
  /// Then products are less unrolled, since compilers start all the loads that they see.
  bool has_few_registers() const { return target.capabilities.max_registers - 1 < 254; }
  Share share(Type block) const { return {layout, plane_dim(), block.rows, block.columns}; }
  const Ring* ring_of(const Op* map) const;

  /// A product's first (0) or second (1) factor, as it is multiplied.
  Type factor(const Op& dot, u32 side) const;
  /// The shape of the matrix unit with which planes multiply, if there is one for this product.
  const cubist_matrix_shape* plane_shape(const Op& dot) const;
  /// Whether a product takes its first factor from registers.
  bool holds_factor(const Op& dot) const;
  /// How many columns of a map's stores leave at once, through rows of so many bytes.
  u32 exit_columns(const std::vector<Box>& boxes, u32 bytes) const;
  /// Whether each unit has the elements that it reads by this `block_at` in its own share.
  bool reads_own(const Op& element, const Op& map) const;
  /// Whether the units hold a plane's piece of the block as a matrix unit holds its sums.
  bool is_like_fragment(Type block) const;

 private:
  void find_loads(Writer& out, bool stages_streams);
  Tile tile_for(Value block) const;
  u32 count_groups(u64 all_words, Hints hints);
  void find_tiles();
  void find_ways(Writer& out);
  const char* obstacle_to_ring(const Load& load) const;
  void find_rings();
  u32 count_loaders() const;
  void find_stores();
  void remark(const Op& op, std::string_view text);
};

// These pick the layout, from the registers that all the units together need.
Layout layout_for_groups(const lower::Target& target, u32 groups);
Layout layout_for_planes(const Plan& plan, u64 words, u32 wanted_units);

}  // namespace cubist::schedule::units
