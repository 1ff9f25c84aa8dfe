#include "trace/tracer.hpp"

#include <fmt/format.h>

#include <bit>

namespace cubist::detail::trace {
namespace {

using ir::Value;
using ir::Values;

void require_width(const Tracer& tracer, std::string_view function, u64 width) {
  if (std::has_single_bit(width) && width <= max_vector_width) return;
  tracer.refuse(
      fmt::format("{}: the width must be a power of two from 1 to {}", function, max_vector_width));
}

void require_lane(const Tracer& tracer, std::size_t width, u32 lane) {
  if (lane < width) return;
  tracer.refuse(
      fmt::format("there is no lane {} in a vector of {}; loop up to its width()", lane, width));
}

Values lanes_of(ir::Builder& out, Value vector) {
  Values lanes;
  for (u32 i = 0; i < out.type(vector).lanes; ++i) lanes.push_back(out.extract(vector, i));
  return lanes;
}

Value is_lane(ir::Builder& out, Value index, u32 lane) {
  return out.apply(Opcode::eq, widened(out, index, out.constant(Scalar::u32, lane)));
}

Value tree(ir::Builder& out, Opcode code, Value vector) {
  Values lanes = lanes_of(out, vector);
  for (std::size_t count = lanes.size() / 2; count > 0; count /= 2) {
    for (std::size_t i = 0; i < count; ++i)
      lanes[i] = out.apply(code, {lanes[2 * i], lanes[2 * i + 1]});
  }
  return lanes[0];
}

/// In a small float, sums would lose their low bits, and products soon overflow.
Value precise(ir::Builder& out, Value value) {
  return out.type(value).is_small_float() ? out.convert(value, Scalar::f32) : value;
}

Value length_of(ir::Builder& out, Value vector) {
  return out.apply(Opcode::sqrt,
                   {tree(out, Opcode::add, out.apply(Opcode::mul, {vector, vector}))});
}

}  // namespace

Handle broadcast(Handle value, u32 width, Site where) {
  Tracer& tracer = Tracer::at(where);
  if (width != 0) require_width(tracer, "broadcast", width);
  const Value scalar = tracer.read(value);
  const Handle result = tracer.add(width == 0 ? scalar : tracer.out.broadcast(scalar, width));
  tracer.slot(result).binding.is_unsized = width == 0;
  return result;
}

u32 width(Handle vector, Site where) {
  Tracer& tracer = Tracer::at(where);
  return tracer.out.type(tracer.read(vector)).lanes;
}

Handle construct(std::span<const Handle> lanes, Site where) {
  Tracer& tracer = Tracer::at(where);
  require_width(tracer, fmt::format("vec of {} lanes", lanes.size()), lanes.size());
  return tracer.add(tracer.out.construct(tracer.read_all(lanes)));
}

Handle extract(Handle vector, u32 lane, Site where) {
  Tracer& tracer = Tracer::at(where);
  const Value value = tracer.read(vector);
  require_lane(tracer, tracer.out.type(value).lanes, lane);
  return tracer.add(tracer.out.extract(value, lane));
}

Handle extract(Handle vector, Handle lane, Site where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  const Values lanes = lanes_of(out, tracer.read(vector));
  const Value index = tracer.read(lane);
  Value result = out.constant(out.type(lanes[0]), 0);
  for (u32 i = 0; i < lanes.size(); ++i)
    result = out.select(is_lane(out, index, i), lanes[i], result);
  return tracer.add(result);
}

Handle insert(Handle vector, u32 lane, Handle value, Site where) {
  Tracer& tracer = Tracer::at(where);
  Values lanes = lanes_of(tracer.out, tracer.read(vector));
  require_lane(tracer, lanes.size(), lane);
  lanes[lane] = tracer.read(value);
  return tracer.derive(tracer.out.construct(lanes), {&vector, 1});
}

Handle insert(Handle vector, Handle lane, Handle value, Site where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  Values lanes = lanes_of(out, tracer.read(vector));
  const Value index = tracer.read(lane), inserted = tracer.read(value);
  for (u32 i = 0; i < lanes.size(); ++i)
    lanes[i] = out.select(is_lane(out, index, i), inserted, lanes[i]);
  return tracer.derive(out.construct(lanes), {&vector, 1});
}

Handle reduce(Opcode code, Handle vector, Site where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  const Value value = tracer.read(vector);
  return tracer.add(out.convert(tree(out, code, precise(out, value)), out.type(value).scalar));
}

Handle dot(Handle a, Handle b, Site where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  const Values sides = tracer.read_all(Operands{a, b});
  const Value products = out.apply(Opcode::mul, {precise(out, sides[0]), precise(out, sides[1])});
  return tracer.add(out.convert(tree(out, Opcode::add, products), out.type(sides[0]).scalar));
}

Handle magnitude(Handle vector, Site where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  const Value value = tracer.read(vector);
  return tracer.add(out.convert(length_of(out, precise(out, value)), out.type(value).scalar));
}

Handle normalize(Handle vector, Site where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  const Value value = tracer.read(vector), exact = precise(out, value);
  const Value length = out.broadcast(length_of(out, exact), out.type(value).lanes);
  return tracer.add(out.convert(out.apply(Opcode::fdiv, {exact, length}), out.type(value).scalar));
}

}  // namespace cubist::detail::trace
