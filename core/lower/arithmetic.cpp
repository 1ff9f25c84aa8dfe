#include "lower/expand.hpp"
#include "lower/stages.hpp"

#include <bit>
#include <cmath>

namespace cubist::lower {
namespace {

using namespace ir;

Value select(Builder& out, Value condition, Value a, Value b) {
  return out.apply(Opcode::select, {condition, a, b});
}

Value divide(Builder& out, Value a, Value b) {
  const Type type = out.type(a);
  const Value by_zero = out.with(Opcode::eq, b, 0);
  Value would_trap = by_zero;
  if (type.is_signed()) {  // MIN / 1 is the MIN that MIN / -1 wraps to
    const Value overflows = out.apply(
        Opcode::and_,
        {out.with(Opcode::eq, a, (type.mask() >> 1) + 1), out.with(Opcode::eq, b, type.mask())});
    would_trap = out.apply(Opcode::or_, {by_zero, overflows});
  }
  const Value divisor = select(out, would_trap, out.constant(type, 1), b);
  const Value quotient = out.apply(Opcode::div_unchecked, {a, divisor});
  return select(out, by_zero, out.constant(type, 0), quotient);
}

Value to_int(Builder& out, Value x, Type result) {
  const Type type = out.type(x);
  const u64 highest = result.is_signed() ? result.mask() >> 1 : result.mask();
  const double limit = std::ldexp(1.0, std::popcount(highest));
  const auto real = [&](double value) { return out.constant(type, float_bits(type, value)); };
  const auto replace_where = [&](Value value, Value condition, u64 bits) {
    return select(out, condition, out.constant(result, bits), value);
  };
  Value value = out.emit(Opcode::to_int_unchecked, result, {x});
  value = replace_where(value, out.apply(Opcode::le, {real(limit), x}), highest);
  const Value is_low = out.apply(Opcode::le, {x, real(result.is_signed() ? -limit : 0)});
  value = replace_where(value, is_low, highest + 1);
  return replace_where(value, out.apply(Opcode::ne, {x, x}), 0);
}

Value magnitude(Builder& out, Value x) {
  const Type type = out.type(x);
  if (type.is_float()) {
    const Value bits = out.bitcast(x, integer(type.bits(), false));
    return out.bitcast(out.with(Opcode::and_, bits, type.mask() >> 1), type.scalar);
  }
  const Value negated = out.apply(Opcode::sub, {out.constant(type, 0), x});
  return select(out, out.with(Opcode::lt, x, 0), negated, x);
}

Value extreme(Builder& out, Opcode code, Value a, Value b) {
  Value takes_a = out.apply(Opcode::lt, code == Opcode::min ? Values{a, b} : Values{b, a});
  if (out.type(a).is_float()) {
    takes_a = out.apply(Opcode::or_, {takes_a, out.apply(Opcode::ne, {b, b})});
  }
  return select(out, takes_a, a, b);
}

/// Reads off each binary digit of the lowest set bit's position.
Value trailing_zeros(Builder& out, Value x) {
  const Type type = out.type(x);
  const Value zero = out.constant(type, 0);
  const Value lowest = out.apply(Opcode::and_, {x, out.apply(Opcode::sub, {zero, x})});
  const Value is_zero = out.with(Opcode::eq, x, 0);
  Value count = select(out, is_zero, out.constant(type, type.bits()), zero);
  for (u32 digit = 1; digit < type.bits(); digit *= 2) {
    const u64 positions_with_digit = ~(~u64{0} / ((u64{1} << digit) + 1));
    const Value has_digit =
        out.with(Opcode::ne, out.with(Opcode::and_, lowest, positions_with_digit), 0);
    count =
        out.apply(Opcode::or_, {count, select(out, has_digit, out.constant(type, digit), zero)});
  }
  return count;
}

Value expand(Builder& out, const Op& op) {
  const Value a = op.operands.front(), b = op.operands.back();
  switch (op.code) {
    case Opcode::div: return divide(out, a, b);
    case Opcode::rem:
      return out.apply(Opcode::sub,
                       {a, out.apply(Opcode::mul, {out.apply(Opcode::div, {a, b}), b})});
    case Opcode::shl:
    case Opcode::shr:
      return out.apply(op.code == Opcode::shl ? Opcode::shl_unchecked : Opcode::shr_unchecked,
                       {a, out.with(Opcode::and_, b, out.type(a).bits() - 1)});
    case Opcode::to_int: return to_int(out, a, out.type(op.result()));
    case Opcode::abs: return magnitude(out, a);
    case Opcode::trailing_zeros: return trailing_zeros(out, a);
    default: return extreme(out, op.code, a, b);
  }
}

}  // namespace

void lower_arithmetic(Kernel& kernel, const Target& target) {
  const auto selects = [](const Op& op) {
    return op.effect() == CUBIST_EFFECT_PURE && info(op.code).set == CUBIST_SET_OPTIONAL &&
           op.code != Opcode::construct && op.code != Opcode::extract;
  };
  expand_scalar_ops(kernel, target, selects, expand);
}

}  // namespace cubist::lower
