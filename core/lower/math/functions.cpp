#include "lower/math/functions.hpp"

#include "lower/math/coefficients.hpp"

#include <cubist/lang.hpp>

#include <bit>
#include <limits>
#include <vector>

namespace cubist::lower::math {

using namespace lang;

namespace {

template <class T>
struct Format {
  using Bits = std::conditional_t<sizeof(T) == 4, u32, u64>;
  using Signed = std::make_signed_t<Bits>;
  using Limits = std::numeric_limits<T>;

  static constexpr int fraction_bits = Limits::digits - 1;
  static constexpr int bias = Limits::max_exponent - 1;
  static constexpr Bits hidden_bit = Bits{1} << fraction_bits;
  static constexpr Bits sign_bit = Bits{1} << (8 * sizeof(T) - 1);

  static Val<Bits> bits(const Val<T>& x) { return reinterpret<Bits>(x); }
  static Val<T> power_of_two(const Val<Bits>& biased) {
    return reinterpret<T>(biased << fraction_bits);
  }
  /// `magnitude` must have no sign.
  static Val<T> with_sign_of(const Val<T>& x, const Val<T>& magnitude) {
    const Val<Bits> sign = bits(x) & sign_bit;
    return reinterpret<T>(bits(magnitude) | sign);
  }
};

/// By pairs, then pairs of pairs. The coefficients start with the constant one.
template <class T>
Val<T> polynomial_by_tree(Val<T> power, std::span<const T> coefficients) {
  std::vector<Val<T>> terms(coefficients.begin(), coefficients.end());
  for (; terms.size() > 1; power *= power) {
    std::vector<Val<T>> pairs;
    for (std::size_t i = 0; i < terms.size(); i += 2) {
      pairs.push_back(i + 1 < terms.size() ? fma(terms[i + 1], power, terms[i]) : terms[i]);
    }
    terms = std::move(pairs);
  }
  return terms[0];
}

/// Horner's rule is the most accurate and has the fewest ops, but a CPU waits for each in turn. So
/// a long polynomial keeps it only for its leading terms.
template <class T, std::size_t N>
Val<T> polynomial(const Val<T>& x, const std::array<T, N>& coefficients) {
  constexpr std::size_t leading = N <= 8 ? N - 1 : 2;
  Val<T> sum = polynomial_by_tree<T>(x, std::span(coefficients).subspan(leading));
  for (std::size_t i = leading; i-- > 0;) sum = fma(sum, x, coefficients[i]);
  return sum;
}

}  // namespace

// e^x = 2^n * e^r, where n is x / log(2) rounded, and so |r| <= log(2) / 2.
template <class T>
Val<T> exponential(const Val<T>& x) {
  using F = Format<T>;
  using C = Coefficients<T>;
  // Adding this rounds to an integer, and leaves n + 2 * bias in the lowest bits.
  constexpr T rounder = T{1.5} * F::hidden_bit + 2 * F::bias;
  const Val<T> bounded = clamp(x, C::exp_lowest, C::exp_highest);
  const Val<T> rounded = fma(bounded, C::log2_e, rounder);
  const Val<T> n = rounded - rounder;
  const Val<T> r = fma(n, -C::log_2_low, fma(n, -C::log_2_high, bounded));

  // 2^n may be no float where the result is one, so it is applied in two halves.
  const auto both = F::bits(rounded);
  const auto half = both >> 1;
  const Val<T> scaled = polynomial(r, C::exp) * F::power_of_two(half);
  return scaled * F::power_of_two(both - half);
}

// With x = 2^n * (1 + f) and s = f / (2 + f), log(1 + f) = 2 atanh(s) = f - s * (f - s^2 P(s^2)).
template <class T>
Val<T> logarithm(const Val<T>& x) {
  using F = Format<T>;
  using C = Coefficients<T>;
  const Bool is_subnormal = x < F::Limits::min();
  const auto bits = F::bits(select(is_subnormal, x * F::hidden_bit, x));

  constexpr auto lowest = std::bit_cast<typename F::Bits>(C::sqrt_half);
  const auto shifted = bits - lowest;
  const Val<T> f = reinterpret<T>((shifted & (F::hidden_bit - 1)) + lowest) - 1;
  const I32 exponent(reinterpret<typename F::Signed>(shifted) >> F::fraction_bits);
  const Val<T> n(exponent - select(is_subnormal, F::fraction_bits, 0));

  const Val<T> s = f / (f + 2);
  const Val<T> square = s * s;
  const Val<T> tail = fma(-square, polynomial(square, C::log), f);
  const Val<T> result = fma(n, C::log_2_high, fma(-s, tail, n * C::log_2_low) + f);

  const Val<T> at_zero = select(x == 0, -F::Limits::infinity(), F::Limits::quiet_NaN());
  return select(x > 0, select(x < F::Limits::infinity(), result, x), at_zero);
}

template <class T>
Val<T> error_function(const Val<T>& x) {
  using C = Coefficients<T>;
  const Val<T> a = abs(x);
  const Val<T> square = a * a;
  const Val<T> near = fma(a, polynomial(square, C::erf_near), a);

  // An f32 needs few enough digits of erfc for one polynomial to give them.
  Val<T> complement = polynomial(a - C::erf_centre, C::erf_far);
  if constexpr (sizeof(T) == 8) complement *= exp(-square);
  const Val<T> far = select(a > C::erf_highest, 1, 1 - complement);
  return Format<T>::with_sign_of(x, select(a < 1, near, far));
}

template <class T>
Val<T> hyperbolic_tangent(const Val<T>& x) {
  using C = Coefficients<T>;
  const Val<T> a = abs(x);
  const Val<T> square = a * a;
  const Val<T> near = fma(a, square * polynomial(square, C::tanh), a);
  const Val<T> far = 1 - 2 / (exp(a + a) + 1);  // near 0 this would cancel
  return Format<T>::with_sign_of(x, select(a < C::tanh_split, near, far));
}

// Long division of the significands, in as many bits at a time as a u64 has to spare.
template <class T>
Val<T> remainder(const Val<T>& x, const Val<T>& y) {
  using F = Format<T>;
  struct Parts {
    U32 exponent;
    U64 significand;
  };
  const auto split = [](const Val<T>& value) {
    const auto bits = F::bits(abs(value));
    const U32 exponent = max(U32(bits >> F::fraction_bits), 1);
    return Parts{exponent, U64(bits) - (U64(exponent - 1) << F::fraction_bits)};
  };
  const Bool is_finite = abs(x) < F::Limits::infinity();
  const Bool is_defined = is_finite & (abs(y) > 0);
  Val<T> result = select(is_defined, x, F::Limits::quiet_NaN());
  If (is_defined & (abs(x) >= abs(y))) {
    const Parts dividend = split(x), divisor = split(y);
    U64 rest = dividend.significand % divisor.significand;
    U32 digits = dividend.exponent - divisor.exponent;
    While (digits > 0) {
      const U32 step = min(digits, 63 - F::fraction_bits);
      rest = (rest << step) % divisor.significand;
      digits -= step;
    }
    const Val<T> fraction = Val<T>(rest) / F::hidden_bit;
    result =
        F::with_sign_of(x, fraction * F::power_of_two(Val<typename F::Bits>(divisor.exponent)));
  }
  return result;
}

template F32 exponential(const F32&);
template F64 exponential(const F64&);
template F32 logarithm(const F32&);
template F64 logarithm(const F64&);
template F32 error_function(const F32&);
template F64 error_function(const F64&);
template F32 hyperbolic_tangent(const F32&);
template F64 hyperbolic_tangent(const F64&);
template F32 remainder(const F32&, const F32&);
template F64 remainder(const F64&, const F64&);

}  // namespace cubist::lower::math
