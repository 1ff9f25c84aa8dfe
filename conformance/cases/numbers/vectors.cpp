#include "harness/op_sets.hpp"

#include <algorithm>

namespace cubist::conformance {
namespace {

using Type = ElementType;

Patterns random_patterns(Type type, std::size_t count, u64 seed) {
  Random random(seed);
  Patterns patterns(count);
  for (u64& bits : patterns) bits = random_pattern(type, random);
  return patterns;
}

// Lanes

constexpr u32 lane_op_count = 8;

/// Unit `i` uses `i - 1` as a lane, so the first and the last have one that is not there.
template <class T>
void move_lanes(Slice<const Vec<u64>> in, Slice<Vec<u64>> out, Type type) {
  bind_placeholders(type);
  const U32 i = absolute_pos();
  const I32 lane = I32(i) - 1;
  const u32 width = in.width(), last = width - 1;
  const Val<Vec<T>> a = from_words<T>(in[2 * i]), b = from_words<T>(in[2 * i + 1]);

  std::vector<Val<T>> lanes;
  for (u32 k = 0; k < width; ++k) lanes.push_back(a.extract(last - k));
  Val<Vec<T>> fixed = a, varying = a;
  fixed.insert(width / 2, b.extract(0));
  varying.insert(lane, b.extract(last));
  const Cell<Vec<T>> cell(a), alias = cell;
  If (i % 2 == 0) {
    alias.insert(lane, cell.extract(last));
  } else {
    alias.insert(0, cell.extract(I64(lane)));
  }
  const Val<Vec<bool>> is_odd = in[2 * i] % 2 == 1;
  Val<Vec<bool>> is_clear = broadcast(Bool(true), width);
  is_clear.insert(lane, false);
  const Val<Vec<T>> reduced =
      select(is_clear.all(), a, select((!is_clear).any() && i % 2 == 0, b, fixed));

  u32 op = 0;
  for (const Words& result :
       list_words(vec(lanes), broadcast(a.extract(last), width), broadcast(a.extract(lane), width),
                  fixed, varying, cell.consume(), select(is_odd, a, b), reduced)) {
    out[lane_op_count * i + op++] = result;
  }
}

void check_lanes(Type type, u32 width) {
  CAPTURE(model_of(type).name, width);
  const u32 count = width + 2, last = width - 1;
  const Patterns in = random_patterns(type, std::size_t{2} * count * width, 6);
  const Output<u64> out(std::size_t{lane_op_count} * count * width);
  const auto launch = [&]<class T>(T /*lane*/) {
    device().launch<move_lanes<T>>(units(count).unchecked(), device().upload(in).vectorized(width),
                                   out.buffer().vectorized(width), type);
  };
  type == Type::bool_    ? launch(true)
  : type == Type::e2m1x2 ? launch(e2m1x2())
                         : launch(AnyNumber<>());
  check_each(out.read(), [&](u32 at) {
    const u32 k = at % width, i = at / width / lane_op_count, lane = i - 1;
    const auto a = [&](u32 which) { return which < width ? in[2 * i * width + which] : 0; };
    const auto b = [&](u32 which) { return in[(2 * i + 1) * width + which]; };
    const u64 fixed = k == width / 2 ? b(0) : a(k);
    const u64 in_cell = i % 2 == 0 ? a(k == lane ? last : k) : a(k == 0 ? lane : k);
    return std::array{a(last - k),
                      a(last),
                      a(lane),
                      fixed,
                      k == lane ? b(last) : a(k),
                      in_cell,
                      a(k) % 2 == 1 ? a(k) : b(k),
                      lane >= width ? a(k)
                      : i % 2 == 0  ? b(k)
                                    : fixed}[at / width % lane_op_count];
  });
}

TEST_CASE("lanes are made, read and replaced, at fixed and run-time places", "[vectors]") {
  const auto [type, usual_width] = GENERATE(table<Type, u32>({{Type::bool_, 4},
                                                              {Type::i8, 16},
                                                              {Type::u16, 2},
                                                              {Type::u32, 1},
                                                              {Type::i64, 2},
                                                              {Type::f32, 4},
                                                              {Type::f16, 8},
                                                              {Type::e4m3, 4},
                                                              {Type::e2m1x2, 2}}));
  for (const u32 width : widths({usual_width})) check_lanes(type, width);
}

std::vector<Words> lane_wise_ops(const Words& x, const Words& y, const Words& /*z*/) {
  const Val<Vec<AnyNumber<>>> a = from_words<AnyNumber<>>(x), b = from_words<AnyNumber<>>(y);
  return list_words(select(a < b, a * b, a - 1));
}

std::vector<Expected> lane_wise_results(Type type, const Row& row) {
  const bool is_less = value_of(type, row[0]) < value_of(type, row[1]);
  const u64 bits = is_less ? combined(type, Combine::mul, row[0], row[1])
                           : combined(type, Combine::add, row[0], converted(Type::i8, 0xff, type));
  return {{"select(a < b, a * b, a - 1)", type, bits}};
}

TEST_CASE("wide vectors work lane by lane", "[vectors]") {
  const auto [type, usual_width] = GENERATE(table<Type, u32>({{Type::u8, 64},
                                                              {Type::i16, 16},
                                                              {Type::i32, 4},
                                                              {Type::u64, 8},
                                                              {Type::f32, 64},
                                                              {Type::f16, 32},
                                                              {Type::bf16, 8},
                                                              {Type::e5m2, 4}}));
  for (const u32 width : widths({usual_width}))
    check_ops({lane_wise_ops, lane_wise_results}, type, usual_rows(type), width);
}

// Geometry

/// Each unit gives sum and dot, and for floats also magnitude and the lanes of normalize.
template <class T>
void measure(Slice<const Vec<u64>> in, Slice<u64> out, Type type, u32 results) {
  bind_placeholders(type);
  const StrictMath strict;
  const U32 i = absolute_pos();
  const Val<Vec<T>> a = from_words<T>(in[2 * i]), b = from_words<T>(in[2 * i + 1]);
  std::vector<Val<T>> scalars{a.sum(), dot(a, b)};
  if constexpr (FloatType<T>) {
    scalars.push_back(magnitude(a));
    const Val<Vec<T>> direction = normalize(a);
    for (u32 k = 0; k < a.width(); ++k) scalars.push_back(direction.extract(k));
  }
  for (u32 k = 0; k < scalars.size(); ++k)
    out[results * i + k] = words_of(vec(scalars[k])).extract(0);
}

u64 tree_sum(Type type, std::span<const u64> lanes) {
  if (lanes.size() == 1) return lanes[0];
  const std::size_t half = lanes.size() / 2;
  return combined(type, Combine::add, tree_sum(type, lanes.first(half)),
                  tree_sum(type, lanes.last(half)));
}

/// Small floats are worked on in f32.
Type working_type(Type type) { return is_small(type) ? Type::f32 : type; }

Patterns widened(Type type, std::span<const u64> lanes) {
  Patterns all;
  for (const u64 bits : lanes)
    all.push_back(is_small(type) ? converted(type, bits, Type::f32) : bits);
  return all;
}

u64 dot_of(Type type, std::span<const u64> a, std::span<const u64> b) {
  Patterns products;
  for (std::size_t k = 0; k < a.size(); ++k)
    products.push_back(combined(type, Combine::mul, a[k], b[k]));
  return tree_sum(type, products);
}

/// The magnitude and then the direction, worked out in F.
template <class F>
void add_polar(Patterns& results, Type type, std::span<const u64> lanes) {
  const Type wide = element_type<F>();
  Patterns exact;
  for (const u64 bits : lanes) exact.push_back(converted(type, bits, wide));
  const F length = std::sqrt(static_cast<F>(value_of(wide, dot_of(wide, exact, exact))));
  results.push_back(nearest(type, length));
  for (const u64 bits : exact)
    results.push_back(nearest(type, static_cast<F>(value_of(wide, bits)) / length));
}

void check_geometry(Type type, u32 width) {
  CAPTURE(model_of(type).name, width);
  constexpr std::size_t count = 200;
  const bool is_float = model_of(type).is_float();
  Patterns in = random_patterns(type, 2 * count * width, 7);
  Random random(8);
  for (std::size_t i = 0; is_float && i < in.size() / 2; ++i)
    in[i] = nearest(type, random.between(-200, 200));
  const auto model = [&] {
    Patterns all;
    for (std::size_t i = 0; i < count; ++i) {
      const auto a = std::span(in).subspan(2 * i * width, width),
                 b = std::span(in).subspan((2 * i + 1) * width, width);
      const Type wide = working_type(type);
      const Patterns left = widened(type, a), right = widened(type, b);
      for (const u64 sum : {tree_sum(wide, left), dot_of(wide, left, right)})
        all.push_back(wide == type ? sum : converted(wide, sum, type));
      if (is_float) (type == Type::f64 ? add_polar<f64> : add_polar<f32>)(all, type, a);
    }
    return all;
  };
  const Patterns expected = model(), flushed = [&] {
    const Flushing scope;
    return model();
  }();
  const Output<u64> out(expected.size());
  const auto launch = [&]<class T>(T /*lane*/) {
    device().launch<measure<T>>(units(count), device().upload(in).vectorized(width), out.buffer(),
                                type, expected.size() / count);
  };
  is_float ? launch(AnyFloat<>()) : launch(AnyInteger<>());
  const Patterns results = out.read();
  check_each(results, [&](u32 i) {
    const bool is_right =
        is_same_value(type, results[i], expected[i]) || is_same_value(type, results[i], flushed[i]);
    return is_right ? results[i] : expected[i];
  });
}

TEST_CASE("sum, dot, magnitude and normalize add as a tree", "[vectors]") {
  const auto [type, usual_width] = GENERATE(table<Type, u32>({{Type::i8, 64},
                                                              {Type::u32, 4},
                                                              {Type::i64, 2},
                                                              {Type::f32, 1},
                                                              {Type::f32, 16},
                                                              {Type::f64, 4},
                                                              {Type::f16, 8},
                                                              {Type::bf16, 2},
                                                              {Type::e4m3, 4}}));
  if (!has_type(type)) return;
  for (const u32 width : widths({usual_width})) check_geometry(type, width);
}

// Memory

constexpr u32 mover_count = 40;

/// Each unit takes the vector of the unit at the other end, through shared and local memory.
template <class T>
void mirror(Slice<const Vec<T>> in, Slice<Vec<T>> out) {
  const U32 i = unit_pos();
  const u32 width = in.width();
  // From the second lane on, so that the vectors are not aligned.
  Slice<Vec<T>> passed =
      shared<T>(mover_count * width + 1).slice(1, mover_count * width).vectorized(width);
  Slice<Vec<T>> kept = local<Vec<T>>(2, in[0]);
  kept[i % 2] = in.unchecked()[i];
  Val<Vec<T>> chosen = kept[0];
  If (i / 2 % 2 == 1) {
    chosen = kept[1];
  }
  passed[i] = chosen;
  sync_cube();
  out.unchecked()[i] = passed[mover_count - 1 - i];
}

void check_memory(Type type, u32 width, u32 offset) {
  CAPTURE(model_of(type).name, width, offset);
  const std::size_t count = std::size_t{mover_count} * width, size = (model_of(type).bits + 7) / 8;
  std::vector<u8> bytes;
  for (const u64 bits : random_patterns(type, count, 9)) {
    for (std::size_t i = 0; i < size; ++i) bytes.push_back(static_cast<u8>(bits >> (8 * i)));
  }
  const AnyBuffer in = device().alloc(type, count + offset).slice(offset, count);
  const AnyBuffer whole = device().alloc(type, count + 2 * guard_size),
                  out = whole.slice(guard_size + offset, count);
  in.bytes().write(bytes.data(), count);
  poison(whole.bytes());
  const auto launch = [&]<class T>(T /*lane*/) {
    device().launch<mirror<T>>(cubes(1, mover_count), in.vectorized(width), out.vectorized(width));
  };
  type == Type::bool_    ? launch(true)
  : type == Type::e2m1x2 ? launch(e2m1x2())
                         : launch(AnyNumber<>());
  check_guards(whole.bytes(), out.bytes());
  std::vector<u8> results(bytes.size());
  out.bytes().read(results.data(), count);
  check_each(results, [&](u32 at) {
    const std::size_t vector_size = size * width, other = mover_count - 1 - at / vector_size;
    return bytes[(other % 2 == other / 2 % 2 ? other : 0) * vector_size + at % vector_size];
  });
}

TEST_CASE("every type lives in global, shared and local memory", "[memory]") {
  for (const auto& info : sdk::all_scalars) {
    if (has_type(info.scalar)) check_memory(info.scalar, 1, 1);
  }
}

TEST_CASE("narrow vectors are moved at aligned and unaligned offsets", "[vectors]") {
  const auto [type, usual_width] = GENERATE(table<Type, u32>({{Type::bool_, 2},
                                                              {Type::u8, 16},
                                                              {Type::i16, 2},
                                                              {Type::f16, 8},
                                                              {Type::bf16, 4},
                                                              {Type::tf32, 4},
                                                              {Type::e4m3, 4},
                                                              {Type::e2m1x2, 2}}));
  for (const u32 width : widths({usual_width})) {
    for (const u32 offset : {0U, 1U, 3U, width}) check_memory(type, width, offset);
  }
}

}  // namespace
}  // namespace cubist::conformance
