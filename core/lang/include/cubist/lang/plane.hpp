// Ops across a plane. They involve its active units: those on the same path and iteration.
// Small floats are added and multiplied in f32, and rounded once.
#pragma once

#include <cubist/lang/operators.hpp>
#include <cubist/trace/units.hpp>

namespace cubist::lang {

/// Returns true in exactly one unit of the plane: the active one with the lowest position. The
/// active units are those that took the same branches and are in the same loop iteration.
Bool plane_elect(Where where = Where::current());
/// Returns whether the condition holds in at least one active unit of the plane.
Bool plane_any(detail::Operand<bool> condition);
/// Returns whether the condition holds in every active unit of the plane.
Bool plane_all(detail::Operand<bool> condition);
/// Returns a mask in which bit `unit_pos_plane()` is set for each active unit where the condition
/// holds.
U64 plane_ballot(detail::Operand<bool> condition);
/// Orders the accesses of the plane's active units to shared and global memory, like CUDA's
/// `__syncwarp()`.
void sync_plane(Where where = Where::current());

/// Returns the sum over the plane's active units to each of them. The values are added as a tree,
/// neighbours first. Small floats are added in `f32`, and rounded once.
template <NumberType T>
Val<T> plane_sum(const Val<T>& value, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::plane_sum, where, value);
}

/// Returns the product over the plane's active units, combined as in `plane_sum`.
template <NumberType T>
Val<T> plane_prod(const Val<T>& value, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::plane_product, where, value);
}

/// Returns the `min` over the plane's active units.
template <NumberType T>
Val<T> plane_min(const Val<T>& value, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::plane_min, where, value);
}

/// Returns the `max` over the plane's active units.
template <NumberType T>
Val<T> plane_max(const Val<T>& value, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::plane_max, where, value);
}

/// Returns the prefix sum over the plane's active units, up to and including the caller.
template <NumberType T>
Val<T> plane_inclusive_sum(const Val<T>& value, Where where = Where::current()) {
  return Val<T>(detail::scan(detail::Opcode::plane_scan_sum, value.handle(), false, where));
}

/// Returns the prefix sum over the active units before the caller. The first gets 0.
template <NumberType T>
Val<T> plane_exclusive_sum(const Val<T>& value, Where where = Where::current()) {
  return Val<T>(detail::scan(detail::Opcode::plane_scan_sum, value.handle(), true, where));
}

/// Returns the prefix product over the plane's active units, up to and including the caller.
template <NumberType T>
Val<T> plane_inclusive_prod(const Val<T>& value, Where where = Where::current()) {
  return Val<T>(detail::scan(detail::Opcode::plane_scan_product, value.handle(), false, where));
}

/// Returns the prefix product over the active units before the caller. The first gets 1.
template <NumberType T>
Val<T> plane_exclusive_prod(const Val<T>& value, Where where = Where::current()) {
  return Val<T>(detail::scan(detail::Opcode::plane_scan_product, value.handle(), true, where));
}

/// Returns the `value` of the unit at position `from` in the plane. If that unit is not active or
/// does not exist, this and every other shuffle returns the caller's own value.
template <class T>
Val<T> plane_shuffle(const Val<T>& value, detail::Operand<u32> from) {
  return Val<T>(detail::shuffle(value.handle(), detail::Shuffle::from, from.handle, from.where));
}

/// Returns the `value` of the unit at position `from`, which is the same for every caller.
template <class T>
Val<T> plane_broadcast(const Val<T>& value, detail::Operand<u32> from) {
  return plane_shuffle(value, from);
}

/// Returns the `value` of the unit at `unit_pos_plane() ^ mask`; see `plane_shuffle`.
template <class T>
Val<T> plane_shuffle_xor(const Val<T>& value, detail::Operand<u32> mask) {
  return Val<T>(detail::shuffle(value.handle(), detail::Shuffle::flipped, mask.handle, mask.where));
}

/// Returns the `value` of the unit at `unit_pos_plane() - delta`; see `plane_shuffle`.
template <class T>
Val<T> plane_shuffle_up(const Val<T>& value, detail::Operand<u32> delta) {
  return Val<T>(detail::shuffle(value.handle(), detail::Shuffle::up, delta.handle, delta.where));
}

/// Returns the `value` of the unit at `unit_pos_plane() + delta`; see `plane_shuffle`.
template <class T>
Val<T> plane_shuffle_down(const Val<T>& value, detail::Operand<u32> delta) {
  return Val<T>(detail::shuffle(value.handle(), detail::Shuffle::down, delta.handle, delta.where));
}

}  // namespace cubist::lang
