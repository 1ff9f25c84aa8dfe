// The operations of views, and their layouts.
#include "harness/harness.hpp"

namespace cubist::conformance {
namespace {

using Words = std::vector<u32>;
using Memory = Slice<u32>;
using Plane = View<u32, 2>;

/// What a view should be: the position in memory for coordinates, or -1 where it has none.
struct Model {
  i32 rows, columns;
  std::function<i32(i32, i32)> position;

  i32 at(i32 row, i32 column) const {
    return row < 0 || row >= rows || column < 0 || column >= columns ? -1 : position(row, column);
  }
};

/// The units cover a square of this side, which starts at (-2, -2).
constexpr u32 side = 16, margin = 2;
constexpr u32 memory_size = 100, first_value = 1000, mask = 7;

void read_around(View<const u32, 2> view, View<u32, 2> out) {
  const U32 i = absolute_pos(), row = i / side - margin, column = i % side - margin;
  const Bool is_inside = view.is_in_bounds({row, column});
  out[{0, i}] = U32(is_inside);
  out[{1, i}] = view.read_checked({I32(row), I64(I32(column))});
  out[{2, i}] = view.read_masked({row, column}, mask);
  out[{3, i}] = view.shape(0) * 100 + view.shape()[1];
  out[{4, i}] = view.linear().read_checked(i);
  out[{5, i}] = 0;
  If (is_inside) out[{5, i}] = view.read({row, column}) + view.read_unchecked({row, column});
}

/// With no care for the bounds, which a checked launch takes.
void touch_around(Plane view, Slice<u32> out, bool is_atomic) {
  const U32 i = absolute_pos(), row = i / side - margin, column = i % side - margin;
  if (is_atomic) {
    out[i] = U32(view.atomic({row, column}).fetch_add(1) != 0);
  } else {
    out[i] = view.read({row, column}) + view[{I32(row), I64(I32(column))}];
  }
}

void count_around(Plane view) {
  const U32 row = absolute_pos() / side - margin, column = absolute_pos() % side - margin;
  If (view.is_in_bounds({row, column})) view.atomic({row, column}).fetch_add(1);
}

void write_around(Plane view) {
  const U32 i = absolute_pos();
  view.write_checked({i / side - margin, i % side - margin}, i);
}

/// Holds the view that `Make` gives against its model, in a checked and in an unchecked launch.
template <auto Make, class... Args>
void check_view(const Model& model, const Args&... args) {
  constexpr u32 count = side * side;
  const auto position = [&](u32 unit) {
    const i32 at = model.at(i32(unit / side) - i32{margin}, i32(unit % side) - i32{margin});
    return at < i32{memory_size} ? at : -1;
  };
  const auto value = [](i32 at) {
    return at < 0 || at >= i32{memory_size} ? 0 : first_value + u32(at);
  };
  Words visits(memory_size), writers(memory_size);
  for (u32 unit = 0; unit < count; ++unit) {
    if (position(unit) < 0) continue;
    ++visits[u32(position(unit))];
    writers[u32(position(unit))] = unit;
  }

  for (const Grid& grid : {units(count), units(count).unchecked()}) {
    CAPTURE(grid.checked);
    const Output<u32> memory(memory_size), out(std::size_t{6} * count);
    const ViewArgument<u32, 2> view = view_argument<Make>(memory.buffer(), args...);
    memory.buffer().write(counting(memory_size, first_value));
    device().launch<read_around>(grid, view, out.buffer().tensor({6, count}));
    check_each(out.read(), [&](u32 index) {
      const u32 unit = index % count, found = value(position(unit));
      const std::array<u32, 6> expected{
          found != 0,
          found,
          found != 0 ? found : mask,
          u32(model.rows * 100 + model.columns),
          value(model.at(i32(unit) / model.columns, i32(unit) % model.columns)),
          2 * found};
      return expected[index / count];
    });

    if (grid.checked) {
      const Output<u32> seen(count);
      device().launch<touch_around>(grid, view, seen.buffer(), false);
      check_each(seen.read(), [&](u32 unit) { return 2 * value(position(unit)); });
      device().launch<touch_around>(grid, view, seen.buffer(), true);
      check_each(seen.read(), [&](u32 unit) { return position(unit) >= 0; });
      check_each(memory.read(), [&](u32 i) { return first_value + i + visits[i]; });
    }

    memory.buffer().fill(0);
    device().launch<count_around>(grid, view);
    CHECK(memory.read() == visits);
    if (*std::max_element(visits.begin(), visits.end()) > 1) continue;
    device().launch<write_around>(grid, view);
    CHECK(memory.read() == writers);
  }
}

Plane plain(Memory memory, U32 rows, U32 columns) {
  return memory.view(PlainLayout<2>{{rows, columns}});
}

template <class L>
Plane through(Memory memory, L layout) {
  return memory.view(layout);
}

TEST_CASE("plain and strided layouts, which may overhang their storage", "[views]") {
  check_view<plain>({5, 7, [](i32 r, i32 c) { return r * 7 + c; }}, 5, 7);
  check_view<plain>({11, 13, [](i32 r, i32 c) { return r * 13 + c; }}, 11, 13);
  const std::tuple layout{std::array{5, 9}, std::array{2, 12}};
  const Model strided{5, 9, [](i32 r, i32 c) { return r * 2 + c * 12; }};
  check_view<through<StridedLayout<2>>>(strided, layout);
  check_view<through<StridedLayout<2, u64>>>(strided, layout);
}

Plane permuted(Memory memory) {
  const View<u32, 3> cube = memory.view(PlainLayout<3>{{3, 4, 5}}).permute({2, 0, 1});
  return cube.reshape({5, 12});
}

Plane repeated(Memory memory, U32 rows, U32 columns) {
  return plain(memory, rows, columns).broadcast({6, 5});
}

Plane repeated_row(Memory memory) { return View<u32, 1>(memory.slice(3, 5)).broadcast({6, 5}); }

TEST_CASE("permuted, reshaped and broadcast views", "[views]") {
  check_view<permuted>({5, 12, [](i32 r, i32 c) { return c * 5 + r; }});
  check_view<repeated>({6, 5, [](i32 r, i32) { return r; }}, 6, 1);
  check_view<repeated>({6, 5, [](i32, i32 c) { return c; }}, 1, 5);
  check_view<repeated>({6, 5, [](i32 r, i32) { return r < 4 ? r : -1; }}, 4, 1);
  check_view<repeated_row>({6, 5, [](i32, i32 c) { return 3 + c; }});
}

Plane boxed(Memory memory, I32 row, I64 column) {
  return plain(memory, 7, 9).slice({row, column}, {5, 6});
}

Plane boxed_twice(Memory memory) { return boxed(memory, 1, 1).slice({3, -1}, {4, 4}); }

TEST_CASE("a sliced view ends where any view under it does", "[views]") {
  for (const auto& origin : {std::pair(1, 2), std::pair(4, 6), std::pair(-2, -1)}) {
    const Model whole{7, 9, [](i32 r, i32 c) { return r * 9 + c; }};
    const auto moved = [&](i32 r, i32 c) { return whole.at(origin.first + r, origin.second + c); };
    check_view<boxed>({5, 6, moved}, origin.first, origin.second);
  }
  check_view<boxed>({5, 6, [](i32, i32) { return -1; }}, 0, i64{1} << 32);
  check_view<boxed_twice>(
      {4, 4, [](i32 r, i32 c) { return r < 2 && c > 0 ? (4 + r) * 9 + c : -1; }});
}

Plane swizzled(Memory memory, U32 rows, U32 columns, u32 bytes) {
  return plain(memory, rows, columns).swizzled(bytes);
}

TEST_CASE("tiled and swizzled layouts, with ragged ends", "[views]") {
  const auto tiled = [](i32 r, i32 c) { return (r / 2 * 3 + c / 4) * 8 + r % 2 * 4 + c % 4; };
  check_view<through<TiledLayout<2>>>({7, 9, tiled},
                                      std::tuple{std::array{7, 9}, std::array{2, 4}});
  for (const i32 bytes : {32, 64, 128}) {
    for (const i32 columns : {12, 7}) {
      const auto position = [&](i32 r, i32 c) {
        const i32 byte = (r * columns + c) * 4, whole = 7 * columns * 4 / bytes * bytes;
        return (byte < whole ? byte ^ (byte / 128 % (bytes / 16) * 16) : byte) / 4;
      };
      check_view<swizzled>({7, columns, position}, 7, columns, bytes);
    }
  }
}

/// The rows of a lower triangle, one after another.
struct Triangle {
  U32 size;

