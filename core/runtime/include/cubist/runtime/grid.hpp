#pragma once

#include <cubist/error.hpp>
#include <cubist/types.hpp>

#include <optional>
#include <string>

namespace cubist {

/// How many units a launch runs, and in what shape.
struct Grid {
  Dim3 cube_count{};
  Dim3 cube_dim{};
  /// Without bounds checks, an access outside a slice may do anything.
  bool checked = true;
  /// Set by `units`, and then in place of the two sizes.
  std::optional<u64> unit_count{};

  Grid unchecked() const {
    Grid grid = *this;
    grid.checked = false;
    return grid;
  }
};

/// Exactly `count` units along x, in cubes of a size that suits the device.
template <class N>
  requires std::is_integral_v<N>
Grid units(N count) {
  if constexpr (std::is_signed_v<N>) {
    if (count < 0) {
      throw Error(ErrorCode::invalid_argument,
                  "units(" + std::to_string(count) + "): the count must be 0 or more");
    }
  }
  return {.unit_count = static_cast<u64>(count)};
}

}  // namespace cubist
