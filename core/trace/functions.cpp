// The functions that are made of several ops.

#include "trace/tracer.hpp"

#include <fmt/format.h>

#include <limits>
#include <utility>

namespace cubist::detail::trace {
namespace {

using ir::Builder;
using ir::Type;
using ir::Value;
using ir::Values;

Handle made_by(Value (*build)(Builder&, const Values&), Operands operands, Site where) {
  Tracer& tracer = Tracer::at(where);
  return tracer.add(build(tracer.out, tracer.read_all(operands)));
}

Value with_sign_of(Builder& out, const Values& operands) {
  const Type type = out.type(operands[0]);
  if (type.scalar == Scalar::ue8m0) return operands[0];
  const sdk::ScalarInfo& format = ir::info(type.scalar);
  const u32 position =
      type.bits() == 8 ? format.exponent_bits + format.fraction_bits : type.bits() - 1;
  const auto part = [&](Value value, u64 mask) {
    return out.with(Opcode::and_, out.bitcast(value, ir::integer(type.bits(), false)), mask);
  };
  const u64 sign = u64{1} << position;
  return out.bitcast(out.apply(Opcode::or_, {part(operands[0], sign - 1), part(operands[1], sign)}),
                     type.scalar);
}

Value clamped(Builder& out, const Values& operands) {
  const bool is_float = out.type(operands[0]).is_float();
  const Value raised =
      out.apply(is_float ? Opcode::maximum : Opcode::max, {operands[0], operands[1]});
  return out.apply(is_float ? Opcode::minimum : Opcode::min, {raised, operands[2]});
}

Value sign_of(Builder& out, const Values& operands) {
  const Value x = operands[0];
  const Type type = out.type(x);
  const auto number = [&](int value) { return out.constant(type, bits_of(type, Literal(value))); };
  if (type.scalar == Scalar::ue8m0) return out.select(out.apply(Opcode::eq, {x, x}), number(1), x);
  const Value others = out.select(out.with(Opcode::lt, x, 0), number(-1), x);
  const Value is_positive = out.apply(Opcode::lt, {number(0), x});
  return out.select(is_positive, number(1), others);
}

Value floored_remainder(Builder& out, const Values& operands) {
  const Value divisor = operands[1];
  if (const Type type = out.type(divisor); type.is_small_float()) {
    const Values exact{out.convert(operands[0], Scalar::f32), out.convert(divisor, Scalar::f32)};
    return out.convert(floored_remainder(out, exact), type.scalar);
  }
  const bool is_float = out.type(divisor).is_float();
  const Value rest = out.apply(is_float ? Opcode::frem : Opcode::rem, operands);
  const Value differ =
      out.apply(Opcode::xor_, {out.with(Opcode::lt, rest, 0), out.with(Opcode::lt, divisor, 0)});
  const Value moved = out.select(differ, out.apply(Opcode::add, {rest, divisor}), rest);
  // A device may take a subnormal rest for 0, which must then be one.
  const Value result =
      out.select(out.with(Opcode::eq, rest, 0), out.constant(out.type(rest), 0), moved);
  return is_float ? with_sign_of(out, {result, divisor}) : result;
}

Value is_infinite(Builder& out, const Values& operands) {
  const bool is_small = out.type(operands[0]).is_small_float();
  const Value x = is_small ? out.convert(operands[0], Scalar::f32) : operands[0];
  const Value size = out.apply(Opcode::abs, {x});
  return out.apply(Opcode::eq,
                   {size, out.real(out.type(x), std::numeric_limits<double>::infinity())});
}

}  // namespace

Handle clamp(Operands operands, Site where) { return made_by(clamped, operands, where); }
Handle sign(Operands operands, Site where) { return made_by(sign_of, operands, where); }
Handle copysign(Operands operands, Site where) { return made_by(with_sign_of, operands, where); }
Handle mod_floor(Operands operands, Site where) {
  return made_by(floored_remainder, operands, where);
}
Handle is_inf(Operands operands, Site where) { return made_by(is_infinite, operands, where); }

Handle scale(Handle x, double factor, Site where) {
  Tracer& tracer = Tracer::at(where);
  Builder& out = tracer.out;
  const Value given = tracer.read(x);
  const Value exact = out.type(given).is_small_float() ? out.convert(given, Scalar::f32) : given;
  const Value product = out.apply(Opcode::mul, {exact, out.real(out.type(exact), factor)});
  return tracer.add(out.convert(product, out.type(given).scalar));
}

Handle extreme(Scalar scalar, bool is_highest, Site where) {
  Tracer& tracer = Tracer::at(where);
  const Type type = scalar;
  if (type.is_integer()) {
    const u64 highest = type.is_signed() ? type.mask() >> 1 : type.mask();
    return tracer.add(tracer.out.constant(type, is_highest ? highest : ~highest));
  }
  // A conversion would saturate e5m2's infinities.
  if (scalar == Scalar::e5m2) {
    const u8 infinity = std::numeric_limits<e5m2>::infinity().bits();
    return tracer.add(tracer.out.constant(type, infinity | (is_highest ? 0U : 0x80U)));
  }
  const double infinity = std::numeric_limits<double>::infinity();
  return tracer.add(tracer.out.real(type, is_highest ? infinity : -infinity));
}

Handle dot4(Handle a, Handle b, Handle sum, Site where) {
  Tracer& tracer = Tracer::at(where);
  Builder& out = tracer.out;
  const Values sides = tracer.read_all(std::array{a, b});
  if (const u32 lanes = out.type(sides[0]).lanes; lanes < 4) {
    tracer.refuse(fmt::format("dot4 takes vectors of 4 lanes or more, and these have {}", lanes));
  }
  const u64 signs =
      (out.type(sides[0]).is_signed() ? 1U : 0U) | (out.type(sides[1]).is_signed() ? 2U : 0U);
  const Values left = regroup(out, sides[0], Scalar::u32),
               right = regroup(out, sides[1], Scalar::u32);
  Value total = tracer.read(sum);
  for (std::size_t i = 0; i < left.size(); ++i) {
    total = out.emit(Opcode::dot4, out.type(total), {left[i], right[i], total}, {signs});
  }
  return tracer.add(total);
}

Handle dot2(Handle a, Handle b, Handle sum, Site where) {
  Tracer& tracer = Tracer::at(where);
  Builder& out = tracer.out;
  const Values sides = tracer.read_all(std::array{a, b});
  if (out.type(sides[0]).lanes < 2)
    tracer.refuse("dot2 takes vectors of 2 lanes or more, and these have 1");
  const Values left = regroup(out, sides[0], Scalar::u32),
               right = regroup(out, sides[1], Scalar::u32);
  Value total = tracer.read(sum);
  for (std::size_t i = 0; i < left.size(); ++i) {
    total = out.emit(Opcode::dot2, Scalar::f32, {left[i], right[i], total});
  }
  return tracer.add(total);
}

PrecisionScope::PrecisionScope(bool is_fast, Site where)
    : outer_(
          static_cast<u8>(std::exchange(Tracer::at(where).out.precision,
                                        is_fast ? ir::Precision::fast : ir::Precision::strict))) {}

PrecisionScope::~PrecisionScope() {
  if (Tracer* tracer = Tracer::active()) tracer->out.precision = static_cast<ir::Precision>(outer_);
}

std::vector<Handle> assembly(std::string_view code, std::span<const Scalar> results,
                             Operands operands, Site where) {
  Tracer& tracer = Tracer::at(where);
  Builder& out = tracer.out;
  ir::Op op{
      .code = Opcode::ptx, .location = out.location, .text = out.kernel.keep(std::string(code))};
  for (const Handle operand : operands) op.operands.push_back(tracer.read(operand));
  std::vector<Handle> handles;
  for (const Scalar type : results) {
    handles.push_back(tracer.add(op.results.emplace_back(out.kernel.add_value(type))));
  }
  out.append(std::move(op));
  return handles;
}

}  // namespace cubist::detail::trace
