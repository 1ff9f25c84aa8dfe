#include "runtime/launch/grid.hpp"

#include <fmt/format.h>

namespace cubist::runtime {
namespace {

std::array<u32, 3> counts_in(const Buffer<u32>& buffer, const Refusals& refusals) {
  std::array<u32, 3> counts{1, 1, 1};
  if (buffer.empty() || buffer.size() > counts.size()) {
    refusals.refuse(
        ErrorCode::invalid_argument,
        fmt::format("cubes_from takes a count for 1 to 3 axes, and its buffer has {}; pass a slice",
                    buffer.size()));
  }
  buffer.read({counts.data(), buffer.size()});
  return counts;
}

u32 cubes_for_units(u64 units, Dim3 cube, const Refusals& refusals) {
  if (cube.y != 1 || cube.z != 1) {
    refusals.refuse(
        ErrorCode::invalid_argument,
        fmt::format("units(n) lie along x, and its cube_dim is {} x {} x {}; give x alone, or "
                    "use a cube_count",
                    cube.x, cube.y, cube.z));
  }
  const u64 cubes = units == 0 ? 0 : (units - 1) / cube.x + 1;
  if (cubes <= UINT32_MAX) return static_cast<u32>(cubes);
  refusals.refuse(ErrorCode::unsupported,
                  fmt::format("units({}) needs 2^32 cubes or more; let each unit loop", units));
}

void set_cluster(LaunchGrid& grid, Dim3 cluster, const Refusals& refusals) {
  if (volume(cluster) == 0 || volume(cluster) > ir::max_cluster_dim) {
    refusals.refuse(
        ErrorCode::invalid_argument,
        fmt::format("a cluster of {} x {} x {} cubes cannot run; use 1 to {} cubes in all",
                    cluster.x, cluster.y, cluster.z, ir::max_cluster_dim));
  }
  for (u32 axis = 0; axis < 3; ++axis) {
    const u32 count = grid.counts.cube_count.at(axis);
    if (count % cluster[axis] != 0) {
      refusals.refuse(ErrorCode::invalid_argument,
                      fmt::format("{} cubes on {} do not fill clusters of {}; launch {}", count,
                                  "xyz"[axis], cluster[axis], ir::round_up(count, cluster[axis])));
    }
    grid.shape.cluster_dim.at(axis) = static_cast<u16>(cluster[axis]);
  }
}

}  // namespace

LaunchGrid resolve(const Grid& grid, const Refusals& refusals) {
  const Capabilities& limits = refusals.device.info.capabilities;
  const Dim3 count = grid.cube_count;
  if (int{count != Dim3()} + int{grid.unit_count.has_value()} +
          int{grid.cube_count_buffer.has_value()} >
      1) {
    refusals.refuse(
        ErrorCode::invalid_argument,
        "its grid is counted in two ways; give one of cube_count, units(n) and cubes_from");
  }
  LaunchGrid resolved{.shape = {.cube_dim = grid.cube_dim,
                                .counts_units = grid.unit_count.has_value(),
                                .is_checked = grid.checked},
                      .counts = {.cube_count = {count.x, count.y, count.z},
                                 .unit_count = grid.unit_count.value_or(0)}};
  Dim3& cube = resolved.shape.cube_dim;
  if (grid.cube_count_buffer) {
    resolved.counts.cube_count = counts_in(*grid.cube_count_buffer, refusals);
  } else if (grid.unit_count) {
    if (cube.x == 0) cube.x = limits.preferred_cube_dim;
    resolved.counts.cube_count[0] = cubes_for_units(*grid.unit_count, cube, refusals);
  }
  const double units = volume(cube);
  if (units == 0 || units > limits.max_cube_dim) {
    refusals.refuse(units == 0 ? ErrorCode::invalid_argument : ErrorCode::unsupported,
                    fmt::format("a cube of {} x {} x {} units cannot run; use 1 to {} units in all",
                                cube.x, cube.y, cube.z, limits.max_cube_dim));
  }
  resolved.shape.is_large = volume(resolved.counts.cube_count) * units > ir::max_small_size;
  if (grid.cluster_dim != Dim3()) set_cluster(resolved, grid.cluster_dim, refusals);
  return resolved;
}

}  // namespace cubist::runtime
