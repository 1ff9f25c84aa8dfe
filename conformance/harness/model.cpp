#include "harness/model.hpp"

#include <algorithm>
#include <bit>

namespace cubist::conformance {
namespace {

using Type = ElementType;
using Kind = TypeModel::Kind;

constexpr Exact infinity = std::numeric_limits<Exact>::infinity();
constexpr Exact nan = std::numeric_limits<Exact>::quiet_NaN();

/// The numbers are those of IEEE 754 and of the OCP's 8-bit and microscaling formats.
struct Format {
  Type type;
  int exponent_bits;
  int fraction_bits;
  Exact largest;
  bool has_infinity;
  bool has_nan;

  u32 shift() const { return type == Type::tf32 ? 13 : 0; }
  u64 sign() const { return u64{1} << (exponent_bits + fraction_bits); }
};

constexpr std::array<Format, 9> formats{{{Type::f16, 5, 10, 65504, true, true},
                                         {Type::bf16, 8, 7, 0x1.fep127, true, true},
                                         {Type::tf32, 8, 10, 0x1.ffcp127, true, true},
                                         {Type::e4m3, 4, 3, 448, false, true},
                                         {Type::e5m2, 5, 2, 57344, true, true},
                                         {Type::ue8m0, 8, 0, 0x1p127, false, true},
                                         {Type::e2m3, 2, 3, 7.5, false, false},
                                         {Type::e3m2, 3, 2, 28, false, false},
                                         {Type::e2m1x2, 2, 1, 6, false, false}}};

const Format& format_of(Type type) { return *std::ranges::find(formats, type, &Format::type); }

std::vector<Exact> list_magnitudes(const Format& format) {
  const bool is_scale = format.type == Type::ue8m0;
  const int lowest_exponent = is_scale ? -127 : 2 - (1 << (format.exponent_bits - 1));
  Exact step = std::ldexp(Exact{1}, lowest_exponent - format.fraction_bits);
  std::vector<Exact> values{is_scale ? step : 0};
  while (values.back() < format.largest) {
    if (values.back() == step * (2 << format.fraction_bits)) step *= 2;
    values.push_back(values.back() + step);
  }
  return values;
}

Exact small_value(Type type, u64 bits) {
  const Format& format = format_of(type);
  const std::vector<Exact>& values = magnitudes_of(type);
  const u64 code = (bits >> format.shift()) % format.sign();
  const bool is_infinite = code == values.size() && format.has_infinity;
  const Exact size = code < values.size() ? values[code] : is_infinite ? infinity : nan;
  return ((bits >> format.shift()) & format.sign()) != 0 ? -size : size;
}

u64 nearest_code(Type type, Exact value) {
  const std::vector<Exact>& values = magnitudes_of(type);
  const u64 last = values.size() - 1, sign = format_of(type).sign();
  const auto first_from = [&](Exact size) {
    return static_cast<u64>(std::lower_bound(values.begin(), values.end(), size) - values.begin());
  };
  if (std::isnan(value)) return format_of(type).has_nan ? sign - 1 : last;
  if (type == Type::ue8m0) return std::min(first_from(value), last);

  const Exact size = std::abs(value);
  u64 code = first_from(size);
  if (code > 0) {
    const Exact above = code <= last ? values[code] : 2 * values[last] - values[last - 1];
    const Exact tie = (values[code - 1] + above) / 2;
    if (size < tie || (size == tie && code % 2 == 1)) --code;
  }
  if (model_of(type).bits == 8) code = std::min(code, last);
  return std::signbit(value) ? code | sign : code;
}

u64 saturated(const TypeModel& model, Exact value) {
  if (std::isnan(value)) return 0;
  const auto highest = static_cast<Exact>(model.mask() >> (model.is_signed() ? 1 : 0));
  const Exact held = std::clamp(value, model.is_signed() ? -highest - 1 : 0, highest);
  return held < 0 ? static_cast<u64>(static_cast<i64>(held)) & model.mask()
                  : static_cast<u64>(held);
}

template <class F>
F combined_in(Combine how, F a, F b) {
  if (how == Combine::add) return a + b;
  if (how == Combine::mul) return a * b;
  return std::isnan(a) || (how == Combine::min ? b < a : b > a) ? b : a;
}

thread_local bool is_flushing = false;

Exact flushed(Type type, Exact value) {
  return is_flushing && std::abs(value) < least_kept(type) ? std::copysign(0.0L, value) : value;
}

}  // namespace

const TypeModel& model_of(Type type) {
  static constexpr std::array<TypeModel, 20> models{{{Type::bool_, "bool", 1, Kind::boolean},
                                                     {Type::i8, "i8", 8, Kind::signed_integer},
                                                     {Type::i16, "i16", 16, Kind::signed_integer},
                                                     {Type::i32, "i32", 32, Kind::signed_integer},
                                                     {Type::i64, "i64", 64, Kind::signed_integer},
                                                     {Type::u8, "u8", 8, Kind::unsigned_integer},
                                                     {Type::u16, "u16", 16, Kind::unsigned_integer},
                                                     {Type::u32, "u32", 32, Kind::unsigned_integer},
                                                     {Type::u64, "u64", 64, Kind::unsigned_integer},
                                                     {Type::f32, "f32", 32, Kind::real},
                                                     {Type::f64, "f64", 64, Kind::real},
                                                     {Type::f16, "f16", 16, Kind::real},
                                                     {Type::bf16, "bf16", 16, Kind::real},
                                                     {Type::tf32, "tf32", 32, Kind::real},
                                                     {Type::e4m3, "e4m3", 8, Kind::real},
                                                     {Type::e5m2, "e5m2", 8, Kind::real},
                                                     {Type::ue8m0, "ue8m0", 8, Kind::real},
                                                     {Type::e2m3, "e2m3", 8, Kind::real},
                                                     {Type::e3m2, "e3m2", 8, Kind::real},
                                                     {Type::e2m1x2, "e2m1x2", 8, Kind::real}}};
  return models.at(static_cast<std::size_t>(type) - 1);
}

const std::vector<Exact>& magnitudes_of(Type type) {
  static const auto lists = [] {
    std::array<std::vector<Exact>, 21> all;
    for (const Format& format : formats)
      all.at(static_cast<std::size_t>(format.type)) = list_magnitudes(format);
    return all;
  }();
  return lists.at(static_cast<std::size_t>(type));
}

u64 unused_bits(Type type) {
  return type == Type::tf32 ? 0x1fff : type == Type::e2m3 || type == Type::e3m2 ? 0xc0 : 0;
}

Exact least_kept(Type type) {
  if (type == Type::f64) return limits().keeps_f64_subnormals ? 0 : 0x1p-1022L;
  return limits().keeps_f32_subnormals || !model_of(type).is_float() ? 0 : 0x1p-126L;
}

Flushing::Flushing() { is_flushing = true; }
Flushing::~Flushing() { is_flushing = false; }

Exact value_of(Type type, u64 bits) {
  if (type == Type::f32) return flushed(type, std::bit_cast<f32>(static_cast<u32>(bits)));
  if (type == Type::f64) return flushed(type, std::bit_cast<f64>(bits));
  const TypeModel& model = model_of(type);
  if (model.is_float()) return flushed(type, small_value(type, bits));
  const bool is_negative = model.is_signed() && bits > model.mask() / 2;
  return is_negative ? -static_cast<Exact>(model.mask() - bits + 1) : static_cast<Exact>(bits);
}

u64 nearest(Type type, Exact value) {
  value = flushed(type, value);
  if (type == Type::bool_) return value != 0 ? 1 : 0;
  if (type == Type::f32) return std::bit_cast<u32>(static_cast<f32>(value));
  if (type == Type::f64) return std::bit_cast<u64>(static_cast<f64>(value));
  const TypeModel& model = model_of(type);
  return model.is_float() ? nearest_code(type, value) << format_of(type).shift()
                          : saturated(model, value);
}

u64 converted(Type from, u64 bits, Type to) {
  if (from == to) return bits;
  const Exact value = value_of(from, bits);
  if (model_of(from).is_float() || model_of(to).is_float() || to == Type::bool_)
    return nearest(to, value);
  return (value < 0 ? bits | ~model_of(from).mask() : bits) & model_of(to).mask();
}

u64 combined(Type type, Combine how, u64 a, u64 b) {
  const Exact x = value_of(type, a), y = value_of(type, b);
  if (type == Type::f64)
    return nearest(type, combined_in(how, static_cast<f64>(x), static_cast<f64>(y)));
  if (model_of(type).is_float())
    return nearest(type, combined_in(how, static_cast<f32>(x), static_cast<f32>(y)));
  if (how == Combine::min || how == Combine::max) return nearest(type, combined_in(how, x, y));
  return combined_in(how, a, b) & model_of(type).mask();
}

bool is_same_value(Type type, u64 a, u64 b) {
  const auto is_nan = [&](u64 bits) {
    return (bits & (~model_of(type).mask() | unused_bits(type))) == 0 &&
           std::isnan(value_of(type, bits));
  };
  return a == b || (is_nan(a) && is_nan(b));
}

std::string to_text(Type type, u64 bits) {
  return fmt::format("{:.20g} ({:#x})", value_of(type, bits & model_of(type).mask()), bits);
}

Patterns every_pattern(Type type) {
  const Format& format = format_of(type);
  Patterns patterns =
      counting<u64>(model_of(type).bits == 8 && unused_bits(type) == 0 ? 256 : 2 * format.sign());
  for (u64& pattern : patterns) pattern <<= format.shift();
  return patterns;
}

Patterns edge_patterns(Type type) {
  if (type == Type::bool_) return {0, 1};
  const TypeModel& model = model_of(type);
  const u64 all = model.mask();
  if (!model.is_float())
    return {0, all, 1, all / 2 + 1, 7, 8, all / 2, all - 7, 33, model.bits, 100};

  Patterns patterns;
  for (const Exact value : {-0.0L, 1.0L, nan, infinity, -5.5L, 0.0L, 2.0L, -1.0L, 2.5L, -infinity,
                            3.0L, -0.5L, 1e10L}) {
    patterns.push_back(nearest(type, value));
  }
  const u64 step = type == Type::tf32 ? 0x2000 : 1, sign = patterns[0];
  const int fraction_bits = is_small(type)      ? format_of(type).fraction_bits
                            : type == Type::f32 ? 23
                                                : 52;
  if (type == Type::e5m2) patterns[3] += 1;  // no cast gives its infinity
  const u64 largest = patterns[3] - (std::isinf(value_of(type, patterns[3])) ? step : 0);
  patterns.insert(patterns.begin() + 5, {step, largest | sign});
  patterns.insert(patterns.end(), {step << fraction_bits, largest, patterns[1] + step});
  return patterns;
}

void add_around(Patterns& patterns, Type type, u64 bits) {
  const u64 step = type == Type::tf32 ? 0x2000 : 1;
  for (const u64 near : {bits - step, bits, bits + step})
    patterns.push_back(near & model_of(type).mask() & ~unused_bits(type));
}

Patterns around_ties(Type from, Type small) {
  const std::vector<Exact>& values = magnitudes_of(small);
  const std::size_t last = values.size() - 1;
  Patterns patterns;
  for (std::size_t i = 0; i <= last; ++i) {
    const Exact next = i < last ? values[i + 1] : 2 * values[i] - values[i - 1];
    // ue8m0 rounds up, so its steps are at its values.
    const Exact step = small == Type::ue8m0 ? values[i] : (values[i] + next) / 2;
    if (small == Type::tf32 && !testing::is_full() && i % 11 != 0 && i != last) continue;
    if (!model_of(from).is_float() && (step < 0.5L || step > model_of(from).mask())) continue;
    for (const Exact value : {step, -step}) add_around(patterns, from, nearest(from, value));
  }
  return patterns;
}

u64 random_pattern(Type type, Random& random) {
  const TypeModel& model = model_of(type);
  if (random.below(2) == 0) return random.bits() & model.mask() & ~unused_bits(type);
  if (model.is_float())
    return nearest(type, std::ldexp(random.between(-1, 1), static_cast<int>(random.below(12))));
  const u64 size = (random.bits() & model.mask()) >> random.below(model.bits);
  return random.below(2) == 0 ? size : ~size & model.mask();
}

}  // namespace cubist::conformance
