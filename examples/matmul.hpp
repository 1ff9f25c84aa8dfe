// c = a * b in bf16. On Hopper, TMA feeds wgmma; other devices run the same kernel their own way.
#pragma once

#include <cubist/cubist.hpp>

namespace example {

using namespace cubist;

// A cube computes blocks of c. Its first group loads, and each of the others multiplies 64 rows.
constexpr u32 multipliers = 2, stages = 3;
constexpr u32 block_rows = 64 * multipliers, block_columns = 256, block_depth = 64;

inline void matmul(TensorMap<const bf16, 2> a, TensorMap<const bf16, 2> b, TensorMap<bf16, 2> c) {
  const Tiles<bf16> a_tiles(stages, block_rows, block_depth);
  const Tiles<bf16> b_tiles(stages, block_depth, block_columns);
  const Tiles<bf16> c_tiles(multipliers, 64, block_columns);
  const Barriers filled(stages, 1), freed(stages, multipliers * group_dim / plane_dim());

  const U32 across = (c.shape(1) + block_columns - 1) / block_columns;
  const U32 blocks = (c.shape(0) + block_rows - 1) / block_rows * across;
  U32 step = 0;  // counts the stages that this group has been through

  If (group_pos() == 0) {
    set_group_registers(40);
    If (unit_pos() == 0) {
      for (U32 block : range(cube_pos(), blocks, cube_count())) {
        for (U32 k : range(0, a.shape(1), block_depth)) {
          freed[step].wait(step / stages - 1);
          filled[step].arrive_expecting(a_tiles[0].bytes() + b_tiles[0].bytes());
          a.load(filled[step], a_tiles[step], {block / across * block_rows, k});
          b.load(filled[step], b_tiles[step], {k, block % across * block_columns});
          step += 1;
        }
      }
    }
  } else {
    set_group_registers(232);
    const U32 share = group_pos() - 1;
    const auto free_last_stage = [&](const Bool& has_one) {
      If (has_one && unit_pos_plane() == 0) {
        freed[step - 1].arrive();
      }
    };
    for (U32 block : range(cube_pos(), blocks, cube_count())) {
      Accumulator<f32> sum(64, block_columns, HeldBy::group);
      for (U32 k : range(0, a.shape(1), block_depth)) {
        filled[step].wait(step / stages);
        group_mma(sum, a_tiles[step].part(64, block_depth, share, 0), b_tiles[step]);
        group_wait(1);  // this product runs on, and the one before has ended
        free_last_stage(k > 0);
        step += 1;
      }
      group_wait();
      free_last_stage(a.shape(1) > 0);

      copy_wait();  // the last block has left the tile
      sync_group();
      sum.cast<bf16>().store(c_tiles[share]);
      sync_group();
      If (unit_pos_group() == 0) {
        c.store(c_tiles[share],
                {block / across * block_rows + share * 64, block % across * block_columns});
        copy_commit();
      }
    }
  }
}

/// One cube for each compute unit, which takes block after block.
inline Grid matmul_grid(const Device& device) {
  return {.cube_count = {device.info().compute_units}, .cube_dim = {(1 + multipliers) * group_dim}};
}

}  // namespace example
