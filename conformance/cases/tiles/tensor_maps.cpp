#include "harness/tiles.hpp"

namespace cubist::conformance {
namespace {

using Any = AnyNumber<0>;

/// Each type holds it.
f32 value_at(u64 index) { return static_cast<f32>(1 + index * 7 % 101); }

/// Has `value_at` of each element's place in row-major order.
AnyTensorBuffer filled(const AnyTensorBuffer& tensor) {
  const auto kernel = [](Tensor<Any> to) {
    to.linear().write(absolute_pos(), cast<Any>(1 + absolute_pos() * 7 % 101));
  };
  device().launch(kernel, units(tensor.size()), tensor);
  return tensor;
}

/// The element at a position, which may lie outside.
f32 value_in(const Dims& shape, const std::vector<i64>& at, f32 outside = 0) {
  u64 index = 0;
  for (u32 axis = 0; axis < shape.size(); ++axis) {
    if (static_cast<u64>(at[axis]) >= shape[axis]) return outside;
    index = index * shape[axis] + static_cast<u64>(at[axis]);
  }
  return value_at(index);
}

/// One unit starts the load, and all write out what it brings.
template <class T, class Load>
void load_and_write_out(const Tile<T>& tile, const Slice<f32>& out, const Load& load) {
  const Barrier loaded(1);
  If (unit_pos() == 0) {
    loaded.arrive_expecting(tile.bytes());
    load(loaded);
  }
  loaded.wait(0);
  write_out(tile, out);
}

struct Form {
  ElementType type;
  u32 rows, columns;
  Swizzle swizzle = Swizzle::automatic;

