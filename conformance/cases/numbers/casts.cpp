// `cast` and `reinterpret` between all types.
#include "harness/op_sets.hpp"

namespace cubist::conformance {
namespace {

using Type = ElementType;

/// Every type but f64, which a device may lack, and the packed one.
template <class... T>
struct TypeList {
  static constexpr std::array types{cubist::detail::scalar_of<T>()...};

  template <class From>
  static std::vector<Words> casts_of(const Val<Vec<From>>& x) {
    std::vector<Words> results = list_words(cast<T>(x)...);
    if (limits().has(Feature::float64)) results.push_back(words_of(cast<f64>(x)));
    return results;
  }
};

using Targets = TypeList<bool, i8, i16, i32, i64, u8, u16, u32, u64, f32, f16, bf16, tf32, e4m3,
                         e5m2, ue8m0, e2m3, e3m2>;

void add_casts(std::vector<Expected>& results, Type from, u64 bits) {
  for (const Type to : Targets::types) results.push_back({"cast", to, converted(from, bits, to)});
  if (limits().has(Feature::float64))
    results.push_back({"cast", Type::f64, converted(from, bits, Type::f64)});
}

template <class T>
Val<Vec<e2m1x2>> packed(const Val<Vec<T>>& low, const Val<Vec<T>>& high) {
  std::vector<Val<T>> lanes;
  for (u32 i = 0; i < low.width(); ++i) {
    lanes.push_back(low.extract(i));
    lanes.push_back(high.extract(i));
  }
  return cast<e2m1x2>(vec(lanes));
}

template <class T>
std::vector<Words> cast_ops(const Words& a, const Words& b, const Words& /*c*/) {
  std::vector<Words> results = Targets::casts_of(from_words<T>(a));
  results.push_back(words_of(packed(from_words<T>(a), from_words<T>(b))));
  return results;
}

std::vector<Expected> cast_results(Type type, const Row& row) {
  std::vector<Expected> results;
  add_casts(results, type, row[0]);
  const auto half = [&](u32 i) { return converted(type, row[i], Type::e2m1x2); };
  results.push_back({"cast of a and b", Type::e2m1x2, half(0) | half(1) << 4});
  return results;
}

/// The ends of each integer type, and values that round wrongly by way of a float in between.
Patterns hard_casts(Type type) {
  Patterns patterns = edge_patterns(type);
  if (type == Type::bool_) return patterns;
  for (const Exact size :
       {0x1p7L, 0x1p8L, 0x1p15L, 0x1p16L, 0x1p31L, 0x1p32L, 0x1p63L, 0x1p64L, 0x1p62L + 0x1p38L,
        0x1p62L + 0x1p9L, 0x1p30L + 0x1p6L, 1 + 0x1p-24L, 0x1p-150L, 0x1.ffffffp127L}) {
    for (const Exact value : {size, -size}) add_around(patterns, type, nearest(type, value));
  }
  return patterns;
}

/// Twice as many lanes must fit a vector.
std::vector<u32> packed_widths(std::vector<u32> by_default) {
  std::vector<u32> all = widths(std::move(by_default));
  std::erase(all, max_vector_width);
  return all;
}

void check_casts(Type type) {
  require_type(type);
  const OpSet ops{type == Type::bool_ ? cast_ops<bool> : cast_ops<AnyNumber<>>, cast_results};
  Rows rows = usual_rows(type), hard = rows_of(type, hard_casts(type));
  rows.insert(rows.end(), hard.begin(), hard.end());
  for (const u32 width : packed_widths({1, 2})) check_ops(ops, type, rows, width);
  Rows constants;
  for (std::size_t i = 0; i < hard.size(); ++i) {
    if (testing::is_full() || i < 8 || i % 7 == 0) constants.push_back(hard[i]);
  }
  check_folded(ops, type, constants);
  if (is_small(type) && (type != Type::tf32 || testing::is_full()))
    check_ops(ops, type, rows_of(type, every_pattern(type)));
}

TEMPLATE_TEST_CASE("casts to every type", "[casts]", bool, i8, i16, i32, i64, u8, u16, u32, u64,
                   f32, f64, f16, bf16, tf32, e4m3, e5m2, ue8m0, e2m3, e3m2) {
  check_casts(element_type<TestType>());
}

std::vector<Words> unpack_ops(const Words& a, const Words& /*b*/, const Words& /*c*/) {
  const std::vector<Words> casts = Targets::casts_of(from_words<e2m1x2>(a));
  std::vector<Words> results;
  for (u32 half = 0; half < 2; ++half) {
    for (const Words& both : casts) {
      std::vector<U64> lanes;
      for (u32 i = half; i < both.width(); i += 2) lanes.push_back(both.extract(i));
      results.push_back(vec(lanes));
    }
  }
  return results;
}

std::vector<Expected> unpack_results(Type type, const Row& row) {
  std::vector<Expected> results;
  add_casts(results, type, row[0] % 16);
  add_casts(results, type, row[0] / 16);
  return results;
}

TEST_CASE("casts to every type - e2m1x2", "[casts]") {
  const OpSet ops{unpack_ops, unpack_results};
  for (const u32 width : packed_widths({1, 2}))
    check_ops(ops, Type::e2m1x2, rows_of(Type::u8, counting<u64>(256)), width);
  check_folded(ops, Type::e2m1x2,
               rows_of(Type::u8, {0x10, 0x32, 0x54, 0x76, 0x89, 0xab, 0xcd, 0xef}));
}

template <class To>
std::vector<Words> narrow_op(const Words& a, const Words& b, const Words& /*c*/) {
  using From = AnyNumber<>;
  if constexpr (PackedType<To>) {
    return list_words(packed(from_words<From>(a), from_words<From>(b)));
  } else {
    return list_words(cast<To>(from_words<From>(a)));
  }
}

template <class To>
std::vector<Expected> narrow_result(Type from, const Row& row) {
  const Type to = element_type<To>();
  const u64 high = PackedType<To> ? converted(from, row[1], to) << 4 : 0;
  return {{"cast", to, converted(from, row[0], to) | high}};
}

void check_ties(const OpSet& ops, Type small) {
  for (const Type from : {Type::f32, Type::f64, Type::i32, Type::u32, Type::i64, Type::u64}) {
    if (!has_type(from)) continue;
    const Patterns patterns = around_ties(from, small);
    Rows rows;
    for (const u64 bits : patterns)
      rows.push_back({bits, patterns[patterns.size() - 1 - rows.size()]});
    check_ops(ops, from, rows);
    if (from == Type::f32) check_ops(ops, from, rows, 2);  // hardware converts pairs
  }
}

TEMPLATE_TEST_CASE("a cast rounds once at every tie", "[casts]", f16, bf16, tf32, e4m3, e5m2, ue8m0,
                   e2m3, e3m2, e2m1x2) {
  check_ties({narrow_op<TestType>, narrow_result<TestType>}, element_type<TestType>());
}

/// The lanes of `a`, eight bytes in all, as each of the types.
template <class... To>
std::vector<Words> reinterpreted(const auto& lanes) {
  const auto joined = [](const Words& pieces) {
    U64 whole = 0;
    for (u32 i = 0; i < pieces.width(); ++i)
      whole |= pieces.extract(i) << (i * 64 / pieces.width());
    return vec(whole);
  };
  return {joined(words_of(reinterpret<Vec<To>>(lanes)))...};
}

template <class From>
std::vector<Words> reinterpret_ops(const Words& a, const Words& /*b*/, const Words& /*c*/) {
  std::vector<U64> pieces;
  for (u32 bit = 0; bit < 64; bit += model_of(element_type<From>()).bits)
    pieces.push_back(a.extract(0) >> bit);
  const Val<Vec<From>> lanes = from_words<From>(vec(pieces));
  std::vector<Words> results = reinterpreted<i8, i16, i32, i64, u8, u16, u32, u64, f32, f16, bf16,
                                             tf32, e4m3, e5m2, ue8m0, e2m3, e3m2, e2m1x2>(lanes);
  if (limits().has(Feature::float64)) results.push_back(reinterpreted<f64>(lanes)[0]);
  return results;
}

std::vector<Expected> reinterpret_results(Type /*type*/, const Row& row) {
  return {limits().has(Feature::float64) ? 19U : 18U, Expected{"reinterpret", Type::u64, row[0]}};
}

TEST_CASE("reinterpret keeps the bits between all types, with lane 0 lowest", "[casts]") {
  const Rows signalling_nans =
      rows_of(Type::u64, {0x7ff000007f800001, 0xff817c017f800001, ~u64{0}});
  for (const auto& info : sdk::all_scalars) {
    if (info.scalar == Type::bool_ || !has_type(info.scalar)) continue;
    const OpSet ops{
        info.scalar == Type::e2m1x2 ? reinterpret_ops<e2m1x2> : reinterpret_ops<AnyNumber<>>,
        reinterpret_results};
    Rows rows = usual_rows(Type::u64);
    rows.insert(rows.end(), signalling_nans.begin(), signalling_nans.end());
    check_ops(ops, info.scalar, rows, 1, {{}, {signalling_nans[0][0]}, {signalling_nans[1][0]}});
  }
}

}  // namespace
}  // namespace cubist::conformance
