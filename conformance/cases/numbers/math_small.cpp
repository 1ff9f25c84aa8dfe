// The math functions on tf32 and on the floats of 8 bits or less.
#include "harness/math_functions.hpp"
#include "harness/op_sets.hpp"

namespace cubist::conformance::math {
namespace {

void call_all(ElementType type, Slice<const Vec<u64>> in, Slice<Vec<u64>> out) {
  using T = AnyFloat<>;
  bind_type<T>(type);
  const U32 i = absolute_pos();
  const Operands<Vec<T>> operands{from_words<T>(in[3 * i]), from_words<T>(in[3 * i + 1]),
                                  cast<i32>(in[3 * i + 2])};
  for (const Function& function : functions()) {
    out[i * functions().size() + number_of(function)] = words_of(function(operands));
  }
}

TEST_CASE("math functions on the other small floats round what f32 may give", "[math]") {
  const ElementType type = GENERATE(ElementType::tf32, ElementType::e4m3, ElementType::e5m2,
                                    ElementType::ue8m0, ElementType::e2m3, ElementType::e3m2);
  Random random(5);
  Patterns xs = type == ElementType::tf32 ? edge_patterns(type) : every_pattern(type), in;
  while (xs.size() < 1024) xs.push_back(random_pattern(type, random));
  const auto exponent = [](std::size_t i) { return static_cast<int>(i % 13) - 6; };
  for (std::size_t i = 0; i < xs.size(); ++i) {
    in.insert(in.end(), {xs[i], random_pattern(type, random), static_cast<u64>(exponent(i))});
  }
  const Output<u64> out(xs.size() * functions().size());
  device().launch<call_all>(units(xs.size()), type, device().upload(in).vectorized(1),
                            out.buffer().vectorized(1));
  const Patterns results = out.read();

  for (const Function& function : functions()) {
    const auto value = [&](std::size_t at) { return static_cast<double>(value_of(type, in[at])); };
    const auto sample_at = [&](std::size_t i) {
      return Sample{value(3 * i),
                    function.takes == Takes::whole_power ? exponent(i) : value(3 * i + 1)};
    };
    std::vector<Sample> samples;
    for (std::size_t i = 0; i < xs.size(); ++i) samples.push_back(sample_at(i));
    const std::vector<Exact> exact = function.reference.exact(samples, 60);
    std::string mismatch;
    for (std::size_t i = 0; i < xs.size() && mismatch.empty(); ++i) {
      const auto result = results[i * functions().size() + number_of(function)];
      // Across 4 ULP of an f32, rounding steps once at most.
      const auto is_from = [&](Exact factor) {
        return is_same_value(type, result, nearest(type, exact[i] * factor));
      };
      if (is_from(1 - 0x1p-21L) || is_from(1 + 0x1p-21L)) continue;
      const auto model = [&] {
        const Exact flushed = function.reference.exact({sample_at(i)}, 60).at(0);
        return std::vector{Expected{"", type, nearest(type, flushed)}};
      };
      if (is_right_if_flushed(model, 0, result, type, std::span(in).subspan(3 * i, 2))) continue;
      mismatch = fmt::format("{}({}, {}) in {} is {}, and exactly {}", function.name, samples[i].x,
                             samples[i].y, model_of(type).name, to_text(type, result), exact[i]);
    }
    INFO(mismatch);
    CHECK(mismatch.empty());
  }
}

}  // namespace
}  // namespace cubist::conformance::math
