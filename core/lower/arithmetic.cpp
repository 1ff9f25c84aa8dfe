#include "lower/expand.hpp"
#include "lower/stages.hpp"

#include <bit>
#include <cmath>

namespace cubist::lower {
namespace {

using namespace ir;

// Only the divisor is tested, so that divisions by one divisor share its reciprocal.
Value divide(Builder& out, Opcode code, Value a, Value b) {
  const Type type = out.type(a);
  const Value one = out.constant(type, 1), by_zero = out.with(Opcode::eq, b, 0);
  const Value by_minus_one =
      type.is_signed() ? out.with(Opcode::eq, b, type.mask()) : out.constant(Scalar::bool_, 0);
  const Value may_trap = out.apply(Opcode::or_, {by_zero, by_minus_one});
  const Value quotient = out.apply(Opcode::div_unchecked, {a, out.select(may_trap, one, b)});
  if (code == Opcode::rem) {
    const Value whole = out.apply(Opcode::mul, {quotient, out.select(by_minus_one, one, b)});
    return out.apply(Opcode::sub, {a, whole});
  }
  if (!type.is_signed()) return out.select(by_zero, out.constant(type, 0), quotient);
  // To divide by 0 or -1 is to multiply by it.
  return out.apply(Opcode::mul, {quotient, out.select(may_trap, b, one)});
}

Value to_int(Builder& out, Value x, Type result) {
  const Type type = out.type(x);
  const u64 highest = result.is_signed() ? result.mask() >> 1 : result.mask();
  const double limit = std::ldexp(1.0, std::popcount(highest));
  const auto real = [&](double value) { return out.real(type, value); };
  const auto replace_where = [&](Value value, Value condition, u64 bits) {
    return out.select(condition, out.constant(result, bits), value);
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
  return out.select(out.with(Opcode::lt, x, 0), negated, x);
}

Value extreme(Builder& out, Opcode code, Value a, Value b) {
  // Only the second is tested for a NaN, since it is often a constant.
  const Value second = b;
  if (code == Opcode::minimum || code == Opcode::maximum) std::swap(a, b);
  const bool takes_less = code == Opcode::min || code == Opcode::minimum;
  Value takes_a = out.apply(Opcode::lt, takes_less ? Values{a, b} : Values{b, a});
  if (out.type(a).is_float()) {
    takes_a = out.apply(Opcode::or_, {takes_a, out.apply(Opcode::ne, {second, second})});
  }
  return out.select(takes_a, a, b);
}

Value to_whole(Builder& out, Opcode code, Value x) {
  const Type type = out.type(x), bits = integer(type.bits(), false);
  const Value sign = out.with(Opcode::and_, out.bitcast(x, bits.scalar), ~(bits.mask() >> 1));
  const auto with_sign = [&](Value value) {
    return out.bitcast(out.apply(Opcode::or_, {out.bitcast(value, bits.scalar), sign}),
                       type.scalar);
  };
  // From this on every float is whole, so adding it rounds.
  const Value limit =
      out.real(type, std::ldexp(1.0, static_cast<int>(info(type.scalar).fraction_bits)));
  const Value size = out.apply(Opcode::abs, {x});
  const Value rounded = out.apply(Opcode::sub, {out.apply(Opcode::add, {size, limit}), limit});
  const Value nearest = out.select(out.apply(Opcode::lt, {size, limit}), rounded, size);
  const auto step_back = [&](Value value, const Values& is_past, double step) {
    const Value stepped = out.with(Opcode::add, value, float_bits(type, step));
    return with_sign(out.select(out.apply(Opcode::lt, is_past), stepped, value));
  };
  if (code == Opcode::trunc) return step_back(nearest, {size, nearest}, -1);
  const Value whole = with_sign(nearest);
  if (code == Opcode::round) return whole;
  return code == Opcode::floor ? step_back(whole, {x, whole}, -1) : step_back(whole, {whole, x}, 1);
}

// A product of two bf16 values is exact.
Value dot2(Builder& out, const Op& op) {
  out.precision = Precision::standard;
  Value sum = op.operands[2];
  for (const bool is_high : {true, false}) {
    const auto half = [&](Value word) {
      return out.bitcast(is_high ? out.with(Opcode::and_, word, 0xffff0000)
                                 : out.with(Opcode::shl_unchecked, word, 16),
                         Scalar::f32);
    };
    sum = out.apply(Opcode::add,
                    {out.apply(Opcode::mul, {half(op.operands[0]), half(op.operands[1])}), sum});
  }
  return sum;
}

Value expand(Builder& out, const Op& op) {
  const Value a = op.operands.front(), b = op.operands.back();
  switch (op.code) {
    case Opcode::div:
    case Opcode::rem: return divide(out, op.code, a, b);
    case Opcode::shl:
    case Opcode::shr:
      return out.apply(op.code == Opcode::shl ? Opcode::shl_unchecked : Opcode::shr_unchecked,
                       {a, out.with(Opcode::and_, b, out.type(a).bits() - 1)});
    case Opcode::to_int: return to_int(out, a, out.type(op.result()));
    case Opcode::dot2: return dot2(out, op);
    case Opcode::abs: return magnitude(out, a);
    case Opcode::floor:
    case Opcode::ceil:
    case Opcode::round:
    case Opcode::trunc: return to_whole(out, op.code, a);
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
