#include "harness/math_functions.hpp"

#include <cubist/lang/math.hpp>

#include <cmath>
#include <limits>
#include <numbers>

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

double reciprocal(double x) { return 1 / x; }

int reciprocal(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
  return mpfr_ui_div(result, 1, x, rounding);
}

double reciprocal_root(double x) { return 1 / std::sqrt(x); }

// mpfr_rec_sqrt loses the sign of -0.
int reciprocal_root(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
  mpfr_sqrt(result, x, rounding);
  return reciprocal(result, result, rounding);
}

double to_degrees(double x) { return x / std::numbers::pi * 180; }

int to_degrees(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
  mpfr_const_pi(result, rounding);
  mpfr_div(result, x, result, rounding);
  return mpfr_mul_ui(result, result, 180, rounding);
}

double to_radians(double x) { return x * std::numbers::pi / 180; }

int to_radians(mpfr_ptr result, mpfr_srcptr x, mpfr_rnd_t rounding) {
  mpfr_const_pi(result, rounding);
  mpfr_mul(result, x, result, rounding);
  return mpfr_div_ui(result, result, 180, rounding);
}

}  // namespace

Reference::Reference(Unary* by_mpfr, double (*by_libm)(double))
    : by_mpfr_([=](mpfr_ptr result, mpfr_srcptr x, mpfr_srcptr /*y*/, mpfr_rnd_t rounding) {
        return by_mpfr(result, x, rounding);
      }),
      by_libm_([=](double x, double /*y*/) { return by_libm(x); }) {}

Reference::Reference(Binary* by_mpfr, double (*by_libm)(double, double))
    : by_mpfr_(by_mpfr), by_libm_(by_libm) {}

std::vector<long double> Reference::exact(const std::vector<Sample>& samples, int digits) const {
  constexpr int sample_digits = std::numeric_limits<double>::digits;
  Real x(sample_digits), y(sample_digits), result(digits);
  std::vector<long double> results;
  for (const Sample& sample : samples) {
    mpfr_set_d(x.get(), sample.x, MPFR_RNDN);
    mpfr_set_d(y.get(), sample.y, MPFR_RNDN);
    // Rounding up could reach a power of two, where an ULP is twice as large.
    by_mpfr_(result.get(), x.get(), y.get(), MPFR_RNDZ);
    results.push_back(mpfr_get_ld(result.get(), MPFR_RNDN));
  }
  return results;
}

std::vector<long double> Reference::in_double(const std::vector<Sample>& samples) const {
  std::vector<long double> results;
  for (const Sample& sample : samples) results.push_back(by_libm_(sample.x, sample.y));
  return results;
}

const std::vector<Function>& functions() {
  static const std::vector<Function> all{
      {"exp", [](const auto& in) { return exp(in.x); }, {mpfr_exp, std::exp}},
      {"exp2", [](const auto& in) { return exp2(in.x); }, {mpfr_exp2, std::exp2}},
      {"expm1", [](const auto& in) { return expm1(in.x); }, {mpfr_expm1, std::expm1}},
      {"log", [](const auto& in) { return log(in.x); }, {mpfr_log, std::log}},
      {"log2", [](const auto& in) { return log2(in.x); }, {mpfr_log2, std::log2}},
      {"log1p", [](const auto& in) { return log1p(in.x); }, {mpfr_log1p, std::log1p}},
      {"erf", [](const auto& in) { return erf(in.x); }, {mpfr_erf, std::erf}},
      {"sqrt", [](const auto& in) { return sqrt(in.x); }, {mpfr_sqrt, std::sqrt}},
      {"rsqrt", [](const auto& in) { return rsqrt(in.x); }, {reciprocal_root, reciprocal_root}},
      {"recip", [](const auto& in) { return recip(in.x); }, {reciprocal, reciprocal}},
      {"pow", [](const auto& in) { return pow(in.x, in.y); }, {mpfr_pow, std::pow}, Takes::power},
      {"powi",
       [](const auto& in) { return powi(in.x, in.n); },
       {mpfr_pow, std::pow},
       Takes::whole_power},
      {"hypot",
       [](const auto& in) { return hypot(in.x, in.y); },
       {mpfr_hypot, std::hypot},
       Takes::point},
      {"sin", [](const auto& in) { return sin(in.x); }, {mpfr_sin, std::sin}, Takes::angle},
      {"cos", [](const auto& in) { return cos(in.x); }, {mpfr_cos, std::cos}, Takes::angle},
      {"tan", [](const auto& in) { return tan(in.x); }, {mpfr_tan, std::tan}, Takes::angle},
      {"asin", [](const auto& in) { return asin(in.x); }, {mpfr_asin, std::asin}},
      {"acos", [](const auto& in) { return acos(in.x); }, {mpfr_acos, std::acos}},
      {"atan", [](const auto& in) { return atan(in.x); }, {mpfr_atan, std::atan}},
      {"atan2",
       [](const auto& in) { return atan2(in.x, in.y); },
       {mpfr_atan2, std::atan2},
       Takes::point},
      {"degrees", [](const auto& in) { return degrees(in.x); }, {to_degrees, to_degrees}},
      {"radians", [](const auto& in) { return radians(in.x); }, {to_radians, to_radians}},
      {"sinh", [](const auto& in) { return sinh(in.x); }, {mpfr_sinh, std::sinh}},
      {"cosh", [](const auto& in) { return cosh(in.x); }, {mpfr_cosh, std::cosh}},
      {"tanh", [](const auto& in) { return tanh(in.x); }, {mpfr_tanh, std::tanh}},
      {"asinh", [](const auto& in) { return asinh(in.x); }, {mpfr_asinh, std::asinh}},
      {"acosh", [](const auto& in) { return acosh(in.x); }, {mpfr_acosh, std::acosh}},
      {"atanh", [](const auto& in) { return atanh(in.x); }, {mpfr_atanh, std::atanh}}};
  return all;
}

u32 number_of(const Function& function) { return static_cast<u32>(&function - functions().data()); }

}  // namespace cubist::conformance::math
