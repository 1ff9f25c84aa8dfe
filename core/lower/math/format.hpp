// The bits of f32 and f64.
#pragma once

#include <cubist/lang/functions.hpp>

#include <limits>

namespace cubist::lower::math {

using namespace lang;

template <class T>
struct Format {
  using Bits = std::conditional_t<sizeof(T) == 4, u32, u64>;
  using Signed = std::make_signed_t<Bits>;
  using Limits = std::numeric_limits<T>;

  static constexpr int width = 8 * sizeof(T);
  static constexpr int fraction_bits = Limits::digits - 1;
  static constexpr int bias = Limits::max_exponent - 1;
  static constexpr Bits hidden_bit = Bits{1} << fraction_bits;
  static constexpr Bits sign_bit = Bits{1} << (width - 1);
  static constexpr Bits infinity_bits = sign_bit - hidden_bit;
  static constexpr T infinity = Limits::infinity();
  static constexpr T nan = Limits::quiet_NaN();
  /// Adding this rounds to an integer, which is then in the lowest bits.
  static constexpr T rounder = T{1.5} * hidden_bit;

  static Val<Bits> bits(const Val<T>& x) { return reinterpret<Bits>(x); }
  static Val<Bits> sign(const Val<T>& x) { return bits(x) & sign_bit; }
  static Bool has_sign(const Val<T>& x) { return reinterpret<Signed>(x) < 0; }

  /// Only the bits of `biased` that land in the float count.
  static Val<T> power_of_two(const Val<Bits>& biased) {
    return reinterpret<T>(biased << fraction_bits);
  }

  /// `magnitude` must have no sign.
  static Val<T> with_sign_of(const Val<T>& x, const Val<T>& magnitude) {
    const Val<Bits> sign_of_x = sign(x);
    return reinterpret<T>(bits(magnitude) | sign_of_x);
  }

  /// Negates where the highest bit of `mask` is set.
  static Val<T> negated_by(const Val<Bits>& mask, const Val<T>& x) {
    const Val<Bits> flip = mask & sign_bit;
    return reinterpret<T>(bits(x) ^ flip);
  }
};

/// A number with about twice the digits of T.
template <class T>
struct Wide {
  Val<T> high;
  Val<T> low;
};

/// `a` is 0, or at least as large as `b`.
template <class T>
Wide<T> exact_sum(const Val<T>& a, const Val<T>& b) {
  const Val<T> sum = a + b;
  return {sum, (a - sum) + b};
}

template <class T>
Wide<T> exact_product(const Val<T>& a, const Val<T>& b) {
  const Val<T> product = a * b;
  return {product, fma(a, b, -product)};
}

/// An integer of T's size, all of whose digits are kept.
template <class T>
Wide<T> exact_conversion(const Val<typename Format<T>::Signed>& n) {
  constexpr int surplus = (1 << (Format<T>::width - Format<T>::Limits::digits)) - 1;
  const Val<T> high(n & ~surplus), low(n & surplus);
  return exact_sum(high, low);
}

}  // namespace cubist::lower::math
