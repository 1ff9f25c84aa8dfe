// A Grid, resolved for a device.
#pragma once

#include "runtime/launch/refusals.hpp"

#include <cubist/runtime/grid.hpp>

namespace cubist::runtime {

struct LaunchGrid {
  /// But for what the arguments add.
  tracing::LaunchShape shape;
  ir::GridArguments counts;
};

/// It may wait, to read the counts of `cubes_from`.
LaunchGrid resolve(const Grid& grid, const Refusals& refusals);

/// As a double, which does not overflow.
inline double volume(const std::array<u32, 3>& size) { return 1.0 * size[0] * size[1] * size[2]; }
inline double volume(Dim3 size) { return 1.0 * size.x * size.y * size.z; }

}  // namespace cubist::runtime
