// Blocks: how they move through views, what is done to their elements, and how they mix with the
// rest of the language. Their products are in products.cpp.
#include "harness/tiles.hpp"

#include <cubist/blocks.hpp>

#include <algorithm>
#include <sstream>

namespace cubist::conformance {
namespace {

using namespace blocks;

struct Element : AnyNumber<> {};

struct Size {
  u32 rows, columns;

  u32 count() const { return rows * columns; }
  bool has(u32 row, u32 column) const { return row < rows && column < columns; }
};

Grid one_cube() { return {.cube_count = {1}}; }

/// Whole numbers from -8 to 7.
struct Matrix {
  explicit Matrix(Size own_size, u64 seed = 1)
      : size(own_size), values(small_numbers(size.count(), -8, 8, seed)) {}

  f32 operator()(u32 row, u32 column, f32 outside = 0) const {
    return size.has(row, column) ? values[row * size.columns + column] : outside;
  }
  template <class T = f32>
  TensorBuffer<T> upload() const {
    return device()
        .upload(std::vector<T>(values.begin(), values.end()))
        .tensor({size.rows, size.columns});
  }

  Size size;
  std::vector<f32> values;
};

/// An output of some matrices, one below the other.
template <class T = f32>
class Results {
 public:
  explicit Results(Size size, u32 count = 1)
      : size_(size), count_(count), out_(count * size.count()) {}

  TensorBuffer<T> matrix() const { return out_.buffer().tensor({size_.rows, size_.columns}); }
  TensorBuffer<T> matrices() const {
    return out_.buffer().tensor({count_, size_.rows, size_.columns});
  }

  /// Checks that a matrix holds `expected(row, column)`.
  void check(u32 which, const std::function<f64(u32, u32)>& expected) const {
    CAPTURE(which, size_.rows, size_.columns);
    const std::vector<T> all = out_.read();
    const auto first = all.begin() + which * size_.count();
    check_each(std::vector<f32>(first, first + size_.count()),
               [&](u32 i) { return expected(i / size_.columns, i % size_.columns); });
  }

 private:
  Size size_;
  u32 count_;
  Output<T> out_;
};

Block<f32> whole(const View<const f32, 2>& in, u32 rows, u32 columns) {
  return load(in, {0, 0}, {rows, columns});
}

void move_block(View<const Element, 2> in, View<Element, 2> out, Slice<const u32> corners, u32 rows,
                u32 columns) {
  store(out, {corners[2], corners[3]}, load(in, {corners[0], corners[1]}, {rows, columns}));
}

template <class T>
void check_moves(Size block, Size size) {
  const Matrix in(size), before(size, 2);
  // Inside, past the end, before the start, and wholly outside.
  for (const std::vector<u32>& at : {std::vector<u32>{0, 0, 0, 0},
                                     {size.rows - 3, size.columns - 5, 1, 2},
                                     {0, 16, size.rows - 2, size.columns - 16},
                                     {-2U, -3U, 3, 0},
                                     {1, 1, -1U, -4U},
                                     {1000, 0, 0, 0},
                                     {0, 0, 0, 1000}}) {
    CAPTURE(at);
    const Results<T> out(size);
    out.matrix().buffer().copy_from(before.upload<T>().buffer());
    device().launch<move_block>(one_cube(), in.upload<T>(), out.matrix(), device().upload(at),
                                block.rows, block.columns);
    out.check(0, [&](u32 row, u32 column) {
      const u32 i = row - at[2], j = column - at[3];
      return block.has(i, j) ? in(at[0] + i, at[1] + j) : before(row, column);
    });
  }
}

TEST_CASE("a block is loaded and stored across the edges of a view", "[blocks]") {
  check_moves<f32>({1, 1}, {9, 21});
  check_moves<f32>({5, 7}, {9, 21});
  check_moves<f32>({32, 32}, {40, 48});
  check_moves<bf16>({64, 64}, {70, 80});
  check_moves<bf16>({16, 32}, {20, 37});
  check_moves<i8>({16, 64}, {20, 80});
}

constexpr Size frame{24, 40};

/// The block starts one row and two columns before the view.
void framed(View<const f32, 2> in, View<f32, 3> out, F32 fill) {
  const U32 zero = 0;
  store(out, {0, 0, 0}, load(in, {zero - 1, zero - 2}, {frame.rows, frame.columns}));
  store(out, {1, 0, 0}, load(in, {zero - 1, zero - 2}, {frame.rows, frame.columns}, fill));
}

template <class Argument>
void check_framed(const Argument& view, Size size, const std::function<f32(u32, u32)>& expected) {
  const Results out(frame, 2);
  device().launch<framed>(one_cube(), view, out.matrices(), 99);
  for (const u32 which : {0U, 1U}) {
    out.check(which, [&](u32 row, u32 column) -> f64 {
      return size.has(row - 1, column - 2) ? expected(row - 1, column - 2) : 99.0 * which;
    });
  }
}

TEST_CASE("a block is loaded from a tensor of any strides, with a fill", "[blocks]") {
  const Matrix in({20, 32});
  const TensorBuffer<f32> tensor = in.upload();
  check_framed(tensor, in.size, in);
  check_framed(tensor.permute({1, 0}), {32, 20}, [&](u32 i, u32 j) { return in(j, i); });
  check_framed(tensor.slice({2, 3}, {11, 17}), {11, 17},
               [&](u32 i, u32 j) { return in(i + 2, j + 3); });
  check_framed(tensor.buffer().tensor({10, 11}, {64, 3}), {10, 11},
               [&](u32 i, u32 j) { return in(2 * i, 3 * j); });
  check_framed(tensor.buffer().tensor({9, 32}, {0, 1}), {9, 32},
               [&](u32 /*i*/, u32 j) { return in(0, j); });
}

/// Picks its rows by a table, as a paged cache does.
struct Gathered {
  View<f32, 2> rows;
  Slice<const u32> table;

