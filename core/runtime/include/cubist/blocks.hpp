// Blocks: matrix values that a whole cube holds, in namespace cubist::blocks.
#pragma once

#include <cubist/blocks/elementwise.hpp>
#include <cubist/blocks/matrices.hpp>
#include <cubist/blocks/tiling.hpp>
#include <cubist/cubist.hpp>

namespace cubist::blocks {

/// Returns a grid with a cube for each block that `blocks_of` finds in a tensor of this shape.
inline Grid grid_of(const Dims& shape, const Tiling& tiling) {
  const u32 rank = shape.size();
  if (rank < 2 || tiling.rows == 0 || tiling.columns == 0) {
    throw Error(ErrorCode::invalid_argument,
                "grid_of: blocks need a shape of two axes or more, and a tiling with rows and "
                "columns; reshape the tensor, or set those");
  }
  u64 count = 1;
  for (u32 axis = 0; axis < rank; ++axis) {
    const u32 side = axis + 1 == rank ? tiling.columns : axis + 2 == rank ? tiling.rows : 1;
    count *= (shape[axis] + side - 1) / side;
  }
  return {.cube_count = {count}};
}

}  // namespace cubist::blocks
