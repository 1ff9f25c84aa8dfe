// The passes over a kernel with blocks, each in the file of its name, in the order in which they
// run.
#pragma once

#include "lower/target.hpp"

namespace cubist::schedule {

struct Hints {
  /// What the kernel's `block_hint` ops ask for. 0 leaves the choice to the schedule.
  u32 stages = 0, units = 0;
  /// Whether streams get tiles too, and not only factors. See `Program::is_stream`.
  bool stages_streams = true;
};

/// Leaves a program of one unit, without variables, hints, barriers or an early end. What the
/// launch has found of its tensors' strides becomes constant.
Hints normalize(ir::Kernel& kernel);

/// Turns each `if` in a map that only computes and loads into guards and selects.
void predicate_maps(ir::Kernel& kernel);

/// Makes one map of neighbouring ones that store, so that what they share need not be held.
void merge_stores(ir::Kernel& kernel);

/// Makes one loop of a nest of loops around products, so that a pipeline runs through all of it.
void join_loops(ir::Kernel& kernel);

/// Gives a `select` in a loop, whose condition compares positions, a test of the whole block. Where
/// that passes, as it does away from a causal mask's diagonal, no element is tested.
void skip_masks(ir::Kernel& kernel);

/// Lets products add to their sums. With `has_tiles`, as on a GPU, they also read their factors
/// transposed, and those of plain arithmetic are widened before they are stored.
void fold_products(ir::Kernel& kernel, const lower::Target& target, bool has_tiles);

/// Gives blocks of odd sizes more rows and columns, so that units can share them evenly.
void pad_blocks(ir::Kernel& kernel);

/// What becomes of the maps for which `Program::is_stream` holds.
enum class Streams : u8 {
  fused,
  /// They stay apart from a map that could not run ahead with them.
  fetched,
  /// They stay apart from a left factor too, since a copy is cheaper than a way through registers.
  copied,
};

/// Computes a map's elements inside the map that uses them, where that repeats little work.
void fuse_maps(ir::Kernel& kernel, bool has_tiles, Streams streams = Streams::fused);

/// Puts the kernel in a loop over the grid's cubes; see `is_persistent`.
void make_persistent(ir::Kernel& kernel);

}  // namespace cubist::schedule
