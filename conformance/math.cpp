#include "harness.hpp"

namespace cubist::conformance {
namespace {

template <class T>
void all_functions(Slice<const T> in, Slice<T> out) {
  const U32 i = absolute_pos();
  u32 function = 0;
  for (const Val<T>& y : {exp(in[i]), log(in[i]), erf(in[i]), tanh(in[i])}) {
    out[in.len() * function++ + i] = y;
  }
}

/// Zeros, infinities and NaNs must be exact.
template <class T>
double error_in_ulp(T value, long double exact) {
  using Limits = std::numeric_limits<T>;
  if (exact == 0 || !std::isfinite(static_cast<T>(exact)) || !std::isfinite(value)) {
    return is_same_number(value, static_cast<T>(exact)) ? 0 : HUGE_VAL;
  }
  const int exponent = std::max(std::ilogb(exact) + 1, Limits::min_exponent) - Limits::digits;
  return static_cast<double>(std::ldexp(std::abs(value - exact), -exponent));
}

TEMPLATE_TEST_CASE("math functions are within 4 ULP", "[math]", f32, f64) {
  using T = TestType;
  static_assert(std::numeric_limits<long double>::digits >= 64, "the reference needs spare digits");
  if (!has_type<T>()) return;
  std::vector<T> inputs = edge_values<T>();
  const double overflow = 1.2 * std::log(std::numeric_limits<T>::max());
  for (Random random(3); inputs.size() < 200000;) {
    inputs.push_back(random.any<T>());
    for (const double limit : {0.1, 1.5, 7.0, overflow}) {
      inputs.push_back(static_cast<T>(random.between(-limit, limit)));
    }
  }
  inputs.resize(200000);
  const Buffer<T> in = device().upload(inputs), out = device().zeros<T>(4 * inputs.size());
  const u32 width = GENERATE(1U, 4U);
  device().launch<all_functions<Vec<T>>>(units(inputs.size() / width), in.vectorized(width),
                                         out.vectorized(width));
  const std::vector<T> results = out.read();

  using Reference = std::pair<const char*, long double (*)(long double)>;
  const T* result = results.data();
  for (const auto& [name, exact] : {Reference("exp", expl), Reference("log", logl),
                                    Reference("erf", erfl), Reference("tanh", tanhl)}) {
    std::pair<double, T> worst{};
    for (const T x : inputs) {
      const double error = error_in_ulp(*result++, exact(x));
      if (error > worst.first) worst = {error, x};
    }
    INFO(fmt::format("{}({}) at width {}", name, worst.second, width));
    CHECK(worst.first <= 4);
  }
}

/// In thousandths of an ULP, against the f64 function that the case above vouches for.
void worst_errors(Slice<u32> worst) {
  const F32 x = reinterpret<f32>(absolute_pos());
  const F64 wide(x);
  u32 function = 0;
  for (const auto& [value, exact] :
       {std::pair(exp(x), exp(wide)), std::pair(log(x), log(wide)), std::pair(erf(x), erf(wide)),
        std::pair(tanh(x), tanh(wide))}) {
    const F32 rounded(exact);
    const F64 binade = reinterpret<f64>(reinterpret<u64>(exact) & (u64{0x7ff} << 52));
    const F64 ulps = abs(F64(value) - exact) / max(binade, 0x1p-126) * 0x1p23;
    const Bool agrees = value == rounded || (value != value && rounded != rounded);
    const Bool is_special =
        !(abs(rounded) < std::numeric_limits<f32>::infinity()) || value != value;
    const U32 error = select(is_special, select(agrees, 0U, UINT32_MAX), U32(1000 * ulps));
    If (error > worst.atomic(function).load()) {
      worst.atomic(function).fetch_max(error);
    }
    ++function;
  }
}

TEST_CASE("math functions on every f32", "[.][long]") {
  if (!has_type<f64>()) return;
  const Buffer<u32> worst = device().zeros<u32>(4);
  device().launch<worst_errors>(units(u64{1} << 32), worst);
  const std::vector<u32> errors = worst.read();
  WARN(fmt::format("thousandths of an ULP for exp, log, erf, tanh: {}", fmt::join(errors, ", ")));
  for (const u32 error : errors) CHECK(error <= 4000);
}

}  // namespace
}  // namespace cubist::conformance
