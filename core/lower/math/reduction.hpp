// How exponentials, logarithms and powers split their arguments, and put results together.
#pragma once

#include "lower/math/coefficients.hpp"
#include "lower/math/format.hpp"
#include "lower/math/polynomial.hpp"

#include <bit>
#include <numbers>

namespace cubist::lower::math {

/// x = n log(2) + r, where n is a whole number, and |r| is at most about log(2) / 2.
template <class T>
struct Octaves {
  Val<T> n;
  /// Its lowest bits are n plus the offset that was asked for.
  Val<typename Format<T>::Bits> biased;
  /// Exactly x - n * log_2_high.
  Val<T> rest;

  Val<T> r() const { return fma(n, -Coefficients<T>::log_2_low, rest); }
};

template <class T>
Octaves<T> octaves_of(const Val<T>& x, int offset) {
  const T rounder = Format<T>::rounder + static_cast<T>(offset);
  const Val<T> rounded = fma(x, std::numbers::log2e_v<T>, rounder);
  const Val<T> n = rounded - rounder;
  return {n, Format<T>::bits(rounded), fma(n, -Coefficients<T>::log_2_high, x)};
}

/// x * 2^n, given n + 2 * bias. 2^n may be no float where the result is one, so it is applied in
/// two halves.
template <class T>
Val<T> scale_twice(const Val<T>& x, const Val<typename Format<T>::Bits>& both) {
  const auto half = both >> 1;
  const Val<T> scaled = x * Format<T>::power_of_two(half);
  return scaled * Format<T>::power_of_two(both - half);
}

/// x = 2^n (1 + f), where 1 + f is between the roots of 1/2 and of 2.
template <class T>
struct NearOne {
  Val<T> n;
  Val<T> f;
};

/// That n, in the place of a float's exponent. `x` is positive and normal.
template <class T>
auto exponent_field(const Val<T>& x) {
  using F = Format<T>;
  constexpr auto lowest = std::bit_cast<typename F::Bits>(std::numbers::sqrt2_v<T> / 2);
  return (F::bits(x) - lowest) & ~(F::hidden_bit - 1);
}

template <class T>
Val<T> exponent_in(const Val<typename Format<T>::Bits>& field) {
  return Val<T>(I32(reinterpret<typename Format<T>::Signed>(field) >> Format<T>::fraction_bits));
}

template <class T>
NearOne<T> split_normal(const Val<T>& x) {
  const auto field = exponent_field(x);
  return {exponent_in<T>(field), reinterpret<T>(Format<T>::bits(x) - field) - 1};
}

/// `x` is positive and finite.
template <class T>
NearOne<T> split(const Val<T>& x) {
  using F = Format<T>;
  const Bool is_subnormal = x < F::Limits::min();
  const NearOne<T> parts = split_normal<T>(select(is_subnormal, x * F::hidden_bit, x));
  return {select(is_subnormal, parts.n - F::fraction_bits, parts.n), parts.f};
}

/// `usual` where x is positive and finite, and elsewhere what every logarithm gives.
template <class T>
Val<T> with_log_edges(const Val<T>& x, const Val<T>& usual) {
  using F = Format<T>;
  const Val<T> at_zero = select(x == 0, -F::infinity, F::nan);
  const Val<T> positive = select(x < F::infinity, usual, x);
  return select(x > 0, positive, at_zero);
}

}  // namespace cubist::lower::math
