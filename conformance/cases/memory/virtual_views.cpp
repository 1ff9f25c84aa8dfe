// Virtual tensors and quantised views.
#include "harness/harness.hpp"

namespace cubist::conformance {
namespace {

using Words = std::vector<u32>;

/// Two rows that lie in different buffers.
struct Stacked {
  Slice<u32> top, bottom;

  Coords<2> shape() const { return {2, top.len()}; }
  U32 read(const Coords<2>& p) const { return select(p[0] == 0, top[p[1]], bottom[p[1]]); }
  void write(const Coords<2>& p, const U32& value) const {
    If (p[0] == 0) {
      top[p[1]] = value;
    } else {
      bottom[p[1]] = value;
    }
  }
};

/// Counts its reads.
struct Ramp {
  Slice<u32> reads;

  U32 shape() const { return 5; }
  Bool is_in_bounds(const U32& p) const { return p < 5 && p != 2; }
  u32 width() const { return 2; }
  Val<Vec<u32>> read(const U32& p) const {
    reads.atomic(0).fetch_add(1);
    return vec(p, p * 10);
  }
};

static_assert(VirtualTensor<Stacked, u32> && VirtualTensor<Ramp, const Vec<u32>> &&
              !VirtualTensor<Ramp, Vec<u32>>);

View<u32, 2> stacked(Stacked rows) { return virtual_view<u32>(rows); }

void shift_down(View<const u32, 2> in, View<u32, 2> out) {
  const U32 row = absolute_pos_y(), column = absolute_pos_x();
  out.write_checked({row, column}, in.read_masked({row - 1, column}, 7));
}

TEST_CASE("a virtual tensor stands in for memory", "[views]") {
  const Grid grid = Grid{.cube_dim = {8, 4}}.unchecked();
  const Output<u32> top(3), bottom(3), out(12);
  const auto rows = view_argument<stacked>(std::tuple{top.buffer(), bottom.buffer()});
  device().launch<shift_down>(grid, device().upload<u32>({1, 2, 3, 4}).tensor({2, 2}), rows);
  CHECK(top.read() == Words{7, 7, 7});
  CHECK(bottom.read() == Words{1, 2, 7});
  device().launch<shift_down>(grid, rows, out.buffer().tensor({3, 4}));
  CHECK(out.read() == Words{7, 7, 7, 7, 7, 7, 7, 7, 1, 2, 7, 7});
}

TEST_CASE("a virtual tensor's code runs only in bounds", "[views]") {
  const auto kernel = [](Slice<u32> out) {
    const View<const Vec<u32>, 1> ramp = virtual_view<const Vec<u32>>(Ramp{out});
    const U32 i = absolute_pos();
    out[1 + i] = ramp.reshape({3, 2}).read({i / 2, i % 2}).sum();
  };
  CHECK(run_on_zeros(units(8), 9, kernel) == Words{4, 0, 11, 0, 33, 44, 0, 0, 0});
}

template <class T>
void sum_rows(View<const T, 2> in, View<T, 1> out) {
  Val<T> sum;
  for (const U32& column : range(in.shape(1) + 2)) sum += in.read_checked({absolute_pos(), column});
  out.write_checked(absolute_pos(), sum);
}

TEST_CASE("prologues and epilogues are fused into a kernel", "[views]") {
  const auto kernel = [](View<const i8, 2> in, View<const f32, 1> bias, View<f16, 1> out) {
    const auto squared = [](const I8& x) { return F32(x) * F32(x) + 1; };
    const auto biased = [bias](const F32& x, const Coords<1>& p) { return F16(x + bias[p]); };
    sum_rows<f32>(map_reads(in, squared), map_writes<f32>(out, biased));
  };
  const Output<f16> out(3);
  device().launch(kernel, units(5).unchecked(),
                  device().upload<i8>({1, -2, 3, 4, -5, 6}).tensor({2, 3}).permute({1, 0}),
                  device().upload<f32>({0.5f, 100, -47}), out.buffer());
  CHECK(out.read() == std::vector<f16>{19.5f, 131, 0});

  const auto doubled = [](View<Vec<u32>, 1> x) {
    const auto twice = [](const Val<Vec<u32>>& value) { return value * 2; };
    map_writes(x, twice).write(absolute_pos(), map_reads(x, twice)[absolute_pos()]);
  };
  const Buffer<u32> words = device().upload(counting(8));
  device().launch(doubled, units(5), words.vectorized(4));
  check_each(words.read(), [](u32 i) { return 4 * i; });
}

u32 bits_in(QuantizedType type) {
  if (type == QuantizedType::i2) return 2;
  return type == QuantizedType::i4 || type == QuantizedType::e2m1 ? 4 : 8;
}

/// The value with this number in a row of bytes.
f32 decoded(QuantizedType type, const u8* row, u32 index) {
  const u32 bits = bits_in(type), first = index * bits;
  const auto code = static_cast<u8>(u32{row[first / 8]} >> first % 8 & ((1U << bits) - 1));
  if (type == QuantizedType::e4m3) return e4m3::from_bits(code);
  if (type == QuantizedType::e5m2) return e5m2::from_bits(code);
  if (type == QuantizedType::e2m1) return e2m1x2::from_bits(code).first();
  return static_cast<f32>(code >> (bits - 1) != 0 ? code - (1 << bits) : code);
}

/// Every byte value, in rows that every width of element divides.
constexpr u32 rows = 11, row_bytes = 24;

std::vector<u8> all_bytes() {
  std::vector<u8> bytes(std::size_t{rows} * row_bytes);
  for (u32 i = 0; i < bytes.size(); ++i) bytes[i] = static_cast<u8>(i * 37);
  return bytes;
}

template <class Stored>
TensorBuffer<Stored> stored_as(const std::vector<u8>& bytes) {
  std::vector<Stored> words(bytes.size() / sizeof(Stored));
  std::memcpy(static_cast<void*>(words.data()), bytes.data(), bytes.size());
  return device().upload(words).tensor({rows, row_bytes / sizeof(Stored)});
}

/// The output starts one row and one element before the view, and ends one of each after it.
template <class T>
void expand(View<const T, 2> in, View<T, 2> out) {
  const U32 row = absolute_pos() / out.shape(1), column = absolute_pos() % out.shape(1);
  out.write_checked({row, column}, in.read_checked({row - 1, column - 1}));
}

/// Checks that a view of `width` lanes holds `expected(row, column)`, and 0 around that.
template <class T, class Expected>
void check_expanded(const ViewArgument<const T, 2>& view, u32 columns, u32 width,
                    const Expected& expected) {
  const u32 pitch = columns + 2 * width, count = (rows + 2) * pitch;
  const Output<Lane<T>> out(count);
  const AnyTensorBuffer results = out.buffer().tensor({rows + 2, pitch});
  device().launch<expand<T>>(units(count / width).unchecked(), view, results.vectorized(width));
  const std::vector<Lane<T>> values = out.read();
  check_each(std::vector<f32>(values.begin(), values.end()), [&](u32 i) -> f32 {
    const u32 row = i / pitch - 1, column = i % pitch - width;
    return row < rows && column < columns ? f32{Lane<T>(expected(row, column))} : 0;
  });
}

template <class T, class Stored>
View<const T, 2> scaled(View<const Stored, 2> values, QuantizedType type, F32 scale) {
  return dequantized<T>(values, type, scale);
}

template <class T, class Stored, class Scale>
View<const T, 2> block_scaled(View<const Stored, 2> values, QuantizedType type,
                              View<const Scale, 2> scales, u32 block_rows, u32 block_columns) {
  return dequantized<T>(values, type, scales, {block_rows, block_columns});
}

TEST_CASE("a quantised view with one scale", "[views]") {
  using enum QuantizedType;
  const QuantizedType type = GENERATE(i8, i4, i2, e4m3, e5m2, e2m1);
  CAPTURE(type);
  const std::vector<u8> bytes = all_bytes();
  const u32 per_byte = 8 / bits_in(type), columns = row_bytes * per_byte;
  constexpr f32 scale = -0.3f;
  const auto expected = [&](u32 row, u32 column) {
    return decoded(type, &bytes[std::size_t{row} * row_bytes], column) * scale;
  };
  check_expanded(view_argument<scaled<f32, u8>>(stored_as<u8>(bytes), type, scale), columns, 1,
                 expected);
  check_expanded(view_argument<scaled<bf16, i64>>(stored_as<i64>(bytes), type, scale), columns, 1,
                 expected);
  check_expanded(view_argument<scaled<Vec<f32>, u32>>(stored_as<u32>(bytes), type, scale), columns,
                 4 * per_byte, expected);
  check_expanded(
      view_argument<scaled<Vec<f16>, Vec<i16>>>(stored_as<i16>(bytes).vectorized(2), type, scale),
      columns, 4 * per_byte, expected);
}

TEST_CASE("a quantised view with a scale for each block, ragged ones too", "[views]") {
  const QuantizedType type = GENERATE(QuantizedType::i4, QuantizedType::e4m3);
  const u32 block = GENERATE(32U, 6U, 5U);
  CAPTURE(type, block);
  const std::vector<u8> bytes = all_bytes();
  const u32 per_byte = 8 / bits_in(type), columns = row_bytes * per_byte;
  const u32 blocks = (columns + block - 1) / block;
  const std::vector<f32> scales = counting<f32>(std::size_t{3} * blocks, 1);
  const TensorBuffer<f32> table = device().upload(scales).tensor({3, blocks});
  const auto expected = [&](u32 row, u32 column) {
    return decoded(type, &bytes[std::size_t{row} * row_bytes], column) *
           scales[row / 4 * blocks + column / block];
  };
  const TensorBuffer<u32> words = stored_as<u32>(bytes);
  check_expanded(view_argument<block_scaled<f32, u32, f32>>(words, type, table, 4, block), columns,
                 1, expected);
  check_expanded(view_argument<block_scaled<Vec<f32>, u32, f32>>(words, type, table, 4, block),
                 columns, 4 * per_byte, expected);
  // Where the scales end, so does the view.
  check_expanded(
      view_argument<block_scaled<f32, u32, f32>>(words, type, table.slice(0, 0, 2), 4, block),
      columns, 1, [&](u32 row, u32 column) { return row < 8 ? expected(row, column) : 0; });
}

TEST_CASE("fp4 and fp8 in their own types, with scales that are powers of two", "[views]") {
  const std::vector<u8> bytes = all_bytes();
  std::vector<ue8m0> scales;
  for (u32 i = 0; i < 2 * rows; ++i) scales.push_back(ue8m0::from_bits(static_cast<u8>(120 + i)));
  const TensorBuffer<ue8m0> table = device().upload(scales).tensor({rows, 2});
  const auto expected = [&](QuantizedType type) {
    return [&, type](u32 row, u32 column) {
      return decoded(type, &bytes[std::size_t{row} * row_bytes], column) *
             scales[row * 2 + column / 32];
    };
  };
  check_expanded(view_argument<block_scaled<Vec<f32>, Vec<e2m1x2>, ue8m0>>(
                     stored_as<e2m1x2>(bytes).vectorized(4), QuantizedType::e2m1, table, 1, 32),
                 2 * row_bytes, 8, expected(QuantizedType::e2m1));
  check_expanded(view_argument<block_scaled<f32, e5m2, ue8m0>>(stored_as<e5m2>(bytes),
                                                               QuantizedType::e5m2, table, 1, 32),
                 row_bytes, 1, expected(QuantizedType::e5m2));
}

View<const f32, 1> nibbles(View<const u32, 1> words) {
  return dequantized<f32>(words, QuantizedType::i4, F32(2));
}

TEST_CASE("a quantised view counts values, and nests", "[views]") {
  const auto kernel = [](Slice<f32> out) {
    const View<const f32, 1> values = nibbles(constant<u32>({0x76543210, 0xfedcba98}));
    out[0] = F32(values.len());
    out[1] = values.reshape({4, 4}).permute({1, 0})[{1, 2}];
    out[2] = values.slice(0, 13).read_masked(13, 0.5f);
  };
  CHECK(run<f32>(units(1), 3, kernel) == std::vector<f32>{16, -14, 0.5f});
}

TEST_CASE("mistakes with virtual and quantised views are caught", "[views]") {
  using Line = View<u32, 1>;
  const auto check = [](std::string_view cure, auto kernel) {
    check_error(ErrorCode::invalid_kernel, {"virtual_views.cpp", cure},
                [&] { run(units(1), 4, kernel); });
  };
  check("use read and write", [](Slice<u32> a) { stacked({a, a})[{0, 0}] = 1; });
  check("as_linear_slice needs", [](Line a) { nibbles(a).as_linear_slice(0, 1); });
  check("can only be written", [](Line a) { map_writes(a, [](U32 x) { return x; }).read(0); });
  check("f32 elements cannot hold i4",
        [](Line a) { dequantized<f32>(nibbles(a), QuantizedType::i4, F32(1)); });
  check("extent 0", [](Line a) { dequantized<f32>(a, QuantizedType::i4, nibbles(a), {0}); });
  check("128 values of i2", [](Slice<u32> a) {
    dequantized<Vec<f32>>(View<Vec<u32>, 1>(a.vectorized(8)), QuantizedType::i2, F32(1));
  });
}

}  // namespace
}  // namespace cubist::conformance