  Coords<2> shape() const { return {size, size}; }
  U32 map(const Coords<2>& p) const { return p[0] * (p[0] + 1) / 2 + p[1]; }
  Bool is_in_bounds(const Coords<2>& p) const { return p[0] < size && p[1] <= p[0]; }
};

/// In signed coordinates, from the right.
struct Mirrored {
  Coords<2, i32> extents;

  Coords<2, i32> shape() const { return extents; }
  Coords<2, i32> map(const Coords<2, i32>& p) const { return {p[0], extents[1] - 1 - p[1]}; }
};

/// Looks each row up in a table.
struct Gathered {
  Slice<const u32> rows;

  Coords<2> shape() const { return {rows.len(), 4}; }
  Coords<2> map(const Coords<2>& p) const { return {rows[p[0]], p[1]}; }
};

static_assert(ViewLayout<Triangle> && ViewLayout<Mirrored> && !ViewLayout<Model>);

Plane chained(Memory memory) { return memory.view(ChainedLayout{Mirrored{{8, 7}}, Triangle{6}}); }

Plane gathered(Memory memory, Gathered layout) {
  return plain(memory, 9, 4).view(layout).slice({1, 0}, {5, 4});
}

TEST_CASE("a user's layout, alone and in a chain", "[views]") {
  const Model triangle{6, 6, [](i32 r, i32 c) { return c <= r ? r * (r + 1) / 2 + c : -1; }};
  check_view<through<Triangle>>(triangle, std::tuple{6});
  check_view<chained>({8, 7, [&](i32 r, i32 c) { return triangle.at(r, 6 - c); }});

  // An unchecked launch must not read the table at coordinates that are rejected.
  const Words rows{1, 8, 20, 0};
  const auto position = [&](i32 r, i32 c) {
    return r < 3 && rows[u32(r + 1)] < 9 ? i32(rows[u32(r + 1)]) * 4 + c : -1;
  };
  check_view<gathered>({5, 4, position}, std::tuple{device().upload(rows)});
}

TEST_CASE("a tensor's view rejects what lies outside its shape", "[views]") {
  const Output<u32> memory(63), out(std::size_t{6} * side * side);
  const TensorBuffer<u32> box =
      memory.buffer().tensor({7, 9}).slice({1, 2}, {5, 3}).permute({1, 0});
  const Grid grid = units(side * side).unchecked();
  memory.buffer().fill(0);
  device().launch<write_around>(grid, box);
  check_each(memory.read(), [](u32 i) {
    const u32 row = i % 9 - 2, column = i / 9 - 1;
    return row < 3 && column < 5 ? (row + margin) * side + column + margin : 0;
  });
  const TensorBuffer<u32> results = out.buffer().tensor({6, side * side});
  device().launch<read_around>(grid, box, results);
  check_each(results.slice(0, 2, 1).read(),
             [](u32 i) { return i / side - margin < 3 && i % side - margin < 5 ? i : mask; });
}

TEST_CASE("read and write check each layout and the storage", "[views]") {
  const auto kernel = [](Memory out) {
    const Slice<const u32> table = constant<u32>({10, 11, 12, 13, 14});
    const View<const u32, 2> view = table.view(PlainLayout<2>{{2, 2}});
    out[0] = view.read({0, 3});
    out[1] = view[{2, 1}];
    out[2] = view.slice({0, 0}, {1, 1}).read({0, 1});
    out[3] = view.slice({0, 0}, {1, 1}).read({0, 2});
    out[4] = view.linear().read(4);
    out[5] = view.read_masked({U64(1) << 32, 0}, mask);
    out[9] = view.read_unchecked({0, 3});
    const Plane rest = out.slice(6, 3).view(PlainLayout<2>{{1, 2}});
    rest.write({1, 0}, 1);
    rest.write({1, 1}, 2);
    rest.write_unchecked({0, 0}, 3);
    rest.ref({0, 1}) += 4;
  };
  CHECK(run_on_zeros(units(1), 10, kernel) == Words{0, 0, 0, 0, 0, mask, 3, 4, 0, 13});
}

TEST_CASE("a linear slice runs through the last element of a box", "[views]") {
  const auto kernel = [](Memory out) {
    const View<const u32, 1> line = constant<u32>({10, 11, 12, 13, 14});
    const View<const u32, 2> square = line.reshape({2, 2});
    u32 next = 0;
    for (const Slice<const u32>& part :
         {line.as_linear_slice(1, 3), line.as_linear_slice(3, 9), line.as_linear_slice(0, 0),
          line.as_linear_slice(2, -1), line.as_linear_slice(7, 1),
          square.as_linear_slice({0, 1}, {2, 1}), square.as_linear_slice({0, 1}, {2, 0})}) {
      out[next++] = part.len() * 100 + part[0];
    }
    const Memory rows = plain(out.slice(next, 6), 3, 2).as_linear_slice_mut({1, 0}, {1, 2});
    for (const u32 i : {0U, 1U, 2U}) rows[i] = 5;
  };
  CHECK(run_on_zeros(units(1), 13, kernel) == Words{311, 213, 0, 0, 0, 311, 0, 0, 0, 5, 5, 0, 0});
}

template <class T>
void transpose(View<const T, 2> in, View<T, 2> out, u32 swizzle) {
  View<T, 2> tile = shared<T>({8, 8});
  if (swizzle != 0) tile = tile.swizzled(swizzle);
  const U32 x = unit_pos_x(), y = unit_pos_y(), row = cube_pos_y() * 8, column = cube_pos_x() * 8;
  tile[{y, x}] = in.slice({row, column}, {8, 8}).read_checked({y, x});
  sync_cube();
  out.slice({column, row}, {8, 8}).write_checked({y, x}, tile.permute({1, 0})[{y, x}]);
}

TEST_CASE("a ragged matrix goes through a tile in shared memory", "[views]") {
  const u32 swizzle = GENERATE(0U, 128U);
  const Grid grid{.cube_count = {3, 2}, .cube_dim = {8, 8}};
  const Buffer<u32> in = device().upload(counting(std::size_t{13} * 19 * 2));
  const Output<u32> scalars(in.size() / 2), pairs(in.size());
  device().launch<transpose<u32>>(grid, in.slice(0, in.size() / 2).tensor({13, 19}),
                                  scalars.buffer().tensor({19, 13}), swizzle);
  check_each(scalars.read(), [](u32 i) { return i % 13 * 19 + i / 13; });
  device().launch<transpose<Vec<u32>>>(grid, in.tensor({13, 38}).vectorized(2),
                                       pairs.buffer().tensor({19, 26}).vectorized(2), swizzle);
  check_each(pairs.read(), [](u32 i) { return (i / 2 % 13 * 19 + i / 26) * 2 + i % 2; });
}

TEST_CASE("shaped arrays are filled, and a view keeps its layout's values", "[views]") {
  const auto kernel = [](Memory out) {
    const View<u32, 3> common = shared<u32>({2, 3, 4}, 5);
    const Plane own = local<u32>({2, 3}, 6), fresh = local<u32>({1, 1});
    fresh[{0, 0}] = 8;
    own[{1, 2}] += 1;
    out[0] = common.read({1, 2, 3}) * 100 + common.len();
    out[1] = own.linear().read(5) * 10 + fresh.read({0, 0});
    for (U32 i : range(2)) {
      const Plane row = own.slice({i, 0}, {1, 3});
      i = 9;
      out[2] += row.read({0, 2});
    }
    const View<Vec<u32>, 1> vectors = out.vectorized(2);
    out[3] = vectors.read_masked(2, 21).sum();
  };
  CHECK(run_on_zeros(units(1), 4, kernel) == Words{524, 78, 13, 42});
}

TEST_CASE("one axis of a view or a tensor is fixed", "[views]") {
  const auto kernel = [](View<const u32, 3> in, View<const u32, 2> fixed, Slice<u32> out) {
    out[0] = in.at(0, 1).read({2, 3});
    out[1] = in.at(1, unit_pos() + 2).at(1, 1)[1];
    out[2] = in.at(2, 4).read_masked({0, 0}, 99);
    out[3] = in.at(1, 0).shape(1) + 10 * fixed.shape(0);
    out[4] = fixed[{1, 3}];
  };
  std::vector<u32> numbers(24);
  std::iota(numbers.begin(), numbers.end(), 0);
  const TensorBuffer<u32> in = device().upload(numbers).tensor({2, 3, 4});
  const Buffer<u32> out = device().zeros<u32>(5);
  device().launch(kernel, units(1), in, in.at(1, 1), out);
  CHECK(out.read() == Words{23, 21, 99, 24, 19});
  check_error(ErrorCode::invalid_argument, {"at(1, 3)"}, [&] { in.at(1, 3); });
}

TEST_CASE("mistakes with views are caught", "[views]") {
  const auto check = [](std::string_view cure, auto kernel) {
    check_error(ErrorCode::invalid_kernel, {"views.cpp", cure}, [&] { run(units(1), 4, kernel); });
  };
  check("{1, 1} is no permutation", [](Memory a) { plain(a, 2, 2).permute({1, 1}); });
  check("no axis 2", [](Memory a) { plain(a, 2, 2).shape(2); });
  check("32, 64 or 128", [](Memory a) { plain(a, 2, 2).swizzled(16); });
  check("narrower vectors", [](Memory a) { View<Vec<u32>, 1>(a.vectorized(8)).swizzled(32); });
  check("extent -1", [](Memory) { shared<u32>({2, -1}); });
  check("too many", [](Memory) { shared<u32>({1 << 20, 1 << 20}); });
  check("2 lanes meets a view of 4",
        [](Memory a) { View<Vec<u32>, 1>(a.vectorized(4)).write(0, a.vectorized(2)[0]); });
  check("rebound", [](Memory a) {
    Plane view = plain(a, 2, 2);
    If (a.len() > 1) view = plain(a, 1, 1);
  });
  check("outside its block", [](Memory a) {
    std::optional<Plane> view;
    If (a.len() > 1) view.emplace(plain(a, 1, 1));
    view->write({0, 0}, 1);
  });
}

}  // namespace
}  // namespace cubist::conformance
