#pragma once

#include "analysis/strides.hpp"

#include <set>

namespace cubist::cpu {

/// Where a row has up to so many planes, a sweep may have a copy of its code for each.
inline constexpr std::uint32_t max_copied_planes = 4;

/// Decides in which order a cube's units go through each loop. By default, a plane runs a whole
/// loop before the next plane starts it.
class Schedule {
 public:
  Schedule(const sdk::Reader& kernel, const Strides& strides);

  /// Whether all planes go through the op in step, as they must if it holds a barrier. In a loop,
  /// that also overlaps their chains of sums, and they share the cache lines of each iteration.
  bool is_in_step(const sdk::Op& op) const { return in_step_.contains(&op); }
  bool has_steps() const { return !in_step_.empty(); }
  /// Whether the loop may jump from row to row, so that what follows an access is not read soon.
  /// That is assumed where it multiplies by a variable. In a grid of rows, other cubes read on.
  bool takes_long_steps(const sdk::Op& loop) const;
  /// Whether each unit runs the loop by itself, in scalars. That beats gathers with idle lanes.
  bool is_lane_by_lane(const sdk::Op& loop) const;

  /// In a cube of several rows, the planes of one; else 0.
  std::uint32_t row_planes() const { return row_planes_; }
  /// Whether neighbouring cubes run row by row, all their first rows first. Each array is then one
  /// stream of addresses, and not one for each row.
  bool goes_by_rows() const { return goes_by_rows_; }
  /// The `if` that holds all the work of the cubes away from the edges, if there is one. The next
  /// op ends those cubes.
  const sdk::Op* interior() const { return interior_; }

  /// If not, the value is the same in each row of the cube.
  bool differs_by_plane(sdk::Value value) const { return differs_by_plane_[value]; }
  /// Whether the value is made from what the lanes have each loaded.
  bool is_from_memory(sdk::Value value) const { return is_from_memory_[value]; }
  std::uint32_t uses_of(sdk::Value value) const { return uses_[value]; }

 private:
  /// Says whether any of the region's ops is in step.
  bool plan(const sdk::Region& region, bool is_for_all);
  void find_rows();
  bool has_uniform_control(const sdk::Op& op) const;
  bool gains_in_step(const sdk::Op& loop) const;
  /// Whether the op is an access whose lanes may lie apart.
  bool is_scattered(const sdk::Op& op) const;

  const sdk::Reader& kernel_;
  const Strides& strides_;
  std::vector<std::uint32_t> uses_;
  std::vector<bool> differs_by_plane_, is_from_memory_;
  std::set<const sdk::Op*> in_step_;
  std::uint32_t row_planes_ = 0;
  bool goes_by_rows_ = false;
  const sdk::Op* interior_ = nullptr;
};

}  // namespace cubist::cpu
