// The numbers are small and whole, so each type holds them and every order of sums is exact.
#include "harness/tiles.hpp"

#include <algorithm>

namespace cubist::conformance {
namespace {

using E = ElementType;

struct Product {
  ElementType a, b, c;
  u32 rows, columns, depth;
  /// How the tiles are stored.
  bool is_a_transposed = false, is_b_transposed = false;
  Swizzle swizzle = Swizzle::automatic;

  bool operator==(const Product&) const = default;
};

struct Factors {
  u32 columns, depth;
  std::vector<f32> a, b;

  explicit Factors(const Product& product)
      : columns(product.columns),
        depth(product.depth),
        a(numbers(product.a, std::size_t{product.rows} * depth, 1)),
        b(numbers(product.b, std::size_t{depth} * columns, 2)) {}

  static std::vector<f32> numbers(ElementType type, std::size_t count, u64 seed) {
    if (type == E::u8) return small_numbers(count, 0, 256, seed);
    return type == E::i8 ? small_numbers(count, -128, 128, seed)
                         : small_numbers(count, -3, 4, seed);
  }

  f32 product(u32 row, u32 column) const {
    f32 sum = 0;
    for (u32 k = 0; k < depth; ++k) sum += a[row * depth + k] * b[k * columns + column];
    return sum;
  }
};

template <class T>
Tile<T> tile_from(const Slice<const f32>& in, u32 rows, u32 columns, bool is_transposed,
                  Swizzle swizzle = Swizzle::automatic) {
  const Tile<T> tile = is_transposed ? Tile<T>(columns, rows, swizzle).transposed()
                                     : Tile<T>(rows, columns, swizzle);
  read_in(tile, in);
  return tile;
}

enum class Way : u8 { plane, group, group_from_registers };

/// Gives `5 + 2 * a * b`.
template <template <u32> class Kind>
void multiply(Slice<const f32> in_a, Slice<const f32> in_b, Slice<f32> out, Product product,
              Way way, U32 twice) {
  using A = Kind<0>;
  using B = Kind<1>;
  using C = Kind<2>;
  bind_type<A>(product.a);
  bind_type<B>(product.b);
  bind_type<C>(product.c);
  const u32 rows = product.rows, columns = product.columns, depth = product.depth;
  const Tile<A> a_tile = tile_from<A>(in_a, rows, depth, product.is_a_transposed, product.swizzle);
  const Tile<B> b_tile =
      tile_from<B>(in_b, depth, columns, product.is_b_transposed, product.swizzle);
  const Tile<C> c_tile(rows, columns);

  const HeldBy holder = way == Way::plane ? HeldBy::plane : HeldBy::group;
  Accumulator<C> c(rows, columns, holder);
  FragmentA<A> a(rows, depth, holder);
  c.fill(5);
  if (way != Way::group) a.load(a_tile);
  for ([[maybe_unused]] U32 turn : range(twice)) {
    if (way == Way::group) {
      group_mma(c, a_tile, b_tile);
    } else if (way == Way::group_from_registers) {
      group_mma(c, a, b_tile);
    } else {
      FragmentB<B> b(depth, columns);
      b.load(b_tile);
      mma(c, a, b);
    }
  }
  if (way != Way::plane) group_wait();
  c.store(c_tile);
  sync_cube();
  write_out(c_tile, out);
}

void check_product(const Product& product, Way way) {
  INFO("types " << static_cast<int>(product.a) << ", " << static_cast<int>(product.b) << " and "
                << static_cast<int>(product.c) << "; " << product.rows << " x " << product.columns
                << " x " << product.depth << "; transposed " << product.is_a_transposed
                << product.is_b_transposed);
  if (!has_type(product.c)) return;
  const Factors factors(product);
  const Output<f32> out(std::size_t{product.rows} * product.columns);
  const Grid grid = cubes(1, way == Way::plane ? limits().plane_dim : group_dim);
  const Buffer<f32> a = device().upload(factors.a), b = device().upload(factors.b);
  if (product.c == E::i32) {
    device().launch<multiply<AnyInteger>>(grid, a, b, out.buffer(), product, way, 2);
  } else {
    device().launch<multiply<AnyFloat>>(grid, a, b, out.buffer(), product, way, 2);
  }
  check_each(out.read(), [&](u32 i) {
    return 5 + 2 * factors.product(i / product.columns, i % product.columns);
  });
}

/// A unit that holds a whole fragment has code for each of its products, so its are kept small.
u32 at_most(u32 size) { return limits().plane_dim < 8 ? 8 : size; }

/// The smaller depth keeps a case within the 16 KiB of shared memory that a device may have.
u32 depth_of(u32 larger, u32 smaller) {
  return limits().max_shared_bytes >= 32768 ? larger : smaller;
}

TEST_CASE("a plane multiplies each of its native shapes", "[matrices]") {
  check_product({E::f16, E::f16, E::f32, 8, 8, 8}, Way::plane);
  for (const MatrixShape& shape : limits().matrix_shapes) {
    if (shape.is_group) continue;
    check_product({shape.a, shape.b, shape.accumulator, shape.rows, shape.columns, shape.depth},
                  Way::plane);
  }
}

TEST_CASE("a plane multiplies the types that matrix units take", "[matrices]") {
  const auto [a, b] =
      GENERATE(std::pair(E::f16, E::f16), std::pair(E::bf16, E::bf16), std::pair(E::i8, E::i8),
               std::pair(E::i8, E::u8), std::pair(E::u8, E::i8), std::pair(E::u8, E::u8));
  const ElementType c = size_of(a) == 1 ? E::i32 : E::f32;
  const u32 rows = limits().plane_dim < 32 ? 8 : 16;
  check_product({a, b, c, rows, at_most(16), at_most(32 / size_of(a))}, Way::plane);
}

TEST_CASE("a plane multiplies any types and sizes", "[matrices]") {
  Product product =
      GENERATE(Product{E::f16, E::f16, E::f32, 32, 16, 32},
               Product{E::f16, E::f16, E::f16, 16, 16, 16, true, true},
               Product{E::bf16, E::bf16, E::f32, 16, 24, 16, false, true, Swizzle::none},
               Product{E::tf32, E::tf32, E::f32, 16, 16, 8, true, false},
               Product{E::e4m3, E::e5m2, E::f32, 16, 8, 32, false, true},
               Product{E::e2m3, E::f16, E::bf16, 16, 8, 16},
               Product{E::f32, E::f32, E::f32, 8, 24, 8}, Product{E::f64, E::f64, E::f64, 16, 8, 8},
               Product{E::i8, E::u8, E::i32, 16, 8, 32, false, true},
               Product{E::i16, E::i8, E::i32, 8, 8, 16});
  if (limits().plane_dim < 32) {
    product.rows = 8;
    product.depth = at_most(std::min(product.depth, 16U));
  }
  check_product(product, Way::plane);
}

TEST_CASE("a group multiplies each of its native shapes", "[matrices][groups]") {
  check_product({E::f16, E::f16, E::f32, 64, 8, 8}, Way::group);
  for (const MatrixShape& shape : limits().matrix_shapes) {
    if (!shape.is_group) continue;
    for (const Way way : {Way::group, Way::group_from_registers}) {
      check_product({shape.a, shape.b, shape.accumulator, 64, 16, 2 * shape.depth, false, true},
                    way);
    }
  }
}

TEST_CASE("a group multiplies tiles that are stored either way", "[matrices][groups]") {
  const bool is_a_transposed = GENERATE(false, true), is_b_transposed = GENERATE(false, true);
  const Swizzle swizzle = is_a_transposed ? Swizzle::bytes32 : Swizzle::automatic;
  check_product({E::bf16, E::bf16, E::f32, 64, 32, depth_of(64, 32), is_a_transposed,
                 is_b_transposed, swizzle},
                Way::group);
}

TEST_CASE("a group multiplies any types and sizes", "[matrices][groups]") {
  check_product(GENERATE(Product{E::f16, E::f16, E::f16, 64, 24, 16, false, false, Swizzle::none},
                         Product{E::f16, E::f16, E::f32, 64, 32, depth_of(128, 32), true, true},
                         Product{E::e4m3, E::e4m3, E::f32, 64, 16, 32},
                         Product{E::f32, E::f32, E::f32, 64, 8, 24},
                         Product{E::u8, E::i8, E::i32, 64, 16, 32, false, true}),
                Way::group);
  check_product({E::bf16, E::bf16, E::f32, 64, 16, 16}, Way::group_from_registers);
}

TEST_CASE("two groups multiply parts of tiles, a step ahead of their waits", "[matrices][groups]") {
  const auto kernel = [](Slice<const f32> in_a, Slice<const f32> in_b, View<f32, 2> out,
                         u32 depth) {
    const Tile<f16> a = tile_from<f16>(in_a, 128, depth, false),
                    b = tile_from<f16>(in_b, depth, 64, false, Swizzle::bytes32);
    Accumulator<f32> c(64, 32, HeldBy::group);
    for (U32 k : range(cube_count() + (depth / 16 - 2))) {
      group_mma(c, a.part(64, 16, group_pos(), k), b.part(16, 32, k, cube_pos()));
      group_wait(1);
    }
    group_wait();
    c.store(out, {64 * group_pos(), 32 * cube_pos()});
  };
  const Factors factors({E::f16, E::f16, E::f32, 128, 64, depth_of(48, 32)});
  const Output<f32> out(std::size_t{125} * 61);
  device().launch(kernel, cubes(2, 256), device().upload(factors.a), device().upload(factors.b),
                  out.buffer().tensor({125, 61}), factors.depth);
  check_each(out.read(), [&](u32 i) { return factors.product(i / 61, i % 61); });
}

TEST_CASE("parts of tiles are multiplied wherever they lie in a swizzle", "[matrices][groups]") {
  const auto kernel = [](Slice<const f32> in_a, Slice<const f32> in_b, View<f32, 2> out,
                         bool is_b_transposed, Way way, u32 half) {
    const Tile<f16> a = tile_from<f16>(in_a, 64, 2 * half, false).part(64, half, 0, cube_count());
    const Tile<f16> b = tile_from<f16>(in_b, 2 * half, 32, is_b_transposed)
                            .part(half, 8, cube_count(), 3 * cube_count());
    Accumulator<f32> c(64, 8, HeldBy::group);
    if (way == Way::group) {
      group_mma(c, a, b);
      group_wait();
    } else {
      FragmentA<f16> left(64, half, HeldBy::group);
      left.load(a);
      for (u32 k = 0; k < half / 16; ++k) {
        FragmentB<f16> right(16, 8);
        right.load(b.part(16, 8, k, 0));
        mma(c, left.part(64, 16, 0, k), right);
      }
    }
    c.store(out, {0, 0});
  };
  const auto [is_b_transposed, way] = GENERATE(
      std::pair(false, Way::group), std::pair(true, Way::group), std::pair(true, Way::plane));
  const u32 depth = depth_of(96, 64);
  const Factors factors({E::f16, E::f16, E::f32, 64, 32, depth});
  const Output<f32> out(std::size_t{64} * 8);
  device().launch(kernel, cubes(1, group_dim), device().upload(factors.a),
                  device().upload(factors.b), out.buffer().tensor({64, 8}), is_b_transposed, way,
                  depth / 2);
  check_each(out.read(), [&](u32 i) {
    f32 sum = 0;
    for (u32 k = depth / 2; k < depth; ++k)
      sum += factors.a[i / 8 * depth + k] * factors.b[k * 32 + 24 + i % 8];
    return sum;
  });
}

TEST_CASE("planes multiply ragged matrices straight from views", "[matrices]") {
  const auto kernel = [](View<const f32, 2> a, View<const f32, 2> b, View<f32, 2> out, u32 size) {
    const U32 row = size * plane_pos(), column = size * cube_pos();
    Accumulator<f32> c(size, size);
    for (U32 k : range(0, a.shape(1), size)) {
      FragmentA<f32> left(size, size);
      FragmentB<f32> right(size, size);
      left.load(a, {row, k});
      right.load(b, {k, column});
      mma(c, left.cast<f16>(), right.cast<f16>());
    }
    c.store(out, {row, column});
  };
  const Factors factors({E::f16, E::f16, E::f32, 21, 35, 19});
  const Output<f32> out(std::size_t{21} * 35);
  device().launch(
      kernel, cubes(5, 3 * limits().plane_dim), device().upload(factors.a).tensor({21, 19}),
      device().upload(factors.b).tensor({19, 35}), out.buffer().tensor({21, 35}), at_most(16));
  check_each(out.read(), [&](u32 i) { return factors.product(i / 35, i % 35); });
}

/// A plane's fragment of 16 rows, or a group's.
struct Holder {
  HeldBy by;

