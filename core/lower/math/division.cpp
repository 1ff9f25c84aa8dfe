// Quotients and roots. The short way refines the target's estimate until it is one of the two
// nearest floats, and an exact remainder picks between them. The long way goes bit by bit.
#include "lower/math/format.hpp"
#include "lower/math/rounding.hpp"

#include <cubist/lang/macros.hpp>
#include <cubist/lang/math.hpp>
#include <cubist/lang/range.hpp>

namespace cubist::lower::math {
namespace {

template <class T>
using Bits = Val<typename Format<T>::Bits>;

template <class T>
Bits<T> magnitude_bits(const Val<T>& x) {
  return Format<T>::bits(x) & ~Format<T>::sign_bit;
}

/// Then nothing on the short way leaves the normal floats.
template <class T>
Bool is_middling(const Bits<T>& bits) {
  using F = Format<T>;
  constexpr typename F::Bits reach = sizeof(T) == 4 ? 60 : 120;
  return bits - (F::bias - reach) * F::hidden_bit < 2 * reach * F::hidden_bit;
}

F32 rough_reciprocal(const F32& x) {
  const FastMath scope;
  return 1 / x;
}

F32 rough_root(const F32& x) {
  const FastMath scope;
  return sqrt(x);
}

/// A number other than zero, with its highest bit in the place of the hidden one.
template <class T>
struct Parts {
  I32 biased_exponent;
  Bits<T> significand;

