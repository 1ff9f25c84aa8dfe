// The exact ops on bools, integers and floats.
#include "harness/op_sets.hpp"

#include <mpfr.h>

#include <algorithm>
#include <bit>
#include <cmath>

namespace cubist::conformance {
namespace {

__extension__ using Wide = __int128;
__extension__ using UnsignedWide = unsigned __int128;

/// A bit for each condition, which saves stores.
Words flags(std::initializer_list<Val<Vec<bool>>> conditions) {
  Words bits = broadcast(U64(0), conditions.begin()->width());
  for (const Val<Vec<bool>>& holds : conditions) bits = bits * 2 + cast<u64>(holds);
  return bits;
}

u64 flags(std::initializer_list<bool> conditions) {
  u64 bits = 0;
  for (const bool holds : conditions) bits = bits * 2 + (holds ? 1 : 0);
  return bits;
}

auto comparisons(const auto& a, const auto& b) {
  return flags({a == b, a != b, (a < b), a <= b, (a > b), !(a >= b)});
}

std::vector<Words> integer_ops(const Words& x, const Words& y, const Words& z) {
  using T = AnyInteger<>;
  const Val<Vec<T>> a = from_words<T>(x), b = from_words<T>(y), c = from_words<T>(z);
  return list_words(a + b, a - b, a * b, a / b, a % b, mod_floor(a, b), mul_hi(a, b),
                    saturating_add(a, b), saturating_sub(a, b), -a, abs(a), sign(a), min(a, b),
                    max(a, b), clamp(a, b, c), a << b, a >> b, rotate_left(a, b),
                    rotate_right(a, b), a & b, a | b, a ^ b, ~a, count_ones(a), count_zeros(a),
                    leading_zeros(a), trailing_zeros(a), reverse_bits(a), select(a < b, c, a),
                    comparisons(a, b));
}

std::vector<Expected> integer_results(ElementType type, const Row& row) {
  const TypeModel& model = model_of(type);
  const auto number = [&](u64 bits) { return static_cast<Wide>(value_of(type, bits)); };
  const auto is = [&](const char* op, auto result) {
    return Expected{op, type, static_cast<u64>(result) & model.mask()};
  };
  const Wide a = number(row[0]), b = number(row[1]), c = number(row[2]);
  const Wide highest = model.mask() >> (model.is_signed() ? 1 : 0);
  const Wide lowest = model.is_signed() ? -highest - 1 : 0;
  const Wide rest = b == 0 ? a : a % b;
  const UnsignedWide product = static_cast<UnsignedWide>(a) * static_cast<UnsignedWide>(b);
  const u64 bits = row[0], size = model.bits, count = row[1] % size;
  const UnsignedWide twice = UnsignedWide{bits} << size | bits;
  u64 reversed = 0;
  for (u32 i = 0; i < size; ++i) reversed = reversed * 2 + (bits >> i) % 2;
  return {is("a + b", a + b),
          is("a - b", a - b),
          is("a * b", product),
          is("a / b", b == 0 ? 0 : a / b),
          is("a % b", rest),
          is("mod_floor", b == 0 ? a : (rest + b) % b),
          is("mul_hi", product >> size),
          is("saturating_add", std::clamp(a + b, lowest, highest)),
          is("saturating_sub", std::clamp(a - b, lowest, highest)),
          is("-a", -a),
          is("abs", a < 0 ? -a : a),
          is("sign", std::clamp<Wide>(a, -1, 1)),
          is("min", std::min(a, b)),
          is("max", std::max(a, b)),
          is("clamp", std::min(std::max(a, b), c)),
          is("a << b", bits << count),
          is("a >> b", a >> count),
          is("rotate_left", twice >> (size - count)),
          is("rotate_right", twice >> count),
          is("a & b", a & b),
          is("a | b", a | b),
          is("a ^ b", a ^ b),
          is("~a", ~a),
          is("count_ones", std::popcount(bits)),
          is("count_zeros", std::popcount(bits ^ model.mask())),
          is("leading_zeros", std::countl_zero(bits) - static_cast<int>(64 - size)),
          is("trailing_zeros", std::countr_zero(bits | ~model.mask())),
          is("reverse_bits", reversed),
          is("select(a < b, c, a)", a < b ? c : a),
          {"== != < <= > !>=", ElementType::u64, comparisons(a, b)}};
}

TEMPLATE_TEST_CASE("integer ops", "[numbers]", i8, i16, i32, i64, u8, u16, u32, u64) {
  check_in_every_form({integer_ops, integer_results}, element_type<TestType>());
}

std::vector<Words> float_ops(const Words& x, const Words& y, const Words& z) {
  using T = AnyFloat<>;
  const Val<Vec<T>> a = from_words<T>(x), b = from_words<T>(y), c = from_words<T>(z);
  const auto rounded_twice = [&] {
    const StrictMath strict;
    return a * b + c;
  };
  return list_words(a + b, a - b, a * b, a / b, a % b, mod_floor(a, b), fma(a, b, c),
                    rounded_twice(), sqrt(a), -a, abs(a), sign(a), copysign(a, b), floor(a),
                    ceil(a), round(a), trunc(a), min(a, b), max(a, b), minimum(a, b), maximum(a, b),
                    clamp(a, b, c), select(a < b, c, a), comparisons(a, b),
                    flags({is_nan(a), is_inf(a)}));
}

/// Where the sum needs more bits than it gets, the last of them says so. It then rounds to a small
/// float as the true sum does.
Exact sticky_fma(double a, double b, double c) {
  mpfr_t x, y, z, sum;
  mpfr_inits2(60, x, y, z, sum, static_cast<mpfr_ptr>(nullptr));
  mpfr_set_d(x, a, MPFR_RNDN);
  mpfr_set_d(y, b, MPFR_RNDN);
  mpfr_set_d(z, c, MPFR_RNDN);
  const int excess = mpfr_fma(sum, x, y, z, MPFR_RNDN);
  mpfr_prec_round(sum, 62, MPFR_RNDN);
  if (excess > 0) mpfr_nextbelow(sum);
  if (excess < 0) mpfr_nextabove(sum);
  const Exact result = mpfr_get_ld(sum, MPFR_RNDN);
  mpfr_clears(x, y, z, sum, static_cast<mpfr_ptr>(nullptr));
  return result;
}

/// F is the type in which the arithmetic happens.
template <class F>
std::vector<Expected> float_results_in(ElementType type, const Row& row) {
  const auto number = [&](u64 bits) { return static_cast<F>(value_of(type, bits)); };
  const auto is = [&](const char* op, Exact result) {
    return Expected{op, type, nearest(type, result)};
  };
  const auto picks = [&](const char* op, F result) {
    return Expected{op, type, nearest(type, result), true};
  };
  const auto smaller = [](F x, F y) { return std::isnan(x) || x < y ? x : y; };
  const auto larger = [](F x, F y) { return std::isnan(x) || x > y ? x : y; };
  const F a = number(row[0]), b = number(row[1]), c = number(row[2]);
  const F rest =
      type == ElementType::ue8m0 ? std::fmod(a, b) : number(nearest(type, std::fmod(a, b)));
  const F floored = rest == 0 ? std::copysign(rest, b) : (rest < 0) != (b < 0) ? rest + b : rest;
  const u64 sign_bit = nearest(type, -0.0L);
  return {is("a + b", a + b),
          is("a - b", a - b),
          is("a * b", a * b),
          is("a / b", a / b),
          is("a % b", rest),
          is("mod_floor", floored),
          is("fma", model_of(type).bits == 16 ? sticky_fma(a, b, c) : std::fma(a, b, c)),
          is("a * b + c under StrictMath", number(nearest(type, a * b)) + c),
          is("sqrt", std::sqrt(a)),
          is("-a", -a),
          is("abs", std::abs(a)),
          is("sign", a > 0   ? 1
                     : a < 0 ? -1
                             : a),
          {"copysign", type, (row[0] & ~sign_bit) | (row[1] & sign_bit)},
          is("floor", std::floor(a)),
          is("ceil", std::ceil(a)),
          is("round", std::nearbyint(a)),
          is("trunc", std::trunc(a)),
          picks("min", std::isnan(a) || b < a ? b : a),
          picks("max", std::isnan(a) || b > a ? b : a),
          picks("minimum", smaller(a, b)),
          picks("maximum", larger(a, b)),
          picks("clamp", smaller(larger(a, b), c)),
          {"select(a < b, c, a)", type, a < b ? row[2] : row[0]},
          {"== != < <= > !>=", ElementType::u64, comparisons(a, b)},
          {"is_nan, is_inf", ElementType::u64, flags({std::isnan(a), std::isinf(a)})}};
}

std::vector<Expected> float_results(ElementType type, const Row& row) {
  return type == ElementType::f64 ? float_results_in<f64>(type, row)
                                  : float_results_in<f32>(type, row);
}

/// Halves, and their neighbours, up to where all floats are whole.
Patterns near_halves(ElementType type) {
  Patterns patterns;
  for (int power = 0; power < 55; ++power) {
    for (const Exact offset : {-1.5L, -0.5L, 0.0L, 0.5L}) {
      const Exact value = std::ldexp(Exact{1}, power) + offset;
      for (const Exact each : {value, -value}) add_around(patterns, type, nearest(type, each));
    }
  }
  return patterns;
}

/// Sums that lie on a tie or beside one, by as little as the type allows; and sums that cancel.
Rows hard_fma_rows(ElementType type) {
  Random random(4);
  const Exact epsilon = value_of(type, edge_patterns(type).back()) - 1;
  const Exact largest = magnitudes_of(type).back();
  const auto exponent_below = [&](int limit) {
    return static_cast<int>(random.below(static_cast<u64>(limit)));
  };
  const int range = std::ilogb(largest) - std::ilogb(magnitudes_of(type)[1]) + 1;
  const auto any_power = [&] {
    return std::ldexp(random.below(2) == 0 ? 1.0L : -1.0L,
                      std::ilogb(largest) - exponent_below(range));
  };
  Rows rows;
  const auto add = [&](Exact a, Exact b, Exact c) {
    rows.push_back({nearest(type, a), nearest(type, b), nearest(type, c)});
  };
  while (rows.size() < (testing::is_full() ? 1000000 : 40000)) {
    const Exact scale = any_power(), odd = 1 + epsilon * (2 * random.below(16) + 1);
    const Exact a = value_of(type, random_pattern(type, random));
    const Exact b = value_of(type, random_pattern(type, random));
    add(1.5L * scale, odd, any_power());                             // the product is a tie
    add(1.5L * scale, odd, std::ldexp(scale, -exponent_below(40)));  // and the addend is near
    add(scale * (1 + epsilon), epsilon / 2 * (1 - epsilon),
        scale * (random.below(2) == 0 ? odd : -odd));
    add(scale, odd * epsilon / 2, std::copysign(largest, any_power()));
    add(scale * odd, any_power(), magnitudes_of(type)[random.below(8)]);
    add(a, b, -a * b);
  }
  return rows;
}

void check_float_ops(ElementType type) {
  require_type(type);
  const OpSet ops{float_ops, float_results};
  check_in_every_form(ops, type);
  if (!is_small(type)) return check_ops(ops, type, rows_of(type, near_halves(type)));

  Patterns patterns = every_pattern(type);
  if (model_of(type).bits == 8) return check_ops(ops, type, pairs_of(patterns));
  if (type == ElementType::tf32 && !testing::is_full())
    std::erase_if(patterns, [](u64 bits) { return bits % 11 != 0; });
  check_ops(ops, type, rows_of(type, patterns));
}

TEMPLATE_TEST_CASE("float ops", "[numbers]", f32, f64, f16, bf16, tf32, e4m3, e5m2, ue8m0, e2m3,
                   e3m2) {
  check_float_ops(element_type<TestType>());
}

std::vector<Words> fma_op(const Words& a, const Words& b, const Words& c) {
  using T = AnyFloat<>;
  return list_words(fma(from_words<T>(a), from_words<T>(b), from_words<T>(c)));
}

std::vector<Expected> fma_result(ElementType type, const Row& row) {
  const auto number = [&](u32 i) { return static_cast<double>(value_of(type, row[i])); };
  return {{"fma", type, nearest(type, sticky_fma(number(0), number(1), number(2)))}};
}

TEMPLATE_TEST_CASE("fma rounds once", "[numbers]", f16, bf16) {
  const ElementType type = element_type<TestType>();
  const Rows rows = hard_fma_rows(type);
  for (const u32 width : {1U, 2U}) check_ops({fma_op, fma_result}, type, rows, width);
  check_folded({fma_op, fma_result}, type, Rows(rows.begin(), rows.begin() + 300));
}

std::vector<Words> rounded_ops(const Words& x, const Words& y, const Words& z) {
  using T = AnyFloat<>;
  const Val<Vec<T>> a = from_words<T>(x), b = from_words<T>(y), c = from_words<T>(z);
  return list_words(a / b, sqrt(a), fma(a, b, c));
}

template <class F>
std::vector<Expected> rounded_results(ElementType type, const Row& row) {
  const auto number = [&](u32 i) { return static_cast<F>(value_of(type, row[i])); };
  const F a = number(0), b = number(1), c = number(2);
  return {{"a / b", type, nearest(type, a / b)},
          {"sqrt", type, nearest(type, std::sqrt(a))},
          {"fma", type, nearest(type, std::fma(a, b, c))}};
}

// Each result lies as near to a tie as the operands' digits allow, at any size.
TEMPLATE_TEST_CASE("quotients, roots and fma round correctly beside ties", "[numbers]", f32, f64) {
  using Limits = std::numeric_limits<TestType>;
  const ElementType type = element_type<TestType>();
  require_type(type);
  Random random(6);
  const auto power = [&] {
    const u32 reach = random.below(2) == 0 ? 30 : Limits::max_exponent + Limits::digits;
    return std::ldexp(1.0L,
                      static_cast<int>(random.below(u64{2} * reach)) - static_cast<int>(reach));
  };
  const auto significand = [&] {
    const Exact steps = random.below(8);
    const Exact near_an_end =
        random.below(2) == 0 ? 1 + steps * Limits::epsilon() : 2 - steps * Limits::epsilon();
    return random.below(2) == 0 ? near_an_end : static_cast<TestType>(random.between(1, 2));
  };
  Rows rows;
  const auto add = [&](Exact a, Exact b, Exact c) {
    rows.push_back({nearest(type, a), nearest(type, b), nearest(type, c)});
  };
  while (rows.size() < (testing::is_full() ? 2000000 : 100000)) {
    const Exact tie = significand() + Limits::epsilon() / 2, scale = power();
    const Exact a = significand() * scale, b = significand() * power();
    add(tie * b * scale, random.below(2) == 0 ? b : -b, power());
    add(tie * tie * scale, significand(), -power());
    add(a, b, -a * b);
    add(a, 1.5L, random.below(2) == 0 ? power() : -power());  // half of these products are ties
    add(a, b, tie * a * b * (1U << random.below(30)));
  }
  const OpSet ops{rounded_ops, rounded_results<TestType>};
  check_ops(ops, type, rows);
  const u64 factor = nearest(type, 1 + 3 * Limits::epsilon());
  const Rows cancelling{{0, 0, nearest(type, -1 - 6 * Limits::epsilon())}};
  check_ops(ops, type, cancelling, 1, {{factor, factor, std::nullopt}});
}

std::vector<Words> bool_ops(const Words& x, const Words& y, const Words& z) {
  const Val<Vec<bool>> a = from_words<bool>(x), b = from_words<bool>(y), c = from_words<bool>(z);
  return list_words(a & b, a | b, a ^ b, a && b, a || b, !a, a == b, a != b, select(a, b, c));
}

std::vector<Expected> bool_results(ElementType type, const Row& row) {
  const auto [a, b, c] = row;
  return {{"a & b", type, a & b},        {"a | b", type, a | b},  {"a ^ b", type, a ^ b},
          {"a && b", type, a & b},       {"a || b", type, a | b}, {"!a", type, 1 - a},
          {"a == b", type, 1 - (a ^ b)}, {"a != b", type, a ^ b}, {"select", type, a == 1 ? b : c}};
}

TEST_CASE("bool ops", "[numbers]") {
  check_in_every_form({bool_ops, bool_results}, ElementType::bool_);
}

void pass_numbers(Val<AnyNumber<>> a, Bool flag, Val<AnyNumber<>> b, Slice<AnyNumber<>> out) {
  out[0] = select(flag, a, b);
  out[1] = b;
}

TEMPLATE_TEST_CASE("numbers are arguments", "[numbers]", i8, i16, i32, i64, u8, u16, u32, u64, f32,
                   f64) {
  require_type<TestType>();
  const std::vector<TestType> edges = edge_values<TestType>();
  for (u32 first = 0; first + 1 < edges.size(); ++first) {
    const Output<TestType> out(2);
    device().launch<pass_numbers>(units(1), edges[first], true, edges[first + 1], out.buffer());
    check_each(out.read(), [&](u32 i) { return edges[first + i]; });
  }
}

/// Each word of `a` and `b` is eight bytes.
std::vector<Words> dot4_ops(const Words& a, const Words& b, const Words& c) {
  const auto sums = [](const auto& x, const auto& y, const U32& sum) {
    using Unsigned = Val<Vec<u8>>;
    using Signed = Val<Vec<i8>>;
    const Unsigned p = reinterpret<Vec<u8>>(x), q = reinterpret<Vec<u8>>(y);
    return list_words(vec(dot4(p, q, sum)), vec(dot4(Signed(p), q, I32(sum))),
                      vec(dot4(p, Signed(q), I32(sum))), vec(dot4(Signed(p), Signed(q), I32(sum))));
  };
  const U32 sum(c.extract(0));
  std::vector<Words> results = sums(cast<u32>(a), cast<u32>(b), sum);
  for (const Words& result : sums(a, b, sum)) results.push_back(result);
  return results;
}

std::vector<Expected> dot4_results(ElementType /*type*/, const Row& row) {
  std::vector<Expected> results;
  for (const u32 lanes : {4U, 8U}) {
    for (u32 signs = 0; signs < 4; ++signs) {
      const auto byte = [&](u32 side, u32 lane) -> i64 {
        const auto bits = static_cast<u8>(row[side] >> (8 * lane));
        return (signs >> side) % 2 == 1 ? static_cast<i8>(bits) : bits;
      };
      u64 sum = row[2];
      for (u32 lane = 0; lane < lanes; ++lane)
        sum += static_cast<u64>(byte(0, lane) * byte(1, lane));
      const std::array names{"dot4 of u8 and u8", "dot4 of i8 and u8", "dot4 of u8 and i8",
                             "dot4 of i8 and i8"};
      results.push_back({names[signs], ElementType::u32, static_cast<u32>(sum)});
    }
  }
  return results;
}

TEST_CASE("dot4 adds the products of bytes", "[numbers]") {
  const OpSet ops{dot4_ops, dot4_results};
  const Rows extremes =
      pairs_of({0, ~u64{0}, 0x8080808080808080, 0x7f7f7f7f7f7f7f7f, 0x80ff017f7f01ff80});
  check_ops(ops, ElementType::u64, usual_rows(ElementType::u64));
  check_ops(ops, ElementType::u64, extremes);
  check_folded(ops, ElementType::u64, extremes);
}

/// Makes a word of four bf16 values, or of two f32 values, so modest that no sum is subnormal.
auto modest(const auto& word) { return (word & 0x87ff87ff87ff87ff) | 0x3800380038003800; }

std::vector<Words> dot2_ops(const Words& a, const Words& b, const Words& c) {
  const F32 sum = reinterpret<f32>(U32(modest(c).extract(0)));
  const auto total = [&](const auto& x, const auto& y) {
    return vec(dot2(reinterpret<Vec<bf16>>(x), reinterpret<Vec<bf16>>(y), sum));
  };
  return list_words(total(cast<u32>(modest(a)), cast<u32>(modest(b))), total(modest(a), modest(b)));
}

std::vector<Expected> dot2_results(ElementType /*type*/, const Row& row) {
  const auto lane = [&](u32 side, u32 i) {
    return std::bit_cast<f32>(static_cast<u32>(modest(row[side]) >> (16 * i)) << 16);
  };
  f32 sum = std::bit_cast<f32>(static_cast<u32>(modest(row[2])));
  std::vector<Expected> results;
  for (const u32 low : {0U, 2U}) {
    for (const u32 i : {low + 1, low}) sum = std::fma(lane(0, i), lane(1, i), sum);
    results.push_back({low == 0 ? "dot2 of 2 lanes" : "dot2 of 4 lanes", ElementType::f32,
                       std::bit_cast<u32>(sum)});
  }
  return results;
}

TEST_CASE("dot2 adds the products of bf16 values in order", "[numbers]") {
  const OpSet ops{dot2_ops, dot2_results};
  check_ops(ops, ElementType::u64, usual_rows(ElementType::u64));
  check_folded(ops, ElementType::u64, pairs_of({0, ~u64{0}, 0x0781'8123'0456'87ff}));
}

}  // namespace
}  // namespace cubist::conformance
