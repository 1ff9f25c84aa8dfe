// Only + - and * round alike on every device, so all else is built from those.
#include <cubist/kernels/random.hpp>

#include "common/checks.hpp"
#include "common/choice.hpp"
#include "common/formats.hpp"
#include "common/layout.hpp"
#include "common/numbers.hpp"

#include <cubist/cubist.hpp>

#include <cmath>
#include <numbers>

namespace cubist::kernels {
namespace {

struct Out : AnyNumber<> {};
struct Real : AnyFloat<> {};
struct Whole : AnyInteger<> {};
using Words = std::array<U32, 4>;

/// Philox4x32-10, of Salmon, Moraes, Dror and Shaw: "Parallel random numbers: as easy as 1, 2, 3".
Words philox(const U64& key, const U64& stream, const U64& counter) {
  constexpr std::array<u32, 2> multipliers{0xd2511f53, 0xcd9e8d57}, steps{0x9e3779b9, 0xbb67ae85};
  Words x{U32(counter), U32(counter >> 32), U32(stream), U32(stream >> 32)};
  for (u32 round = 0; round < 10; ++round) {
    const U32 low_key = U32(key) + round * steps[0], high_key = U32(key >> 32) + round * steps[1];
    x = Words{mul_hi(x[2], multipliers[1]) ^ x[1] ^ low_key, x[2] * multipliers[1],
              mul_hi(x[0], multipliers[0]) ^ x[3] ^ high_key, x[0] * multipliers[0]};
  }
  return x;
}

/// One counter gives four draws of 32 bits, or two of 64.
std::vector<Val<Whole>> draws(const U64& key, const U64& stream, bool are_wide) {
  bind_type<Whole>(are_wide ? ElementType::u64 : ElementType::u32);
  const Words words = philox(key, stream, absolute_pos64());
  std::vector<Val<Whole>> all;
  for (std::size_t i = 0; i < words.size(); i += are_wide ? 2 : 1) {
    all.push_back(are_wide ? Val<Whole>(U64(words.at(i)) | U64(words.at(i + 1)) << 32)
                           : Val<Whole>(words.at(i)));
  }
  return all;
}

void write(const Tensor<Vec<Out>>& out, const std::vector<Val<Out>>& values) {
  const u32 vectors = static_cast<u32>(values.size()) / out.width();
  for (u32 i = 0; i < vectors; ++i) {
    const std::span lanes = std::span(values).subspan(std::size_t{i} * out.width(), out.width());
    out.linear().write_checked(absolute_pos64() * vectors + i, vec(lanes));
  }
}

bool is_double() { return element_type<Real>() == ElementType::f64; }
int digits() { return is_double() ? 53 : 24; }

/// From 0 up to 1, in steps that the type holds.
Val<Real> fraction(const Val<Whole>& bits) {
  return Val<Real>(bits >> ((is_double() ? 64 : 32) - digits())) * std::ldexp(1.0, -digits());
}

/// The sum of `coefficient(i) * x^i`.
Val<Real> series(const Val<Real>& x, u32 terms, f64 (*coefficient)(u32)) {
  Val<Real> sum = coefficient(terms - 1);
  for (u32 i = terms - 1; i-- > 0;) sum = sum * x + coefficient(i);
  return sum;
}

/// Of a normal number above 0.
Val<Real> logarithm(const Val<Real>& x) {
  const int shift = digits() - 1;
  const Val<Whole> least = reinterpret<Whole>(Val<Real>(std::numbers::sqrt2 / 2));
  const Val<Whole> octaves = (least + ((u64{1} << shift) - 1) - reinterpret<Whole>(x)) >> shift;
  const Val<Real> rest = reinterpret<Real>(reinterpret<Whole>(x) + (octaves << shift)) - 1;
  const Val<Real> near =
      rest * series(-rest, is_double() ? 40 : 17, [](u32 i) { return 1.0 / (i + 1); });
  return near - Val<Real>(octaves) * std::numbers::ln2;
}

/// By Newton's steps towards its reciprocal, from an estimate that halves the exponent.
Val<Real> root(const Val<Real>& x) {
  const Val<Whole> one = reinterpret<Whole>(Val<Real>(1));
  Val<Real> inverse = reinterpret<Real>(one + (one >> 1) - (reinterpret<Whole>(x) >> 1));
  for (u32 step = 0; step < (is_double() ? 5U : 4U); ++step)
    inverse *= 1.5 - 0.5 * x * inverse * inverse;
  return x * inverse;
}

constexpr f64 inverse_factorial(u32 n) { return n == 0 ? 1 : inverse_factorial(n - 1) / n; }

/// A point on the unit circle: an angle within an eighth of a turn, and two bits for the quadrant.
std::array<Val<Real>, 2> direction(const Val<Whole>& bits) {
  const Val<Real> angle = (fraction(bits) - 0.5) * (std::numbers::pi / 2),
                  square = -(angle * angle);
  const u32 terms = is_double() ? 9 : 5;
  const Val<Real> cosine = series(square, terms, [](u32 i) { return inverse_factorial(2 * i); });
  const Val<Real> sine =
      angle * series(square, terms, [](u32 i) { return inverse_factorial(2 * i + 1); });
  const Bool is_turned = (bits & 1) != 0;
  const Val<Real> sign = select((bits & 2) != 0, -1, 1);
  return {sign * select(is_turned, -sine, cosine), sign * select(is_turned, cosine, sine)};
}

/// The type that an output's values are computed in.
ElementType real_type(ElementType out) { return sum_type({ElementType::f32, out}); }

/// `least` is the first value of the output's type in the range.
void uniform_floats(Tensor<Vec<Out>> out, U64 key, U64 stream, U64 low_bits, U64 high_bits,
                    U64 least_bits) {
  const StrictMath scope;
  bind_type<Real>(real_type(element_type<Out>()));
  const Val<Real> low = real_from_bits<Real>(low_bits), high = real_from_bits<Real>(high_bits),
                  least = real_from_bits<Real>(least_bits);
  std::vector<Val<Out>> values;
  for (const Val<Whole>& bits : draws(key, stream, is_double())) {
    const Val<Out> value(low + (high - low) * fraction(bits));
    const Val<Real> rounded(value);  // which may have left the range at either end
    values.push_back(select((rounded >= least) & (rounded < high), value, Val<Out>(least)));
  }
  write(out, values);
}

void uniform_integers(Tensor<Vec<Out>> out, U64 key, U64 stream, U64 low, U64 count) {
  std::vector<Val<Out>> values;
  for (const Val<Whole>& bits : draws(key, stream, true))
    values.emplace_back(low + mul_hi(U64(bits), count));
  write(out, values);
}

/// By the transform of Box and Muller.
void normal_floats(Tensor<Vec<Out>> out, U64 key, U64 stream, U64 mean_bits, U64 deviation_bits) {
  const StrictMath scope;
  bind_type<Real>(real_type(element_type<Out>()));
  const Val<Real> mean = real_from_bits<Real>(mean_bits),
                  deviation = real_from_bits<Real>(deviation_bits);
  const std::vector<Val<Whole>> bits = draws(key, stream, is_double());
  std::vector<Val<Out>> values;
  for (std::size_t i = 0; i < bits.size(); i += 2) {
    const Val<Real> radius = root(abs(2 * logarithm(1 - fraction(bits[i]))));
    for (const Val<Real>& side : direction(bits[i + 1]))
      values.emplace_back(mean + deviation * (radius * side));
  }
  write(out, values);
}

void coin_flips(Tensor<Vec<Out>> out, U64 key, U64 stream, U64 limit) {
  std::vector<Val<Out>> values;
  for (const Val<Whole>& bits : draws(key, stream, false)) values.emplace_back(U64(bits) < limit);
  write(out, values);
}

template <auto Kernel, class... Bits>
void generate(const AnyTensorBuffer& out, u32 per_unit, Seed seed, Bits... parameters) {
  if (out.empty()) return;
  const AnyTensorBuffer flat = out.is_contiguous() ? out.reshape({out.size()}) : out;
  launch_own<Kernel>(out.device(), units(ceil_div(out.size(), per_unit)),
                     flat.vectorized(common_width({flat}, per_unit)), seed.key, seed.stream,
                     parameters...);
}

template <auto Kernel, class... Numbers>
void generate_floats(const AnyTensorBuffer& out, Seed seed, Numbers... parameters) {
  generate<Kernel>(out, out.type() == ElementType::f64 ? 2 : 4, seed,
                   bits_in(real_type(out.type()), parameters)...);
}

bool is_finite_in(ElementType type, f64 number) {
  return std::isfinite(number) && is_in_range(type, number);
}

void uniform_reals(const Checks& check, Seed seed, f64 low, f64 high, const AnyTensorBuffer& out) {
  const ElementType type = out.type(), real = real_type(type);
  if (!is_finite_in(type, low) || !is_finite_in(type, high)) {
    check.refuse("the range is from {} to {}, and {} ends at {}; pass a range that it holds", low,
                 high, text(type), largest_finite(type));
  }
  if (!is_finite_in(real, rounded_to(real, high) - rounded_to(real, low))) {
    check.refuse("the range is from {} to {}; pass one that is at most {} long", low, high,
                 largest_finite(real));
  }
  const f64 least = rounded_up_to(type, low);
  if (!(least < high)) {
    check.refuse("the range is from {} to {}, where {} has no value; pass a longer one", low, high,
                 text(type));
  }
  generate_floats<uniform_floats>(out, seed, low, high, least);
}

}  // namespace

void uniform(Seed seed, f64 low, f64 high, const TensorArgument& out) {
  const Checks check("uniform");
  check.numbers("out", out);
  check.writable(out);
  if (!(low < high) || !std::isfinite(low) || !std::isfinite(high)) {
    check.refuse("the range is from {} to {}; pass a finite one that is not empty", low, high);
  }
  if (is_float(out.type())) return uniform_reals(check, seed, low, high, out);

  const sdk::Type type(out.type());
  const f64 limit = std::ldexp(1.0, std::min(static_cast<int>(type.bits()) - type.is_signed(), 53));
  const f64 least = type.is_signed() ? -limit : 0;
  if (low != std::floor(low) || high != std::floor(high) || low < least || high > limit) {
    check.refuse("the range is from {} to {}; for {}, pass whole numbers from {} to {}", low, high,
                 text(out.type()), least, limit);
  }
  const auto first = static_cast<i64>(low);
  generate<uniform_integers>(out, 2, seed, static_cast<u64>(first),
                             static_cast<u64>(static_cast<i64>(high) - first));
}

void normal(Seed seed, f64 mean, f64 deviation, const TensorArgument& out) {
  const Checks check("normal");
  check.floats("out", out);
  check.writable(out);
  if (!std::isfinite(mean) || !std::isfinite(deviation) || deviation < 0) {
    check.refuse(
        "the mean is {} and the deviation {}; pass finite ones, and a deviation of 0 or more", mean,
        deviation);
  }
  // The radius of the least fraction, rounded up.
  const f64 most_deviations = out.type() == ElementType::f64 ? 8.6 : 5.8;
  const f64 reach = most_deviations * deviation;
  if (!is_finite_in(out.type(), mean - reach) || !is_finite_in(out.type(), mean + reach)) {
    check.refuse(
        "the mean is {} and the deviation {}, so values lie from {} to {}, and {} ends at {}; pass "
        "smaller ones, or a wider type",
        mean, deviation, mean - reach, mean + reach, text(out.type()), largest_finite(out.type()));
  }
  generate_floats<normal_floats>(out, seed, mean, deviation);
}

void bernoulli(Seed seed, f64 probability, const TensorArgument& out) {
  const Checks check("bernoulli");
  const AnyTensorBuffer to = bools_as_bytes(out);
  check.numbers("out", to);
  check.writable(to);
  if (to.type() == ElementType::ue8m0) check.refuse("out holds ue8m0, which has no 0; pass u8");
  if (!(probability >= 0 && probability <= 1)) {
    check.refuse("the probability is {}; pass one from 0 to 1", probability);
  }
  generate<coin_flips>(to, 4, seed, static_cast<u64>(std::llround(std::ldexp(probability, 32))));
}

}  // namespace cubist::kernels
