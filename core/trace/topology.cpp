
#include "trace/term.hpp"

#include <cubist/sdk/forms.hpp>

namespace cubist::detail::trace {
namespace {

using ir::Value;

/// Computes positions in u32 or in u64.
class Positions {
 public:
  Positions(Tracer& tracer, Scalar type)
      : out_(tracer.out), shape_(tracer.signature.shape), type_(type) {}

  Value cube_count(u32 axis) { return argument(ir::Part::cube_count, axis); }

  Value cube_pos(u32 axis) {
    if (shape_.counts_units && axis > 0) return number(0);
    const Value in_launch =
        out_.convert(out_.emit(Opcode::cube_id, Scalar::u32, {}, {axis}), type_);
    return out_.apply(Opcode::add, {in_launch, argument(ir::Part::first_cube, axis)});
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

  Value argument(ir::Part part, u32 axis) {
    const ir::Field field{.part = part, .axis = static_cast<u8>(axis)};
    return out_.convert(read_field(out_, field, Scalar::u32), type_);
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

Handle input(Tracer& tracer, Opcode code, u32 axis = 0) {
  return tracer.add(tracer.out.emit(code, Scalar::u32, {}, {axis}));
}

Handle position_in_cluster(Tracer& tracer) {
  const Dim3 size = tracer.signature.shape.cluster();
  const auto on_axis = [&](u32 axis) {
    return Term(tracer.add(Positions(tracer, Scalar::u32).cube_pos(axis))) % size[axis];
  };
  const Term z = on_axis(2), y = on_axis(1);
  const Term row = z * size.y + y, x = on_axis(0);
  return (row * size.x + x).handle();
}

}  // namespace

Dim3 cube_size() { return Tracer::at().signature.shape.cube_dim; }
Dim3 cluster_size() { return Tracer::at().signature.shape.cluster(); }

const Capabilities& ask_capabilities() {
  Tracer& tracer = Tracer::at();
  tracer.questions.for_capabilities = true;
  if (tracer.signature.shown != nullptr) return *tracer.signature.shown;
  tracer.plane_dim();
  return tracer.signature.capabilities;
}

u32 ask_plane_dim() {
  Tracer& tracer = Tracer::at();
  tracer.questions.for_plane_dim = true;
  return tracer.plane_dim();
}

void add_required_feature(Feature feature, Site where) {
  Tracer::at(where).out.kernel.features |= static_cast<u64>(feature);
}

Handle position(Position which, std::optional<u32> axis, Scalar type, Site where) {
  Tracer& tracer = Tracer::at(where);
  Positions positions(tracer, type);
  ir::NarrowForms& narrow = tracer.narrow_forms;
  const bool is_narrow = type == Scalar::u32;
  switch (which) {
    case Position::unit_in_cube:
      return axis ? input(tracer, Opcode::unit_pos, *axis) : input(tracer, Opcode::unit_id);
    case Position::unit_in_plane: return input(tracer, Opcode::lane_id);
    case Position::unit_in_group:
      return (Term(input(tracer, Opcode::unit_id)) % sdk::group_dim).handle();
    case Position::plane: return input(tracer, Opcode::plane_id);
    case Position::group:  // by the plane, which shows that it is uniform there
      return (Term(input(tracer, Opcode::plane_id)) / (sdk::group_dim / tracer.plane_dim()))
          .handle();
    case Position::cube_in_cluster: return position_in_cluster(tracer);
    case Position::cube:
      narrow.cube_pos |= is_narrow && !axis;
      return tracer.add(axis ? positions.cube_pos(*axis) : positions.cube_pos());
    case Position::cubes_in_grid:
      narrow.cube_count |= is_narrow && !axis;
      return tracer.add(axis ? positions.cube_count(*axis) : positions.cube_count());
    case Position::unit_in_grid: break;
  }
  (axis ? narrow.absolute_pos_axis.at(*axis) : narrow.absolute_pos) |= is_narrow;
  return tracer.add(axis ? positions.absolute_pos(*axis) : positions.absolute_pos());
}

void emit_effect(Opcode code, Site where, u64 attribute) {
  Tracer::at(where).out.emit_effect(code, {}, {attribute});
}

void terminate_surplus_units(Tracer& tracer) {
  ir::Builder& out = tracer.out;
  const bool is_large = tracer.signature.shape.is_large;
  const Scalar type = is_large ? Scalar::u64 : Scalar::u32;
  const Value count = read_field(out, {.part = ir::Part::unit_count}, type);
  const Value position = Positions(tracer, type).absolute_pos();
  out.emit_effect(Opcode::terminate_if, {out.apply(Opcode::le, {count, position})});
}

}  // namespace cubist::detail::trace

bool cubist::Capabilities::has(Feature feature) const {
  const u64 bit = features & static_cast<u64>(feature);
  if (auto* tracer = detail::trace::Tracer::active()) tracer->questions.features |= bit;
  return bit != 0;
}
