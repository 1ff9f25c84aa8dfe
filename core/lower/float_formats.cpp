#include "lower/float_formats.hpp"

#include <cubist/sdk/small_floats.hpp>

#include <cmath>

namespace cubist::lower {
namespace {

using namespace ir;
using sdk::SmallFormat;

constexpr int f32_fraction_bits = 23;
constexpr int f32_bias = 127;
constexpr u32 f32_sign = 1U << 31;
constexpr u32 f32_infinity = 0x7f800000;
constexpr u32 f32_nan = 0x7fc00000;
/// 2^-127, the smallest ue8m0, is a subnormal f32.
constexpr u32 smallest_scale = 1U << 22;

Value word(Builder& out, u64 bits) { return out.constant(Scalar::u32, bits); }
Value above(Builder& out, Value value, u64 limit) {
  return out.apply(Opcode::lt, {word(out, limit), value});
}

u32 dropped_bits(const SmallFormat& format) {
  return static_cast<u32>(f32_fraction_bits - format.fraction_bits);
}

u32 rebias(const SmallFormat& format) {
  return static_cast<u32>(f32_bias - format.bias) << f32_fraction_bits;
}

/// The step between subnormals.
double quantum(const SmallFormat& format) {
  return std::ldexp(1.0, 1 - format.bias - format.fraction_bits);
}

/// So that dropping its low bits rounds it to nearest even.
Value raised(Builder& out, Value bits, const SmallFormat& format) {
  const u32 dropped = dropped_bits(format);
  const Value is_odd = out.with(Opcode::and_, out.with(Opcode::shr, bits, dropped), 1);
  return out.with(Opcode::add, out.apply(Opcode::add, {bits, is_odd}),
                  (1U << (dropped - 1)) - 1 - rebias(format));
}

/// For a format with the exponent of an f32, where no carry but a NaN's reaches the sign.
Value shorten(Builder& out, Value x, const SmallFormat& format) {
  const Value bits = out.select(out.apply(Opcode::ne, {x, x}), word(out, ~f32_sign),
                                raised(out, out.bitcast(x, Scalar::u32), format));
  return format.unused_low_bits != 0 ? out.with(Opcode::and_, bits, ~0U << dropped_bits(format))
                                     : out.with(Opcode::shr, bits, dropped_bits(format));
}

Value round_magnitude(Builder& out, Value size, const SmallFormat& format) {
  const Value normal = out.with(Opcode::shr, raised(out, size, format), dropped_bits(format));
  // Beside this, an f32 has just the steps of the format's subnormals.
  const u64 anchor = float_bits(Scalar::f32, std::ldexp(quantum(format), f32_fraction_bits));
  const Value anchored = out.with(Opcode::add, out.bitcast(size, Scalar::f32), anchor);
  const Value subnormal = out.with(Opcode::sub, out.bitcast(anchored, Scalar::u32), anchor);
  const Value is_subnormal = out.with(Opcode::lt, size, rebias(format) + (1U << f32_fraction_bits));
  return out.select(is_subnormal, subnormal, out.with(Opcode::min, normal, format.overflow()));
}

Value round_up_scale(Builder& out, Value bits, const SmallFormat& format) {
  const Value carried = out.with(Opcode::add, bits, (1U << f32_fraction_bits) - 1);
  const Value exponent =
      out.with(Opcode::min, out.with(Opcode::shr, carried, f32_fraction_bits), format.largest());
  const Value is_least = out.with(Opcode::le, out.bitcast(bits, Scalar::i32), smallest_scale);
  return out.select(is_least, word(out, 0), exponent);
}

/// Makes `nearest` odd, by a step away from zero where `is_short` and towards it where `is_past`.
Value make_odd(Builder& out, Value nearest, Value is_short, Value is_past) {
  const Value bits = out.bitcast(nearest, Scalar::u32);
  const Value truncated = out.select(is_past, out.with(Opcode::sub, bits, 1), bits);
  const Value is_inexact = out.apply(Opcode::or_, {is_short, is_past});
  return out.bitcast(out.select(is_inexact, out.with(Opcode::or_, truncated, 1), bits),
                     Scalar::f32);
}

Value integer_to_odd(Builder& out, Value number) {
  const Type type = out.type(number), plain = integer(type.bits(), false);
  const Value size =
      type.is_signed() ? out.bitcast(out.apply(Opcode::abs, {number}), plain.scalar) : number;
  const Value past_24_bits = out.constant(plain, plain.mask() >> (f32_fraction_bits + 1));
  const Value zeros = out.apply(Opcode::leading_zeros, {out.with(Opcode::or_, size, 1)});
  const Value spare = out.apply(Opcode::shr, {past_24_bits, zeros});
  const Value carry = out.apply(Opcode::add, {out.apply(Opcode::and_, {size, spare}), spare});
  const Value sticky = out.apply(Opcode::or_, {size, carry});
  const Value real =
      out.convert(out.apply(Opcode::and_, {sticky, out.apply(Opcode::not_, {spare})}), Scalar::f32);
  if (!type.is_signed()) return real;
  const Value negated = out.apply(Opcode::neg, {real});
  return out.select(out.with(Opcode::lt, number, 0), negated, real);
}

}  // namespace

Value encode(Builder& out, Value x, Scalar small) {
  const SmallFormat format(small);
  if (format.bias == f32_bias && !format.is_scale()) return shorten(out, x, format);
  const Value bits = out.bitcast(x, Scalar::u32);
  const Value size = out.with(Opcode::and_, bits, ~f32_sign);
  Value code = 0;
  if (format.is_scale()) {
    code = round_up_scale(out, bits, format);
  } else {
    const Value sign = out.with(Opcode::shr, out.with(Opcode::and_, bits, f32_sign),
                                static_cast<u32>(31 - format.magnitude_bits));
    code = out.apply(Opcode::or_, {sign, round_magnitude(out, size, format)});
  }
  const Value nan = word(out, format.all_ones());
  return out.select(above(out, size, f32_infinity), nan, code);
}

Value decode(Builder& out, Value bits, Scalar small) {
  const SmallFormat format(small);
  const u32 dropped = dropped_bits(format);
  if (format.bias == f32_bias && !format.is_scale()) {
    return out.bitcast(format.unused_low_bits != 0 ? out.with(Opcode::and_, bits, ~0U << dropped)
                                                   : out.with(Opcode::shl, bits, dropped),
                       Scalar::f32);
  }
  const Value size = out.with(Opcode::and_, bits, format.all_ones());
  const Value placed = out.with(Opcode::shl, size, dropped);
  Value result = out.with(Opcode::add, placed, rebias(format));
  if (format.specials != CUBIST_SPECIALS_NONE) {
    const u32 exponent = format.specials == CUBIST_SPECIALS_IEEE ? f32_infinity : f32_nan;
    const Value special = out.with(Opcode::or_, placed, exponent);
    result = out.select(above(out, size, format.largest()), special, result);
  }
  if (format.is_scale()) {
    return out.bitcast(out.with(Opcode::max, result, smallest_scale), Scalar::f32);
  }
  const Value steps = out.convert(out.bitcast(size, Scalar::i32), Scalar::f32);
  const Value subnormal = out.bitcast(
      out.with(Opcode::mul, steps, float_bits(Scalar::f32, quantum(format))), Scalar::u32);
  result = out.select(out.with(Opcode::lt, size, 1U << format.fraction_bits), subnormal, result);
  const Value sign =
      out.with(Opcode::and_,
               out.with(Opcode::shl, bits, static_cast<u32>(31 - format.magnitude_bits)), f32_sign);
  return out.bitcast(out.apply(Opcode::or_, {sign, result}), Scalar::f32);
}

Value to_odd_f32(Builder& out, Value number, Scalar small) {
  const Type type = out.type(number);
  // An integer that an f32 cannot hold is past the range of every format with a smaller bias.
  if (type.is_integer() && !type.is_narrow() && SmallFormat(small).bias == f32_bias) {
    return integer_to_odd(out, number);
  }
  const Value nearest = out.convert(number, Scalar::f32);
  if (type.scalar != Scalar::f64) return nearest;
  const Value wanted = out.apply(Opcode::abs, {number});
  const Value got = out.apply(Opcode::abs, {out.convert(nearest, Scalar::f64)});
  const Value is_short = out.apply(Opcode::lt, {got, wanted});
  // A device may keep a subnormal on the way there, and flush it on the way back.
  const Value zero = out.with(Opcode::and_, out.bitcast(nearest, Scalar::u32), f32_sign);
  const Value seen =
      out.select(out.with(Opcode::eq, got, 0), out.bitcast(zero, Scalar::f32), nearest);
  return make_odd(out, seen, is_short, out.apply(Opcode::lt, {wanted, got}));
}

// Only a sum that looks like a tie needs the sign of its error. It then has few bits, so one of the
// two orders finds that without rounding.
Value fma_to_odd(Builder& out, Value a, Value b, Value c) {
  const auto real = [&](double value) { return out.real(Scalar::f32, value); };
  const Value sum = out.apply(Opcode::fma, {a, b, c});
  const Value product_first =
      out.apply(Opcode::add, {out.apply(Opcode::fma, {a, b, out.apply(Opcode::neg, {sum})}), c});
  const Value addend_first = out.apply(Opcode::fma, {a, b, out.apply(Opcode::sub, {c, sum})});
  const Value scaled = out.apply(Opcode::mul, {out.apply(Opcode::abs, {c}), real(0x1p12)});
  const Value is_slight = out.apply(Opcode::lt, {scaled, out.apply(Opcode::abs, {sum})});
  const Value found = out.select(is_slight, product_first, addend_first);

  // What overflows on the way has cancelled exactly.
  const Value size = out.apply(Opcode::abs, {found});
  const Value error = out.select(out.with(Opcode::lt, size, f32_infinity), found, real(0));
  const Value negated = out.apply(Opcode::neg, {error});
  const Value outward = out.select(out.with(Opcode::lt, sum, 0), negated, error);
  const Value is_short = out.apply(Opcode::lt, {real(0), outward});
  return make_odd(out, sum, is_short, out.with(Opcode::lt, outward, 0));
}

}  // namespace cubist::lower
