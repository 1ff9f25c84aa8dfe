// The typed forms of positions, barriers and plane votes.
#include <cubist/lang/atomic.hpp>
#include <cubist/lang/barrier.hpp>
#include <cubist/lang/fragment.hpp>
#include <cubist/lang/plane.hpp>
#include <cubist/lang/topology.hpp>

namespace cubist::lang {
namespace {

using detail::emit_effect;
using detail::Opcode;
using enum detail::Position;

template <class T = u32>
Val<T> at(detail::Position which, Where where, std::optional<u32> axis = std::nullopt) {
  return Val<T>(detail::position(which, axis, detail::scalar_of<T>(), where));
}

}  // namespace

u32 cube_dim() { return cube_dim_x() * cube_dim_y() * cube_dim_z(); }
u32 cube_dim_x() { return detail::cube_size().x; }
u32 cube_dim_y() { return detail::cube_size().y; }
u32 cube_dim_z() { return detail::cube_size().z; }
Dim3 cluster_dim() { return detail::cluster_size(); }

const Capabilities& capabilities() { return detail::ask_capabilities(); }
void require_feature(Feature feature, Where where) { detail::add_required_feature(feature, where); }
u32 plane_dim() { return detail::ask_plane_dim(); }
u32 plane_count() { return (cube_dim() + plane_dim() - 1) / plane_dim(); }

U32 unit_pos(Where where) { return at(unit_in_cube, where); }
U32 unit_pos_x(Where where) { return at(unit_in_cube, where, 0); }
U32 unit_pos_y(Where where) { return at(unit_in_cube, where, 1); }
U32 unit_pos_z(Where where) { return at(unit_in_cube, where, 2); }
U32 unit_pos_plane(Where where) { return at(unit_in_plane, where); }
U32 unit_pos_group(Where where) { return at(unit_in_group, where); }
U32 plane_pos(Where where) { return at(plane, where); }
U32 group_pos(Where where) { return at(group, where); }
U32 cube_pos_cluster(Where where) { return at(cube_in_cluster, where); }

U32 cube_pos(Where where) { return at(cube, where); }
U64 cube_pos64(Where where) { return at<u64>(cube, where); }
U32 cube_pos_x(Where where) { return at(cube, where, 0); }
U32 cube_pos_y(Where where) { return at(cube, where, 1); }
U32 cube_pos_z(Where where) { return at(cube, where, 2); }

U32 cube_count(Where where) { return at(cubes_in_grid, where); }
U64 cube_count64(Where where) { return at<u64>(cubes_in_grid, where); }
U32 cube_count_x(Where where) { return at(cubes_in_grid, where, 0); }
U32 cube_count_y(Where where) { return at(cubes_in_grid, where, 1); }
U32 cube_count_z(Where where) { return at(cubes_in_grid, where, 2); }

U32 absolute_pos(Where where) { return at(unit_in_grid, where); }
U32 absolute_pos_x(Where where) { return at(unit_in_grid, where, 0); }
U32 absolute_pos_y(Where where) { return at(unit_in_grid, where, 1); }
U32 absolute_pos_z(Where where) { return at(unit_in_grid, where, 2); }
U64 absolute_pos64(Where where) { return at<u64>(unit_in_grid, where); }
U64 absolute_pos64_x(Where where) { return at<u64>(unit_in_grid, where, 0); }
U64 absolute_pos64_y(Where where) { return at<u64>(unit_in_grid, where, 1); }
U64 absolute_pos64_z(Where where) { return at<u64>(unit_in_grid, where, 2); }

void sync_plane(Where where) { emit_effect(Opcode::sync_plane, where); }
void sync_group(Where where) { detail::sync_own_group(where); }
void sync_cube(Where where) { emit_effect(Opcode::sync_cube, where); }
void sync_cluster(Where where) { detail::sync_own_cluster(where); }

void fence(MemoryOrder order, MemoryScope scope, Where where) {
  detail::fence(static_cast<u32>(order), static_cast<u32>(scope), where);
}

void copy_commit(Where where) { emit_effect(Opcode::copy_commit, where); }
void copy_wait(u32 pending, Where where) { emit_effect(Opcode::copy_wait, where, pending); }
void group_wait(u32 pending, Where where) { emit_effect(Opcode::group_wait, where, pending); }
void set_group_registers(u32 count, Where where) { detail::hint_group_registers(count, where); }

Bool plane_elect(Where where) { return Bool(detail::elect(where)); }

Bool plane_any(detail::Operand<bool> condition) {
  return Bool(detail::holds_in_any(condition.handle, condition.where));
}

Bool plane_all(detail::Operand<bool> condition) {
  condition.handle = detail::apply(Opcode::not_, {condition.handle}, condition.where);
  return Bool(detail::apply(Opcode::not_, {plane_any(condition).handle()}, condition.where));
}

U64 plane_ballot(detail::Operand<bool> condition) {
  return U64(detail::ballot(condition.handle, condition.where));
}

}  // namespace cubist::lang
