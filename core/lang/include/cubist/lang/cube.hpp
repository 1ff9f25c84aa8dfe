// Ops across a cube. As with `sync_cube`, its units that have not terminated must all reach the
// same call. Each gets the result: that of the plane op, combined over the planes in order.
// Small floats are added and multiplied in f32, and rounded once.
#pragma once

#include <cubist/lang/val.hpp>

namespace cubist::lang {
namespace detail {

Handle over_cube(Opcode over_plane, Handle value, Where where);

}  // namespace detail

template <NumberType T>
Val<T> cube_sum(const Val<T>& value, Where where = Where::current()) {
  return Val<T>(detail::over_cube(detail::Opcode::plane_sum, value.handle(), where));
}

template <NumberType T>
Val<T> cube_prod(const Val<T>& value, Where where = Where::current()) {
  return Val<T>(detail::over_cube(detail::Opcode::plane_product, value.handle(), where));
}

template <NumberType T>
Val<T> cube_min(const Val<T>& value, Where where = Where::current()) {
  return Val<T>(detail::over_cube(detail::Opcode::plane_min, value.handle(), where));
}

template <NumberType T>
Val<T> cube_max(const Val<T>& value, Where where = Where::current()) {
  return Val<T>(detail::over_cube(detail::Opcode::plane_max, value.handle(), where));
}

}  // namespace cubist::lang
