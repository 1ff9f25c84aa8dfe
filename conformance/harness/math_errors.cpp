#include "harness/math_errors.hpp"

#include <algorithm>

namespace cubist::conformance::math {

std::vector<long double> exact_values(const Function& function, const Format& format,
                                      const std::vector<Sample>& samples) {
  // The small floats are tried on every bit pattern, for which MPFR would be slow.
  const bool is_small = format.digits < std::numeric_limits<f32>::digits;
  return is_small ? function.reference.in_double(samples)
                  : function.reference.exact(samples, format.digits + 11);
}

double error_in_ulp(const Format& format, double value, long double exact) {
  if (std::isnan(exact) || std::isnan(value)) {
    return std::isnan(exact) && std::isnan(value) ? 0 : HUGE_VAL;
  }
  if (std::signbit(value) != std::signbit(exact)) return HUGE_VAL;
  if (exact == 0 || std::isinf(exact)) return value == exact ? 0 : HUGE_VAL;

  // An infinity stands for the numbers from the next power of two on.
  const long double size = std::abs(exact), overflow = std::ldexp(1.0L, format.max_exponent);
  const long double got = std::isinf(value) ? std::max(size, overflow) : std::abs(value);
  const int exponent = std::clamp(std::ilogb(size) + 1, format.min_exponent, format.max_exponent);
  return static_cast<double>(std::ldexp(std::abs(got - size), format.digits - exponent));
}

std::vector<double> errors_in_ulp(const Function& function, const Format& format,
                                  const std::vector<Sample>& samples,
                                  const std::vector<double>& values,
                                  const std::vector<long double>& exact) {
  const bool is_f64 = format.digits > std::numeric_limits<f32>::digits;
  const bool keeps = is_f64 ? limits().keeps_f64_subnormals : limits().keeps_f32_subnormals;
  const double least = keeps ? 0 : is_f64 ? 0x1p-1022 : 0x1p-126;
  const auto flushed = [&](double x) { return std::abs(x) < least ? std::copysign(0.0, x) : x; };
  const auto error_of = [&](double value, long double wanted) {
    const double error = error_in_ulp(format, value, wanted);
    if (value != 0 || wanted == 0 || keeps) return error;
    // What is flushed is the largest subnormal at most.
    const bool is_subnormal =
        std::abs(wanted) < least && std::signbit(value) == std::signbit(wanted);
    return is_subnormal
               ? 0
               : std::min(error, error_in_ulp(format, std::copysign(least, value), wanted));
  };
  std::vector<double> errors;
  for (std::size_t i = 0; i < samples.size(); ++i) {
    double error = error_of(values[i], exact[i]);
    const auto [x, y] = samples[i];
    if (error > 1 && (std::abs(x) < least || std::abs(y) < least)) {
      const std::vector<Sample> others{{flushed(x), y}, {x, flushed(y)}, {flushed(x), flushed(y)}};
      for (const long double other : exact_values(function, format, others)) {
        error = std::min(error, error_of(values[i], other));
      }
    }
    errors.push_back(error);
  }
  return errors;
}

double fast_error(const Function& function, Sample sample, double value, long double exact) {
  const auto is_normal = [](long double x) {
    return std::abs(x) >= std::numeric_limits<f32>::min() &&
           std::abs(x) <= std::numeric_limits<f32>::max();
  };
  if (!is_normal(sample.x) || !is_normal(exact)) return 0;
  const Takes takes = function.takes;
  if ((takes == Takes::point || takes == Takes::power) && !is_normal(sample.y)) return 0;
  if ((takes == Takes::power || takes == Takes::whole_power) && sample.x < 0) return 0;
  if (takes == Takes::angle && std::abs(sample.x) > widest_fast_angle) return 0;
  if (std::isnan(value)) return HUGE_VAL;

  const long double overflow = std::ldexp(1.0L, std::numeric_limits<f32>::max_exponent);
  const long double got = std::clamp<long double>(value, -overflow, overflow);
  return static_cast<double>(std::abs(got - exact) / std::max(std::abs(exact), 1.0L));
}

std::string Worst::describe(const Function& function) const {
  const std::string second = function.is_unary() ? "" : fmt::format(", {:a}", sample.y);
  return fmt::format("{}({:a}{}) is {}, and exactly {}", function.name, sample.x, second, value,
                     exact);
}

}  // namespace cubist::conformance::math
