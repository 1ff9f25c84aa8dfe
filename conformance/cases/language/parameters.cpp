// What a kernel can take, besides slices and scalars of fixed types.
#include "harness/harness.hpp"

#include <algorithm>
#include <array>
#include <optional>
#include <ranges>

namespace cubist::conformance {
namespace {

struct Range {
  I32 low, high;
};

struct Filter {
  Slice<const i32> in;
  Range range;
  std::optional<I32> bias;
  int repeats;
};

struct HostFilter {
  Buffer<i32> in;
  std::pair<int, int> range;
  std::optional<int> bias;
  int repeats;
};

void apply_filter(Filter filter, std::array<Slice<i32>, 2> outs) {
  const U32 i = absolute_pos();
  Range range = filter.range;
  If (i == 0) range = {range.high, range.high};
  I32 x = clamp(filter.in[i], range.low, range.high);
  for (int k = 0; filter.bias && k < filter.repeats; ++k) x += *filter.bias;
  outs[0][i] = x;
  outs[1][i] = -x;
}

TEST_CASE("a struct of values takes a struct or a tuple", "[parameters]") {
  const Buffer<i32> in = device().upload<i32>({0, -9, 2, 9});
  const std::array outs{device().zeros<i32>(4), device().zeros<i32>(4)};
  device().launch<apply_filter>(units(4), HostFilter{in, {-1, 5}, 10, 2}, outs);
  CHECK(outs[0].read() == std::vector<i32>{25, 19, 22, 25});
  device().launch<apply_filter>(units(4), HostFilter{in, {-1, 5}, 10, 3}, outs);
  CHECK(outs[1].read() == std::vector<i32>{-35, -29, -32, -35});
  device().launch<apply_filter>(units(4), std::tuple(in, std::array{0, 1}, std::nullopt, 3),
                                std::tie(outs[1], outs[0]));
  CHECK(outs[1].read() == std::vector<i32>{1, 0, 1, 1});
}

void combine(std::vector<Slice<const u32>> ins, const std::vector<U32>& weights,
             std::optional<Slice<const u32>> bias, std::vector<int> skipped, Slice<u32> out) {
  const U32 i = absolute_pos();
  U32 sum = bias ? U32((*bias)[i]) : U32(0);
  for (std::size_t k = 0; k < ins.size(); ++k) {
    if (std::ranges::count(skipped, static_cast<int>(k)) == 0) sum += ins[k][i] * weights.at(k);
  }
  out[i] = sum;
}

TEST_CASE("optional and list arguments specialise by their shape", "[parameters]") {
  const Buffer<u32> a = device().upload<u32>({1, 2}), b = device().upload<u32>({10, 20});
  const Buffer<u32> out = device().zeros<u32>(2);
  const auto result = [&](const std::vector<Buffer<u32>>& ins, const auto& bias,
                          const std::vector<int>& skipped = {}) {
    device().launch<combine>(units(2), ins, std::vector{1, 2, 3}, bias, skipped, out);
    return out.read();
  };
  CHECK(result({a, b}, std::nullopt) == std::vector<u32>{21, 42});
  CHECK(result({a}, b) == std::vector<u32>{11, 22});
  CHECK(result({b, a, out}, std::optional(a)) == std::vector<u32>{46, 92});
  CHECK(result({b, a}, std::optional<Buffer<u32>>(), {0}) == std::vector<u32>{2, 4});
  CHECK(result({}, std::nullopt) == std::vector<u32>{0, 0});
  const auto halves =
      std::views::iota(0U, 2U) | std::views::transform([&](u32 i) { return b.slice(i, 1); });
  device().launch<combine>(units(2), halves, std::array{1, 2}, std::nullopt, std::vector<int>(),
                           out);
  CHECK(out.read() == std::vector<u32>{50, 0});
  check_error(ErrorCode::unsupported, {"more than 256"},
              [&] { result(std::vector(300, a), std::nullopt); });
}

TEST_CASE("a plain argument must fit its parameter", "[parameters]") {
  const auto kernel = [](Slice<u32> out, u8 value) { out[0] = value; };
  const Buffer<u32> out = device().zeros<u32>(1);
  device().launch(kernel, units(1), out, 255);
  CHECK(out.read()[0] == 255);
  for (const int value : {256, -1}) {
    check_error(ErrorCode::invalid_argument, {"does not fit"},
                [&] { device().launch(kernel, units(1), out, value); });
  }
}

using In = AnyNumber<0>;
using Sum = AnyFloat<0>;

void scaled_sum(Val<In> factor, Slice<const Vec<In>> in, ElementType sum_type, Slice<f32> out) {
  bind_type<Sum>(sum_type);
  const Slice<Sum> sum = local<Sum>(1, 0);
  for (auto x : in) sum[0] += cast<Sum>((x * factor + 1).sum());
  out[0] = cast<f32>(sum[0]);
  out[1] = element_type<In>() == ElementType::i8 ? 1 : 0;
}

TEST_CASE("element types are picked at run time", "[parameters]") {
  const Buffer<f32> out = device().zeros<f32>(2);
  const auto result = [&](const AnyBuffer& in, auto factor, ElementType sum_type) {
    device().launch<scaled_sum>(units(1), factor, in.vectorized(2), sum_type, out);
    return out.read();
  };
  const AnyBuffer bytes = device().upload<i8>({100, 0, -1, -2});
  const AnyBuffer halves = device().upload<f16>({1024, 0, 0.25, 0});
  CHECK(result(bytes, 2, ElementType::f32) == std::vector<f32>{-58, 1});
  CHECK(result(halves, 0.5, ElementType::f32) == std::vector<f32>{516.125, 0});
  CHECK(result(halves, 0.5, ElementType::bf16) == std::vector<f32>{516, 0});
  CHECK(result(device().zeros(ElementType::u64, 6), 1, ElementType::f16) == std::vector<f32>{6, 0});
  CHECK(bytes.slice(2, 2).as<i8>().read() == std::vector<i8>{-1, -2});

  const auto refuses = [](std::string_view cause, const std::function<void()>& action,
                          ErrorCode code = ErrorCode::invalid_argument) {
    check_error(code, {cause}, action);
  };
  refuses("argument 1 is 0.5, which does not fit i8",
          [&] { result(bytes, 0.5, ElementType::f32); });
  refuses(
      "AnyFloat<0> cannot stand for u8", [&] { result(bytes, 1, ElementType::u8); },
      ErrorCode::invalid_kernel);
  refuses("the buffer holds i8", [&] { bytes.as<u8>(); });
  refuses("AnyNumber<0> is both i8 and f16", [&] {
    device().launch([](Slice<In> /*a*/, Slice<In> /*b*/) {}, units(1), bytes, halves);
  });
  refuses("holds i8, and its parameter takes f32",
          [&] { device().launch([](Slice<f32> /*a*/) {}, units(1), bytes); });
  refuses("holds vectors",
          [&] { device().launch([](Slice<In> /*a*/) {}, units(1), bytes.vectorized(2)); });
  refuses("no slice gives", [&] { device().launch([](Val<In> /*a*/) {}, units(1), 1); });
}

TEST_CASE("a type's lowest and highest values", "[parameters]") {
  const auto limits_of = [](ElementType type) {
    const auto kernel = [](ElementType picked, Slice<f32> out) {
      bind_type<In>(picked);
      out[0] = cast<f32>(lowest_value<In>());
      out[1] = cast<f32>(highest_value<In>());
    };
    const Buffer<f32> out = device().zeros<f32>(2);
    device().launch(kernel, units(1), type, out);
    return out.read();
  };
  constexpr f32 infinity = std::numeric_limits<f32>::infinity();
  for (const ElementType type : {ElementType::f32, ElementType::bf16, ElementType::e5m2}) {
    CHECK(limits_of(type) == std::vector{-infinity, infinity});
  }
  CHECK(limits_of(ElementType::i8) == std::vector{-128.0f, 127.0f});
  CHECK(limits_of(ElementType::u16) == std::vector{0.0f, 65535.0f});
  CHECK(limits_of(ElementType::e4m3) == std::vector{-448.0f, 448.0f});
  CHECK(limits_of(ElementType::ue8m0) == std::vector{0x1p-127f, 0x1p127f});
}

template <class T>
void divide(Slice<const Vec<T>> in, Divisor<T> divisor, Slice<Vec<T>> out) {
  const U32 i = absolute_pos();
  out[2 * i] = in[i] / divisor;
  auto rest = in[i];
  rest %= divisor;
  out[2 * i + 1] = rest;
}

TEMPLATE_TEST_CASE("a Divisor gives what / and % give", "[parameters]", u32, i32, u64, i64) {
  using T = TestType;
  std::vector<T> values = edge_values<T>();
  for (Random random(3); values.size() < 200;) {
    values.push_back(static_cast<T>(random.any<T>() >> random.below(8 * sizeof(T))));
  }
  const Buffer<T> in = device().upload(values), out = device().alloc<T>(2 * values.size());
  for (const T divisor : values) {
    device().launch<divide<T>>(units(values.size() / 2), in.vectorized(2), divisor,
                               out.vectorized(2));
    check_each(out.read(), [&](u32 at) {
      const T x = values[at / 4 * 2 + at % 2];
      const bool is_quotient = at / 2 % 2 == 0;
      if (divisor == 0) return is_quotient ? T{0} : x;
      if (std::is_signed_v<T> && divisor == static_cast<T>(-1)) {
        return is_quotient ? static_cast<T>(0 - static_cast<u64>(x)) : T{0};
      }
      return is_quotient ? x / divisor : x % divisor;
    });
  }
}

TEST_CASE("a grid is read from a buffer that earlier work wrote", "[parameters]") {
  const Buffer<u32> counts = device().zeros<u32>(4), out = device().zeros<u32>(1);
  const auto count_units = [&](const Buffer<u32>& from) {
    out.fill(0);
    device().launch([](Slice<u32> sum) { sum.atomic(0).fetch_add(1); }, cubes_from(from, {5}), out);
    return out.read()[0];
  };
  device().launch([](Slice<u32> x) { x[absolute_pos()] = absolute_pos() + 2; }, units(3), counts);
  CHECK(count_units(counts.slice(0, 3)) == 2 * 3 * 4 * 5);
  CHECK(count_units(counts.slice(1, 1)) == 3 * 5);
  CHECK(count_units(counts.slice(2, 2)) == 0);
  check_error(ErrorCode::invalid_argument, {"1 to 3 axes"}, [&] { count_units(counts); });
}

}  // namespace
}  // namespace cubist::conformance
