// The exponentials, and the functions that are made of them.
#include "lower/math/polyfill.hpp"
#include "lower/math/reduction.hpp"

#include <cubist/lang/math.hpp>

namespace cubist::lower::math {
namespace {

using std::numbers::ln2_v;
using std::numbers::log2e_v;

template <class T>
Val<T> exponential(const Val<T>& x) {
  using C = Coefficients<T>;
  const Octaves<T> parts =
      octaves_of<T>(clamp(x, C::exp_lowest, C::exp_highest), 2 * Format<T>::bias);
  return scale_twice(polynomial(parts.r(), C::exp), parts.biased);
}

F32 fast_exponential(const F32& x) { return exp2(x * log2e_v<f32>); }

template <class T>
Val<T> binary_exponential(const Val<T>& x) {
  using F = Format<T>;
  constexpr T rounder = F::rounder + 2 * F::bias;
  const Val<T> bounded = clamp(x, -F::bias - F::Limits::digits, F::bias + 1);
  const Val<T> rounded = bounded + rounder;
  const Val<T> power = polynomial(bounded - (rounded - rounder), Coefficients<T>::exp2);
  return scale_twice(power, F::bits(rounded));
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

// e^x - 1 = 2^n expm1(r) + (2^n - 1). It is computed at half its size, where 2^n cannot overflow.
template <class T>
Val<T> exponential_minus_one(const Val<T>& x) {
  using F = Format<T>;
  using C = Coefficients<T>;
  const Octaves<T> parts = octaves_of<T>(clamp(x, -F::Limits::digits, C::exp_highest), F::bias - 1);
  const Val<T> r = parts.r();
  const Val<T> near = fma(r, r * polynomial(r, C::expm1), r);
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
  const Val<T> a = abs(x);
  const Octaves<T> parts = octaves_of<T>(select(a > highest, highest, a), offset);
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

template <class T>
Val<T> hyperbolic_tangent(const Val<T>& x) {
  using C = Coefficients<T>;
  const Val<T> a = abs(x);
  const Val<T> near = odd_series(a, C::tanh);

  // Near 0, 1 - 2 / (e^2a + 1) would cancel. It is 1 long before 2^n overflows.
  constexpr T highest = Format<T>::Limits::digits;
  const Octaves<T> parts = octaves_of<T>(select(a > highest, highest, a) * 2, Format<T>::bias);
  const Val<T> growth = polynomial(parts.r(), C::exp);
  const Val<T> far = 1 - 2 / fma(growth, Format<T>::power_of_two(parts.biased), 1);
  return Format<T>::with_sign_of(x, select(a < C::tanh_split, near, far));
}

F32 fast_hyperbolic_tangent(const F32& x) {
  return 1 - 2 / (exp2(clamp(x, -10, 10) * (2 * log2e_v<f32>)) + 1);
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

// Past 3 it goes on as a line, which soon reaches 1.
F32 fast_error_function(const F32& x) {
  const F32 square = x * x;
  return clamp(x * polynomial<f32>(select(square > 9, 9, square), FastCoefficients::erf), -1, 1);
}

}  // namespace

std::vector<Polyfill> exponentials() {
  return {{Opcode::exp, exponential<f32>, exponential<f64>, fast_exponential},
          {Opcode::exp2, binary_exponential<f32>, binary_exponential<f64>, fast_binary_exponential},
          {Opcode::expm1, exponential_minus_one<f32>, exponential_minus_one<f64>,
           fast_exponential_minus_one},
          {Opcode::sinh, hyperbolic_sine<f32>, hyperbolic_sine<f64>, fast_hyperbolic_sine},
          {Opcode::cosh, hyperbolic_cosine<f32>, hyperbolic_cosine<f64>, fast_hyperbolic_cosine},
          {Opcode::tanh, hyperbolic_tangent<f32>, hyperbolic_tangent<f64>, fast_hyperbolic_tangent},
          {Opcode::erf, error_function<f32>, error_function<f64>, fast_error_function}};
}

}  // namespace cubist::lower::math
