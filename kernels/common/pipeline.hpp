#pragma once

#include <cubist/cubist.hpp>

namespace cubist::kernels {

/// Of shared memory: for the barriers, and for aligning the tiles.
inline constexpr u32 pipeline_spare_bytes = 2048;

/// A ring of stages, which one unit fills by tensor maps and whole groups use. Each side counts
/// its own steps from 0.
class Pipeline {
 public:
  Pipeline(u32 stages, u32 groups)
      : filled_(stages, 1), freed_(stages, groups * group_dim / plane_dim()) {}

  /// Waits until the step's stage is free, and gives the barrier for its loads.
  Barrier fill(const U32& step, u32 bytes) const {
    freed_[step].wait(step / freed_.size() - 1);
    filled_[step].arrive_expecting(bytes);
    return filled_[step];
  }

  void wait(const U32& step) const { filled_[step].wait(step / filled_.size()); }

  /// Each plane calls it once its products of that step have ended.
  void free(const U32& step, const Bool& is_due = true) const {
    If (is_due && unit_pos_plane() == 0) {
      freed_[step].arrive();
    }
  }

 private:
  Barriers filled_, freed_;
};

/// The first group's first unit loads, and each other group works, with the registers of the first.
template <class Load, class Work>
void split_roles(const Load& load, const Work& work) {
  const u32 workers = cube_dim() / group_dim - 1;
  If (group_pos() == 0) {
    if (workers > 1) set_group_registers(workers == 2 ? 40 : 32);
    If (unit_pos() == 0) {
      load();
    }
  } else {
    if (workers > 1) set_group_registers(workers == 2 ? 232 : 160);
    work(group_pos() - 1);
  }
}

/// Sends a group's fragment through a tile to `store`, once the tile's last such use is over.
template <class T, class Store>
void send_through(const Tile<T>& tile, const Accumulator<T>& values, const Store& store) {
  copy_wait();
  sync_group();
  values.store(tile);
  sync_group();
  If (unit_pos_group() == 0) {
    store();
    copy_commit();
  }
}

}  // namespace cubist::kernels
