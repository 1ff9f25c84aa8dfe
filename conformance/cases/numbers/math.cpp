// Every math function against the host.
#include "harness/math_errors.hpp"

#include <algorithm>
#include <numbers>

namespace cubist::conformance::math {
namespace {

using std::numbers::pi;

constexpr u32 vector_width = 2;

template <class T>
double rounded(double x) {
  return static_cast<double>(static_cast<T>(x));
}

std::vector<double> with_both_signs(const std::vector<double>& magnitudes) {
  std::vector<double> values = magnitudes;
  for (const double magnitude : magnitudes) values.push_back(-magnitude);
  return values;
}

/// Those that C has rules for, and odd, even and broken exponents.
template <class T>
std::vector<double> special_values() {
  using Limits = std::numeric_limits<T>;
  const double epsilon = Limits::epsilon();
  return with_both_signs({0, Limits::denorm_min(), Limits::min(), 0.5, 1 - epsilon / 2, 1,
                          1 + epsilon, 2, 2.5, 3, 1 / epsilon - 0.5, 1 / epsilon + 1,
                          2 / epsilon - 1, 2 / epsilon, Limits::max(), Limits::infinity(),
                          Limits::quiet_NaN()});
}

/// Around where results overflow, vanish or cancel, and where a formula is likely to change.
template <class T>
std::vector<double> hard_values() {
  using Limits = std::numeric_limits<T>;
  // Of all f32 and of all f64, these two are the nearest to a multiple of pi/2.
  std::vector<double> centres{std::ldexp(16367173, 72), std::ldexp(6381956970095103, 797)};
  for (const double end : {Limits::denorm_min(), Limits::min(), Limits::epsilon(), Limits::max()}) {
    const double log = std::abs(std::log(end)), log_2 = std::numbers::ln2;
    centres.insert(centres.end(), {end, 1 / end, std::sqrt(end), log, log + log_2, log / log_2});
  }
  for (int i = 1; i <= 64; ++i) {
    centres.insert(centres.end(), {i / 8.0, i * pi / 4, std::exp2(i), std::exp2(i / 2.0 - 30)});
  }
  std::vector<double> values;
  for (const double centre : centres) {
    const auto x = static_cast<T>(centre);
    values.insert(values.end(),
                  {std::nextafter(x, T{0}), x, std::nextafter(x, Limits::infinity())});
  }
  return with_both_signs(values);
}

/// Even bits alone would seldom be of middling size.
template <class T>
double random_value(Random& random) {
  const double overflow = 1.2 * std::numeric_limits<T>::max_exponent;
  const double sign = random.below(2) == 0 ? 1 : -1;
  const double small = std::exp2(random.between(-std::numeric_limits<T>::digits - 2, 0));
  switch (random.below(8)) {
    case 0: return sizeof(T) == 8 ? random.any<f64>() : random.any<f32>();
    case 1: return sign * small;
    case 2: return sign / small;
    case 3: return sign * (1 + small * random.between(-1, 1));
    case 4: return sign * std::round(1 / small) * pi / 2;
    case 5: return random.between(-1.5, 1.5);
    case 6: return random.between(-7, 7);
    default: return random.between(-overflow, overflow);
  }
}

/// Mostly one that makes a hard pair with `x`: a power then spans the floats.
template <class T>
double random_partner(Random& random, Takes takes, double x) {
  if (random.below(4) == 0) return random_value<T>(random);
  if (takes == Takes::point) return x * random.between(-3, 3);
  const double y =
      random.between(-1.2, 1.05) * std::numeric_limits<T>::max_exponent / std::log2(std::abs(x));
  return x < 0 ? std::round(y) : y;
}

template <class T>
Sample sample_of(Takes takes, double x, double y) {
  if (takes != Takes::whole_power) return {rounded<T>(x), rounded<T>(y)};
  const double n = std::isnan(y) ? INT32_MAX - 1 : std::clamp<double>(y, INT32_MIN, INT32_MAX);
  return {rounded<T>(x), static_cast<double>(static_cast<i32>(n))};
}

/// Special values, alone or in every pair, and then random ones.
template <class T>
std::vector<Sample> samples_for(const Function& function, const std::vector<double>& firsts) {
  const Takes takes = function.takes;
  Random random(number_of(function));
  std::vector<Sample> samples;
  const auto add = [&](double x) {
    const double y = function.is_unary() ? 0 : random_partner<T>(random, takes, rounded<T>(x));
    samples.push_back(sample_of<T>(takes, x, y));
  };
  const std::vector<double> specials = special_values<T>();
  for (const double x : specials) {
    for (const double y : function.is_unary() ? std::vector{0.0} : specials) {
      samples.push_back(sample_of<T>(takes, x, y));
    }
  }
  std::ranges::for_each(firsts, add);
  if constexpr (!is_small_float<T>) {
    const u32 count = testing::is_full() ? 200000 : 4000;
    for (u32 i = 0; i < count; ++i) add(random_value<T>(random));
  }
  samples.resize(samples.size() + samples.size() % vector_width);
  return samples;
}

void check_accuracy(const Function& function, const Format& format,
                    const std::vector<Sample>& samples,
                    std::initializer_list<std::vector<double>> runs) {
  const std::vector<long double> exact = exact_values(function, format, samples);
  Worst worst;
  for (const std::vector<double>& values : runs) {
    const std::vector<double> errors = errors_in_ulp(function, format, samples, values, exact);
    for (std::size_t i = 0; i < samples.size(); ++i) {
      worst.consider({errors[i], samples[i], values[i], exact[i]});
    }
  }
  testing::note_error(function.name, format.name, worst.error);
  INFO(worst.describe(function));
  CHECK(worst.error <= bound);
}

TEMPLATE_TEST_CASE("math functions are within 4 ULP", "[math]", f32, f64) {
  using T = TestType;
  require_type<T>();
  for (const Function& function : functions()) {
    const std::vector<Sample> samples = samples_for<T>(function, hard_values<T>());
    check_accuracy(function, format_of<T>(), samples,
                   {evaluate<T>(function, Mode::accurate, samples),
                    evaluate<Vec<T>>(function, Mode::accurate, samples, vector_width)});
  }
}

TEMPLATE_TEST_CASE("math functions are within 4 ULP on every bit pattern", "[math]", f16, bf16) {
  using T = TestType;
  std::vector<double> patterns;
  for (u32 bits = 0; bits <= UINT16_MAX; ++bits) {
    patterns.push_back(T::from_bits(static_cast<u16>(bits)));
  }
  for (const Function& function : functions()) {
    const std::vector<Sample> samples = samples_for<T>(function, patterns);
    check_accuracy(function, format_of<T>(), samples,
                   {evaluate<Vec<T>>(function, Mode::accurate, samples, vector_width)});
  }
}

TEMPLATE_TEST_CASE("sin, cos, tanh and erf do not pass 1", "[math]", f32, f64) {
  using T = TestType;
  require_type<T>();
  // Within this of a peak, a sine is 1 to within a rounding.
  const double flat = std::sqrt(std::numeric_limits<T>::epsilon());
  Random random(1);
  std::vector<Sample> samples;
  for (int i = 0; i < 20000; ++i) {
    samples.push_back({rounded<T>(i % 4 * pi / 2 + random.between(-flat, flat))});
    samples.push_back({rounded<T>(random.between(-25, 25))});
  }
  constexpr std::array<std::string_view, 4> names{"sin", "cos", "tanh", "erf"};
  for (const Function& function : functions()) {
    if (std::ranges::count(names, function.name) == 0) continue;
    const auto [least, most] = std::ranges::minmax(evaluate<T>(function, Mode::accurate, samples));
    INFO(function.name);
    CHECK(least == -1);
    CHECK(most == 1);
  }
}

TEST_CASE("fast math functions are within their bound", "[math]") {
  for (const Function& function : functions()) {
    const std::vector<Sample> samples = samples_for<f32>(function, hard_values<f32>());
    const std::vector<long double> exact = exact_values(function, format_of<f32>(), samples);
    Worst worst;
    for (const std::vector<double>& values :
         {evaluate<f32>(function, Mode::fast, samples),
          evaluate<Vec<f32>>(function, Mode::fast, samples, vector_width)}) {
      for (std::size_t i = 0; i < samples.size(); ++i) {
        const double error = fast_error(function, samples[i], values[i], exact[i]);
        worst.consider({error, samples[i], values[i], exact[i]});
      }
    }
    INFO(worst.describe(function));
    CHECK(worst.error <= fast_bound);
  }
}

void fast_powers(Slice<const f32> x, Slice<f32> out) {
  const FastMath scope;
  out[2 * absolute_pos()] = exp(x[absolute_pos()]);
  out[2 * absolute_pos() + 1] = exp2(x[absolute_pos()]);
}

TEST_CASE("a fast exponential ends in 0", "[math]") {
  const Buffer<f32> x = device().upload<f32>({-151, -1e4f, -3e38f, -HUGE_VALF});
  const Buffer<f32> out = device().alloc<f32>(2 * x.size());
  device().launch<fast_powers>(units(x.size()), x, out);
  CHECK(out.read() == std::vector<f32>(out.size(), 0));
}

constexpr int lowest_exponent = -3, exponent_count = 10;

template <class T>
void raise_to_constants(bool is_whole, Slice<const T> x, Slice<T> out) {
  const U32 i = absolute_pos();
  for (int k = 0; k < exponent_count; ++k) {
    const int n = lowest_exponent + k;
    out[x.len() * k + i] = is_whole ? powi(x[i], n) : pow(x[i], n);
  }
}

TEMPLATE_TEST_CASE("powers with constant exponents are within 4 ULP", "[math]", f32, f64, f16) {
  using T = TestType;
  require_type<T>();
  std::vector<T> bases;
  for (const double x : special_values<T>()) bases.push_back(static_cast<T>(x));
  for (Random random(1); bases.size() < 1000;) {
    bases.push_back(static_cast<T>(random_value<T>(random)));
  }
  std::vector<Sample> samples;
  for (int k = 0; k < exponent_count; ++k) {
    for (const T x : bases) samples.push_back({x, static_cast<double>(lowest_exponent + k)});
  }
  for (const Function& function : functions()) {
    if (function.takes != Takes::power && function.takes != Takes::whole_power) continue;
    const Buffer<T> out = device().zeros<T>(samples.size());
    device().launch<raise_to_constants<Vec<T>>>(
        units(bases.size() / vector_width), function.takes == Takes::whole_power,
        device().upload(bases).vectorized(vector_width), out.vectorized(vector_width));
    const std::vector<T> values = out.read();
    check_accuracy(function, format_of<T>(), samples, {{values.begin(), values.end()}});
  }
}

TEST_CASE("math functions take constants, host numbers, and scalars beside vectors", "[math]") {
  const auto kernel = [](Slice<const Vec<f32>> in, Slice<const Vec<i32>> n, Slice<Vec<f32>> out) {
    const Val<Vec<f32>> x = in[0];
    const F32 three = 3;
    u32 i = 0;
    for (const Val<Vec<f32>>& result : std::initializer_list<Val<Vec<f32>>>{
             pow(x, 0.5), pow(2, x), pow(three, x), powi(x, 5), powi(2.0f, n[0]), powi(three, n[0]),
             powi(x, I32(-2)), hypot(x, 12), hypot(12, x), atan2(x, -1), atan2(-1, x),
             tanh(F32(100)), pow(F32(-2), 3), sin(F32(1e30f))}) {
      out[i++] = result;
    }
  };
  const std::vector<f32> x{5, 9};
  const std::vector<i32> n{-3, 7};
  const auto expected = [&](u32 lane) {
    const double a = x[lane], k = n[lane];
    return std::vector{std::sqrt(a),
                       std::exp2(a),
                       std::pow(3, a),
                       std::pow(a, 5),
                       std::exp2(k),
                       std::pow(3, k),
                       1 / (a * a),
                       std::hypot(a, 12),
                       std::hypot(a, 12),
                       std::atan2(a, -1),
                       std::atan2(-1, a),
                       1.0,
                       -8.0,
                       std::sin(double{1e30f})};
  };
  const Buffer<f32> out = device().zeros<f32>(2 * expected(0).size());
  device().launch(kernel, units(1), device().upload(x).vectorized(2),
                  device().upload(n).vectorized(2), out.vectorized(2));
  const std::vector<f32> values = out.read();
  for (u32 i = 0; i < values.size(); ++i) {
    INFO("call " << i / 2 << " gives " << values[i]);
    CHECK(error_in_ulp(format_of<f32>(), values[i], expected(i % 2)[i / 2]) <= bound);
  }
}

}  // namespace
}  // namespace cubist::conformance::math
