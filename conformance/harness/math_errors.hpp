// Runs a math function on the device, and measures how far off it is.
#pragma once

#include "harness/harness.hpp"
#include "harness/math_functions.hpp"

namespace cubist::conformance::math {

/// In ULP.
inline constexpr double bound = 4;
/// Of the result or of 1, whichever is more.
inline constexpr double fast_bound = 0x1p-10;
inline constexpr double widest_fast_angle = 100;

enum class Mode { accurate, fast };

/// A float type, as std::numeric_limits describes it.
struct Format {
  std::string_view name;
  int digits;
  int min_exponent;
  int max_exponent;
};

template <class T>
constexpr Format format_of() {
  using Limits = std::numeric_limits<T>;
  return {sdk::info(cubist::detail::scalar_of<T>()).name, Limits::digits, Limits::min_exponent,
          Limits::max_exponent};
}

/// Near enough to measure an error to a thousandth of an ULP.
std::vector<long double> exact_values(const Function& function, const Format& format,
                                      const std::vector<Sample>& samples);

/// Infinite unless a NaN, a sign, an exact zero and an exact infinity are as they should be.
double error_in_ulp(const Format& format, double value, long double exact);

/// The errors in ULP. Where the device declares that it flushes subnormals, each is the least that
/// comes of taking a subnormal operand or result as a zero.
std::vector<double> errors_in_ulp(const Function& function, const Format& format,
                                  const std::vector<Sample>& samples,
                                  const std::vector<double>& values,
                                  const std::vector<long double>& exact);

/// As `fast_bound` counts it, and 0 where a fast f32 function may give anything.
double fast_error(const Function& function, Sample sample, double value, long double exact);

/// The sample with the largest error.
struct Worst {
  double error = 0;
  Sample sample;
  double value = 0;
  long double exact = 0;

  void consider(const Worst& other) {
    if (other.error >= error) *this = other;
  }
  std::string describe(const Function& function) const;
};

template <class T>
Val<T> call(u32 function, Mode mode, const Operands<T>& operands) {
  if (mode == Mode::accurate) return functions()[function](operands);
  const FastMath scope;
  return functions()[function](operands);
}

template <class T>
void call_on_each(u32 function, Mode mode, Slice<const T> x, Slice<const T> y,
                  Slice<const Like<T, i32>> n, Slice<T> out) {
  const U32 i = absolute_pos();
  out[i] = call<T>(function, mode, {x[i], y[i], n[i]});
}

/// T is a float, or a Vec of one with a `width` that divides the number of samples.
template <class T>
std::vector<double> evaluate(const Function& function, Mode mode,
                             const std::vector<Sample>& samples, u32 width = 1) {
  std::vector<Lane<T>> x, y;
  std::vector<i32> n;
  for (const Sample& sample : samples) {
    x.push_back(static_cast<Lane<T>>(sample.x));
    y.push_back(static_cast<Lane<T>>(sample.y));
    n.push_back(function.takes == Takes::whole_power ? static_cast<i32>(sample.y) : 0);
  }
  const auto shaped = [&](const auto& buffer) {
    if constexpr (is_vec<T>) {
      return buffer.vectorized(width);
    } else {
      return buffer;
    }
  };
  // A value that is left unwritten must not pass for a NaN or a zero.
  const Buffer<Lane<T>> out = device().upload(std::vector<Lane<T>>(samples.size(), -123));
  device().launch<call_on_each<T>>(units(samples.size() / width), number_of(function), mode,
                                   shaped(device().upload(x)), shaped(device().upload(y)),
                                   shaped(device().upload(n)), shaped(out));
  const std::vector<Lane<T>> results = out.read();
  return {results.begin(), results.end()};
}

}  // namespace cubist::conformance::math
