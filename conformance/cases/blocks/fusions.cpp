// Products whose loops do more than multiply, and whose blocks overhang their views unevenly.
#include "harness/products.hpp"

#include <cubist/blocks.hpp>

namespace cubist::conformance {
namespace {

using namespace blocks;
using namespace products;
using Type = ElementType;

struct Number : AnyNumber<> {};
using Halves = View<const f16, 2>;

constexpr Tiling small{.rows = 64, .columns = 32, .depth = 32};

void centred_product(Halves x, Halves gains, Halves w, View<f32, 2> out, Tiling t) {
  for (auto [row, column] : blocks_of(out, t)) {
    const Block<f32> centres = cast<f32>(load(x, {row, 0}, {t.rows, 1}));
    Block<f32> sum(t.rows, t.columns), total(t.rows, 1);
    for (U32 k : range(0, x.shape(1), t.depth)) {
      const Block<f32> inputs = cast<f32>(load(x, {row, k}, {t.rows, t.depth}));
      const Block<f32> scaled = (inputs - centres) * cast<f32>(load(gains, {0, k}, {1, t.depth}));
      total += row_sum(inputs);
      sum += dot(cast<f16>(scaled), load(w, {k, column}, {t.depth, t.columns}));
    }
    store(out, {row, column}, sum + total);
  }
}

TEST_CASE("a factor is computed from several loads in each step", "[blocks]") {
  const Matrix x(Type::f16, 70, 168, 1), gains(Type::f16, 1, 168, 2), w(Type::f16, 168, 40, 3);
  const Result out(Type::f32, 70, 40);
  device().launch<centred_product>(grid_of({70, 40}, small), x.upload(), gains.upload(), w.upload(),
                                   out.tensor(), small);
  out.check([&](u32 i, u32 j) {
    f64 sum = 0;
    for (u32 k = 0; k < x.columns; ++k)
      sum += (x(i, k) - x(i, 0)) * gains(0, k) * w(k, j) + x(i, k);
    return sum;
  });
}

void biased_layers(Halves x, Halves first, Halves bias, Halves second, View<f32, 2> out, Tiling t) {
  for (auto [row, column] : blocks_of(out, t)) {
    const Block<f16> inputs = load(x, {row, 0}, {t.rows, 16});
    Block<f32> sum(t.rows, t.columns);
    for (U32 k : range(0, first.shape(1), t.depth)) {
      const Block<f32> hidden = 2 * dot(inputs, load(first, {0, k}, {16, t.depth})) +
                                cast<f32>(load(bias, {row, k}, {t.rows, t.depth}));
      sum += dot(cast<f16>(max(hidden, 0)), load(second, {k, column}, {t.depth, t.columns}));
    }
    store(out, {row, column}, sum);
  }
}

TEST_CASE("a block is loaded between two products", "[blocks]") {
  const Matrix x(Type::f16, 70, 16, 1), first(Type::f16, 16, 168, 2), bias(Type::f16, 70, 168, 3),
      second(Type::f16, 168, 24, 4);
  const Result out(Type::f32, 70, 24);
  device().launch<biased_layers>(grid_of({70, 24}, small), x.upload(), first.upload(),
                                 bias.upload(), second.upload(), out.tensor(), small);
  out.check([&](u32 i, u32 j) {
    f64 sum = 0;
    for (u32 k = 0; k < first.columns; ++k)
      sum += std::max(2 * product_at(x, first, i, k) + bias(i, k), 0.0) * second(k, j);
    return sum;
  });
}

void two_products(Halves x, Halves wide, Halves narrow, View<f32, 2> out, Tiling t) {
  for (auto [row, column] : blocks_of(out, t)) {
    Block<f32> sum(t.rows, t.columns, 1), other(t.rows, 16);
    for (U32 k : range(0, x.shape(1), t.depth)) {
      const Block<f16> inputs = load(x, {row, k}, {t.rows, t.depth});
      sum += dot(inputs, load(wide, {k, column}, {t.depth, t.columns}));
      other += dot(inputs, load(narrow, {k, 0}, {t.depth, 16}));
    }
    store(out, {row, column}, sum - row_max(other));
  }
}

TEST_CASE("two products share their first factor", "[blocks]") {
  const Matrix x(Type::f16, 70, 72, 1), wide(Type::f16, 72, 40, 2), narrow(Type::f16, 72, 16, 3);
  const Result out(Type::f32, 70, 40);
  device().launch<two_products>(grid_of({70, 40}, small), x.upload(), wide.upload(),
                                narrow.upload(), out.tensor(), small);
  out.check([&](u32 i, u32 j) {
    f64 highest = product_at(x, narrow, i, 0);
    for (u32 n = 1; n < narrow.columns; ++n)
      highest = std::max(highest, product_at(x, narrow, i, n));
    return 1 + product_at(x, wide, i, j) - highest;
  });
}

/// A filter of 2 x 3 slides over the rows and the columns of `x`. The result's channels are `w`'s
/// columns.
void nested_taps(Halves x, Halves w, U32 channels, View<f32, 2> out, Tiling t) {
  for (auto [row, column] : blocks_of(out, t)) {
    Block<f32> sum(t.rows, t.columns, 1);
    for (U32 i : range(2)) {
      for (U32 j : range(3)) {
        for (U32 k : range(0, channels, t.depth)) {
          sum += dot(load(x, {row + i - 1, k + 16 * j}, {t.rows, t.depth}),
                     load(w, {k + 8 * (3 * i + j), column}, {t.depth, t.columns}));
        }
      }
    }
    store(out, {row, column}, sum);
  }
}

TEST_CASE("a product's steps come from nested loops, of which one may be empty", "[blocks]") {
  const u32 channels = GENERATE(0U, 32U, 96U);
  const Matrix x(Type::f16, 70, 128, 1), w(Type::f16, 136, 40, 2);
  const Result out(Type::f32, 70, 40);
  device().launch<nested_taps>(grid_of({70, 40}, small), x.upload(), w.upload(), channels,
                               out.tensor(), small);
  out.check([&](u32 row, u32 column) {
    f64 sum = 1;
    for (u32 tap = row == 0 ? 3 : 0; tap < 6; ++tap) {
      for (u32 k = 0; k < channels; ++k)
        sum += x(row + tap / 3 - 1, k + 16 * (tap % 3)) * w(k + 8 * tap, column);
    }
    return sum;
  });
}

/// Each half of the sums is mixed with the other. The second half of the result starts `gap` after
/// the first.
void mixed_halves(Halves x, Halves w, Halves gains, View<f32, 2> out, View<f32, 2> plain, u32 gap) {
  const U32 row = 64 * cube_pos();
  Block<f32> sum(64, 64);
  for (U32 k : range(0, x.shape(1), 16))
    sum += dot(load(x, {row, k}, {64, 16}), load(w, {k, 0}, {16, 64}));
  const Block<f32> low = sum.part(64, 32, 0, 0), high = sum.part(64, 32, 0, 1);
  const Block<f32> gain = cast<f32>(load(gains, {row, 0}, {64, 32}));
  store(out, {row, 0}, low * gain - high);
  store(plain, {row, 0}, high);
  store(out, {row, gap}, high * gain + low);
}

TEST_CASE("parts of a product are stored in turn, and a later store wins", "[blocks]") {
  const u32 gap = GENERATE(32U, 24U);
  const Matrix x(Type::f16, 70, 72, 1), w(Type::f16, 72, 64, 2), gains(Type::f16, 70, 32, 3);
  const Result out(Type::f32, 70, gap + 32), plain(Type::f32, 70, 24);
  device().launch<mixed_halves>(Grid{.cube_count = {2}}, x.upload(), w.upload(), gains.upload(),
                                out.tensor(), plain.tensor(), gap);
  plain.check([&](u32 i, u32 j) { return product_at(x, w, i, 32 + j); });
  out.check([&](u32 i, u32 column) {
    const u32 j = column < gap ? column : column - gap;
    const f64 low = product_at(x, w, i, j), high = product_at(x, w, i, 32 + j);
    return column < gap ? low * gains(i, j) - high : high * gains(i, j) + low;
  });
}

void wide_and_narrow(Halves x, Halves w, View<i64, 2> wide, View<u8, 2> is_positive) {
  const Block<f32> sum = dot(load(x, {0, 0}, {64, 16}), load(w, {0, 0}, {16, 64}));
  store(wide, {0, 0}, cast<i64>(sum));
  store(is_positive, {0, 0}, cast<u8>(sum > 0));
}

TEST_CASE("a product is stored in types of very different widths", "[blocks]") {
  const Matrix x(Type::f16, 60, 16, 1), w(Type::f16, 16, 48, 2);
  const Result wide(Type::i64, 60, 48), is_positive(Type::u8, 60, 48);
  device().launch<wide_and_narrow>(Grid{.cube_count = {1}}, x.upload(), w.upload(), wide.tensor(),
                                   is_positive.tensor());
  wide.check([&](u32 i, u32 j) { return product_at(x, w, i, j); });
  is_positive.check([&](u32 i, u32 j) { return product_at(x, w, i, j) > 0 ? 1 : 0; });
}

/// The factors' blocks start `back` before those of the result, which may be before their views.
void shifted_product(View<const Number, 2> a, View<const Number, 2> b, View<f32, 2> out, U32 back,
                     Tiling t) {
  for (auto [row, column] : blocks_of(out, t)) {
    Block<f32> sum(t.rows, t.columns);
    for (U32 k : range(0, 2 * t.depth, t.depth)) {
      sum += dot<f32>(load(a, {row - back, k - back}, {t.rows, t.depth}),
                      load(b, {k - back, column}, {t.depth, t.columns}));
    }
    store(out, {row, column}, sum);
  }
}

TEST_CASE("the factors and the result of a product end at different places", "[blocks]") {
  const Type type = GENERATE(Type::f32, Type::i8);
  constexpr Tiling t{.rows = 16, .columns = 128, .depth = 16};
  for (const auto& [back, a_depth, b_depth] :
       {std::array{0U, 21U, 21U}, {0U, 19U, 27U}, {0U, 27U, 19U}, {3U, 21U, 21U}}) {
    CAPTURE(back, a_depth, b_depth);
    const Matrix a(type, 20, a_depth, 1), b(type, b_depth, 135, 2);
    const Result out(Type::f32, 39, 150);
    device().launch<shifted_product>(grid_of({39, 150}, t), a.upload(), b.upload(), out.tensor(),
                                     back, t);
    out.check([&, shift = back](u32 i, u32 j) {
      return i - shift < a.rows && j < b.columns ? product_at(a, b, i - shift, j, 0, b.rows) : 0;
    });
  }
}

/// Each step stores fewer rows than the next, of sums that the loop carries.
void growing_stores(View<const f32, 2> a, View<f32, 2> out) {
  Block<f32> sum(32, 16);
  for (U32 step : range(3)) {
    store(out.slice({0, 0}, {1 + 14 * step, 48}), {0, 16 * step}, sum);
    sum += dot(load(a, {0, 0}, {32, 16}), load(a, {0, 0}, {16, 16}));
  }
}

TEST_CASE("a product has the rows that only a later step stores", "[blocks]") {
  const Matrix a(Type::f32, 32, 16, 1);
  const TensorBuffer<f32> out = device().zeros<f32>(32UL * 48).tensor({32, 48});
  device().launch<growing_stores>(Grid{.cube_count = {1}}, a.upload(), out);
  std::vector<f32> found = out.read();
  for (f32& value : found) value += 0.0f;
  check_each(found, [&](u32 i) {
    const u32 row = i / 48, step = i % 48 / 16;
    return static_cast<f32>(row <= 14 * step ? step * product_at(a, a, row, i % 16) : 0) + 0.0f;
  });
}

/// Row i has the elements of two runs that start at 3 * i and 40 further on.
struct Windows {
  Slice<const f32> signal;

  static Coords<2> shape() { return {21, 10}; }
  F32 read(const Coords<2>& at) const {
    return signal.unchecked()[3 * at[0] + at[1] / 5 * 40 + at[1] % 5];
  }
};

void window_product(Slice<const f32> signal, View<const f32, 2> b, View<f32, 2> out) {
  store(out, {0, 0},
        dot(load(virtual_view<const f32>(Windows{signal}), {0, 0}, {32, 16}),
            load(b, {0, 0}, {16, 16})));
}

TEST_CASE("a factor's rows are windows of one signal", "[blocks]") {
  const Matrix signal(Type::f32, 1, 105, 1), b(Type::f32, 10, 16, 2);
  const Result out(Type::f32, 21, 16);
  device().launch<window_product>(Grid{.cube_count = {1}}, device().upload(signal.values),
                                  b.upload(), out.tensor());
  out.check([&](u32 i, u32 j) {
    f64 sum = 0;
    for (u32 k = 0; k < b.rows; ++k) sum += signal(0, 3 * i + k / 5 * 40 + k % 5) * b(k, j);
    return sum;
  });
}

}  // namespace
}  // namespace cubist::conformance