  bool operator==(const Form&) const = default;
  u32 size() const { return rows * columns; }
};

constexpr Form forms[]{{ElementType::u8, 8, 32},
                       {ElementType::bf16, 16, 128},
                       {ElementType::f16, 8, 64, Swizzle::bytes64},
                       {ElementType::f32, 5, 12},
                       {ElementType::u64, 8, 16, Swizzle::none},
                       {ElementType::i16, 512, 16},
                       {ElementType::i32, 3, 7}};

using Origin = std::pair<i32, i32>;
constexpr Origin origins[]{
    {0, 0}, {17, 32}, {-3, -16}, {2, 5}, {21, 0}, {0, INT32_MAX - 15}, {INT32_MIN, 16}};

void load_tile(TensorMap<const Any, 2> from, Slice<f32> out, Form form, I32 row, I32 column,
               f32 fill) {
  const Tile<Any> tile(form.rows, form.columns, form.swizzle);
  load_and_write_out(tile, out, [&](const Barrier& loaded) {
    (fill == 0 ? from : from.with_fill(fill)).load(loaded, tile, {row, column});
  });
}

void check_loads(const AnyTensorBuffer& tensor, const Form& form, f32 fill = 0) {
  for (const Origin& origin : origins) {
    INFO("from " << origin.first << ", " << origin.second);
    const Output<f32> out(form.size());
    device().launch<load_tile>(cubes(1, 64), tensor, out.buffer(), form, origin.first,
                               origin.second, fill);
    check_each(out.read(), [&](i64 i) {
      return value_in(tensor.shape(),
                      {origin.first + i / form.columns, origin.second + i % form.columns}, fill);
    });
  }
}

TEST_CASE("a tensor map loads a tile from anywhere, with zeros outside", "[tensor maps]") {
  Form form = GENERATE(from_range(std::span(forms)));
  // The tallest tile would fill 16 KiB, and leave no room for the barrier.
  if (limits().max_shared_bytes < 32768) form.rows = std::min(form.rows, 384U);
  check_loads(filled(device().alloc_pitched(form.type, {21, 45})), form);
}

TEST_CASE("a tensor map takes any strides and any address", "[tensor maps]") {
  const Form form{ElementType::f16, 8, 32};
  const AnyTensorBuffer whole = device().alloc_tensor(form.type, {48, 96});
  check_loads(filled(device().alloc_tensor(form.type, {21, 45})), form);
  check_loads(filled(whole.slice({1, 1}, {21, 45})), form);
  check_loads(filled(whole.permute({1, 0})), form);
  check_loads(filled(whole.slice({0, 0}, {1, 45})), form);
  check_loads(whole.slice({0, 0}, {0, 45}), form);
}

TEST_CASE("a tensor map fills with any value", "[tensor maps]") {
  const ElementType type = GENERATE(ElementType::f16, ElementType::bf16, ElementType::f32);
  const f32 fill = GENERATE(std::numeric_limits<f32>::quiet_NaN(), -2.5f);
  check_loads(filled(device().alloc_pitched(type, {21, 45})), {type, 8, 32}, fill);
}

TEST_CASE("a tensor map stores what lies inside, and nothing else", "[tensor maps]") {
  const auto kernel = [](TensorMap<Any, 2> to, Slice<const f32> in, Form form, I32 row,
                         I32 column) {
    const Tile<Any> tile(form.rows, form.columns, form.swizzle);
    read_in(tile, in);
    If (unit_pos() == 0) {
      to.store(tile, {row, column});
    }
  };
  const auto to_floats = [](Tensor<const Any> from, Slice<f32> out) {
    out[absolute_pos()] = cast<f32>(from.linear().read(absolute_pos()));
  };
  const Form form = GENERATE(from_range(std::span(forms)));
  const std::vector<f32> in = small_numbers(form.size(), 102, 128, 2);
  for (const u32 first_column : {16U, 17U}) {
    for (const Origin& origin : origins) {
      INFO("to " << origin.first << ", " << origin.second << " from column " << first_column);
      const AnyTensorBuffer whole = filled(device().alloc_tensor(form.type, {24, 80}));
      device().launch(kernel, cubes(1, 64), whole.slice({1, first_column}, {21, 45}),
                      device().upload(in), form, origin.first, origin.second);
      const Output<f32> out(whole.size());
      device().launch(to_floats, units(whole.size()), whole, out.buffer());
      check_each(out.read(), [&](u64 i) {
        const u64 row = i / 80 - 1, column = i % 80 - first_column;
        const u64 down = row - static_cast<u64>(origin.first),
                  across = column - static_cast<u64>(origin.second);
        const bool is_stored = row < 21 && column < 45 && down < form.rows && across < form.columns;
        return is_stored ? in[down * form.columns + across] : value_at(i);
      });
    }
  }
}

template <u32 Rank>
void copy_box(TensorMap<const f32, Rank> from, TensorMap<f32, Rank> to, Slice<f32> out,
              std::array<u32, Rank> box) {
  const Tile<f32> tile(std::accumulate(box.begin(), box.end() - 1, 1U, std::multiplies()),
                       box.back());
  Coords<Rank> at;
  for (u32 axis = 0; axis < Rank; ++axis) at[axis] = axis + 1 < Rank ? 1 : 4;
  load_and_write_out(tile, out,
                     [&](const Barrier& loaded) { from.with_box(box).load(loaded, tile, at); });
  If (unit_pos() == 0) {
    to.with_box(box).store(tile, at);
    copy_commit();
    copy_wait();
  }
}

template <u32 Rank>
void check_box(const Dims& shape, const std::array<u32, Rank>& box) {
  const auto first = [](u64 axis) { return axis + 1 < Rank ? 1 : 4; };
  const AnyTensorBuffer from = filled(device().alloc_pitched(ElementType::f32, shape));
  const TensorBuffer<f32> to = device().alloc_pitched<f32>(shape);
  to.buffer().fill(0);
  const Output<f32> out(std::accumulate(box.begin(), box.end(), 1U, std::multiplies()));
  device().launch<copy_box<Rank>>(cubes(1, 32), from, to, out.buffer(), box);
  check_each(out.read(), [&](u32 i) {
    std::vector<i64> at(Rank);
    for (u32 axis = Rank; axis-- > 0; i /= box[axis]) at[axis] = first(axis) + i64{i % box[axis]};
    return value_in(shape, at);
  });
  check_each(to.read(), [&](u64 i) {
    bool is_inside = true;
    for (u64 axis = Rank, rest = i; axis-- > 0; rest /= shape[axis]) {
      is_inside &= rest % shape[axis] - static_cast<u64>(first(axis)) < box[axis];
    }
    return is_inside ? value_at(i) : 0;
  });
}

TEST_CASE("tensor maps have 1 to 5 axes", "[tensor maps]") {
  check_box<1>({700}, {1024});
  check_box<3>({4, 9, 30}, {2, 4, 32});
  check_box<4>({2, 5, 3, 22}, {2, 2, 3, 8});
  check_box<5>({4, 2, 4, 3, 12}, {2, 2, 2, 2, 16});
}

template <u32 Axes>
void load_windows(TensorMap<const f16, Axes + 2> images, Slice<f32> out, Windows<Axes> windows,
                  U32 window, U32 tap) {
  const Tile<f16> tile(24, 16);
  load_and_write_out(tile, out, [&](const Barrier& loaded) {
    images.load_im2col(loaded, tile, windows, window, tap, 8);
  });
}

template <u32 Axes>
void check_windows(const Dims& shape, const Windows<Axes>& windows) {
  const AnyTensorBuffer images = filled(device().alloc_pitched(ElementType::f16, shape));
  std::array<u64, Axes> counts{};
  u64 total = shape[0], taps = 1;
  for (u32 i = 0; i < Axes; ++i) {
    const u64 span = (windows.size[i] - 1) * windows.dilation[i] + 1;
    counts[i] = (shape[i + 1] + windows.padding[i] +
                 windows.padding_after.value_or(windows.padding)[i] - span) /
                    windows.stride[i] +
                1;
    total *= counts[i];
    taps *= windows.size[i];
  }
  for (const u64 first : {u64{0}, total / 2 - 1, total - 3}) {
    for (const u64 tap : {u64{0}, taps / 2, taps - 1}) {
      INFO("window " << first << ", tap " << tap);
      const Output<f32> out(384);
      device().launch<load_windows<Axes>>(cubes(1, 32), images, out.buffer(), windows, first, tap);
      check_each(out.read(), [&](u32 i) {
        std::vector<i64> at(Axes + 2, 8 + i % 16);
        u64 window = first + i / 16, rest = tap;
        for (u32 axis = Axes; axis-- > 0; window /= counts[axis], rest /= windows.size[axis]) {
          at[axis + 1] = static_cast<i64>(window % counts[axis] * windows.stride[axis] -
                                          windows.padding[axis] +
                                          rest % windows.size[axis] * windows.dilation[axis]);
        }
        at[0] = static_cast<i64>(window);
        return value_in(shape, at);
      });
    }
  }
}

TEST_CASE("im2col gives one pixel of each window", "[tensor maps]") {
  check_windows<1>({3, 19, 20}, {.size = {3}, .padding = {1}, .stride = {2}});
  check_windows<1>({3, 19, 20}, {.size = {4}, .padding = {3}, .padding_after = {{0}}});
  check_windows<2>({2, 8, 6, 24}, {.size = {3, 3}, .stride = {2, 2}, .padding_after = {{1, 1}}});
  check_windows<2>({2, 6, 7, 24}, {.size = {3, 3}, .padding = {1, 1}});
  check_windows<2>({3, 9, 11, 20},
                   {.size = {2, 3}, .padding = {0, 2}, .stride = {2, 3}, .dilation = {3, 2}});
  check_windows<2>({2, 9, 40, 24}, {.size = {1, 2}, .stride = {1, 9}});
  check_windows<3>({2, 3, 4, 5, 24},
                   {.size = {2, 3, 2}, .padding = {1, 0, 1}, .stride = {1, 1, 2}});
}

View<f32, 2> second_of(View<f32, 3> batch) { return batch.at(0, 1); }
View<f32, 2> second_of_map(TensorMap<f32, 3> batch) { return second_of(batch.view()); }

TEST_CASE("a view copies tiles, from a tensor map or any other storage", "[tensor maps][views]") {
  const auto kernel = [](View<f32, 2> from, View<f32, 2> to, Slice<f32> out) {
    const Tile<f32> tile(8, 16);
    load_and_write_out(tile, out, [&](const Barrier& loaded) {
      from.slice({2, 4}, {20, 20}).tensor_map_load(loaded, tile, {1, 4});
    });
    If (unit_pos() == 0) {
      out[128] = from.read_checked({9, 19}) + from.read_masked({10, 0}, 1000);
      to.tensor_map_store(tile, {4, 12});
    }
  };
  const auto from = filled(device().alloc_tensor(ElementType::f32, {3, 10, 20})).as<f32>();
  const auto to = device().zeros<f32>(600).tensor({3, 10, 20});
  const Output<f32> out(129);
  if (GENERATE(true, false)) {
    device().launch(kernel, cubes(1, 32), view_argument<second_of_map>(from),
                    view_argument<second_of_map>(to), out.buffer());
  } else {
    device().launch(kernel, cubes(1, 32), view_argument<second_of>(from),
                    view_argument<second_of>(to), out.buffer());
  }
  const auto in_tile = [&](i64 row, i64 column) {
    return value_in(from.shape(), {1, 3 + row, 8 + column});
  };
  check_each(out.read(),
             [&](u32 i) { return i < 128 ? in_tile(i / 16, i % 16) : value_at(399) + 1000; });
  check_each(to.read(), [&](u32 i) {
    return i >= 280 && i < 400 && i % 20 >= 12 ? in_tile(i / 20 - 14, i % 20 - 12) : 0;
  });
}

TEST_CASE("without a tensor map, a tile goes through all of a view's layouts",
          "[tensor maps][views]") {
  const auto kernel = [](View<f32, 2> matrix, Slice<f32> out) {
    const Tile<f32> tile(4, 4);
    load_and_write_out(tile, out, [&](const Barrier& loaded) {
      matrix.permute({1, 0}).tensor_map_load(loaded, tile, {1, 0});
    });
    If (unit_pos() == 0) {
      matrix.slice({1, 1}, {2, 1}).tensor_map_store(tile, {0, 0});
    }
  };
  const auto matrix = filled(device().alloc_tensor(ElementType::f32, {4, 4})).as<f32>();
  const Output<f32> out(16);
  device().launch(kernel, cubes(1, 32), matrix, out.buffer());
  check_each(out.read(), [&](u32 i) { return value_in({4, 4}, {i % 4, 1 + i / 4}); });
  check_each(matrix.read(), [](u32 i) { return value_at(i == 5 ? 1 : i == 9 ? 2 : i); });
}

TEST_CASE("one plane loads tiles while the others use them", "[tensor maps]") {
  const auto kernel = [](TensorMap<const f32, 2> from, Slice<f32> out) {
    const Tiles<f32> tiles(2, 8, 8);
    const Barriers filled(2, 1), freed(2, 64);
    F32 sum;
    for (U32 step : range((from.shape(1) + 7) / 8)) {
      If (unit_pos() == 64) {
        freed[step].wait(step / 2 - 1);
        filled[step].expect(tiles[0].bytes());
        from.load(filled[step], tiles[step], {8 * cube_pos(), 8 * step});
        filled[step].arrive();
      } else If (unit_pos() < 64) {
        filled[step].wait(step / 2);
        sum += tiles[step][{unit_pos() / 8, unit_pos() % 8}] * F32(step + 1);
        freed[step].arrive();
      }
    }
    out.slice(64 * cube_pos(), 64)[unit_pos()] = sum;
  };
  const AnyTensorBuffer from = filled(device().alloc_pitched(ElementType::f32, {13, 53}));
  const Output<f32> out(128);
  device().launch(kernel, cubes(2, 65), from, out.buffer());
  check_each(out.read(), [&](u32 i) {
    f32 sum = 0;
    for (u32 step = 0; step < 7; ++step)
      sum += value_in(from.shape(), {i / 8, 8 * step + i % 8}) * static_cast<f32>(step + 1);
    return sum;
  });
}

/// Each cube loads its share of a tile for the whole cluster, twice over.
void share_tile(TensorMap<const f32, 2> from, Slice<f32> out) {
  const u32 count = cluster_dim().x * cluster_dim().y;
  const Tile<f32> tile(8 * count, 8);
  const Barrier loaded(1), freed(count);
  for (u32 round = 0; round < 2; ++round) {
    If (unit_pos() == 0) {
      freed.wait(round - 1);
      loaded.arrive_expecting(tile.bytes());
      from.multicast(loaded, tile.part(8, 8, cube_pos_cluster(), 0),
                     {8 * cube_pos_cluster(), 8 * round}, (1U << count) - 1);
    }
    loaded.wait(round);
    write_out(tile, out.slice((2 * cube_pos() + round) * 64 * count, 64 * count));
    sync_cube();
    If (unit_pos() < count) {
      freed.arrive_in(unit_pos());
    }
  }
  sync_cluster();
}

void check_shared_tile(Dim3 cluster) {
  const u32 size = 64 * cluster.x * cluster.y;
  const AnyTensorBuffer from = filled(device().alloc_pitched(ElementType::f32, {30, 13}));
  const Output<f32> out(std::size_t{16} * size);
  device().launch<share_tile>({.cube_count = {4, 2}, .cube_dim = {64}, .cluster_dim = cluster},
                              from, out.buffer());
  check_each(out.read(), [&](u32 i) {
    return value_in(from.shape(), {i % size / 8, i / size % 2 * 8 + i % 8});
  });
}

TEST_CASE("a cluster of one cube works everywhere", "[tensor maps][clusters]") {
  check_shared_tile({1});
}

TEST_CASE("the cubes of a cluster share loads and barriers", "[features][clusters]") {
  if (!limits().has(Feature::clusters)) {
    check_error(ErrorCode::unsupported, {"\"clusters\""}, [] { check_shared_tile({2}); });
    testing::skip("the device has no clusters");
  }
  check_shared_tile(GENERATE(Dim3(2), Dim3(1, 2), Dim3(2, 2), Dim3(4, 2)));

  const auto kernel = [](Slice<u32> out) {
    out[cube_pos()] = cube_pos_cluster() + 10 * cube_pos();
    sync_cluster();
    out[8 + cube_pos()] = out[cube_pos() ^ 3];
  };
  check_each(run({.cube_count = {8}, .cube_dim = {1}, .cluster_dim = {4}}, 16, kernel), [](u32 i) {
    const u32 cube = i < 8 ? i : (i - 8) ^ 3;
    return cube % 4 + 10 * cube;
  });
}

}  // namespace
}  // namespace cubist::conformance
