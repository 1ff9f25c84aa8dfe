// Ops across a cube. As with `sync_cube`, its units that have not terminated must all reach the
// same call. Each gets the result: that of the plane op, combined over the planes in order.
// Small floats are added and multiplied in f32, and rounded once.
#pragma once

#include <cubist/lang/val.hpp>
#include <cubist/trace/units.hpp>

namespace cubist::lang {

/// Returns the sum over the cube's units to each of them. As with `sync_cube`, all units that have
/// not terminated must reach the same call. It takes the `plane_sum` of each plane, and adds those
/// in order. Small floats are added in `f32`, and rounded once.
template <NumberType T>
Val<T> cube_sum(const Val<T>& value, Where where = Where::current()) {
  return Val<T>(detail::over_cube(detail::Opcode::plane_sum, value.handle(), where));
}

/// Returns the product over the cube's units, by the rules of `cube_sum`.
template <NumberType T>
Val<T> cube_prod(const Val<T>& value, Where where = Where::current()) {
  return Val<T>(detail::over_cube(detail::Opcode::plane_product, value.handle(), where));
}

/// Returns the `min` over the cube's units, which must all reach the call as for `cube_sum`.
template <NumberType T>
Val<T> cube_min(const Val<T>& value, Where where = Where::current()) {
  return Val<T>(detail::over_cube(detail::Opcode::plane_min, value.handle(), where));
}

/// Returns the `max` over the cube's units, which must all reach the call as for `cube_sum`.
template <NumberType T>
Val<T> cube_max(const Val<T>& value, Where where = Where::current()) {
  return Val<T>(detail::over_cube(detail::Opcode::plane_max, value.handle(), where));
}

}  // namespace cubist::lang
