// Ops across a plane. They involve its active units: those on the same path and iteration.
#pragma once

#include <cubist/lang/operators.hpp>

namespace cubist::lang {
namespace detail {

enum class Shuffle { from, flipped, up, down };
Handle shuffle(Handle value, Shuffle kind, Handle amount, Where where);

}  // namespace detail

/// The sum over the active units, added as a tree: neighbours first.
template <NumberType T>
Val<T> plane_sum(const Val<T>& value, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::plane_sum, where, value);
}

// Each shuffle gives the value in another unit of the plane, or the caller's own value if that
// unit is not active or does not exist.

template <class T>
Val<T> plane_shuffle(const Val<T>& value, detail::Operand<u32> from) {
  return Val<T>(detail::shuffle(value.handle(), detail::Shuffle::from, from.handle, from.where));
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
