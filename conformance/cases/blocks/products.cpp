// Products of blocks. The factors are small whole numbers, so every sum is exact.
#include "harness/products.hpp"

#include <cubist/blocks.hpp>
#include <cubist/kernel.hpp>

#include <algorithm>

namespace cubist::conformance {
namespace {

using namespace blocks;
using namespace products;
using Type = ElementType;

struct Left : AnyNumber<> {};
struct Right : AnyNumber<> {};
struct Sum : AnyNumber<> {};
struct Real : AnyFloat<> {};
struct Scale : AnyFloat<> {};

template <class T>
Block<T> factor(const View<const T, 2>& view, const U32& row, const U32& column, u32 rows,
                u32 columns, bool is_transposed) {
  if (is_transposed) return transpose(load(view, {column, row}, {columns, rows}));
  return load(view, {row, column}, {rows, columns});
}

void matmul(View<const Left, 2> a, View<const Right, 2> b, View<Sum, 2> c, Tiling t,
            bool transposes_a, bool transposes_b) {
  for (auto [row, column] : blocks_of(c, t)) {
    Block<Sum> sum(t.rows, t.columns);
    for (U32 k : range(0, a.shape(transposes_a ? 0 : 1), t.depth)) {
      sum += dot<Sum>(factor(a, row, k, t.rows, t.depth, transposes_a),
                      factor(b, k, column, t.depth, t.columns, transposes_b));
    }
    store(c, {row, column}, sum);
  }
}

struct Product {
  Type left, right;
  u32 rows, columns, depth;
  Tiling tiling;
  bool transposes_a = false, transposes_b = false;
  /// 0 gives each block a cube.
  u32 cube_count = 0;
};

/// Makes the steps so shallow that two of them fit in a cube's shared memory.
Tiling fitted(Tiling t, Type type) {
  const bool has_unit = std::ranges::count(limits().matrix_shapes, type, &MatrixShape::a) != 0;
  const u32 size = has_unit ? size_of(type) : std::max(size_of(type), 4U);
  while (2 * (t.rows + t.columns) * t.depth * size > limits().max_shared_bytes) t.depth /= 2;
  if (t.rows < 64 || testing::is_full()) return t;
  // Software drivers have narrow planes, and take long to compile a unit's large share of a step.
  if (limits().plane_dim == 8) t.depth = std::min(t.depth, 32U);
  return t;
}

void check_product(const Product& p) {
  const Tiling t = fitted(p.tiling, p.left);
  INFO(fmt::format("{} x {} x {} in {} and {}, by blocks of {} x {} x {}; transposed: {}, {}",
                   p.rows, p.columns, p.depth, model_of(p.left).name, model_of(p.right).name,
                   t.rows, t.columns, t.depth, p.transposes_a, p.transposes_b));
  const Matrix a(p.left, p.rows, p.depth, 1), b(p.right, p.depth, p.columns, 2);
  const Type float_sum = p.left == Type::f64 ? Type::f64 : Type::f32;
  const Result c(model_of(p.left).is_float() ? float_sum : Type::i32, p.rows, p.columns);
  const Grid grid =
      p.cube_count == 0 ? grid_of({p.rows, p.columns}, t) : Grid{.cube_count = {p.cube_count}};
  device().launch<matmul>(grid, a.upload(p.transposes_a), b.upload(p.transposes_b), c.tensor(), t,
                          p.transposes_a, p.transposes_b);
  c.check([&](u32 i, u32 j) { return product_at(a, b, i, j); });
}

/// First in the layout that every matrix unit takes, and then with odd sizes everywhere.
void check_types(Type left, Type right) {
  check_product({left, right, 64, 64, 128, {64, 64, 64}, false, true});
  check_product({left, right, 19, 13, 23, {10, 7, 5}, true, false});
}

TEST_CASE("dot of blocks in f16, bf16 and tf32", "[blocks]") {
  const Type type = GENERATE(Type::f16, Type::bf16, Type::tf32);
  check_types(type, type);
}

TEST_CASE("dot of blocks in 8-bit floats", "[blocks]") {
  check_types(Type::e4m3, Type::e4m3);
  check_types(Type::e5m2, Type::e5m2);
  check_product({Type::e4m3, Type::e5m2, 64, 32, 64, {64, 32, 32}});
}

TEST_CASE("dot of blocks in 8-bit integers", "[blocks]") {
  check_types(Type::i8, Type::i8);
  check_types(Type::u8, Type::u8);
  check_product({Type::u8, Type::i8, 64, 32, 64, {64, 32, 32}});
}

/// The sums are exact only if each factor keeps all its bits.
void check_precision(Type type, f32 large) {
  Matrix a(type, 16, 16, 1), b(type, 16, 16, 2);
  for (f32& value : a.values) value += large;
  if (type == Type::f64) {
    for (f32& value : b.values) value += large;
  }
  const Result c(type, 16, 16);
  device().launch<matmul>({.cube_count = {1}}, a.upload(), b.upload(), c.tensor(),
                          Tiling{16, 16, 16}, false, false);
  c.check([&](u32 i, u32 j) { return product_at(a, b, i, j); });
}

TEST_CASE("dot of blocks in f32", "[blocks]") {
  check_types(Type::f32, Type::f32);
  check_precision(Type::f32, 0x1p17f);
}

TEST_CASE("dot of blocks in f64", "[blocks]") {
  require_type<f64>();
  check_types(Type::f64, Type::f64);
  check_precision(Type::f64, 0x1p23f);
}

TEST_CASE("dot of blocks with either factor transposed", "[blocks]") {
  const bool transposes_a = GENERATE(false, true), transposes_b = GENERATE(false, true);
  check_product({Type::bf16, Type::bf16, 72, 56, 40, {64, 64, 32}, transposes_a, transposes_b});
}

TEST_CASE("dot of blocks whose tensors have odd sizes", "[blocks]") {
  check_product({Type::f16, Type::f16, 65, 31, 67, {64, 32, 32}});
  check_product({Type::f32, Type::f32, 3, 1, 50, {1, 1, 32}});
  check_product({Type::bf16, Type::bf16, 1, 40, 1, {16, 16, 16}});
}

TEST_CASE("dot of large blocks, with more steps than stages", "[blocks]") {
  check_product({Type::bf16, Type::bf16, 128, 128, 80, {128, 128, 16, 3}});
  // The one cube takes both blocks, and the second starts in the middle of the ring.
  check_product({Type::f16, Type::f16, 72, 64, 152, {64, 64, 32, 2}, false, true, 1});
  // There are fewer steps than stages, and more cubes than blocks.
  check_product({Type::f16, Type::f16, 64, 64, 32, {64, 64, 32, 4}, false, false, 3});
}

void scaled_product(View<const Left, 2> a, View<const Scale, 2> a_scales, View<const Left, 2> b,
                    View<const Scale, 2> b_scales, View<f32, 2> c, Tiling t, u32 groups,
                    u32 scale_columns) {
  hint(t);
  store(c, {0, 0},
        dot_scaled(load(a, {0, 0}, {t.rows, t.depth}), load(a_scales, {0, 0}, {t.rows, groups}),
                   load(b, {0, 0}, {t.depth, t.columns}),
                   load(b_scales, {0, 0}, {groups, scale_columns})));
}

void check_scaled(Type type, Type scale_type, Tiling t, u32 groups, u32 scale_columns) {
  CAPTURE(model_of(type).name, groups, scale_columns);
  const Matrix a(type, t.rows, t.depth, 1), b(type, t.depth, t.columns, 2);
  Matrix a_scales(scale_type, t.rows, groups, 3), b_scales(scale_type, groups, scale_columns, 4);
  for (Matrix* scales : {&a_scales, &b_scales}) {
    for (f32& scale : scales->values) scale = std::exp2(std::trunc(scale / 3));
  }
  const Result c(Type::f32, t.rows, t.columns);
  device().launch<scaled_product>({.cube_count = {1}}, a.upload(), a_scales.upload(), b.upload(),
                                  b_scales.upload(), c.tensor(), t, groups, scale_columns);
  const u32 depth = t.depth / groups;
  c.check([&](u32 i, u32 j) {
    f64 sum = 0;
    for (u32 g = 0; g < groups; ++g) {
      sum += product_at(a, b, i, j, g * depth, (g + 1) * depth) * a_scales(i, g) *
             b_scales(g, j % scale_columns);
    }
    return sum;
  });
}

TEST_CASE("dot_scaled has a scale for each part of the depth", "[blocks]") {
  check_scaled(Type::e4m3, Type::ue8m0, fitted({64, 32, 64}, Type::e4m3), 2, 32);
  check_scaled(Type::i8, Type::f32, {16, 16, 32}, 1, 1);
  check_scaled(Type::bf16, Type::f16, {5, 7, 9}, 3, 1);
}

void quantized_matmul(View<const bf16, 2> a, View<const u32, 2> packed, View<const f32, 2> scales,
                      View<f32, 2> c, Tiling t) {
  const View<const bf16, 2> b = dequantized<bf16>(packed, QuantizedType::i4, scales, {1, 32});
  for (auto [row, column] : blocks_of(c, t)) {
    Block<f32> sum(t.rows, t.columns);
    for (U32 k : range(0, a.shape(1), t.depth)) {
      sum += dot(load(a, {row, k}, {t.rows, t.depth}),
                 transpose(load(b, {column, k}, {t.columns, t.depth})));
    }
    store(c, {row, column}, sum);
  }
}

TEST_CASE("dot of blocks takes a factor from a quantised view", "[blocks]") {
  constexpr u32 rows = 50, columns = 40, depth = 96;
  const Matrix a(Type::bf16, rows, depth, 1), scales(Type::f32, columns, depth / 32, 3);
  Matrix b(Type::bf16, depth, columns, 2);
  std::vector<u32> words(columns * depth / 8);
  for (u32 i = 0; i < columns * depth; ++i) {
    const u32 column = i / depth, k = i % depth;
    f32& value = b.values[k * columns + column];
    words[i / 8] |= (static_cast<u32>(static_cast<i32>(value)) & 15) << i % 8 * 4;
    value *= static_cast<f32>(scales(column, k / 32));
  }
  // Hopper gives the larger blocks a second loader.
  const bool is_large = GENERATE(false, true) && limits().max_shared_bytes >= 48 << 10;
  const Tiling tiling = is_large ? Tiling{128, 128, 32} : fitted({64, 64, 32}, Type::f16);
  const Result c(Type::f32, rows, columns);
  device().launch<quantized_matmul>({.cube_count = {1}}, a.upload(),
                                    device().upload(words).tensor({columns, depth / 8}),
                                    scales.upload(), c.tensor(), tiling);
  c.check([&](u32 i, u32 j) { return product_at(a, b, i, j); });
}

/// Each step loads what the step before has stored, so no load may be moved ahead.
void multiply_in_place(View<const f16, 2> in, View<const f16, 2> b, View<f16, 2> out, U32 steps,
                       Tiling t) {
  hint(t);
  for (U32 step : range(steps)) {
    const Block<f32> product =
        dot(load(in, {step * t.rows, 0}, {t.rows, t.depth}), load(b, {0, 0}, {t.depth, t.columns}));
    store(out, {(step + 1) * t.rows, 0}, cast<f16>(cast<i32>(product) % 5));
  }
}

TEST_CASE("dot of blocks sees what an earlier step stored to its factor", "[blocks]") {
  constexpr u32 steps = 3, rows = 64 * (steps + 1);
  Matrix x(Type::f16, rows, 32, 1);
  const Matrix b(Type::f16, 32, 32, 2);
  const Result out(Type::f16, rows, 32);
  out.tensor().buffer().copy_from(x.upload().buffer());
  device().launch<multiply_in_place>({.cube_count = {1}}, out.tensor(), b.upload(), out.tensor(),
                                     steps, Tiling{64, 32, 32});
  for (u32 i = 64 * 32; i < x.values.size(); ++i)
    x.values[i] = static_cast<f32>(std::fmod(product_at(x, b, i / 32 - 64, i % 32), 5));
  out.check(x);
}

TEST_CASE("a block kernel is saved as text on one device, and runs on another", "[blocks][saved]") {
  const Matrix a(Type::f16, 72, 48, 1), b(Type::f16, 48, 40, 2);
  const Result c(Type::f32, 72, 40);
  const Device tracer = Device::open("reference:0");
  const TensorBuffer<f16> factors = tracer.zeros<f16>(256).tensor({16, 16});
  const Kernel traced = Kernel::trace<matmul>(tracer, {.cube_count = {1}}, factors, factors,
                                              tracer.zeros<f32>(256).tensor({16, 16}),
                                              Tiling{64, 32, 16, 2}, false, false);
  const Kernel loaded = Kernel::parse(traced.text());
  CHECK(loaded == traced);
  loaded.launch(device(), {.cube_count = {3}}, {a.upload(), b.upload(), c.tensor()});
  c.check([&](u32 i, u32 j) { return product_at(a, b, i, j); });
}

void causal_attention(View<const Real, 2> q, View<const Real, 2> k, View<const Real, 2> v,
                      View<f32, 2> out, F32 scale, Tiling t) {
  constexpr f32 hidden = -std::numeric_limits<f32>::infinity();
  for (auto [first, column] : blocks_of(out, t)) {
    const Block<Real> queries = load(q, {first, 0}, {t.rows, t.columns});
    Block<f32> top(t.rows, 1, hidden), total(t.rows, 1), sum(t.rows, t.columns);
    for (U32 key : range(0, min(first + t.rows, k.shape(0)), t.depth)) {
      const Block<Real> keys = load(k, {key, 0}, {t.depth, t.columns});
      const Block<bool> is_seen = column_numbers(t.depth) + key <= row_numbers(t.rows) + first;
      const Block<f32> scores = select(is_seen, dot(queries, transpose(keys)) * scale, hidden);
      const Block<f32> new_top = max(top, row_max(scores));
      const Block<f32> weights = exp2(scores - new_top), shrink = exp2(top - new_top);
      total = total * shrink + row_sum(weights);
      sum = sum * shrink + dot(cast<Real>(weights), load(v, {key, 0}, {t.depth, t.columns}));
      top = new_top;
    }
    store(out, {first, 0}, sum / total);
  }
}

/// `rounding` is the relative error of a weight in the type.
void check_attention(Type type, f64 rounding, u32 length, u32 head_size, const Tiling& tiling) {
  CAPTURE(model_of(type).name);
  constexpr f64 scale = 1.0 / 16, largest_value = 4;
  const Matrix q(type, length, head_size, 1), k(type, head_size, length, 2);
  const Matrix v(type, length, head_size, 3);
  const Result out(Type::f32, length, head_size);
  device().launch<causal_attention>(grid_of({length, head_size}, tiling), q.upload(),
                                    k.upload(true), v.upload(), out.tensor(), scale, tiling);
  const std::vector<f64> found = out.read();
  // The second term allows for the sums and the exponentials in f32.
  const f64 tolerance = largest_value * (rounding + 0x1p-18);
  std::vector<f64> expected;
  for (u32 i = 0; i < length; ++i) {
    std::vector<f64> weights;
    for (u32 key = 0; key <= i; ++key)
      weights.push_back(std::exp2(product_at(q, k, i, key) * scale));
    const f64 total = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (u32 j = 0; j < head_size; ++j) {
      f64 sum = 0;
      for (u32 key = 0; key <= i; ++key) sum += weights[key] * v(key, j);
      expected.push_back(sum / total);
    }
  }
  check_each(found, [&](u32 i) {
    return std::abs(found[i] - expected[i]) <= tolerance ? found[i] : expected[i];
  });
}

TEST_CASE("flash attention on blocks", "[blocks]") {
  check_attention(Type::f16, 0x1p-11, 100, 32, fitted({64, 32, 32}, Type::f16));
  check_attention(Type::f32, 0, 21, 6, {8, 6, 5});
}

void transposed_product(View<const f16, 2> a, View<f32, 2> out) {
  const Block<f16> factor = load(a, {0, 0}, {64, 16});
  store(out, {0, 0}, transpose(dot(factor, transpose(load(a, {0, 0}, {32, 16})))));
}

TEST_CASE("a product's result is transposed as it is", "[blocks]") {
  const TensorBuffer<f32> out = device().zeros<f32>(32UL * 64).tensor({32, 64});
  device().launch<transposed_product>(
      Grid{.cube_count = {1}}, device().upload(std::vector<f16>(64UL * 16, 1)).tensor({64, 16}),
      out);
  CHECK(out.read() == std::vector<f32>(out.size(), 16));
}

}  // namespace
}  // namespace cubist::conformance
