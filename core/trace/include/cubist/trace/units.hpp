// Where a unit is, and what it does together with others.
#pragma once

#include <cubist/trace/values.hpp>

#include <optional>

namespace cubist::detail::trace {

Dim3 cube_size();
Dim3 cluster_size();
// These are for the user's code, so the kernel may depend on the answers from now on.
const Capabilities& ask_capabilities();
u32 ask_plane_dim();

void add_required_feature(Feature feature, Site where);

enum class Position : u8 {
  unit_in_cube,
  unit_in_plane,
  unit_in_group,
  plane,
  group,
  cube_in_cluster,
  // These may be u64.
  cube,
  cubes_in_grid,
  unit_in_grid,
};

/// Without an axis it counts over all three, with x fastest.
Handle position(Position which, std::optional<u32> axis, Scalar type, Site where);

/// An op with no operand and no result, such as `sync_cube`, and its attribute if it has one.
void emit_effect(Opcode code, Site where, u64 attribute = 0);
void sync_own_group(Site where);
void sync_own_cluster(Site where);
void hint_group_registers(u32 count, Site where);

Handle elect(Site where);
Handle holds_in_any(Handle condition, Site where);
/// As a u64.
Handle ballot(Handle condition, Site where);
enum class Shuffle { from, flipped, up, down };
Handle shuffle(Handle value, Shuffle kind, Handle amount, Site where);
Handle scan(Opcode code, Handle value, bool is_exclusive, Site where);
/// Applies a plane's reduction, and combines its results over the planes in order.
Handle over_cube(Opcode over_plane, Handle value, Site where);

}  // namespace cubist::detail::trace
