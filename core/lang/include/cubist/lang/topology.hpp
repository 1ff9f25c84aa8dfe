// Where a unit is. Positions without an axis count x fastest.
//
// A launch in which a 32-bit form that the kernel uses would overflow is refused.
#pragma once

#include <cubist/lang/val.hpp>

namespace cubist::lang {

// Plain numbers, fixed while the kernel is traced.
u32 cube_dim();
u32 cube_dim_x();
u32 cube_dim_y();
u32 cube_dim_z();
u32 plane_dim();
/// In a cube, a last partial plane included.
u32 plane_count();
const Capabilities& capabilities();
/// Makes a device without the feature refuse this kernel.
void require_feature(Feature feature, Where where = Where::current());

// The unit in its cube.
U32 unit_pos(Where where = Where::current());
U32 unit_pos_x(Where where = Where::current());
U32 unit_pos_y(Where where = Where::current());
U32 unit_pos_z(Where where = Where::current());

/// The unit in its plane.
U32 unit_pos_plane(Where where = Where::current());
/// The plane in its cube.
U32 plane_pos(Where where = Where::current());

// The cube in the grid.
U32 cube_pos(Where where = Where::current());
U64 cube_pos64(Where where = Where::current());
U32 cube_pos_x(Where where = Where::current());
U32 cube_pos_y(Where where = Where::current());
U32 cube_pos_z(Where where = Where::current());

U32 cube_count(Where where = Where::current());
U64 cube_count64(Where where = Where::current());
U32 cube_count_x(Where where = Where::current());
U32 cube_count_y(Where where = Where::current());
U32 cube_count_z(Where where = Where::current());

// The unit in the grid: `cube_pos() * cube_dim() + unit_pos()`, and the same on each axis.
U32 absolute_pos(Where where = Where::current());
U32 absolute_pos_x(Where where = Where::current());
U32 absolute_pos_y(Where where = Where::current());
U32 absolute_pos_z(Where where = Where::current());
U64 absolute_pos64(Where where = Where::current());
U64 absolute_pos64_x(Where where = Where::current());
U64 absolute_pos64_y(Where where = Where::current());
U64 absolute_pos64_z(Where where = Where::current());

/// Waits for the cube's units that have not terminated, and orders their shared and global
/// accesses. They must all reach the same call.
void sync_cube(Where where = Where::current());

}  // namespace cubist::lang
