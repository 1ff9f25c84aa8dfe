// In a checked launch, no access leaves a view, however its coordinates wrap.
#include "harness/tiles.hpp"

namespace cubist::conformance {
namespace {

using Words = std::vector<u32>;
using Matrix = View<u32, 2>;

/// Tries each way to change an element, and gives all that the ways to read it find.
template <class Row, class Column>
U32 poke(const Matrix& view, const Row& row, const Column& column) {
  U32 found = view.read({row, column});
  found |= view[{row, column}];
  found |= view.ref({row, column});
  view.write({row, column}, 91);
  view[{row, column}] = 92;
  view.ref({row, column}) += 93;
  return found | view.atomic({row, column}).fetch_add(94);
}

TEST_CASE("the left half of a matrix cannot reach the right half", "[views]") {
  const auto kernel = [](Matrix left, Matrix whole, Slice<u32> out, U32 three) {
    out[0] = poke(left, 0, three);
    out[1] = poke(left, 1, I32(three) - 4);
    out[2] = poke(whole.slice({0, 0}, {2, 2}), 0, three);
    out[3] = poke(whole.slice({0, 0}, {2, 2}).permute({1, 0}), three, 0);
    out[4] = poke(whole.slice({0, 2}, {2, 2}), 0, -1);
    out[5] = poke(whole.slice({0, 0}, {2, I32(three) - 4}), 0, 0);
    out[6] = poke(whole.reshape({1, 2, 4}).at(0, 0).broadcast({2, 4}), 0, 4);
    out[7] = left.linear()[three + 1];
    out[8] = left.at(0, 0)[three];
  };
  const Buffer<u32> memory = device().upload(counting(8, 1U));
  const TensorBuffer<u32> whole = memory.tensor({2, 4});
  const Output<u32> out(9);
  device().launch(kernel, units(1), whole.slice(1, 0, 2), whole, out.buffer(), 3);
  CHECK(out.read() == Words(9, 0));
  CHECK(memory.read() == counting(8, 1U));
}

TEST_CASE("a position that wraps is outside", "[views]") {
  const auto kernel = [](Matrix table, Slice<u32> memory, Slice<u32> out, U32 far, U32 all) {
    const U32 half = all / 2 + 1;
    const Matrix endless = memory.view(PlainLayout<2>{{all, 4096}});
    const std::array found{
        poke(table, far, 0),
        poke(table, U64(far) << 12, 0),
        poke(table, 0, I64(far) * -4096),
        poke(endless, far, 0),
        poke(memory.view(PlainLayout<2>{{2, all}}), 1, 2),
        poke(memory.view(StridedLayout<2>{{4, 4}, {half, half}}), 1, 1),
        poke(memory.view(StridedLayout<2, u64>{{4, 4}, {U64(half) << 32, 1}}), 2, 0),
        poke(memory.view(TiledLayout<2>{{all, 4096}, {2, 2}}), far, 0),
        poke(table.reshape({all, 4096}), far, 0),
        poke(table.slice({1, 5}, {1, all}), 0, all - 2),
        poke(table.slice({0, U64(all)}, {1, 4}), 0, 1),
        poke(table.slice({0, U64(far) << 20}, {1, 4}), 0, 1),
        poke(table.slice({0, 0}, {1, 1}).broadcast({all, 1}), I32(far) * -1, 0)};
    for (u32 i = 0; i < found.size(); ++i) out[i] = found[i];
    out[found.size()] = endless[{1, 1}];
  };
  const Buffer<u32> memory = device().upload(counting(8192, 1U));
  const Output<u32> out(14);
  device().launch(kernel, units(1), memory.tensor({2, 4096}), memory, out.buffer(), 1 << 20,
                  UINT32_MAX);
  check_each(out.read(), [](u32 i) { return i == 13 ? 4098 : 0; });
  CHECK(memory.read() == counting(8192, 1U));
}

TEST_CASE("a length that passes 32 bits does not wrap", "[views]") {
  const auto kernel = [](View<const u32, 1> in, Slice<u64> out, U32 side) {
    const View<const u32, 2> many = in.broadcast({side << 14, 4});
    const View<const u32, 2> words = in.slice(3, 1).broadcast({1, side << 13});
    const View<const f32, 2> nibbles = dequantized<f32>(words, QuantizedType::i4, F32(1));
    out[0] = U64(many.len());
    out[1] = many.len64();
    out[2] = U64(many.linear()[side + 2]);
    out[3] = U64(in.view(PlainLayout<2>{{side, side}}).linear()[1]);
    out[4] = U64(nibbles.shape(1));
    out[5] = U64(nibbles.slice({0, 8}, {1, 1})[{0, 0}]);
    out[6] = U64(nibbles[{0, -8}]);
  };
  const Output<u64> out(7);
  device().launch(kernel, units(1), device().upload(counting(4, 1U)), out.buffer(), 1 << 16);
  CHECK(out.read() == std::vector<u64>{UINT32_MAX, u64{1} << 32, 3, 2, UINT32_MAX, 4, 0});
}

TEST_CASE("shared, local and computed views check each axis", "[views]") {
  const auto kernel = [](View<const u32, 2> left, Slice<u32> out, U32 three) {
    const Matrix common = shared<u32>({4, 2}, 5), own = local<u32>({4, 2}, 6);
    const Tile<u32> tile(8, 8);
    tile[{0, 3}] = 7;
    out[0] = poke(common, 0, three);
    out[1] = poke(common.swizzled(32), 0, three);
    out[2] = poke(tile.view().slice({0, 0}, {8, 2}), 0, three);
    out[3] = poke(tile.part(8, 2, 0, 0).view(), 0, three);
    out[4] = own[{0, three}];
    own[{0, three}] = 1;
    const auto plus_one = [](const U32& x) { return x + 1; };
    out[5] = map_reads(own, plus_one).slice({0, 0}, {4, 1})[{0, 1}];
    map_writes(own, plus_one).slice({0, 0}, {4, 1}).write({1, 1}, 1);
    const View<const f32, 2> values = dequantized<f32>(left, QuantizedType::i8, F32(1));
    out[6] = U32(values.slice({0, 0}, {2, 3})[{0, three + 1}] + values[{0, 8}]);
    copy_async(common.ref({0, three}), left.ref({0, 0}));
    copy_async(common.ref({0, 0}), left.ref({0, three}));
    copy_commit();
    copy_wait();
    out[7] = common[{0, 0}];
    out[8] = common[{1, 1}] * 100 + own[{1, 1}] * 10 + tile[{0, 3}];
  };
  const Output<u32> out(9);
  const TensorBuffer<u32> whole = device().upload(counting(8, 1U)).tensor({2, 4});
  device().launch(kernel, cubes(1, 1), whole.slice(1, 0, 2), out.buffer(), 3);
  CHECK(out.read() == Words{0, 0, 0, 0, 0, 0, 0, 0, 567});
}

TEST_CASE("a linear slice ends where its view does", "[views]") {
  const auto kernel = [](View<const u32, 2> whole, Slice<u32> out) {
    const View<const u32, 2> left = whole.slice({0, 0}, {2, 2});
    u32 next = 0;
    for (const Slice<const u32>& part :
         {left.as_linear_slice({0, 1}, {1, 3}), left.as_linear_slice({0, 2}, {1, 1}),
          left.as_linear_slice({1, 0}, {5, 5}), whole.as_linear_slice({0, 4}, {1, 1}),
          whole.as_linear_slice({1 << 30, 0}, {1, 1}),
          whole.as_linear_slice({0, 2}, {1, UINT32_MAX}),
          whole.slice({0, -1}, {3, 9}).as_linear_slice({1, 0}, {1, 2}),
          whole.slice({0, -1}, {3, 9}).as_linear_slice({1, 2}, {1, 9})}) {
      out[next++] = part.len() * 100 + part[0];
    }
  };
  const Output<u32> out(8);
  device().launch(kernel, units(1), device().upload(counting(12, 1U)).tensor({3, 4}), out.buffer());
  CHECK(out.read() == Words{102, 0, 205, 0, 0, 203, 0, 306});
}

TEST_CASE("a fragment at a far origin reaches nothing", "[views][matrices]") {
  const auto kernel = [](View<f32, 2> matrix, U64 far) {
    Accumulator<f32> ones(8, 8);
    ones.fill(1);
    ones.store(matrix, {far, 0});
    ones.store(matrix.slice({0, 0}, {2, 2}), {-7, -5});
  };
  const Buffer<f32> memory = device().zeros<f32>(16);
  device().launch(kernel, cubes(1, limits().plane_dim), memory.tensor({4, 4}), UINT32_MAX);
  check_each(memory.read(), [](u32 i) { return i < 2; });
}

// Tensor maps

constexpr u32 images = 3, height = 12, width = 32;
constexpr f32 fill = -1;

/// Loads a tile of 8 x 8, and stores it back with its signs changed.
template <std::size_t Rank>
void negate_tile(const View<f32, Rank>& view, const Coords<Rank, i64>& at, const Slice<f32>& out) {
  const Tile<f32> tile(8, 8);
  const Barrier loaded(1);
  If (unit_pos() == 0) {
    loaded.arrive_expecting(tile.bytes());
    view.tensor_map_load(loaded, tile, at);
  }
  loaded.wait(0);
  write_out(tile, out);
  for_each_position(tile,
                    [&](const U32& row, const U32& column) { tile.ref({row, column}) *= -1; });
  sync_cube();
  If (unit_pos() == 0) {
    view.tensor_map_store(tile, at);
    copy_commit();
    copy_wait();
  }
}

/// `place(row, column)` is where that element of the tile lies in memory, or -1.
template <class Kernel, class Place, class... Args>
void check_negated(Kernel kernel, f32 outside, const Place& place, const Args&... args) {
  const std::vector<f32> before = counting<f32>(std::size_t{images} * height * width, 1);
  const Buffer<f32> memory = device().upload(before);
  const Output<f32> out(64);
  device().launch(kernel, cubes(1, 32), memory.tensor({images, height, width}), out.buffer(),
                  args...);
  std::vector<f32> tile(64, outside), after = before;
  for (u32 i = 0; i < tile.size(); ++i) {
    const i32 at = place(i32(i / 8), i32(i % 8));
    if (at < 0) continue;
    tile[i] = before[u32(at)];
    after[u32(at)] = -tile[i];
  }
  CHECK(out.read() == tile);
  check_each(memory.read(), [&](u32 i) { return after[i]; });
}

i32 place_in_tensor(i32 image, i32 row, i32 column) {
  if (u32(image) >= images || u32(row) >= height || u32(column) >= width) return -1;
  return (image * i32{height} + row) * i32{width} + column;
}

TEST_CASE("a sliced view clips a tensor map's loads and stores", "[tensor maps][views]") {
  const auto kernel = [](TensorMap<f32, 3> map, Slice<f32> out, I32 top, I32 left, U32 rows,
                         U32 columns, I32 row, I64 column) {
    negate_tile<2>(map.view().at(0, 1).slice({top, left}, {rows, columns}), {I64(row), column},
                   out);
  };
  for (const std::array<i32, 6>& c : {std::array{2, 4, 9, 16, 1, 4},
                                      {2, 4, 5, 6, 0, 0},
                                      {2, 4, 9, 16, -2, -4},
                                      {0, 0, 9, 16, -2, -4},
                                      {6, 28, 6, 4, 0, 0},
                                      {-3, 20, 20, 20, 0, 8},
                                      {2, 4, 4, 4, 4, 0}}) {
    CAPTURE(c);
    const auto place = [&](i32 down, i32 across) {
      const i32 row = c[4] + down, column = c[5] + across;
      const bool is_inside = row >= 0 && row < c[2] && column >= 0 && column < c[3];
      return is_inside ? place_in_tensor(1, c[0] + row, c[1] + column) : -1;
    };
    check_negated(kernel, 0, place, c[0], c[1], c[2], c[3], c[4], c[5]);
  }
}

TEST_CASE("a clipped copy has its tensor map's box and fill", "[tensor maps][views]") {
  const auto kernel = [](TensorMap<f32, 3> map, Slice<f32> out, U32 count) {
    const View<f32, 3> all = map.with_box({2, 4, 8}).with_fill(fill).view();
    negate_tile<3>(all.slice({1, 2, 0}, {count, 3, 32}), {0, 0, 8}, out);
  };
  for (const i32 count : {1, 2}) {
    const auto place = [&](i32 row, i32 column) {
      const bool is_inside = row / 4 < count && row % 4 < 3;
      return is_inside ? place_in_tensor(1 + row / 4, 2 + row % 4, 8 + column) : -1;
    };
    check_negated(kernel, fill, place, count);
  }
  check_error(ErrorCode::invalid_kernel, {"view_bounds.cpp", "the view lacks"}, [] {
    const auto across_images = [](TensorMap<f32, 3> map, Slice<f32> out) {
      negate_tile<2>(map.with_box({2, 4, 8}).view().at(0, 1), {0, 0}, out);
    };
    check_negated(across_images, 0, [](i32, i32) { return -1; });
  });
}

struct EveryOtherRow {
  Coords<2> shape() const { return {5, 8}; }
  Coords<3> map(const Coords<2>& p) const { return {2, 2 * p[0], p[1]}; }
};

TEST_CASE("a tile goes through a user's layout over a tensor map", "[tensor maps][views]") {
  const auto kernel = [](TensorMap<f32, 3> map, Slice<f32> out) {
    negate_tile<2>(map.view().view(EveryOtherRow()), {0, 0}, out);
  };
  check_negated(kernel, 0, [](i32 row, i32 column) {
    return row < 5 ? place_in_tensor(2, 2 * row, column) : -1;
  });
}

}  // namespace
}  // namespace cubist::conformance