  Coords<2> shape() const { return {table.len(), rows.shape(1)}; }
  F32 read(const Coords<2>& at) const { return rows.read_checked({table[at[0]], at[1]}); }
  void write(const Coords<2>& at, const F32& value) const {
    rows.write_checked({table[at[0]], at[1]}, value);
  }
};

View<f32, 2> gathered(Gathered rows) { return virtual_view<f32>(rows); }

View<const f32, 2> squared(View<const i8, 2> in) {
  return map_reads(in, [](const I8& x) { return F32(x) * F32(x) + 1; });
}

View<const f32, 2> scaled_nibbles(View<const u32, 2> words, View<const f32, 2> scales) {
  return dequantized<f32>(words, QuantizedType::i4, scales, {1, 16});
}

TEST_CASE("a block is loaded from gathered, mapped and quantised views", "[blocks]") {
  const Matrix in({20, 32});
  const std::vector<u32> table{7, 7, 0, 19, 25, 3, 11};
  check_framed(view_argument<gathered>(std::tuple{in.upload(), device().upload(table)}), {7, 32},
               [&](u32 i, u32 j) { return in(table[i], j); });
  check_framed(view_argument<squared>(in.upload<i8>()), in.size,
               [&](u32 i, u32 j) { return in(i, j) * in(i, j) + 1; });

  std::vector<u32> words(in.size.count() / 8);
  for (u32 i = 0; i < in.size.count(); ++i)
    words[i / 8] |= (static_cast<u32>(static_cast<i32>(in.values[i])) & 15) << i % 8 * 4;
  const Matrix scales({20, 2}, 2);
  check_framed(
      view_argument<scaled_nibbles>(device().upload(words).tensor({20, 4}), scales.upload()),
      in.size, [&](u32 i, u32 j) { return in(i, j) * scales(i, j / 16); });
}

void store_three_ways(View<const f32, 2> in, View<f32, 3> out, Slice<const u32> table) {
  const Block<f32> x = whole(in, 32, 32);
  const auto add_row = [](const F32& value, const Coords<2>& at) { return value + F32(at[0]); };
  store(out.at(0, 0).permute({1, 0}), {0, 0}, x);
  store(map_writes<f32>(out.at(0, 1), add_row), {0, 0}, x);
  store(gathered({out.at(0, 2), table}), {0, 0}, x);
}

TEST_CASE("a block is stored to transposed, mapped and scattered views", "[blocks]") {
  const Matrix in({30, 30});
  const Results out({20, 28}, 3);
  std::vector<u32> table = counting(20);
  std::ranges::reverse(table);
  device().launch<store_three_ways>(one_cube(), in.upload(), out.matrices(),
                                    device().upload(table));
  out.check(0, [&](u32 i, u32 j) { return in(j, i); });
  out.check(1, [&](u32 i, u32 j) { return in(i, j) + static_cast<f32>(i); });
  out.check(2, [&](u32 i, u32 j) { return in(19 - i, j); });
}

/// Odd, and more than a plane has units.
u32 odd_side() { return std::max(limits().plane_dim, 8U) + 3; }

Size size_for(bool is_aligned) { return is_aligned ? Size{32, 32} : Size{5, odd_side()}; }

void broadcasts(View<const f32, 2> in, View<const f32, 1> line, View<f32, 3> out, F32 scalar,
                u32 rows, u32 columns) {
  const Block<f32> x = whole(in, rows, columns);
  const Block<f32> row = load(line, {0}, {1, columns}), column = load(line, {3}, {rows, 1});
  const Block<u32> i = row_numbers(rows), j = column_numbers(columns);
  store(out, {0, 0, 0}, x + row - 2 * column + scalar);
  store(out, {1, 0, 0}, max(column, row) + load(line, {1}, {1, 1}));
  store(out, {2, 0, 0}, select(j <= i || (x > 2 && !(row == column)), x, scalar));
  store(out, {3, 0, 0}, cast<f32>((i << 8 | j) ^ 5));
  store(out, {4, 0, 0}, cast<f32>(cast<i8>(cast<i32>(x * 40.5f))));
  store(out, {5, 0, 0}, cast<f32>(cast<bf16>(x + 264)) + cast<f32>(x < 0));
  store(out, {6, 0, 0}, fma(clamp(x, -3, abs(row)), 2, Block<f32>(rows, 1, scalar)));
}

TEST_CASE("operators on blocks broadcast rows, columns and scalars", "[blocks]") {
  const Size size = size_for(GENERATE(true, false));
  const Matrix x(size), line({1, 70}, 2);
  const Results out(size, 7);
  device().launch<broadcasts>(one_cube(), x.upload(), device().upload(line.values), out.matrices(),
                              0.5, size.rows, size.columns);
  const auto row = [&](u32 j) { return line(0, j); };
  const auto column = [&](u32 i) { return line(0, i + 3); };
  out.check(0, [&](u32 i, u32 j) { return x(i, j) + row(j) - 2 * column(i) + 0.5; });
  out.check(1, [&](u32 i, u32 j) { return std::max(column(i), row(j)) + row(1); });
  out.check(2, [&](u32 i, u32 j) {
    return j <= i || (x(i, j) > 2 && row(j) != column(i)) ? x(i, j) : 0.5;
  });
  out.check(3, [](u32 i, u32 j) { return (i << 8 | j) ^ 5; });
  out.check(4, [&](u32 i, u32 j) { return static_cast<i8>(static_cast<i32>(x(i, j) * 40.5f)); });
  // From 256 on, bf16 has only the even numbers.
  out.check(5, [&](u32 i, u32 j) {
    return 2 * std::nearbyint(x(i, j) / 2 + 132) + (x(i, j) < 0 ? 1.0 : 0.0);
  });
  out.check(6,
            [&](u32 i, u32 j) { return 2 * std::clamp(x(i, j), -3.0f, std::abs(row(j))) + 0.5; });
}

void own_code(View<const f32, 2> in, View<f32, 3> out, Slice<const f32> table, u32 rows,
              u32 columns) {
  const Block<f32> x = whole(in, rows, columns);
  store(out, {0, 0, 0}, generate({rows, columns}, [&](U32 i, U32 j) { return table[i + j]; }));
  store(out, {1, 0, 0}, x.map([](const F32& own, const U32& i, const U32& j) {
    F32 sum = own;
    for (const U32& step : range((i + j) % 4)) sum += F32(step + 1);
    If (own < 0) sum = 100 - sum;
    return sum;
  }));
  store(out, {2, 0, 0}, x.map(row_numbers(rows), [](F32 own, U32 i) { return own + F32(i * i); }));
  store(out, {3, 0, 0}, generate({rows, columns}, [&](U32 i, U32 j) { return x[{j, i * 3}]; }));
  store(out, {4, 0, 0}, x + x[{rows - 1, columns - 1}] + x[{rows, 0}] + x[{0, columns}]);
  x.for_each([&](F32 own, U32 i, U32 j) { out[{5, rows - 1 - i, j}] = own; });
}

TEST_CASE("generate, map and for_each run code for each element of a block", "[blocks]") {
  const Size size = size_for(GENERATE(true, false));
  const Matrix x(size), table({1, 50}, 2);
  const Results out(size, 6);
  device().launch<own_code>(one_cube(), x.upload(), out.matrices(), device().upload(table.values),
                            size.rows, size.columns);
  out.check(0, [&](u32 i, u32 j) { return table(0, i + j); });
  out.check(1, [&](u32 i, u32 j) {
    const f64 steps = (i + j) % 4, sum = x(i, j) + steps * (steps + 1) / 2;
    return x(i, j) < 0 ? 100 - sum : sum;
  });
  out.check(2, [&](u32 i, u32 j) { return x(i, j) + static_cast<f32>(i * i); });
  out.check(3, [&](u32 i, u32 j) { return x(j, i * 3); });
  out.check(4, [&](u32 i, u32 j) { return x(i, j) + x.values.back(); });
  out.check(5, [&](u32 i, u32 j) { return x(size.rows - 1 - i, j); });
}

void rearrange(View<const f32, 2> in, View<f32, 3> out, U32 down, u32 rows, u32 columns) {
  const Block<f32> x = whole(in, 2 * rows, 3 * columns) + 1;
  store(out, {0, 0, 0}, x.part(rows, columns, 1, 2));
  store(out, {1, 0, 0}, x.part(rows, columns, down, down + 1));
  store(out, {2, 0, 0}, transpose(whole(in, columns, rows) * 2));
  store(out, {3, 0, 0}, transpose(transpose(x).part(columns, rows, 1, 0)));
}

TEST_CASE("a block is transposed, and cut into parts", "[blocks]") {
  const Size size = GENERATE(Size{16, 16}, Size{3, 11});
  const u32 rows = size.rows, columns = size.columns;
  const Matrix x({32, 48});
  const Results out(size, 4);
  device().launch<rearrange>(one_cube(), x.upload(), out.matrices(), 3, rows, columns);
  out.check(0, [&](u32 i, u32 j) { return x(rows + i, 2 * columns + j) + 1; });
  out.check(1, [&](u32 i, u32 j) { return x(rows + i, columns + j) + 1; });
  out.check(2, [&](u32 i, u32 j) { return 2 * x(j, i); });
  out.check(3, [&](u32 i, u32 j) { return x(i, columns + j) + 1; });
}

using Fold = f64 (*)(f64, f64);
constexpr Fold sum_of = [](f64 a, f64 b) { return a + b; };
constexpr Fold least_of = [](f64 a, f64 b) { return std::min(a, b); };
constexpr Fold most_of = [](f64 a, f64 b) { return std::max(a, b); };
constexpr Fold product_of = [](f64 a, f64 b) { return a * b; };

/// Combines the elements of a row or a column, up to and with `{row, column}`.
f64 folded(const Matrix& x, Fold fold, bool is_along_row, u32 row, u32 column) {
  f64 result = x(row, column);
  for (u32 k = 0; k < (is_along_row ? column : row); ++k)
    result = fold(result, is_along_row ? x(row, k) : x(k, column));
  return result;
}

void reductions(View<const Element, 2> in, View<f32, 3> out, u32 rows, u32 columns) {
  const Block<Element> x = load(in, {0, 0}, {rows, columns});
  const Block<f32> zeros(rows, columns);
  u32 slot = 0;
  for (const Block<Element>& line :
       {row_sum(x), row_min(x), row_max(x), column_sum(x), column_min(x), column_max(x)}) {
    store(out, {slot++, 0, 0}, zeros + cast<f32>(line));
  }
  store(out, {slot, 0, 0}, zeros + cast<f32>(row_sum(column_max(x))));
}

template <class T>
void check_reductions(Size size) {
  // Rows and columns with one sign show if padding gets into a minimum or a maximum.
  Matrix x(size);
  for (u32 i = 0; i < size.count(); ++i) {
    const u32 row = i / size.columns, column = i % size.columns;
    const f32 magnitude = std::abs(x.values[i]) + 1;
    if (row == 0 || column == 0) x.values[i] = magnitude;
    if (row == size.rows - 1 && column > 0) x.values[i] = -magnitude;
  }
  const Results out(size, 7);
  device().launch<reductions>(one_cube(), x.upload<T>(), out.matrices(), size.rows, size.columns);
  u32 slot = 0;
  for (const Fold fold : {sum_of, least_of, most_of}) {
    out.check(slot, [&](u32 i, u32 /*j*/) { return folded(x, fold, true, i, size.columns - 1); });
    out.check(slot + 3, [&](u32 /*i*/, u32 j) { return folded(x, fold, false, size.rows - 1, j); });
    ++slot;
  }
  f64 total = 0;
  for (u32 j = 0; j < size.columns; ++j) total += folded(x, most_of, false, size.rows - 1, j);
  out.check(6, [&](u32 /*i*/, u32 /*j*/) { return total; });
}

TEST_CASE("a block is reduced along either axis", "[blocks]") {
  check_reductions<f32>({32, 64});
  check_reductions<f32>({5, odd_side()});
  check_reductions<f16>({16, 16});
  check_reductions<i32>({odd_side(), 3});
  check_reductions<i16>({1, 2 * odd_side()});
}

void scans(View<const f32, 2> in, View<f32, 3> out, bool is_along_rows, u32 rows, u32 columns) {
  const Block<f32> x = whole(in, rows, columns), signs = select(x < 0, -1, Block<f32>(1, 1, 1));
  store(out, {0, 0, 0}, is_along_rows ? row_scan_sum(x) : column_scan_sum(x));
  store(out, {1, 0, 0}, is_along_rows ? row_scan_min(x) : column_scan_min(x));
  store(out, {2, 0, 0}, is_along_rows ? row_scan_max(x) : column_scan_max(x));
  store(out, {3, 0, 0}, is_along_rows ? row_scan_product(signs) : column_scan_product(signs));
}

TEST_CASE("a block is scanned along either axis", "[blocks]") {
  const bool is_along_rows = GENERATE(true, false);
  CAPTURE(is_along_rows);
  const Size size = is_along_rows ? Size{4, odd_side()} : Size{16, 8};
  const Matrix x(size);
  Matrix signs = x;
  for (f32& value : signs.values) value = value < 0 ? -1 : 1;
  const Results out(size, 4);
  device().launch<scans>(one_cube(), x.upload(), out.matrices(), is_along_rows, size.rows,
                         size.columns);
  u32 slot = 0;
  for (const Fold fold : {sum_of, least_of, most_of})
    out.check(slot++, [&](u32 i, u32 j) { return folded(x, fold, is_along_rows, i, j); });
  out.check(3, [&](u32 i, u32 j) { return folded(signs, product_of, is_along_rows, i, j); });
}

/// Each cube makes as many steps as its number, but no more than 5, and leaves out step 1.
void fibonacci(View<const f32, 2> in, View<f32, 3> out, u32 rows, u32 columns) {
  If (cube_pos() == 7) Terminate();
  Block<f32> older = whole(in, rows, columns), newer(rows, columns, 1);
  F32 bonus = 0;
  for (const U32& step : range(cube_pos())) {
    If (step == 1) Continue();
    If (step == 5) Break();
    const Block<f32> next = older + newer;
    older = newer;
    newer = next;
    If (newer[{0, 0}] > 0) {
      bonus += older[{1, 2}];
    } else {
      older -= row_max(newer);
    }
  }
  While (column_max(row_max(newer))[{0, 0}] > 10) newer -= 3;
  store(out, {cube_pos(), 0, 0}, newer + 100 * older + bonus);
}

TEST_CASE("blocks and scalars are carried through loops and branches", "[blocks]") {
  const Size size = size_for(GENERATE(true, false));
  Matrix x(size);
  x.values[0] = -1;  // so that both branches are taken
  const Results out(size, 8);
  out.matrices().buffer().fill(-1);
  device().launch<fibonacci>({.cube_count = {8}}, x.upload(), out.matrices(), size.rows,
                             size.columns);
  out.check(7, [](u32 /*i*/, u32 /*j*/) { return -1; });
  for (u32 cube = 0; cube < 7; ++cube) {
    Matrix older = x, newer = x;
    std::ranges::fill(newer.values, 1.0f);
    f32 bonus = 0;
    for (u32 step = 0; step < std::min(cube, 5U); ++step) {
      if (step == 1) continue;
      std::swap(older, newer);
      for (u32 i = 0; i < size.count(); ++i) newer.values[i] += older.values[i];
      if (newer(0, 0) > 0) {
        bonus += older(1, 2);
        continue;
      }
      for (u32 i = 0; i < size.count(); ++i) {
        const f64 most = folded(newer, most_of, true, i / size.columns, size.columns - 1);
        older.values[i] -= static_cast<f32>(most);
      }
    }
    f32 excess = 0;
    while (std::ranges::max(newer.values) - excess > 10) excess += 3;
    out.check(cube, [&](u32 i, u32 j) { return newer(i, j) - excess + 100 * older(i, j) + bonus; });
  }
}

void count_and_print(View<const f32, 2> in, Slice<u32> counts, Slice<u32> tickets) {
  const Block<f32> x = load(in, {cube_pos() * 16, 0}, {16, 24});
  x.for_each([&](const F32& value) { counts.atomic(U32(value + 8)).fetch_add(1); });
  const U32 ticket = counts.atomic(16).fetch_add(1);
  // Every element must see the same ticket.
  (Block<u32>(16, 24) + ticket).for_each([&](const U32& own) { tickets.atomic(own).fetch_add(1); });
  counts[17 + cube_pos()] += 1;
  println("{} {}", cube_pos(), I32(column_sum(row_sum(x))[{0, 0}]));
}

TEST_CASE("a block kernel's scalar writes, atomics and prints happen once a cube", "[blocks]") {
  constexpr u32 cube_count = 3;
  const Matrix x({cube_count * 16, 24});
  const Buffer<u32> counts = device().zeros<u32>(17 + cube_count);
  const Buffer<u32> tickets = device().zeros<u32>(cube_count);
  const auto text = std::make_shared<std::string>();
  device().on_print([text](std::string_view more) { *text += more; });
  device().launch<count_and_print>({.cube_count = {cube_count}}, x.upload(), counts, tickets);
  device().wait();
  device().on_print({});

  check_each(counts.read(), [&](u32 i) -> std::ptrdiff_t {
    if (i < 16) return std::ranges::count(x.values, static_cast<f32>(i) - 8);
    return i == 16 ? cube_count : 1;
  });
  check_each(tickets.read(), [](u32 /*i*/) { return 16 * 24; });
  std::vector<std::string> lines, expected;
  std::istringstream printed(*text);
  for (std::string line; std::getline(printed, line);) lines.push_back(line);
  std::ranges::sort(lines);
  for (auto first = x.values.begin(); first != x.values.end(); first += 16L * 24) {
    const f32 sum = std::accumulate(first, first + 16L * 24, 0.0f);
    expected.push_back(fmt::format("{} {}", expected.size(), sum));
  }
  CHECK(lines == expected);
}

/// It adds, so a block that is visited twice shows.
void add_places(View<const f32, 3> in, View<f32, 3> out, Tiling t) {
  for (auto [batch, row, column] : blocks_of(out, t)) {
    const Block<u32> places =
        (row_numbers(t.rows) + row) * 100 + column_numbers(t.columns) + column + batch * 10000;
    store(out, {batch, row, column},
          load(in, {batch, row, column}, {t.rows, t.columns}) + cast<f32>(places));
  }
}

TEST_CASE("blocks_of visits each block once, with any number of cubes", "[blocks]") {
  // It has more rows of blocks than one band takes.
  constexpr Size size{83, 37};
  const Tiling tiling{.rows = 8, .columns = 16};
  const Grid fitting = grid_of({2, size.rows, size.columns}, tiling);
  CHECK(fitting.cube_count.x == 2 * 11 * 3);
  for (const Grid& grid : {one_cube(), Grid{.cube_count = {7}}, fitting, Grid{.cube_count = {100}},
                           Grid{.cube_count = {3, 2, 2}}}) {
    CAPTURE(grid.cube_count.x);
    const Results out(size, 2);
    out.matrices().buffer().fill(1);
    device().launch<add_places>(grid, out.matrices(), out.matrices(), tiling);
    for (const u32 batch : {0U, 1U})
      out.check(batch, [&](u32 i, u32 j) { return 1 + batch * 10000 + i * 100 + j; });
  }
}

void shift_in_place(View<const f32, 2> in, View<f32, 2> out, u32 rows, u32 columns) {
  const Block<f32> first = whole(in, rows, columns);
  store(out, {1, 1}, first);
  store(out, {0, 0}, transpose(whole(in, rows, columns)).map([&](F32 own, U32 i, U32 j) {
    return own + 100 * first[{i, j}];
  }));
}

TEST_CASE("a block keeps what was loaded, when an output is also an input", "[blocks]") {
  const u32 side = GENERATE(32U, 7U);
  const Matrix x({side, side});
  const Results out(x.size);
  out.matrix().buffer().write(x.values);
  device().launch<shift_in_place>(one_cube(), out.matrix(), out.matrix(), side, side);
  out.check(0, [&](u32 i, u32 j) { return x(j - 1, i - 1, x(j, i)) + 100 * x(i, j); });
}

}  // namespace
}  // namespace cubist::conformance
