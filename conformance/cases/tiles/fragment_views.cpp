// A fragment's neighbouring elements may move as one wide access. These cases put each edge, stride
// and alignment in its way, and check all the memory around.
#include "harness/harness.hpp"

namespace cubist::conformance {
namespace {

constexpr u32 memory_size = 4096;

/// Where a matrix lies in a buffer.
struct Placement {
  u32 rows, columns, first, row_stride, column_stride;

  template <class T>
  TensorBuffer<T> in(const Buffer<T>& buffer) const {
    return buffer.slice(first, memory_size - first)
        .tensor({rows, columns}, {row_stride, column_stride});
  }
  bool has(i32 row, i32 column) const {
    return static_cast<u32>(row) < rows && static_cast<u32>(column) < columns;
  }
  u32 at(i32 row, i32 column) const {
    return first + static_cast<u32>(row) * row_stride + static_cast<u32>(column) * column_stride;
  }
};

constexpr u32 row_major_count = 7;
/// None is contiguous, so that two forms of each kernel serve them all.
constexpr std::array<Placement, row_major_count + 3> placements{{
    {48, 48, 0, 64, 1},  // aligned, with room for whole fragments
    {32, 32, 0, 48, 1},  // they end exactly at its edges
    {31, 31, 0, 48, 1},  // the last pair straddles an edge
    {37, 41, 0, 42, 1},  // rows are aligned for pairs, but not for more
    {37, 40, 0, 41, 1},  // every other row is misaligned
    {48, 48, 1, 64, 1},  // so is the buffer
    {48, 48, 2, 64, 1},
    {48, 48, 0, 1, 64},  // transposed
    {37, 41, 1, 1, 39},
    {40, 40, 0, 82, 2},  // no two elements touch
}};

constexpr std::array<std::array<i32, 2>, 5> origins{{{0, 0}, {1, 1}, {2, 2}, {-1, -1}, {-3, -2}}};

/// Large fragments compile slowly on small planes.
u32 side() { return limits().plane_dim < 16 ? 8 : 16; }

/// Each plane of two takes a row of two fragments.
Grid grid() { return cubes(1, 2 * limits().plane_dim); }

template <class T>
std::vector<T> numbered() {
  std::vector<T> values;
  for (u32 i = 0; i < memory_size; ++i)
    values.push_back(static_cast<T>(static_cast<f32>(1 + i % 113)));
  return values;
}

/// `launch(in, out, row, column)` must move the square at that origin to the same place in `out`,
/// where `change(x, row, column)` gives each new element.
template <class From, class To>
void check_moves(const auto& launch, const auto& change) {
  const std::vector<From> source = numbered<From>();
  const Buffer<From> in = device().upload(source);
  const auto size = static_cast<i32>(2 * side());
  for (u32 i = 0; i < placements.size() + row_major_count; ++i) {
    // In the last rounds, the two sides differ.
    const Placement& to = placements[i % placements.size()];
    const Placement& from = placements[i < placements.size() ? i : (i + 1) % row_major_count];
    for (const auto [top, left] : origins) {
      CAPTURE(i, top, left);
      std::vector<f32> expected(memory_size, -1);
      for (i32 row = top; row < top + size; ++row) {
        for (i32 column = left; column < left + size; ++column) {
          const f32 x = from.has(row, column) ? static_cast<f32>(source[from.at(row, column)]) : 0;
          if (to.has(row, column)) expected[to.at(row, column)] = change(x, row, column);
        }
      }
      const Buffer<To> out = device().alloc<To>(memory_size, static_cast<To>(-1.0F));
      launch(from.in(in), to.in(out), top, left);
      std::vector<f32> found;
      for (const To x : out.read()) found.push_back(static_cast<f32>(x));
      check_each(found, [&](u32 at) { return expected[at]; });
    }
  }
}

f32 unchanged(f32 x, i32 /*row*/, i32 /*column*/) { return x; }

/// Calls `put(fragment, row, column)` for each of the plane's fragments.
template <class T, MatrixRole Role = MatrixRole::accumulator>
void load_each(const View<const T, 2>& in, const I32& top, const I32& left, u32 size,
               const auto& put) {
  const I32 row = top + I32(size * plane_pos());
  std::vector fragments(2, Fragment<T, Role>(size, size));
  for (u32 i = 0; i < 2; ++i) fragments[i].load(in, {row, left + i * size});
  for (u32 i = 0; i < 2; ++i) put(fragments[i], row, left + i * size);
}

template <class T, MatrixRole Role>
void copy(View<const T, 2> in, View<T, 2> out, I32 top, I32 left, u32 size) {
  load_each<T, Role>(in, top, left, size,
                     [&](const auto& fragment, const I32& row, const I32& column) {
                       fragment.store(out, {row, column});
                     });
}

template <class T, MatrixRole Role>
void check_copy() {
  check_moves<T, T>([](auto... all) { device().launch<copy<T, Role>>(grid(), all..., side()); },
                    unchanged);
}

TEMPLATE_TEST_CASE("an accumulator moves between views of any strides and edges",
                   "[matrices][fragment views]", f32, f16, bf16) {
  check_copy<TestType, MatrixRole::accumulator>();
}

TEST_CASE("factors move between views of any strides and edges", "[matrices][fragment views]") {
  check_copy<f16, MatrixRole::a>();
  check_copy<i8, MatrixRole::a>();
  check_copy<f16, MatrixRole::b>();
}

TEST_CASE("a fragment moves through views that the kernel transposes",
          "[matrices][fragment views]") {
  const auto kernel = [](View<const f16, 2> in, View<f16, 2> out, I32 top, I32 left, u32 size) {
    copy<f16, MatrixRole::b>(in.permute({1, 0}), out.permute({1, 0}), left, top, size);
  };
  check_moves<f16, f16>([&](auto... all) { device().launch(kernel, grid(), all..., side()); },
                        unchanged);
}

TEST_CASE("a fragment is stored through an epilogue", "[matrices][fragment views]") {
  const auto kernel = [](View<const f32, 2> in, View<f16, 2> out, I32 top, I32 left,
                         Slice<const f32> bias, u32 size, bool is_by_hand) {
    const auto biased = [&](const F32& x, const Coords<2>& p) { return F16(x + bias[p[1]]); };
    load_each<f32>(in, top, left, size, [&](const auto& sums, const I32& row, const I32& column) {
      if (!is_by_hand) return sums.store(map_writes<f32>(out, biased), {row, column});
      sums.for_each([&](const F32& x, const U32& i, const U32& j) {
        const Coords<2> p{U32(row) + i, U32(column) + j};
        If (p[0] < out.shape(0) && p[1] < out.shape(1)) out[p] = biased(x, p);
      });
    });
  };
  const bool is_by_hand = GENERATE(false, true);
  const Buffer<f32> bias = device().upload(counting<f32>(20));
  check_moves<f32, f16>(
      [&](auto... all) { device().launch(kernel, grid(), all..., bias, side(), is_by_hand); },
      [](f32 x, i32 /*row*/, i32 column) {
        return x + static_cast<f32>(column < 20 ? column : 0);
      });
}

TEST_CASE("a fragment moves through a view of shared memory", "[matrices][fragment views]") {
  const auto kernel = [](View<const f32, 2> in, View<f32, 2> out, I32 top, I32 left, u32 size) {
    const View<f32, 2> staged = shared<f32>({40, 40}, 0).slice({4, 4}, {36, 36});
    copy<f32, MatrixRole::accumulator>(in, staged, top, left, size);
    sync_cube();
    copy<f32, MatrixRole::accumulator>(staged, out, top, left, size);
  };
  check_moves<f32, f32>([&](auto... all) { device().launch(kernel, grid(), all..., side()); },
                        unchanged);
}

TEST_CASE("a loop multiplies small floats straight from views", "[matrices]") {
  const auto kernel = [](View<const f16, 2> in, View<f32, 2> out, u32 size) {
    Accumulator<f32> c(size, size);
    for (U32 k : range(0, in.shape(1), size)) {
      FragmentA<f16> a(size, size);
      FragmentB<f16> b(size, size);
      a.load(in, {0, k});
      b.load(in.permute({1, 0}), {k, 0});
      mma(c, a, b);
    }
    c.store(out, {0, 0});
  };
  const u32 size = side(), depth = GENERATE(48U, 42U, 41U);
  const std::vector<f16> values = numbered<f16>();
  const Output<f32> out(std::size_t{size} * size);
  device().launch(kernel, cubes(1, limits().plane_dim),
                  device().upload(values).tensor({size, depth}, {depth, 1}),
                  out.buffer().tensor({size, size}), size);
  check_each(out.read(), [&](u32 i) {
    f32 sum = 0;
    for (u32 k = 0; k < depth; ++k) {
      sum += static_cast<f32>(values[i / size * depth + k]) *
             static_cast<f32>(values[i % size * depth + k]);
    }
    return sum;
  });
}

TEST_CASE("a unit reads back each element of a fragment that it has stored",
          "[matrices][fragment views]") {
  const auto kernel = [](View<f32, 2> out, View<const f32, 2> alias, Slice<f32> seen, u32 size) {
    Accumulator<f32>(size, size).for_each([&](const F32& /*zero*/, const U32& i, const U32& j) {
      out[{i, j}] = F32(i * size + j);
      seen[i * size + j] = alias[{i, j}];
    });
  };
  const u32 size = side();
  const TensorBuffer<f32> out = device().alloc<f32>(u64{size} * size, -1).tensor({size, size});
  const Output<f32> seen(out.size());
  device().launch(kernel, cubes(1, limits().plane_dim), out, out, seen.buffer(), size);
  check_each(seen.read(), [](u32 i) { return i; });
}

TEST_CASE("a fragment is stored to rows that reach over more than 2 GiB",
          "[matrices][fragment views]") {
  const auto kernel = [](View<f16, 2> out, u32 size) {
    const auto number = [&](const F16& /*zero*/, const U32& i, const U32& j) {
      return F16(i * size + j);
    };
    Accumulator<f16>(size, size).map(number).store(out, {0, 0});
  };
  const u32 size = side();
  const u64 stride = (u64{5} << 28) / size, length = stride * size;
  if (device().info().max_allocation_bytes < length * sizeof(f16)) {
    return check_error(ErrorCode::out_of_memory, {"allocating"},
                       [&] { device().alloc<f16>(length); });
  }
  const Buffer<f16> large = device().alloc<f16>(length);
  device().launch(kernel, cubes(1, limits().plane_dim), large.tensor({size, size}, {stride, 1}),
                  size);
  std::vector<f32> found;
  for (u32 row = 0; row < size; ++row) {
    for (const f16 x : large.slice(row * stride, size).read()) found.push_back(static_cast<f32>(x));
  }
  check_each(found, [](u32 i) { return i; });
}

}  // namespace
}  // namespace cubist::conformance
