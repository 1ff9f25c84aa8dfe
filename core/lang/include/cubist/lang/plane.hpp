// Ops across a plane. They involve its active units: those on the same path and iteration.
// Small floats are added and multiplied in f32, and rounded once.
#pragma once

#include <cubist/lang/operators.hpp>

namespace cubist::lang {
namespace detail {

enum class Shuffle { from, flipped, up, down };
Handle shuffle(Handle value, Shuffle kind, Handle amount, Where where);
Handle scan(Opcode code, Handle value, bool is_exclusive, Where where);

}  // namespace detail

/// Whether this is the active unit with the lowest position.
Bool plane_elect(Where where = Where::current());
Bool plane_any(detail::Operand<bool> condition);
Bool plane_all(detail::Operand<bool> condition);
/// Bit `unit_pos_plane()` is set for each active unit where the condition holds.
U64 plane_ballot(detail::Operand<bool> condition);
/// Orders the shared and global accesses of the active units.
void sync_plane(Where where = Where::current());

/// The sum over the active units, added as a tree: neighbours first.
template <NumberType T>
Val<T> plane_sum(const Val<T>& value, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::plane_sum, where, value);
}

template <NumberType T>
Val<T> plane_prod(const Val<T>& value, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::plane_product, where, value);
}

template <NumberType T>
Val<T> plane_min(const Val<T>& value, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::plane_min, where, value);
}

template <NumberType T>
Val<T> plane_max(const Val<T>& value, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::plane_max, where, value);
}

// Over the active units up to the caller; an exclusive scan leaves the caller out.

template <NumberType T>
Val<T> plane_inclusive_sum(const Val<T>& value, Where where = Where::current()) {
  return Val<T>(detail::scan(detail::Opcode::plane_scan_sum, value.handle(), false, where));
}

template <NumberType T>
Val<T> plane_exclusive_sum(const Val<T>& value, Where where = Where::current()) {
  return Val<T>(detail::scan(detail::Opcode::plane_scan_sum, value.handle(), true, where));
}

template <NumberType T>
Val<T> plane_inclusive_prod(const Val<T>& value, Where where = Where::current()) {
  return Val<T>(detail::scan(detail::Opcode::plane_scan_product, value.handle(), false, where));
}

template <NumberType T>
Val<T> plane_exclusive_prod(const Val<T>& value, Where where = Where::current()) {
  return Val<T>(detail::scan(detail::Opcode::plane_scan_product, value.handle(), true, where));
}

// Each shuffle gives the value in another unit of the plane, or the caller's own value if that
// unit is not active or does not exist.

template <class T>
Val<T> plane_shuffle(const Val<T>& value, detail::Operand<u32> from) {
  return Val<T>(detail::shuffle(value.handle(), detail::Shuffle::from, from.handle, from.where));
}

/// A shuffle in which every unit names the same one.
template <class T>
Val<T> plane_broadcast(const Val<T>& value, detail::Operand<u32> from) {
  return plane_shuffle(value, from);
}

/// From `unit_pos_plane() ^ mask`.
template <class T>
Val<T> plane_shuffle_xor(const Val<T>& value, detail::Operand<u32> mask) {
  return Val<T>(detail::shuffle(value.handle(), detail::Shuffle::flipped, mask.handle, mask.where));
}

/// From `unit_pos_plane() - delta`.
template <class T>
Val<T> plane_shuffle_up(const Val<T>& value, detail::Operand<u32> delta) {
  return Val<T>(detail::shuffle(value.handle(), detail::Shuffle::up, delta.handle, delta.where));
}

/// From `unit_pos_plane() + delta`.
template <class T>
Val<T> plane_shuffle_down(const Val<T>& value, detail::Operand<u32> delta) {
  return Val<T>(detail::shuffle(value.handle(), detail::Shuffle::down, delta.handle, delta.where));
}

}  // namespace cubist::lang