  explicit Parts(const Bits<T>& size) {
    using F = Format<T>;
    const Bits<T> field = max(size >> F::fraction_bits, 1);
    const Bits<T> digits = size - ((field - 1) << F::fraction_bits);
    const Bits<T> spare = Bits<T>(leading_zeros(digits)) - (F::width - 1 - F::fraction_bits);
    biased_exponent = I32(field) - I32(spare);
    significand = digits << spare;
  }
};

/// The nearest float's bits. `digits` has one bit more than a significand, and `rest` is not zero
/// if more would follow.
template <class T>
Bits<T> rounded(const I32& biased_exponent, const Bits<T>& digits, const Bits<T>& rest) {
  using F = Format<T>;
  const Bits<T> dropped(clamp(2 - biased_exponent, 1, F::Limits::digits + 2));
  const Bits<T> half = Bits<T>(1) << (dropped - 1);
  const Bits<T> breaks_tie = select(rest != 0, 1, (digits >> dropped) & 1);
  const Bits<T> field(clamp(biased_exponent - 1, 0, 2 * F::bias));
  const Bits<T> bits = (field << F::fraction_bits) + ((digits + half - 1 + breaks_tie) >> dropped);
  return min(bits, F::infinity_bits);
}

template <class T>
Val<T> long_quotient(const Val<T>& a, const Val<T>& b) {
  using F = Format<T>;
  const Bits<T> size_a = magnitude_bits(a), size_b = magnitude_bits(b);
  const Parts<T> dividend(size_a), divisor(size_b);
  const Bool is_less = dividend.significand < divisor.significand;
  Bits<T> rest = select(is_less, dividend.significand * 2, dividend.significand), digits;
  for ([[maybe_unused]] const U32 step : range(U32(F::Limits::digits + 1)).unroll(1)) {
    const Bool fits = rest >= divisor.significand;
    digits = select(fits, digits * 2 + 1, digits * 2);
    rest = select(fits, rest - divisor.significand, rest) * 2;
  }
  const I32 difference = dividend.biased_exponent - divisor.biased_exponent + F::bias;
  Bits<T> size = rounded<T>(select(is_less, difference - 1, difference), digits, rest);

  const Bool overflows = (size_a == F::infinity_bits) | (size_b == 0);
  const Bool vanishes = (size_a == 0) | (size_b == F::infinity_bits);
  size = select(vanishes, 0, select(overflows, F::infinity_bits, size));
  const Bool is_nan = (overflows & vanishes) | (max(size_a, size_b) > F::infinity_bits);
  return select(is_nan, F::nan, F::negated_by(F::bits(a) ^ F::bits(b), reinterpret<T>(size)));
}

template <class T>
Val<T> short_quotient(const Val<T>& a, const Val<T>& b) {
  using F = Format<T>;
  const Val<T> dividend = abs(a), divisor = abs(b);
  Val<T> reciprocal(rough_reciprocal(F32(divisor)));
  if constexpr (sizeof(T) == 8) {
    reciprocal = fma(fma(-divisor, reciprocal, 1), reciprocal, reciprocal);
  }
  const auto remainder = [&](const Val<T>& q) { return fma(-divisor, q, dividend); };
  const Val<T> estimate = dividend * reciprocal;
  const Val<T> near = fma(remainder(estimate), reciprocal, estimate);
  const Val<T> error = remainder(near);
  const Val<T> other = reinterpret<T>(select(error < 0, F::bits(near) - 1, F::bits(near) + 1));
  const Val<T> size = select(abs(remainder(other)) < abs(error), other, near);
  return F::negated_by(F::bits(a) ^ F::bits(b), size);
}

template <class T>
Val<T> long_root(const Val<T>& x) {
  using F = Format<T>;
  const Bits<T> size = magnitude_bits(x);
  const Parts<T> parts(size);
  const I32 doubled = parts.biased_exponent + F::bias;
  Bits<T> rest = parts.significand << Bits<T>(1 + (doubled & 1)), digits, bit = 2 * F::hidden_bit;
  for ([[maybe_unused]] const U32 step : range(U32(F::Limits::digits + 1)).unroll(1)) {
    const Bits<T> trial = digits * 2 + bit;
    const Bool fits = rest >= trial;
    digits = select(fits, digits + bit, digits);
    rest = select(fits, rest - trial, rest) * 2;
    bit >>= 1;
  }
  const Val<T> usual = reinterpret<T>(rounded<T>(doubled >> 1, digits, rest));
  const Val<T> of_number = select(F::bits(x) < F::infinity_bits, usual, F::nan);
  return select((size == 0) | (F::bits(x) == F::infinity_bits), x, of_number);
}

template <class T>
Val<T> short_root(const Val<T>& x) {
  using F = Format<T>;
  const F32 estimate = rough_root(F32(x));
  const Val<T> slope(rough_reciprocal(estimate + estimate));
  Val<T> near(estimate);
  for (std::size_t step = 0; step < sizeof(T) / 4; ++step) {
    near = fma(fma(-near, near, x), slope, near);
  }
  // Tuckerman's test: it is the nearest if x lies between its products with its neighbours.
  const Val<T> above = reinterpret<T>(F::bits(near) + 1), below = reinterpret<T>(F::bits(near) - 1);
  const Val<T> at_most = select(fma(-near, below, x) > 0, near, below);
  return select(fma(-near, above, x) > 0, above, at_most);
}

}  // namespace

template <class T>
Val<T> quotient(const Val<T>& a, const Val<T>& b, bool has_fma) {
  if (!has_fma) return long_quotient(a, b);
  const Bits<T> size = magnitude_bits(a);
  const Bool is_short = (is_middling<T>(size) | (size == 0)) & is_middling<T>(magnitude_bits(b));
  Val<T> result = short_quotient(a, b);
  If (!is_short) {
    result = long_quotient(a, b);
  }
  return result;
}

template <class T>
Val<T> root(const Val<T>& x, bool has_fma) {
  if (!has_fma) return long_root(x);
  const Bool is_zero = magnitude_bits(x) == 0;
  Val<T> result = select(is_zero, x, short_root(x));
  If (!(is_middling<T>(Format<T>::bits(x)) | is_zero)) {
    result = long_root(x);
  }
  return result;
}

template F32 quotient(const F32&, const F32&, bool);
template F64 quotient(const F64&, const F64&, bool);
template F32 root(const F32&, bool);
template F64 root(const F64&, bool);

}  // namespace cubist::lower::math
