#pragma once

#include <cubist/error.hpp>
#include <cubist/runtime/buffer.hpp>

#include <optional>
#include <string>

namespace cubist {

/// How many units a launch runs, and in what shape.
struct Grid {
  Dim3 cube_count{};
  /// `units` leaves it at 0, for a size that suits the device.
  Dim3 cube_dim{};
  /// In cubes, which it must divide on each axis. More than one needs Feature::clusters.
  Dim3 cluster_dim{};
  /// Without bounds checks, an access outside a slice may do anything.
  bool checked = true;
  /// Set by `units`, and then in place of `cube_count`.
  std::optional<u64> unit_count{};
  /// Set by `cubes_from`, and then in place of `cube_count`.
  std::optional<Buffer<u32>> cube_count_buffer{};
  /// Whether the kernel is traced again now and then, to see if host state that it reads has
  /// changed.
  bool retraces = true;

  Grid unchecked() const {
    Grid grid = *this;
    grid.checked = false;
    return grid;
  }

  /// For a kernel that depends on nothing but its arguments.
  Grid traced_once() const {
    Grid grid = *this;
    grid.retraces = false;
    return grid;
  }
};

/// Exactly `count` units along x.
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

/// As many cubes as a buffer of 1 to 3 elements says, on x, y and z, once the work before the
/// launch has finished. The launch may wait for that.
inline Grid cubes_from(const Buffer<u32>& cube_count, Dim3 cube_dim) {
  return {.cube_dim = cube_dim, .cube_count_buffer = cube_count};
}

}  // namespace cubist
