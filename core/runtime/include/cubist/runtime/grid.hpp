#pragma once

#include <cubist/error.hpp>
#include <cubist/runtime/buffer.hpp>

#include <optional>
#include <string>

namespace cubist {

/// The shape of a launch: how many cubes (CUDA's thread blocks) it runs, and how many units
/// (threads) each has. Set `cube_count` and `cube_dim`, or get a grid from `units` or `cubes_from`.
struct Grid {
  /// The number of cubes along each axis, like CUDA's `gridDim`.
  Dim3 cube_count{};
  /// The number of units in a cube along each axis, like CUDA's `blockDim`. `units` sets its x to
  /// 0, which picks a size that suits the device.
  Dim3 cube_dim{};
  /// The number of cubes in a cluster along each axis, which must divide the cube count on that
  /// axis. A cluster of more than one cube needs `Feature::clusters`.
  Dim3 cluster_dim{};
  /// Whether indexing is bounds-checked. Without checks, an access outside a slice may do anything.
  bool checked = true;
  /// The exact number of units to run. `units` sets this, and it then replaces `cube_count`.
  std::optional<u64> unit_count{};
  /// A buffer that holds the cube count. `cubes_from` sets this, and it then replaces `cube_count`.
  std::optional<Buffer<u32>> cube_count_buffer{};
  /// Whether the kernel is traced again at some later launches, to detect a change in a global or
  /// in other host state that it reads.
  bool retraces = true;
  /// Whether a warning is printed once the kernel has been compiled for more than 64 forms of its
  /// arguments. Turn it off for a kernel that is meant to serve many types and shapes.
  bool warns_of_recompiles = true;

  /// Returns a copy of this grid with bounds checks turned off.
  Grid unchecked() const {
    Grid grid = *this;
    grid.checked = false;
    return grid;
  }

  /// Returns a copy of this grid whose kernel is not traced again at later launches. Use it only
  /// for a kernel that depends on nothing but its arguments.
  Grid traced_once() const {
    Grid grid = *this;
    grid.retraces = false;
    return grid;
  }
};

/// Returns a grid that runs exactly `count` units along x. The device picks the cube size, unless
/// you set `cube_dim` on the result.
template <class N>
  requires std::is_integral_v<N>
Grid units(N count) {
  if constexpr (std::is_signed_v<N>) {
    if (count < 0) {
      throw Error(ErrorCode::invalid_argument,
                  "units(" + std::to_string(count) + "): the count must be 0 or more");
    }
  }
  return {.cube_dim = {0}, .unit_count = static_cast<u64>(count)};
}

/// Returns a grid for an indirect launch. `cube_count` has 1 to 3 elements, which give the number
/// of cubes along x, y and z. They are read once the work before the launch has finished, so the
/// launch may block until then.
inline Grid cubes_from(const Buffer<u32>& cube_count, Dim3 cube_dim) {
  return {.cube_dim = cube_dim, .cube_count_buffer = cube_count};
}

}  // namespace cubist
