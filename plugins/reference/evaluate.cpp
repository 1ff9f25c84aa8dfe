#include "evaluate.hpp"

#include <cubist/sdk/small_floats.hpp>

#include <algorithm>
#include <cmath>
#include <stdexcept>

namespace cubist::reference {
namespace {

__extension__ using i128 = __int128;
__extension__ using u128 = unsigned __int128;

/// Sets each active unit's result to `compute` of its first one, two or three operands.
template <class Compute>
void each(const Operands in, const Compute compute) {
  const auto one = [&](u32 unit) {
    if constexpr (std::is_invocable_v<Compute, u64>) {
      in.result[unit] = static_cast<u64>(compute(in.a[unit]));
    } else if constexpr (std::is_invocable_v<Compute, u64, u64>) {
      in.result[unit] = static_cast<u64>(compute(in.a[unit], in.b[unit]));
    } else {
      in.result[unit] = static_cast<u64>(compute(in.a[unit], in.b[unit], in.c[unit]));
    }
  };
  // The host's compiler can vectorise a counted loop.
  const u32 leading = first_of(~in.active);
  for (u32 unit = 0; unit < leading; ++unit) one(unit);
  for_each_unit(in.active & ~first_units(leading), one);
}

[[noreturn]] void unknown(const Instruction& op) {
  throw std::logic_error("the interpreter has no rule for " + std::string(sdk::info(op.code).name));
}

/// An integer type, or bool.
struct Integer {
  explicit Integer(Type type)
      : width(type.bits()), mask(type.mask()), sign(type.is_signed() ? mask / 2 + 1 : 0) {}

  i128 value(u64 bits) const { return i128{bits ^ sign} - sign; }
  u64 wrapped(i128 number) const { return static_cast<u64>(number) & mask; }
  u64 saturated(i128 number) const {
    return wrapped(std::clamp(number, value(sign), value(mask ^ sign)));
  }

  u64 width, mask, sign;
};

/// A float type. A double holds each of its values.
class Float {
 public:
  explicit Float(Scalar scalar)
      : scalar_(scalar), small_(Type(scalar).is_small_float() ? scalar : Scalar::f16) {}

  double value(u64 bits) const {
    if (scalar_ == Scalar::f32) return std::bit_cast<float>(static_cast<u32>(bits));
    return scalar_ == Scalar::f64 ? std::bit_cast<double>(bits) : small_value(bits);
  }

  u64 nearest(double number) const {
    if (scalar_ == Scalar::f32) return std::bit_cast<u32>(static_cast<float>(number));
    return scalar_ == Scalar::f64 ? std::bit_cast<u64>(number) : nearest_small(number);
  }

  /// Small floats compute in f32. That an f32 result was first rounded to a double does no harm to
  /// `+ - * /` and the square root, since a double has more than twice the digits.
  u64 result(double number) const {
    return nearest(scalar_ == Scalar::f64 ? number : static_cast<float>(number));
  }

 private:
  [[gnu::noinline]] double small_value(u64 bits) const {
    return small_.decode(static_cast<u32>(bits));
  }
  [[gnu::noinline]] u64 nearest_small(double number) const { return small_.encode(number); }

