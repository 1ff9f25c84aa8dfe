// The small floats on the host, and on their way to a kernel.
#include "harness/op_sets.hpp"

#include <bit>

namespace cubist::conformance {
namespace {

/// What a host type does, so that one function can check them all.
struct HostType {
  ElementType type;
  double (*decode)(u64 bits);
  u64 (*from_f32)(f32 value);
  u64 (*from_f64)(f64 value);
  u64 (*from_i64)(i64 value);
  u64 (*from_u64)(u64 value);
};

template <class T>
HostType host_type() {
  const auto encode = [](auto value) -> u64 { return T(value).bits(); };
  const auto decode = [](u64 bits) -> double {
    return T::from_bits(static_cast<decltype(T().bits())>(bits));
  };
  return {element_type<T>(), decode, encode, encode, encode, encode};
}

template <>
HostType host_type<e2m1x2>() {
  const auto encode = [](auto value) -> u64 {
    return e2m1x2(0, static_cast<double>(value)).bits() >> 4U;
  };
  const auto decode = [](u64 bits) -> double {
    return e2m1x2::from_bits(static_cast<u8>(bits)).first();
  };
  return {ElementType::e2m1x2, decode, encode, encode, encode, encode};
}

void check_host_type(const HostType& host) {
  const ElementType type = host.type;
  std::string mismatch;
  for (const u64 bits : every_pattern(type)) {
    if (is_same_number(host.decode(bits | unused_bits(type)),
                       static_cast<double>(value_of(type, bits))))
      continue;
    mismatch = fmt::format("{} is decoded as {}", to_text(type, bits), host.decode(bits));
  }
  const auto check_from = [&]<class From>(u64 (*encode)(From)) {
    const ElementType from = element_type<From>();
    for (const Patterns& patterns : {around_ties(from, type), edge_patterns(from)}) {
      for (const u64 bits : patterns) {
        const u64 result = encode(static_cast<From>(value_of(from, bits)));
        if (is_same_value(type, result, converted(from, bits, type))) continue;
        mismatch = fmt::format("the {} {} becomes {}", model_of(from).name, to_text(from, bits),
                               to_text(type, result));
      }
    }
  };
  check_from(host.from_f32);
  check_from(host.from_f64);
  check_from(host.from_i64);
  check_from(host.from_u64);
  INFO(mismatch);
  CHECK(mismatch.empty());
}

TEMPLATE_TEST_CASE("a host type converts as a kernel does", "[small_floats]", f16, bf16, tf32, e4m3,
                   e5m2, ue8m0, e2m3, e3m2, e2m1x2) {
  check_host_type(host_type<TestType>());
  if constexpr (!PackedType<TestType>) {
    using Limits = std::numeric_limits<TestType>;
    const ElementType type = element_type<TestType>();
    const std::vector<Exact>& values = magnitudes_of(type);
    CHECK(value_of(type, Limits::max().bits()) == values.back());
    CHECK(value_of(type, Limits::lowest().bits()) ==
          (Limits::is_signed ? -values.back() : values[0]));
    CHECK(value_of(type, Limits::denorm_min().bits()) == values[values[0] == 0 ? 1 : 0]);
    CHECK(1 + value_of(type, Limits::epsilon().bits()) ==
          *std::upper_bound(values.begin(), values.end(), 1));
  }
}

std::vector<Words> round_trip_ops(const Words& a, const Words& /*b*/, const Words& /*c*/) {
  const Val<Vec<f32>> wide = cast<f32>(from_words<AnyFloat<>>(a));
  return list_words(wide, cast<AnyFloat<>>(wide));
}

std::vector<Expected> round_trip_results(ElementType type, const Row& row) {
  const Exact value = value_of(type, row[0]);
  return {{"to f32", ElementType::f32, nearest(ElementType::f32, value)},
          {"to f32 and back", type, nearest(type, value)}};
}

TEMPLATE_TEST_CASE("every pattern goes to f32 and back, whatever its unused bits", "[small_floats]",
                   f16, bf16, tf32, e4m3, e5m2, ue8m0, e2m3, e3m2) {
  const ElementType type = element_type<TestType>();
  Random random(5);
  Rows rows;
  for (const u64 bits : every_pattern(type))
    rows.push_back({bits | (random.bits() & unused_bits(type))});
  check_ops({round_trip_ops, round_trip_results}, type, rows);
}

/// Narrow arguments lie between others, and so do the literals of the same values.
template <class T>
void pass_through(Val<T> a, U8 byte, Val<T> b, Bool flag, Val<T> c, Slice<T> out, u64 literal) {
  using Bits = decltype(T().bits());
  out[0] = a;
  out[1] = select(flag && byte == 200, b, a);
  out[2] = c;
  out[3] = Val<T>(T::from_bits(static_cast<Bits>(literal)));
}

TEMPLATE_TEST_CASE("small floats are arguments and literals", "[small_floats]", f16, bf16, tf32,
                   e4m3, e5m2, ue8m0, e2m3, e3m2, e2m1x2) {
  using T = TestType;
  const ElementType type = element_type<T>();
  const auto host = [](u64 bits) { return T::from_bits(static_cast<decltype(T().bits())>(bits)); };
  const Patterns edges = PackedType<T> ? Patterns{0x10, 0xf8, 0x7a, 0x8f} : edge_patterns(type);
  for (std::size_t i = 0; i + 2 < edges.size(); ++i) {
    const Output<T> out(4);
    device().launch<pass_through<T>>(units(1), host(edges[i]), 200, host(edges[i + 1]), true,
                                     host(edges[i + 2]), out.buffer(), edges[3]);
    Patterns results;
    for (const T result : out.read()) results.push_back(result.bits());
    CHECK(results == Patterns{edges[i], edges[i + 1], edges[i + 2], edges[3]});
  }
}

void from_host_numbers(Val<AnyFloat<>> real, Val<AnyFloat<>> whole, Slice<AnyFloat<>> out,
                       double real_literal, i64 whole_literal) {
  out[0] = real;
  out[1] = real_literal;
  out[2] = whole;
  out[3] = whole_literal;
}

TEMPLATE_TEST_CASE("a host number becomes a small float in one rounding", "[small_floats]", f16,
                   bf16, tf32, e4m3, e5m2, ue8m0, e2m3, e3m2) {
  const ElementType type = element_type<TestType>();
  const Exact tie = (1 + value_of(type, edge_patterns(type).back())) / 2;
  const double real = std::nextafter(static_cast<double>(tie), 2);
  const i64 whole = static_cast<i64>(tie * 0x1p62L) + 1;
  const Output<TestType> out(4);
  device().launch<from_host_numbers>(units(1), real, whole, out.buffer(), real, whole);
  const std::vector<TestType> results = out.read();
  for (u32 i = 0; i < 4; ++i)
    CHECK(results[i].bits() == nearest(type, i < 2 ? Exact{real} : whole));
}

}  // namespace
}  // namespace cubist::conformance
