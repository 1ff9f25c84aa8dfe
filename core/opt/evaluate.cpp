#include "opt/evaluate.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace cubist::opt {
namespace {

using namespace ir;

template <class Float>
using BitsOf = std::conditional_t<sizeof(Float) == 4, u32, u64>;

/// Devices differ in the bits of a NaN that they compute.
template <class Float>
std::optional<u64> bits_unless_nan(Float value) {
  if (std::isnan(value)) return std::nullopt;
  return std::bit_cast<BitsOf<Float>>(value);
}

template <class Number>
std::optional<u64> to_float(Type result, Number value) {
  return result.bits() == 32 ? bits_unless_nan(static_cast<float>(value))
                             : bits_unless_nan(static_cast<double>(value));
}

u64 to_integer(Type result, double value) {
  const u64 highest = result.is_signed() ? result.mask() >> 1 : result.mask();
  const double limit = std::ldexp(1.0, std::popcount(highest));
  if (std::isnan(value)) return 0;
  if (value >= limit) return highest;
  if (!result.is_signed()) return value > 0 ? static_cast<u64>(value) : 0;
  return value <= -limit ? highest + 1 : static_cast<u64>(static_cast<i64>(value));
}

template <class Float>
std::optional<u64> on_floats(Opcode code, Type result, std::span<const u64> operands) {
  const auto operand = [&](std::size_t i) {
    return std::bit_cast<Float>(static_cast<BitsOf<Float>>(i < operands.size() ? operands[i] : 0));
  };
  const Float a = operand(0), b = operand(1);
  switch (code) {
    case Opcode::add: return bits_unless_nan(a + b);
    case Opcode::sub: return bits_unless_nan(a - b);
    case Opcode::mul: return bits_unless_nan(a * b);
    case Opcode::fdiv: return bits_unless_nan(a / b);
    case Opcode::frem: return bits_unless_nan(std::fmod(a, b));
    case Opcode::fma: return bits_unless_nan(std::fma(a, b, operand(2)));
    case Opcode::sqrt: return bits_unless_nan(std::sqrt(a));
    case Opcode::neg: return bits_unless_nan(-a);
    case Opcode::abs: return bits_unless_nan(std::abs(a));
    case Opcode::min: return a < b ? operands[0] : b < a ? operands[1] : std::optional<u64>();
    case Opcode::max: return a > b ? operands[0] : b > a ? operands[1] : std::optional<u64>();
    case Opcode::floor: return bits_unless_nan(std::floor(a));
    case Opcode::ceil: return bits_unless_nan(std::ceil(a));
    case Opcode::round: return bits_unless_nan(std::nearbyint(a));
    case Opcode::trunc: return bits_unless_nan(std::trunc(a));
    case Opcode::eq: return a == b;
    case Opcode::ne: return a != b;
    case Opcode::lt: return a < b;
    case Opcode::le: return a <= b;
    case Opcode::convert: return to_float(result, a);
    case Opcode::to_int:
    case Opcode::to_int_unchecked: return to_integer(result, a);
    default: return std::nullopt;
  }
}

/// `Integer` is i64 or u64, and holds any narrower value of its kind.
template <class Integer>
std::optional<u64> on_integers(Opcode code, Type type, Type result, std::span<const u64> operands) {
  const u64 x = operands.front(), y = operands.back();
  const auto a = static_cast<Integer>(type.extend(x)), b = static_cast<Integer>(type.extend(y));
  const auto quotient = [&] {
    if (type.is_signed() && y == type.mask()) return 0 - x;
    return y == 0 ? 0 : static_cast<u64>(a / b);
  };
  switch (code) {
    case Opcode::add: return x + y;
    case Opcode::sub: return x - y;
    case Opcode::mul: return x * y;
    case Opcode::mul_hi:
      if (type.bits() > 32) return std::nullopt;
      return a * b >> type.bits();
    case Opcode::div:
    case Opcode::div_unchecked: return quotient();
    case Opcode::rem: return x - quotient() * y;
    case Opcode::abs: return a > 0 ? x : 0 - x;
    case Opcode::min: return std::min(a, b);
    case Opcode::max: return std::max(a, b);
    case Opcode::and_: return x & y;
    case Opcode::or_: return x | y;
    case Opcode::xor_: return x ^ y;
    case Opcode::not_: return ~x;
    case Opcode::shl:
    case Opcode::shl_unchecked: return x << (y % type.bits());
    case Opcode::shr:
    case Opcode::shr_unchecked: return a >> (y % type.bits());
    case Opcode::trailing_zeros: return std::countr_zero(x | ~type.mask());
    case Opcode::leading_zeros: return type.bits() - std::bit_width(x);
    case Opcode::count_ones: return std::popcount(x);
    case Opcode::eq: return a == b;
    case Opcode::ne: return a != b;
    case Opcode::lt: return a < b;
    case Opcode::le: return a <= b;
    case Opcode::convert: return result.is_float() ? to_float(result, a) : static_cast<u64>(a);
    default: return std::nullopt;
  }
}

}  // namespace

std::optional<u64> evaluate(Opcode code, Type type, Type result, std::span<const u64> operands) {
  if (code == Opcode::bitcast) return operands[0];
  if (type.is_small_float() || result.is_small_float()) return std::nullopt;  // see their lowering
  if (type.scalar == Scalar::f32) return on_floats<float>(code, result, operands);
  if (type.scalar == Scalar::f64) return on_floats<double>(code, result, operands);
  const auto bits = type.is_signed() ? on_integers<i64>(code, type, result, operands)
                                     : on_integers<u64>(code, type, result, operands);
  return bits ? std::optional(*bits & result.mask()) : std::nullopt;
}

}  // namespace cubist::opt