  bool operator==(const Holder&) const = default;
  u32 rows() const { return by == HeldBy::group ? 64 : 16; }
  Grid grid() const { return cubes(1, by == HeldBy::group ? group_dim : limits().plane_dim); }
};

template <class T, MatrixRole Role>
void count_positions(Slice<u32> out, Holder holder) {
  const auto number = [](const Val<T>& value, const U32& row, const U32& column) {
    return value + cast<T>(row + column);
  };
  Fragment<T, Role> fragment(holder.rows(), 24, holder.by);
  fragment.fill(1);
  const Fragment<T, Role> before = fragment;
  fragment = fragment.map(number);
  fragment.map(before, std::plus())
      .for_each([&](const Val<T>& value, const U32& row, const U32& column) {
        out.atomic(row * 24 + column).fetch_add(cast<u32>(value));
      });
}

TEST_CASE("each element of a fragment is visited once, with its row and its column", "[matrices]") {
  const auto check = [](Holder holder, const auto& launch) {
    const Buffer<u32> out = device().zeros<u32>(std::size_t{24} * holder.rows());
    launch(holder.grid(), out, holder);
    check_each(out.read(), [](u32 i) { return 2 + i / 24 + i % 24; });
  };
  for (const HeldBy by : {HeldBy::plane, HeldBy::group}) {
    check({by}, [](auto... all) {
      device().launch<count_positions<f32, MatrixRole::accumulator>>(all...);
    });
    check({by}, [](auto... all) { device().launch<count_positions<f16, MatrixRole::a>>(all...); });
  }
  check({HeldBy::plane},
        [](auto... all) { device().launch<count_positions<i8, MatrixRole::b>>(all...); });
}

TEST_CASE("rows are reduced to a column, which stands for all in a map", "[matrices]") {
  const auto kernel = [](View<const f32, 2> in, View<f32, 2> out, Holder holder) {
    Accumulator<f32> all(holder.rows(), 24, holder.by);
    all.load(in, {0, 0});
    all.map(all.row_max(), std::minus()).store(out, {0, 0});
    all.row_sum().store(out, {0, 24});
    all.row_min().map(all.row_max(), std::multiplies()).store(out, {0, 25});
    all.part(holder.rows(), 8, 0, 2).cast<i32>().row_sum().cast<f32>().store(out, {0, 26});
  };
  const Holder holder{GENERATE(HeldBy::plane, HeldBy::group)};
  const std::vector<f32> in = small_numbers(std::size_t{24} * holder.rows(), -99, 99, 3);
  const Output<f32> out(std::size_t{27} * holder.rows());
  device().launch(kernel, holder.grid(), device().upload(in).tensor({holder.rows(), 24}),
                  out.buffer().tensor({holder.rows(), 27}), holder);
  check_each(out.read(), [&](std::size_t i) {
    const std::span row(&in[i / 27 * 24], 24);
    const auto [least, most] = std::ranges::minmax(row);
    if (i % 27 < 24) return row[i % 27] - most;
    return i % 27 == 25 ? least * most
                        : std::accumulate(row.begin() + (i % 27 == 26 ? 16 : 0), row.end(), 0.0f);
  });
}

TEST_CASE("a product becomes a factor of the next", "[matrices]") {
  const auto kernel = [](Slice<const f32> in_a, Slice<const f32> in_b, View<f32, 2> out, u32 size) {
    FragmentA<f16> a(size, size);
    FragmentB<f16> b(size, size);
    a.load(tile_from<f16>(in_a, size, size, false));
    b.load(tile_from<f16>(in_b, size, size, false));
    Accumulator<f32> first(size, size), second(size, size);
    mma(first, a, b);
    mma(second, first.cast<f16, MatrixRole::a>(), first.cast<f16, MatrixRole::b>());
    second.store(out, {0, 0});
  };
  const u32 size = at_most(16);
  const Factors factors({E::f16, E::f16, E::f32, size, size, size});
  const Output<f32> out(std::size_t{size} * size);
  device().launch(kernel, cubes(1, limits().plane_dim), device().upload(factors.a),
                  device().upload(factors.b), out.buffer().tensor({size, size}), size);
  check_each(out.read(), [&](u32 i) {
    f32 sum = 0;
    for (u32 k = 0; k < size; ++k)
      sum += factors.product(i / size, k) * factors.product(k, i % size);
    return sum;
  });
}

template <class T>
void multiply_scaled(Slice<const f32> in_a, Slice<const f32> in_b, View<const ue8m0, 2> a_scales,
                     View<const ue8m0, 2> b_scales, View<f32, 2> out, u32 rows, u32 block) {
  FragmentA<T> a(rows, 2 * block);
  FragmentB<T> b(2 * block, 8);
  a.load(tile_from<T>(in_a, rows, 2 * block, false));
  b.load(tile_from<T>(in_b, 2 * block, 8, true));
  Accumulator<f32> c(rows, 8);
  mma_scaled(c, a, a_scales, b, b_scales, block);
  c.store(out, {0, 0});
}

TEMPLATE_TEST_CASE("each block of the depth has its own scales", "[matrices]", e4m3, i8) {
  const u32 rows = at_most(16), block = at_most(32);
  const Factors factors({E::e4m3, E::e4m3, E::f32, rows, 8, 2 * block});
  std::vector<ue8m0> scales;
  for (const f32 power : small_numbers(48, -2, 3, 4)) scales.emplace_back(std::exp2(power));
  const Buffer<ue8m0> all = device().upload(scales);
  const Output<f32> out(std::size_t{8} * rows);
  device().launch<multiply_scaled<TestType>>(
      cubes(1, limits().plane_dim), device().upload(factors.a), device().upload(factors.b),
      all.slice(0, 32).tensor({16, 2}), all.slice(32, 16).tensor({2, 8}),
      out.buffer().tensor({rows, 8}), rows, block);
  check_each(out.read(), [&](u32 i) {
    f32 sum = 0;
    for (u32 k = 0; k < 2 * block; ++k) {
      sum += factors.a[i / 8 * 2 * block + k] * scales[i / 8 * 2 + k / block] *
             factors.b[k * 8 + i % 8] * scales[32 + k / block * 8 + i % 8];
    }
    return sum;
  });
}

TEST_CASE("scales that cancel do not overflow", "[matrices]") {
  const auto kernel = [](View<const f32, 2> scales, View<f32, 2> out) {
    FragmentA<f16> a(8, 8);
    FragmentB<f16> b(8, 8);
    a.fill(1);
    b.fill(1);
    Accumulator<f32> c(8, 8);
    mma_scaled(c, a, scales.slice({0, 0}, {1, 1}).broadcast({8, 1}), b,
               scales.slice({0, 1}, {1, 1}).broadcast({1, 8}), 8);
    c.store(out, {-7, I32(-6)});
  };
  const Buffer<f32> out = device().zeros<f32>(3);
  device().launch(kernel, cubes(1, limits().plane_dim),
                  device().upload<f32>({0x1p126f, 0x1p-126f}).tensor({1, 2}), out.tensor({1, 3}));
  CHECK(out.read() == std::vector<f32>{8, 8, 0});
}

TEST_CASE("fp4 is multiplied through a quantised view", "[matrices]") {
  const auto kernel = [](View<const u8, 2> codes, View<const ue8m0, 2> scales, View<f32, 2> out,
                         u32 size) {
    const auto values = dequantized<bf16>(codes, QuantizedType::e2m1, scales, {1, 4});
    FragmentA<bf16> a(size, size);
    FragmentB<bf16> b(size, size);
    a.load(values, {0, 0});
    b.load(values.permute({1, 0}), {0, 0});
    Accumulator<f32> c(size, size);
    mma(c, a, b);
    c.store(out, {0, 0});
  };
  constexpr u32 rows = 7, depth = 8;
  std::vector<u8> codes;
  std::vector<ue8m0> scales;
  for (const f32 code : small_numbers(rows * depth / 2, 0, 256, 5)) codes.push_back(u8(code));
  for (const f32 power : small_numbers(rows * depth / 4, -2, 3, 6))
    scales.emplace_back(std::exp2(power));
  const Output<f32> out(std::size_t{rows} * rows);
  device().launch(kernel, cubes(1, limits().plane_dim), device().upload(codes).tensor({rows, 4}),
                  device().upload(scales).tensor({rows, 2}), out.buffer().tensor({rows, rows}),
                  at_most(16));
  const auto value = [&](u32 i) {
    constexpr std::array sizes{0.0f, 0.5f, 1.0f, 1.5f, 2.0f, 3.0f, 4.0f, 6.0f};
    const u32 code = codes[i / 2] >> (i % 2 * 4);
    return ((code & 8) != 0 ? -sizes.at(code & 7) : sizes.at(code & 7)) * scales[i / 4];
  };
  check_each(out.read(), [&](u32 i) {
    f32 sum = 0;
    for (u32 k = 0; k < depth; ++k)
      sum += value(i / rows * depth + k) * value(i % rows * depth + k);
    return sum;
  });
}

TEST_CASE("mistakes with tiles and fragments are caught", "[matrices]") {
  const auto check = [](std::string_view cure, auto kernel, Grid grid = cubes(1, group_dim)) {
    check_error(ErrorCode::invalid_kernel, {"matrices.cpp", cure},
                [&] { device().launch(kernel, grid, device().zeros<f32>(64).tensor({8, 8})); });
  };
  using Map = TensorMap<f32, 2>;
  check("use Swizzle::automatic", [](Map) { Tile<f32>(8, 8, Swizzle::bytes128); });
  check("empty or far too large", [](Map) { Tile<f32>(0, 8); });
  check("sizes that divide its own", [](Map) { Tile<f32>(8, 8).part(3, 8, 0, 0); });
  check("at most 16 bytes", [](Map) { Tile<f32>(8, 8).vectorized(8); });
  check("1 to 1024", [](Map) { Barrier(0); });
  check("declare it before the loop", [](Map map) {
    for (U32 i : range(map.shape(0))) Barrier(1).wait(i);
  });
  check("multiple of 8 from 24", [](Map) { set_group_registers(20); });
  check("not transposed", [](Map map) { map.store(Tile<f32>(8, 8).transposed(), {0, 0}); });
  check("does not fill a tile",
        [](Map map) { map.with_box({4, 8}).store(Tile<f32>(8, 8), {0, 0}); });
  check("use multiples of 8", [](Map) { Accumulator<f32>(8, 12); });
  check("a group holds 64 rows", [](Map) { Accumulator<f32>(32, 8, HeldBy::group); });
  check("take a part of the tile", [](Map) { Accumulator<f32>(8, 8).load(Tile<f32>(8, 16)); });
  check("declare it with that size", [](Map) { Accumulator<f32>(8, 8) = Accumulator<f32>(8, 16); });
  check("use m x k, k x n and m x n", [](Map) {
    Accumulator<f32> c(8, 8);
    mma(c, FragmentA<f32>(8, 16), FragmentB<f32>(8, 8));
  });
  check("make it with HeldBy::group", [](Map) {
    Accumulator<f32> c(64, 8);
    group_mma(c, Tile<f32>(64, 8), Tile<f32>(8, 8));
  });
  check("rebound", [](Map map) {
    Tile<f32> now(8, 8);
    const Tile<f32> next(8, 8);
    If (map.shape(0) > 1) now = next;
  });
  check("rebound", [](Map map) {
    Barrier now(1);
    const Barrier next(1);
    If (map.shape(0) > 1) now = next;
  });
  check("rebound", [](Map map) {
    const Map other = map.with_fill(1);
    If (map.shape(0) > 1) map = other;
  });
  check("permute, broadcast or reshape the tensor on the host",
        [](Map map) { map.view().permute({1, 0}).tensor_map_store(Tile<f32>(8, 8), {0, 0}); });
  check("use cubes of", [](Map) { sync_group(); }, cubes(1, 100));
  check("launch with a Grid", [](Map) { sync_group(); }, units(256));
}

}  // namespace
}  // namespace cubist::conformance
