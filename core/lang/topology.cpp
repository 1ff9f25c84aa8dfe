#include <cubist/lang/topology.hpp>

#include "lang/tracer.hpp"

#include <cstddef>

namespace cubist::lang {
namespace {

using detail::Tracer;
using ir::Opcode;
using ir::Scalar;
using ir::Value;

/// Computes positions in u32 or in u64.
class Positions {
 public:
  Positions(Tracer& tracer, Scalar type)
      : out_(tracer.out), shape_(tracer.signature.shape), type_(type) {}

  Value cube_count(u32 axis) { return argument(offsetof(GridArguments, cube_count), axis); }

  Value cube_pos(u32 axis) {
    if (shape_.counts_units && axis > 0) return number(0);
    const Value in_launch =
        out_.convert(out_.emit(Opcode::cube_id, Scalar::u32, {}, {axis}), type_);
    return out_.apply(Opcode::add,
                      {in_launch, argument(offsetof(GridArguments, first_cube), axis)});
  }

  Value absolute_pos(u32 axis) {
    const Value unit = out_.emit(Opcode::unit_pos, Scalar::u32, {}, {axis});
    return combine({cube_pos(axis), number(shape_.cube_dim[axis]), out_.convert(unit, type_)});
  }

  Value cube_count() {
    const Value area = out_.apply(Opcode::mul, {cube_count(0), cube_count(1)});
    return out_.apply(Opcode::mul, {area, cube_count(2)});
  }

  Value cube_pos() {
    const Value row = combine({cube_pos(2), cube_count(1), cube_pos(1)});
    return combine({row, cube_count(0), cube_pos(0)});
  }

  Value absolute_pos() {
    const Value unit = out_.convert(out_.emit(Opcode::unit_id, Scalar::u32), type_);
    return combine({cube_pos(), number(out_.kernel.unit_count()), unit});
  }

 private:
  Value number(u64 value) { return out_.constant(type_, value); }

  Value argument(u64 offset, u32 axis) {
    return out_.convert(out_.emit(Opcode::argument, Scalar::u32, {}, {offset + axis * sizeof(u32)}),
                        type_);
  }

  /// Braces fix the order in which the parts are traced.
  struct Parts {
    Value outer, size, inner;
  };
  Value combine(Parts parts) {
    return out_.apply(Opcode::add,
                      {out_.apply(Opcode::mul, {parts.outer, parts.size}), parts.inner});
  }

  ir::Builder& out_;
  const LaunchShape& shape_;
  Scalar type_;
};

template <class T, class... Axis>
Val<T> position(Where where, Value (Positions::*compute)(Axis...), Axis... axis) {
  Tracer& tracer = Tracer::at(where);
  Positions positions(tracer, detail::scalar_of<T>());
  return Val<T>(tracer.add((positions.*compute)(axis...)));
}

U32 input(Opcode code, u32 axis, Where where) {
  Tracer& tracer = Tracer::at(where);
  return U32(tracer.add(tracer.out.emit(code, Scalar::u32, {}, {axis})));
}

NarrowForms& narrow_forms(Where where) { return Tracer::at(where).narrow_forms; }

U32 narrow_absolute_pos(u32 axis, Where where) {
  narrow_forms(where).absolute_pos_axis.at(axis) = true;
  return position<u32>(where, &Positions::absolute_pos, axis);
}

const Dim3& dims() { return Tracer::at().signature.shape.cube_dim; }

}  // namespace

u32 cube_dim() { return dims().x * dims().y * dims().z; }
u32 cube_dim_x() { return dims().x; }
u32 cube_dim_y() { return dims().y; }
u32 cube_dim_z() { return dims().z; }

const Capabilities& capabilities() {
  Tracer& tracer = Tracer::at();
  tracer.out.kernel.plane_dim = tracer.signature.capabilities.plane_dim;  // it may now depend on it
  return tracer.signature.capabilities;
}

void require_feature(Feature feature, Where where) {
  Tracer::at(where).out.kernel.features |= static_cast<u64>(feature);
}

u32 plane_dim() { return capabilities().plane_dim; }
u32 plane_count() { return (cube_dim() + plane_dim() - 1) / plane_dim(); }

U32 unit_pos(Where where) { return input(Opcode::unit_id, 0, where); }
U32 unit_pos_x(Where where) { return input(Opcode::unit_pos, 0, where); }
U32 unit_pos_y(Where where) { return input(Opcode::unit_pos, 1, where); }
U32 unit_pos_z(Where where) { return input(Opcode::unit_pos, 2, where); }
U32 unit_pos_plane(Where where) { return input(Opcode::lane_id, 0, where); }
U32 plane_pos(Where where) { return input(Opcode::plane_id, 0, where); }

U32 cube_pos(Where where) {
  narrow_forms(where).cube_pos = true;
  return position<u32>(where, &Positions::cube_pos);
}
U64 cube_pos64(Where where) { return position<u64>(where, &Positions::cube_pos); }
U32 cube_pos_x(Where where) { return position<u32>(where, &Positions::cube_pos, 0U); }
U32 cube_pos_y(Where where) { return position<u32>(where, &Positions::cube_pos, 1U); }
U32 cube_pos_z(Where where) { return position<u32>(where, &Positions::cube_pos, 2U); }

U32 cube_count(Where where) {
  narrow_forms(where).cube_count = true;
  return position<u32>(where, &Positions::cube_count);
}
U64 cube_count64(Where where) { return position<u64>(where, &Positions::cube_count); }
U32 cube_count_x(Where where) { return position<u32>(where, &Positions::cube_count, 0U); }
U32 cube_count_y(Where where) { return position<u32>(where, &Positions::cube_count, 1U); }
U32 cube_count_z(Where where) { return position<u32>(where, &Positions::cube_count, 2U); }

U32 absolute_pos(Where where) {
  narrow_forms(where).absolute_pos = true;
  return position<u32>(where, &Positions::absolute_pos);
}
U32 absolute_pos_x(Where where) { return narrow_absolute_pos(0, where); }
U32 absolute_pos_y(Where where) { return narrow_absolute_pos(1, where); }
U32 absolute_pos_z(Where where) { return narrow_absolute_pos(2, where); }
U64 absolute_pos64(Where where) { return position<u64>(where, &Positions::absolute_pos); }
U64 absolute_pos64_x(Where where) { return position<u64>(where, &Positions::absolute_pos, 0U); }
U64 absolute_pos64_y(Where where) { return position<u64>(where, &Positions::absolute_pos, 1U); }
U64 absolute_pos64_z(Where where) { return position<u64>(where, &Positions::absolute_pos, 2U); }

void sync_cube(Where where) { Tracer::at(where).out.emit_effect(Opcode::sync_cube); }

namespace detail {

void terminate_surplus_units(Tracer& tracer) {
  ir::Builder& out = tracer.out;
  const bool is_large = tracer.signature.shape.is_large;
  const Scalar type = is_large ? Scalar::u64 : Scalar::u32;
  const Value count =
      out.emit(Opcode::argument, type, {},
               {offsetof(GridArguments, unit_count), is_large ? 0 : max_small_size});
  const Value position = Positions(tracer, type).absolute_pos();
  out.emit_effect(Opcode::terminate_if, {out.apply(Opcode::le, {count, position})});
}

}  // namespace detail
}  // namespace cubist::lang
