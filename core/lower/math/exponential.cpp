// The exponentials, and the functions that are made of them.
#include "lower/math/polyfill.hpp"
#include "lower/math/reduction.hpp"

#include <cubist/lang/math.hpp>

namespace cubist::lower::math {
namespace {

using std::numbers::ln2_v;
using std::numbers::log2e_v;

/// e^x / 2^halvings. Only n is kept in range: the target's exp2 of the rest then overflows or
/// vanishes as it should. With halvings, `x` must not be negative.
F32 exponential_by_estimate(const F32& x, f32 halvings = 0) {
  using F = Format<f32>;
  constexpr f32 span = 2 * (F::bias - 1);
  constexpr auto log2e_low = static_cast<f32>(log2e_v<f64> - log2e_v<f32>);
  // Clamping to 0 and 1 is free on a GPU.
  const F32 place = min(max(fma(x, log2e_v<f32> / span, 0.5f), 0), 1);
  const F32 biased = fma(place, span, F::rounder + 1 - halvings);
  const F32 minus_n = (F::rounder + F::bias - halvings) - biased;
  return close_exp2(fma(x, log2e_low, fma(x, log2e_v<f32>, minus_n))) *
         F::power_of_two(F::bits(biased));
}

F32 exponential(const F32& x) {
  using C = Coefficients<f32>;
  if (hardware().has_close_estimates) return exponential_by_estimate(x);
  // An f32 leaves the usual range too often for a branch to pay.
  const Octaves<f32> parts =
      octaves_of<f32>(clamp(x, C::exp_lowest, C::exp_highest), 2 * Format<f32>::bias);
  return scale_twice(polynomial(parts.r(), C::exp), parts.biased);
}

F64 exponential_in_f64(const F64& x) {
  const Octaves<f64> parts = octaves_of(x, 0);
  return scale_for(x, polynomial(parts.r(), Coefficients<f64>::exp), parts.biased, ln2_v<f64>);
}

F32 fast_exponential(const F32& x) { return exp2(x * log2e_v<f32>); }

// The target's own gives no subnormals, so those are squares.
F32 binary_exponential_by_estimate(const F32& x) {
  if (!hardware().keeps_subnormals) return close_exp2(x);
  const Bool is_subnormal = x < 1 - Format<f32>::bias;
  const F32 power = close_exp2(select(is_subnormal, x * 0.5f, x));
  return select(is_subnormal, power * power, power);
}

F32 binary_exponential(const F32& x) {
  using F = Format<f32>;
  if (hardware().has_close_estimates) return binary_exponential_by_estimate(x);
  constexpr f32 rounder = F::rounder + 2 * F::bias;
  const F32 bounded = clamp(x, -F::bias - F::Limits::digits, F::bias + 1);
  const F32 rounded = bounded + rounder;
  const F32 power = polynomial(bounded - (rounded - rounder), Coefficients<f32>::exp2);
  return scale_twice(power, F::bits(rounded));
}

F64 binary_exponential_in_f64(const F64& x) {
  using F = Format<f64>;
  const F64 rounded = x + F::rounder;
  const F64 power = polynomial(x - (rounded - F::rounder), Coefficients<f64>::exp2);
  return scale_for(x, power, F::bits(rounded), 1.0);
}

// n is added to the exponent's bits. At the two ends of the range, that makes 0 and infinity.
F32 fast_binary_exponential(const F32& x) {
  using F = Format<f32>;
  const F32 bounded = clamp(x, -F::bias, F::bias + 1);
  const F32 rounded = bounded + F::rounder;
  const U32 power = F::bits(polynomial(bounded - (rounded - F::rounder), FastCoefficients::exp2));
  return reinterpret<f32>(power + (F::bits(rounded) << F::fraction_bits));
}

/// For a function that starts as x does: halving a subnormal would lose a bit, and a sum the sign
/// of a zero.
template <class T>
Val<T> itself_where_tiny(const Val<T>& x, const Val<T>& usual) {
  return select(abs(x) < Format<T>::Limits::epsilon() / 4, x, usual);
}

template <class T>
Val<T> exponential_minus_one_near_zero(const Val<T>& r) {
  return fma(r, r * polynomial(r, Coefficients<T>::expm1), r);
}

// e^x - 1 = 2^n expm1(r) + (2^n - 1). It is computed at half its size, where 2^n cannot overflow.
template <class T>
Val<T> exponential_minus_one(const Val<T>& x) {
  using F = Format<T>;
  using C = Coefficients<T>;
  const Octaves<T> parts = octaves_of<T>(clamp(x, -F::Limits::digits, C::exp_highest), F::bias - 1);
  const Val<T> near = exponential_minus_one_near_zero(parts.r());
  const Val<T> scale = F::power_of_two(parts.biased);
  const Val<T> half = fma(scale, near, scale - T{0.5});
  return itself_where_tiny(x, half + half);
}

F32 fast_exponential_minus_one(const F32& x) { return exp(x) - 1; }

/// With |x| = n log(2) + r, what the addition theorems need. They take no division.
template <class T>
struct Hyperbolic {
  /// Of n log(2). They are halved, since the whole may overflow where the result does not.
  Val<T> half_sinh, half_cosh;
  /// Of r.
  Val<T> sinh, cosh_minus_one;
};

template <class T>
Hyperbolic<T> hyperbolic_parts(const Val<T>& x) {
  using F = Format<T>;
  using C = Coefficients<T>;
  constexpr T highest = (F::bias + T{2.25}) * ln2_v<T>;
  constexpr int offset = F::bias - 2;
  const Octaves<T> parts = octaves_of<T>(minimum(abs(x), highest), offset);
  const Val<T> rising = F::power_of_two(parts.biased);

  // 1 / (16 rising), which stops falling once it no longer counts.
  constexpr auto one_sixteenth = (2 * offset) * F::hidden_bit;
  const Val<T> falling = reinterpret<T>(one_sixteenth - min(F::bits(rising), one_sixteenth));

  const Val<T> r = parts.r();
  const Val<T> square = r * r;
  return {rising - falling, rising + falling, odd_series(r, C::sinh),
          square * polynomial(square, C::cosh)};
}

template <class T>
Val<T> hyperbolic_sine(const Val<T>& x) {
  const Hyperbolic<T> h = hyperbolic_parts(x);
  const Val<T> half = fma(h.half_sinh, h.cosh_minus_one, fma(h.half_cosh, h.sinh, h.half_sinh));
  return itself_where_tiny(x, Format<T>::with_sign_of(x, half + half));
}

template <class T>
Val<T> hyperbolic_cosine(const Val<T>& x) {
  if constexpr (sizeof(T) == 4) {
    if (hardware().has_close_estimates) {
      const F32 half = exponential_by_estimate(abs(x), 1);
      return fma(near_reciprocal_of_large(half), 0.25f, half);
    }
  }
  const Hyperbolic<T> h = hyperbolic_parts(x);
  const Val<T> half = fma(h.half_cosh, h.cosh_minus_one, h.half_sinh * h.sinh) + h.half_cosh;
  return half + half;
}

F32 fast_half_exponential(const F32& x) { return exp2(fma(x, log2e_v<f32>, -1)); }

F32 fast_hyperbolic_sine(const F32& x) {
  const F32 rising = fast_half_exponential(x);
  return rising - fast_half_exponential(-x);
}

F32 fast_hyperbolic_cosine(const F32& x) {
  const F32 rising = fast_half_exponential(x);
  return rising + fast_half_exponential(-x);
}

// Near 0, 1 - 2 / (e^2a + 1) would cancel.
F32 hyperbolic_tangent_by_estimate(const F32& x) {
  using C = Coefficients<f32>;
  const F32 a = abs(x);
  const F32 far = fma(near_reciprocal_of_large<f32>(close_exp2(a * (2 * log2e_v<f32>)) + 1), -2, 1);
  return Format<f32>::with_sign_of(x, select(a >= C::tanh_split, far, odd_series(a, C::tanh)));
}

// With t = e^2a - 1, it is t / (t + 2). That is 1 long before t is too large to divide by.
template <class T>
Val<T> hyperbolic_tangent(const Val<T>& x) {
  using F = Format<T>;
  if constexpr (sizeof(T) == 4) {
    if (hardware().has_close_estimates) return hyperbolic_tangent_by_estimate(x);
  }
  const Octaves<T> parts = octaves_of<T>(minimum(abs(x) * 2, F::Limits::digits), F::bias);
  const Val<T> near = exponential_minus_one_near_zero(parts.r());
  const Val<T> scale = F::power_of_two(parts.biased);
  const Val<T> t = fma(scale, near, scale - 1);
  return F::with_sign_of(x, near_quotient<T>(t, t + 2));
}

F32 fast_hyperbolic_tangent(const F32& x) {
  // This divisor needs no sign, and may be infinite.
  if (hardware().divides_by_roots) {
    const F32 root = rsqrt(exp2(x * (2 * log2e_v<f32>)) + 1);
    return fma(-2 * root, root, 1);
  }
  return 1 - 2 / (exp2(clamp(x, -10, 10) * (2 * log2e_v<f32>)) + 1);
}

template <class T>
Val<T> error_function(const Val<T>& x) {
  using C = Coefficients<T>;
  const Val<T> a = abs(x);
  const Val<T> near = fma(a, polynomial<T>(a * a, C::erf_near), a);

  // The eighth root of erfc falls gently enough for a short polynomial.
  const Val<T> root = polynomial<T>(minimum(a, C::erf_highest), C::erf_far);
  const Val<T> square = root * root, fourth = square * square;
  return Format<T>::with_sign_of(x, select(a < 1, near, fma(-fourth, fourth, 1)));
}

// Past 3 it goes on as a line, which soon reaches 1.
F32 fast_error_function(const F32& x) {
  const F32 square = x * x;
  return clamp(x * polynomial<f32>(select(square > 9, 9, square), FastCoefficients::erf), -1, 1);
}

}  // namespace

std::vector<Polyfill> exponentials() {
  return {{Opcode::exp, exponential, exponential_in_f64, fast_exponential},
          {Opcode::exp2, binary_exponential, binary_exponential_in_f64, fast_binary_exponential},
          {Opcode::expm1, exponential_minus_one<f32>, exponential_minus_one<f64>,
           fast_exponential_minus_one},
          {Opcode::sinh, hyperbolic_sine<f32>, hyperbolic_sine<f64>, fast_hyperbolic_sine},
          {Opcode::cosh, hyperbolic_cosine<f32>, hyperbolic_cosine<f64>, fast_hyperbolic_cosine},
          {Opcode::tanh, hyperbolic_tangent<f32>, hyperbolic_tangent<f64>, fast_hyperbolic_tangent},
          {Opcode::erf, error_function<f32>, error_function<f64>, fast_error_function}};
}

}  // namespace cubist::lower::math