  Scalar scalar_;
  sdk::SmallFormat small_;
};

u64 dot4(u64 a, u64 b, u64 signs) {
  const Integer first((signs & 1) != 0 ? Scalar::i8 : Scalar::u8);
  const Integer second((signs & 2) != 0 ? Scalar::i8 : Scalar::u8);
  i128 sum = 0;
  for (u32 at = 0; at < 32; at += 8) {
    sum += first.value((a >> at) & 0xff) * second.value((b >> at) & 0xff);
  }
  return static_cast<u64>(sum);
}

u64 reversed(u64 bits, u64 width) {
  u64 result = 0;
  for (u64 i = 0; i < width; ++i) result = result << 1 | ((bits >> i) & 1);
  return result;
}

void evaluate_integer(const Instruction& op, const Operands& in) {
  const Integer t(op.operand_type);
  const auto left = [=](u64 a, u64 count) { return (a << (count & (t.width - 1))) & t.mask; };
  const auto right = [=](u64 a, u64 count) {
    return t.wrapped(t.value(a) >> (count & (t.width - 1)));
  };
  const auto less = [=](u64 a, u64 b) { return (a ^ t.sign) < (b ^ t.sign); };
  switch (op.code) {
    case Opcode::add: return each(in, [=](u64 a, u64 b) { return (a + b) & t.mask; });
    case Opcode::sub: return each(in, [=](u64 a, u64 b) { return (a - b) & t.mask; });
    case Opcode::mul: return each(in, [=](u64 a, u64 b) { return (a * b) & t.mask; });
    case Opcode::div_unchecked:
      return each(in, [=](u64 a, u64 b) {
        if (b == 0 || (t.sign != 0 && a == t.sign && b == t.mask)) {
          throw std::domain_error("it divides by 0, or the lowest value by -1, without a check");
        }
        return t.wrapped(t.value(a) / t.value(b));
      });
    case Opcode::div:
      return each(in,
                  [=](u64 a, u64 b) { return b == 0 ? 0 : t.wrapped(t.value(a) / t.value(b)); });
    case Opcode::rem:
      return each(in,
                  [=](u64 a, u64 b) { return b == 0 ? a : t.wrapped(t.value(a) % t.value(b)); });
    case Opcode::abs: return each(in, [=](u64 a) { return less(a, 0) ? (0 - a) & t.mask : a; });
    case Opcode::min: return each(in, [=](u64 a, u64 b) { return less(a, b) ? a : b; });
    case Opcode::max: return each(in, [=](u64 a, u64 b) { return less(a, b) ? b : a; });
    case Opcode::mul_hi:
      return each(in, [=](u64 a, u64 b) {
        return (static_cast<u128>(t.value(a)) * static_cast<u128>(t.value(b)) >> t.width) & t.mask;
      });
    case Opcode::saturating_add:
      return each(in, [=](u64 a, u64 b) { return t.saturated(t.value(a) + t.value(b)); });
    case Opcode::saturating_sub:
      return each(in, [=](u64 a, u64 b) { return t.saturated(t.value(a) - t.value(b)); });
    case Opcode::dot4:
      return each(in, [&](u64 a, u64 b, u64 c) {
        return (dot4(a, b, sdk::attribute(op, "signs")) + c) & t.mask;
      });

    case Opcode::and_: return each(in, [](u64 a, u64 b) { return a & b; });
    case Opcode::or_: return each(in, [](u64 a, u64 b) { return a | b; });
    case Opcode::xor_: return each(in, [](u64 a, u64 b) { return a ^ b; });
    case Opcode::not_: return each(in, [=](u64 a) { return a ^ t.mask; });
    case Opcode::shl: return each(in, left);
    case Opcode::shr: return each(in, right);
    case Opcode::shl_unchecked:
      return each(in, [=](u64 a, u64 b) { return b < t.width ? left(a, b) : junk & t.mask; });
    case Opcode::shr_unchecked:
      return each(in, [=](u64 a, u64 b) { return b < t.width ? right(a, b) : junk & t.mask; });
    case Opcode::trailing_zeros:
      return each(in, [=](u64 a) { return std::countr_zero(a | ~t.mask); });
    case Opcode::leading_zeros:
      return each(in, [=](u64 a) { return t.width - static_cast<u64>(std::bit_width(a)); });
    case Opcode::count_ones: return each(in, [](u64 a) { return std::popcount(a); });
    case Opcode::reverse_bits: return each(in, [=](u64 a) { return reversed(a, t.width); });
    case Opcode::rotate_left:
      return each(in, [=](u64 a, u64 b) { return left(a, b) | a >> ((0 - b) & (t.width - 1)); });

    case Opcode::eq: return each(in, [](u64 a, u64 b) { return a == b; });
    case Opcode::ne: return each(in, [](u64 a, u64 b) { return a != b; });
    case Opcode::lt: return each(in, less);
    case Opcode::le: return each(in, [=](u64 a, u64 b) { return !less(b, a); });
    default: unknown(op);
  }
}

void convert_integer(const Instruction& op, const Operands& in) {
  const Integer from(op.operand_type);
  if (Type(op.result_type).is_integer()) {
    return each(in, [=, to = Integer(op.result_type)](u64 a) { return to.wrapped(from.value(a)); });
  }
  const Float to(op.result_type);
  each(in, [&](u64 a) {
    const bool is_negative = (a & from.sign) != 0;
    const u64 magnitude = is_negative ? (0 - a) & from.mask : a;
    if (op.result_type != Scalar::f64) {
      return to.nearest(sdk::to_odd_double(magnitude, is_negative));
    }
    return to.nearest(static_cast<double>(magnitude) * (is_negative ? -1 : 1));
  });
}

u64 to_integer(double number, const Integer& to, bool is_checked) {
  const i128 whole = std::isnan(number) ? 0 : static_cast<i128>(std::clamp(number, -1e30, 1e30));
  const u64 bits = to.saturated(whole);
  return is_checked || (to.value(bits) == whole && !std::isnan(number)) ? bits : junk & to.mask;
}

/// `a * b + c` for an exact product. The last bit notes whether any were lost, so that a second
/// rounding gives what a single one would.
double fma_to_odd(double a, double b, double c) {
  const double product = a * b, sum = product + c, part = sum - product;
  const double lost = (product - (sum - part)) + (c - part);
  if (!std::isfinite(sum) || lost == 0 || (std::bit_cast<u64>(sum) & 1) != 0) return sum;
  return std::nextafter(sum, lost > 0 ? HUGE_VAL : -HUGE_VAL);
}

void dot2(const Operands& in) {
  const Float t(Scalar::f32);
  const auto add_high = [&](u64 a, u64 b, u64 sum) {
    return t.result(fma_to_odd(t.value(a & 0xffff0000), t.value(b & 0xffff0000), t.value(sum)));
  };
  each(in, [&](u64 a, u64 b, u64 c) { return add_high(a << 16, b << 16, add_high(a, b, c)); });
}

double smaller(double a, double b) { return std::isnan(a) || b < a ? b : a; }
double larger(double a, double b) { return std::isnan(a) || b > a ? b : a; }

/// Computes in long double for f64, and else in double.
template <class Function>
void each_precisely(const Instruction& op, const Operands& in, const Function& function) {
  const Float t(op.operand_type);
  const auto compute = [&](auto a, auto b) {
    if constexpr (std::is_invocable_v<Function, double>) {
      return static_cast<double>(function(a));
    } else {
      return static_cast<double>(function(a, b));
    }
  };
  for_each_unit(in.active, [&](u32 unit) {
    const double a = t.value(in.a[unit]);
    const double b = op.code == Opcode::powi ? static_cast<int>(in.b[unit]) : t.value(in.b[unit]);
    in.result[unit] = t.result(op.operand_type == Scalar::f64 ? compute(a * 1.0L, b * 1.0L)
                                                              : compute(a * 1.0, b * 1.0));
  });
}

void evaluate_math(const Instruction& op, const Operands& in) {
  const auto use = [&](const auto& function) { each_precisely(op, in, function); };
  switch (op.code) {
    case Opcode::exp: return use([](auto x) { return std::exp(x); });
    case Opcode::exp2: return use([](auto x) { return std::exp2(x); });
    case Opcode::expm1: return use([](auto x) { return std::expm1(x); });
    case Opcode::log: return use([](auto x) { return std::log(x); });
    case Opcode::log2: return use([](auto x) { return std::log2(x); });
    case Opcode::log1p: return use([](auto x) { return std::log1p(x); });
    case Opcode::erf: return use([](auto x) { return std::erf(x); });
    case Opcode::pow:
    case Opcode::powi: return use([](auto x, auto y) { return std::pow(x, y); });
    case Opcode::rsqrt: return use([](auto x) { return 1 / std::sqrt(x); });
    case Opcode::hypot: return use([](auto x, auto y) { return std::hypot(x, y); });
    case Opcode::sin: return use([](auto x) { return std::sin(x); });
    case Opcode::cos: return use([](auto x) { return std::cos(x); });
    case Opcode::tan: return use([](auto x) { return std::tan(x); });
    case Opcode::asin: return use([](auto x) { return std::asin(x); });
    case Opcode::acos: return use([](auto x) { return std::acos(x); });
    case Opcode::atan: return use([](auto x) { return std::atan(x); });
    case Opcode::atan2: return use([](auto y, auto x) { return std::atan2(y, x); });
    case Opcode::sinh: return use([](auto x) { return std::sinh(x); });
    case Opcode::cosh: return use([](auto x) { return std::cosh(x); });
    case Opcode::tanh: return use([](auto x) { return std::tanh(x); });
    case Opcode::asinh: return use([](auto x) { return std::asinh(x); });
    case Opcode::acosh: return use([](auto x) { return std::acosh(x); });
    case Opcode::atanh: return use([](auto x) { return std::atanh(x); });
    default: unknown(op);
  }
}

void evaluate_float(const Instruction& op, const Operands& in) {
  const Type type = op.operand_type;
  const Float t(type.scalar);
  const u64 sign = type.mask() / 2 + 1;
  const auto unary = [&](const auto& compute) {
    each(in, [=](u64 a) { return t.result(compute(t.value(a))); });
  };
  const auto binary = [&](const auto& compute) {
    each(in, [=](u64 a, u64 b) { return t.result(compute(t.value(a), t.value(b))); });
  };
  switch (op.code) {
    case Opcode::add: return binary([](double a, double b) { return a + b; });
    case Opcode::sub: return binary([](double a, double b) { return a - b; });
    case Opcode::mul: return binary([](double a, double b) { return a * b; });
    case Opcode::fdiv: return binary([](double a, double b) { return a / b; });
    case Opcode::frem: return binary([](double a, double b) { return std::fmod(a, b); });
    case Opcode::fma:
      return each(in, [=](u64 a, u64 b, u64 c) {
        const double x = t.value(a), y = t.value(b), z = t.value(c);
        if (type == Scalar::f64) return t.nearest(std::fma(x, y, z));
        return type.bits() == 16 ? t.nearest(fma_to_odd(x, y, z)) : t.result(fma_to_odd(x, y, z));
      });
    case Opcode::neg:
      if (type.is_small_float()) return unary([](double a) { return -a; });
      return each(in, [=](u64 a) { return a ^ sign; });
    case Opcode::abs:
      if (type.is_small_float()) return unary([](double a) { return std::abs(a); });
      return each(in, [=](u64 a) { return a & ~sign; });
    case Opcode::sqrt: return unary([](double a) { return std::sqrt(a); });
    case Opcode::min: return binary(&smaller);
    case Opcode::max: return binary(&larger);
    case Opcode::minimum:
      return binary([](double a, double b) { return std::isnan(b) || b < a ? b : a; });
    case Opcode::maximum:
      return binary([](double a, double b) { return std::isnan(b) || b > a ? b : a; });
    case Opcode::floor: return unary([](double a) { return std::floor(a); });
    case Opcode::ceil: return unary([](double a) { return std::ceil(a); });
    case Opcode::round: return unary([](double a) { return std::nearbyint(a); });
    case Opcode::trunc: return unary([](double a) { return std::trunc(a); });

    case Opcode::eq: return each(in, [=](u64 a, u64 b) { return t.value(a) == t.value(b); });
    case Opcode::ne: return each(in, [=](u64 a, u64 b) { return t.value(a) != t.value(b); });
    case Opcode::lt: return each(in, [=](u64 a, u64 b) { return t.value(a) < t.value(b); });
    case Opcode::le: return each(in, [=](u64 a, u64 b) { return t.value(a) <= t.value(b); });

    case Opcode::convert:
      return each(in, [=, to = Float(op.result_type)](u64 a) { return to.nearest(t.value(a)); });
    case Opcode::to_int:
    case Opcode::to_int_unchecked:
      return each(in, [&, to = Integer(op.result_type)](u64 a) {
        return to_integer(t.value(a), to, op.code == Opcode::to_int);
      });
    case Opcode::pack:
      return each(in, [=, half = Float(op.result_type)](u64 a, u64 b) {
        return half.nearest(t.value(a)) | half.nearest(t.value(b)) << 4;
      });
    case Opcode::unpack:
      return each(in, [&, to = Float(op.result_type)](u64 a) {
        return to.nearest(t.value((a >> (4 * sdk::attribute(op, "half"))) & 0xf));
      });
    default: return evaluate_math(op, in);
  }
}

}  // namespace

void evaluate(const Instruction& op, const Operands& operands) {
  if (op.code == Opcode::bitcast) return each(operands, [](u64 a) { return a; });
  if (op.code == Opcode::select) {
    return each(operands, [](u64 holds, u64 a, u64 b) { return holds != 0 ? a : b; });
  }
  if (op.code == Opcode::dot2) return dot2(operands);
  if ((sdk::info(op.operand_type).type_class & CUBIST_CLASS_BITS) == 0) {
    return evaluate_float(op, operands);
  }
  return op.code == Opcode::convert ? convert_integer(op, operands)
                                    : evaluate_integer(op, operands);
}

u64 apply(Opcode code, Scalar type, u64 a, u64 b) {
  u64 result = 0;
  evaluate({.code = code, .operand_type = type, .result_type = type}, {&result, &a, &b, &b, 1});
  return result;
}

u64 bits_of(u32 number, Scalar type) {
  return Type(type).is_float() ? Float(type).nearest(number) : number;
}

}  // namespace cubist::reference
