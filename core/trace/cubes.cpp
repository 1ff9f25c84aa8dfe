
#include "trace/tracer.hpp"

#include <cmath>

namespace cubist::detail::trace {
namespace {

Opcode pairwise(Opcode over_plane) {
  switch (over_plane) {
    case Opcode::plane_sum: return Opcode::add;
    case Opcode::plane_product: return Opcode::mul;
    case Opcode::plane_min: return Opcode::min;
    default: return Opcode::max;
  }
}

/// What the op gives back the other operand for, bit for bit.
Handle identity(Opcode code, ir::Type type, Site where) {
  const auto number = [&](auto value) {
    return literal(type.scalar, Literal(value), Fit::exact, where);
  };
  if (code == Opcode::mul) return number(1);
  if (code == Opcode::add) return type.is_float() ? number(-0.0) : number(0);
  const bool has_nan =
      type.is_float() && std::isnan(ir::float_value(type, ir::float_bits(type, NAN)));
  return has_nan ? number(NAN) : extreme(type.scalar, code == Opcode::min, where);
}

}  // namespace

Handle over_cube(Opcode over_plane, Handle value, Site where) {
  Tracer& tracer = Tracer::at(where);
  const Opcode code = pairwise(over_plane);
  const ir::Type given = tracer.type(value);
  if (given.is_small_float() && (code == Opcode::add || code == Opcode::mul)) {
    return cast(over_cube(over_plane, cast(value, Scalar::f32, where), where), given.scalar, where);
  }
  const Handle of_plane = apply(over_plane, {value}, where);
  if (tracer.plane_count() == 1) return of_plane;

  // A plane that has terminated leaves the identity in its slot.
  const ir::Type type = tracer.out.type(tracer.read(of_plane));
  const Handle slots =
      new_array(Storage::shared, {type.scalar, type.lanes}, tracer.plane_count(), where);
  fill_when_cube_starts(tracer, slots, [&] { return identity(code, type, where); }, where);
  const auto store_own = [&](Handle own) {
    const auto store = [&] {
      const Handle plane = position(Position::plane, std::nullopt, Scalar::u32, where);
      assign(reference(slots, plane, where), own);
    };
    branch(elect(where), where, store, [] {});
  };
  const auto slot = [&](u32 plane) {
    return reference(slots, host_index(Literal(plane), where), where);
  };

  store_own(of_plane);
  emit_effect(Opcode::sync_cube, where);
  Handle result = copy(slot(0), where);
  for (u32 plane = 1; plane < tracer.plane_count(); ++plane) {
    result = apply(code, {result, slot(plane)}, where);
  }
  if (tracer.is_in_loop()) {
    emit_effect(Opcode::sync_cube, where);
    store_own(broadcast(identity(code, type, where), type.lanes, where));
    emit_effect(Opcode::sync_plane, where);
  }
  return result;
}

}  // namespace cubist::detail::trace
