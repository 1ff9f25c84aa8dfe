#include "math_functions.hpp"

#include <cubist/lang/math.hpp>

#include <limits>

namespace cubist::conformance::math {
namespace {

static_assert(std::numeric_limits<long double>::digits >= 64, "exact values need spare digits");

class Real {
 public:
  explicit Real(mpfr_prec_t digits) { mpfr_init2(value_, digits); }
  ~Real() { mpfr_clear(value_); }
  Real(const Real&) = delete;
  Real& operator=(const Real&) = delete;

  mpfr_ptr get() { return value_; }

 private:
  mpfr_t value_;
};

int reciprocal(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
  return mpfr_ui_div(result, 1, x, rounding);
}

// mpfr_rec_sqrt loses the sign of -0.
int reciprocal_root(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
  mpfr_sqrt(result, x, rounding);
  return reciprocal(result, result, rounding);
}

int to_degrees(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
  mpfr_const_pi(result, rounding);
  mpfr_div(result, x, result, rounding);
  return mpfr_mul_ui(result, result, 180, rounding);
}

int to_radians(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
  mpfr_const_pi(result, rounding);
  mpfr_mul(result, x, result, rounding);
  return mpfr_div_ui(result, result, 180, rounding);
}

}  // namespace

std::vector<long double> Function::exact(const std::vector<Sample>& samples, int digits) const {
  constexpr int sample_digits = std::numeric_limits<double>::digits;
  Real x(sample_digits), y(sample_digits), result(digits);
  std::vector<long double> results;
  for (const Sample& sample : samples) {
    mpfr_set_d(x.get(), sample.x, MPFR_RNDN);
    mpfr_set_d(y.get(), sample.y, MPFR_RNDN);
    // Rounding up could reach a power of two, where an ULP is twice as large.
    reference_(result.get(), x.get(), y.get(), MPFR_RNDZ);
    results.push_back(mpfr_get_ld(result.get(), MPFR_RNDN));
  }
  return results;
}

const std::vector<Function>& functions() {
  static const std::vector<Function> all{
      {"exp", [](const auto& in) { return exp(in.x); }, mpfr_exp},
      {"exp2", [](const auto& in) { return exp2(in.x); }, mpfr_exp2},
      {"expm1", [](const auto& in) { return expm1(in.x); }, mpfr_expm1},
      {"log", [](const auto& in) { return log(in.x); }, mpfr_log},
      {"log2", [](const auto& in) { return log2(in.x); }, mpfr_log2},
      {"log1p", [](const auto& in) { return log1p(in.x); }, mpfr_log1p},
      {"erf", [](const auto& in) { return erf(in.x); }, mpfr_erf},
      {"sqrt", [](const auto& in) { return sqrt(in.x); }, mpfr_sqrt},
      {"rsqrt", [](const auto& in) { return rsqrt(in.x); }, reciprocal_root},
      {"recip", [](const auto& in) { return recip(in.x); }, reciprocal},
      {"pow", [](const auto& in) { return pow(in.x, in.y); }, mpfr_pow, Takes::power},
      {"powi", [](const auto& in) { return powi(in.x, in.n); }, mpfr_pow, Takes::whole_power},
      {"hypot", [](const auto& in) { return hypot(in.x, in.y); }, mpfr_hypot, Takes::point},
      {"sin", [](const auto& in) { return sin(in.x); }, mpfr_sin, Takes::angle},
      {"cos", [](const auto& in) { return cos(in.x); }, mpfr_cos, Takes::angle},
      {"tan", [](const auto& in) { return tan(in.x); }, mpfr_tan, Takes::angle},
      {"asin", [](const auto& in) { return asin(in.x); }, mpfr_asin},
      {"acos", [](const auto& in) { return acos(in.x); }, mpfr_acos},
      {"atan", [](const auto& in) { return atan(in.x); }, mpfr_atan},
      {"atan2", [](const auto& in) { return atan2(in.x, in.y); }, mpfr_atan2, Takes::point},
      {"degrees", [](const auto& in) { return degrees(in.x); }, to_degrees},
      {"radians", [](const auto& in) { return radians(in.x); }, to_radians},
      {"sinh", [](const auto& in) { return sinh(in.x); }, mpfr_sinh},
      {"cosh", [](const auto& in) { return cosh(in.x); }, mpfr_cosh},
      {"tanh", [](const auto& in) { return tanh(in.x); }, mpfr_tanh},
      {"asinh", [](const auto& in) { return asinh(in.x); }, mpfr_asinh},
      {"acosh", [](const auto& in) { return acosh(in.x); }, mpfr_acosh},
      {"atanh", [](const auto& in) { return atanh(in.x); }, mpfr_atanh}};
  return all;
}

u32 number_of(const Function& function) { return static_cast<u32>(&function - functions().data()); }

}  // namespace cubist::conformance::math
