#include "trace/tracer.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace cubist::detail::trace {
namespace {

using ir::Type;
using ir::Value;
using ir::Values;

Value unpack(const Tracer& tracer, Value packed, Scalar to) {
  ir::Builder& out = tracer.out;
  const u32 width = out.type(packed).lanes;
  if (2 * width > max_vector_width) {
    tracer.refuse(fmt::format("{} packed lanes hold more than {} values; use a width of {} or less",
                              width, max_vector_width, max_vector_width / 2));
  }
  const Scalar real = Type(to).is_float() ? to : Scalar::f32;
  Values lanes;
  for (u32 i = 0; i < 2 * width; ++i) {
    lanes.push_back(out.emit(Opcode::unpack, real, {out.extract(packed, i / 2)}, {i % 2}));
  }
  return out.construct(lanes);
}

/// A scalar fills both halves.
Value pack(ir::Builder& out, Value value, Scalar to) {
  if (!out.type(value).is_float()) value = convert(out, value, Scalar::f32);
  Values lanes;
  for (u32 i = 0; i < out.type(value).lanes; i += 2) {
    lanes.push_back(out.emit(Opcode::pack, to, {out.extract(value, i), out.extract(value, i + 1)}));
  }
  return out.construct(lanes);
}

}  // namespace

Value convert(ir::Builder& out, Value value, Scalar to) {
  const Type from = out.type(value), result = from.with(to);
  if (from == result) return value;
  if (result.is_bool()) {
    // ue8m0 has no zero.
    return out.with(Opcode::ne, from.is_small_float() ? out.convert(value, Scalar::f32) : value, 0);
  }
  if (from.is_bool()) {
    const Value one = out.constant(result, bits_of(result, Literal(1)));
    return out.select(value, one, out.constant(result, 0));
  }
  const bool truncates = from.is_float() && result.is_integer();
  return out.emit(truncates ? Opcode::to_int : Opcode::convert, result, {value});
}

Values regroup(ir::Builder& out, Value value, Scalar to) {
  const Type from = out.type(value);
  const u32 old_bits = from.bits(), new_bits = Type(to).bits();
  const u32 piece_bits = std::min(old_bits, new_bits);
  const Scalar work = ir::integer(std::max({old_bits, new_bits, 32U}), false);
  Values lanes(old_bits * from.lanes / new_bits, out.constant(work, 0));
  for (u32 bit = 0; bit < old_bits * from.lanes; bit += piece_bits) {
    const Value lane =
        out.bitcast(out.extract(value, bit / old_bits), ir::integer(old_bits, false));
    const Value piece = out.with(Opcode::shr, out.convert(lane, work), bit % old_bits);
    Value& whole = lanes[bit / new_bits];
    whole = out.apply(Opcode::or_, {whole, out.with(Opcode::shl, piece, bit % new_bits)});
  }
  for (Value& lane : lanes) lane = out.bitcast(out.convert(lane, ir::integer(new_bits, false)), to);
  return lanes;
}

Handle cast(Handle value, Scalar type, Site where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  Value source = tracer.read(value);
  if (out.type(source).is_packed() != Type(type).is_packed()) {
    source = Type(type).is_packed() ? pack(out, source, type) : unpack(tracer, source, type);
  }
  return tracer.derive(convert(out, source, type), {&value, 1});
}

Handle reinterpret(Handle value, Scalar type, bool is_vector, Site where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  const Value source = tracer.read(value);
  const Type from = out.type(source);
  const u32 lanes = from.bytes() / Type(type).bytes();
  if (lanes == 0 || lanes > (is_vector ? max_vector_width : 1)) {
    tracer.refuse(
        fmt::format("reinterpret keeps the size, but {} has {} bytes and {} has {}; {}",
                    ir::to_string(from), from.bytes(), ir::to_string(type), Type(type).bytes(),
                    lanes == 0   ? "start from a wider vector, or cast"
                    : !is_vector ? "reinterpret it as a Vec, or cast"
                                 : fmt::format("a vector has at most {} lanes", max_vector_width)));
  }
  return tracer.add(lanes == from.lanes ? out.bitcast(source, type)
                                        : out.construct(regroup(out, source, type)));
}

}  // namespace cubist::detail::trace
