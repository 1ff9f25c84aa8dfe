// A fused multiply-add from products and sums that each round, after Boldo and Melquiond.
#include "lower/math/format.hpp"
#include "lower/math/rounding.hpp"

namespace cubist::lower::math {
namespace {

/// Each part has at most half of T's digits.
template <class T>
Wide<T> halves(const Val<T>& x) {
  using F = Format<T>;
  constexpr auto step = typename F::Bits{1} << (F::Limits::digits + 1) / 2;
  const Val<T> high = reinterpret<T>((F::bits(x) + step / 2) & ~(step - 1));
  return {high, x - high};
}

template <class T>
Wide<T> product_by_halves(const Val<T>& a, const Val<T>& b) {
  const Wide<T> x = halves(a), y = halves(b);
  const Val<T> product = a * b;
  Val<T> error = x.high * y.high - product;
  error += x.high * y.low;
  error += x.low * y.high;
  return {product, error + x.low * y.low};
}

/// As `exact_sum`, whichever is the larger.
template <class T>
Wide<T> any_sum(const Val<T>& a, const Val<T>& b) {
  const Val<T> sum = a + b;
  const Val<T> part_of_b = sum - a;
  const Val<T> error_of_a = a - (sum - part_of_b);
  return {sum, error_of_a + (b - part_of_b)};
}

/// Its last bit is set if it is not exact, so that a later rounding sees no false tie.
template <class T>
Val<T> odd_sum(const Val<T>& a, const Val<T>& b) {
  using F = Format<T>;
  const Wide<T> sum = any_sum(a, b);
  const auto is_past = (F::bits(sum.high) ^ F::bits(sum.low)) >> (F::width - 1);
  return select(sum.low == 0, sum.high, reinterpret<T>((F::bits(sum.high) - is_past) | 1));
}

template <class T>
I32 exponent_of(const Val<T>& x) {
  using F = Format<T>;
  return I32((F::bits(x) & F::infinity_bits) >> F::fraction_bits) - F::bias;
}

template <class T>
Val<T> with_exponent(const Val<T>& x, const I32& exponent) {
  using F = Format<T>;
  const auto field = Val<typename F::Bits>(exponent + F::bias) << F::fraction_bits;
  return reinterpret<T>((F::bits(x) & ~F::infinity_bits) | field);
}

template <class T>
Val<T> zero_like(const Val<T>& x) {
  return reinterpret<T>(Format<T>::sign(x));
}

}  // namespace

// It works near 1, where nothing overflows or underflows, and scales the result back.
template <class T>
Val<T> fused(const Val<T>& a, const Val<T>& b, const Val<T>& c) {
  using F = Format<T>;
  constexpr int digits = F::Limits::digits, tiny = -F::bias, huge = F::bias + 1;
  const I32 of_a = exponent_of(a), of_b = exponent_of(b), of_c = exponent_of(c);
  const I32 scale = of_a + of_b;
  const Wide<T> product = product_by_halves(with_exponent(a, 0), with_exponent(b, 0));
  // Far below the product's last bit, only its sign counts.
  const I32 lead = clamp(of_c - scale, -2 * digits - 4, digits + 5);
  const Wide<T> sum = any_sum(product.high, select(of_c == tiny, 0, with_exponent(c, lead)));
  const Val<T> near_one = sum.high + odd_sum(sum.low, product.low);

  const I32 exponent = exponent_of(near_one) + scale;
  Val<T> result = select(exponent >= huge, F::with_sign_of(near_one, F::infinity),
                         with_exponent(near_one, exponent));
  result = select((exponent <= tiny) | (near_one == 0), zero_like(near_one), result);
  result = select((of_c == huge) | ((of_c != tiny) & (lead > digits + 4)), c, result);

  const Bool is_plain = (min(of_a, of_b) == tiny) | (max(of_a, of_b) == huge);
  const Val<T> first = select(of_a == tiny, zero_like(a), a);
  const Val<T> second = select(of_b == tiny, zero_like(b), b);
  return select(is_plain, first * second + c, result);
}

template <class T>
Val<T> nearly_fused(const Val<T>& a, const Val<T>& b, const Val<T>& c, bool has_f64) {
  if (sizeof(T) == 4 && has_f64) {
    const F64 first(a), second(b), addend(c);
    return Val<T>(first * second + addend);
  }
  // The parts of a small product would be flushed, so then all is scaled up.
  using Limits = typename Format<T>::Limits;
  constexpr T up = 1 / (Limits::epsilon() * Limits::epsilon()) * 16;
  const Bool is_small = max(abs(a * b), abs(c)) < Limits::min() * up, a_is_less = abs(a) < abs(b);
  const Val<T> scale = select(is_small, up, Val<T>(1));
  const Wide<T> product =
      product_by_halves(select(a_is_less, a, b) * scale, select(a_is_less, b, a));
  const Wide<T> sum = any_sum(product.high, c * scale);
  const Val<T> error = sum.low + product.low;
  // The test fails for a NaN, and so keeps infinities; and a zero keeps its sign.
  const Bool counts = (abs(error) > 0) & (abs(error) < Format<T>::infinity);
  return select(counts, sum.high + error, sum.high) * select(is_small, 1 / up, Val<T>(1));
}

template F32 fused(const F32&, const F32&, const F32&);
template F64 fused(const F64&, const F64&, const F64&);
template F32 nearly_fused(const F32&, const F32&, const F32&, bool);
template F64 nearly_fused(const F64&, const F64&, const F64&, bool);

}  // namespace cubist::lower::math
