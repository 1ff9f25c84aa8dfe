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

}  // namespace
}  // namespace cubist::conformance
