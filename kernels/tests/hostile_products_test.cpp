// Matmul, convolution, attention and quantisation on data that is chosen to hurt.
#include "support.hpp"

#include <cfloat>
#include <cmath>
#include <map>
#include <random>

namespace cubist::kernels::test {
namespace {

using oracle::Exact;
using oracle::Oracle;
using Q = QuantizedType;
using Values = std::vector<f64>;

/// Of a long sum in f32, as a share of its terms' sizes.
constexpr f64 long_sum_error = 1e-5;

/// Positive lines along the last axis, of five kinds in turn: constant, with an outlier first, with
/// one last, with a large mean, and in long runs of equal values.
AnyTensorBuffer hostile(const Sample& sample, u64 seed) {
  std::mt19937_64 engine(seed);
  std::uniform_real_distribution<f64> any(0.1, 1);
  const u64 length = sample.shape[sample.shape.size() - 1];
  const AnyTensorBuffer made = blank(sample);
  oracle::write(made, [&, count = u64{0}, held = 0.0]() mutable {
    const u64 kind = count / length % 5, place = count % length;
    ++count;
    if (place == 0 || (kind == 4 && place % 1000 == 0)) held = any(engine);
    if ((kind == 1 && place == 0) || (kind == 2 && place + 1 == length)) return 30 * held;
    return kind == 3 ? 100 + any(engine) : held;
  });
  return made;
}

AnyTensorBuffer full(const Sample& sample, f64 value) {
  const AnyTensorBuffer made = blank(sample);
  oracle::write(made, [&] { return value; });
  return made;
}

/// The same values, to within a share of each. It works each out once for all the candidates.
Oracle within(f64 share, const Oracle& oracle) {
  const auto known = std::make_shared<std::map<std::vector<u64>, f64>>();
  return {[=](const Dims& at) {
    const auto [entry, is_new] = known->try_emplace({at.begin(), at.end()});
    if (is_new) entry->second = oracle.at(at).value;
    return Exact{entry->second, share * std::abs(entry->second)};
  }};
}

Oracle everywhere(f64 value, f64 slack = 0) {
  return {[=](const Dims&) { return Exact{value, slack}; }};
}

bool is_checker() { return device().info().target == "interpreter"; }

void skip_on_checker() {
  if (is_checker()) testing::skip("the checker is too slow for it");
}

/// `b` is {n, k}.
void check_product(const AnyTensorBuffer& a, const AnyTensorBuffer& b, ElementType out, f64 share) {
  const AnyTensorBuffer right = b.permute({1, 0});
  check({out, {a.shape()[0], b.shape()[0]}}, within(share, oracle::product(a, right)),
        [&](const auto& to) { matmul(a, right, to); });
}

TEST_CASE("the error of a product does not grow with its depth", "[products]") {
  // Up to 8 rows are skinny, and a run has up to 256 terms.
  for (const auto& [rows, depth] :
       {std::pair(8, 257), {9, 256}, {9, 257}, {9, 4100}, {2, 40'000}}) {
    CAPTURE(rows, depth);
    const u64 columns = rows == 2 ? 5 : 9;
    const AnyTensorBuffer a = hostile({E::f32, {rows, depth}}, 1);
    check_product(a, hostile({E::f32, {columns, depth}}, 2), E::f32, long_sum_error);
    if (rows <= 8)
      check_product(a, hostile({E::f32, {columns, depth}, Order::columns}, 3), E::f32,
                    long_sum_error);
  }
}

TEST_CASE("a depth of many parts or stretches adds up", "[products]") {
  skip_on_checker();
  constexpr u64 depth = 1 << 22;
  const AnyTensorBuffer line = full({E::f32, {1, depth}}, 0.1),
                        ones = full({E::f32, {1, depth}}, 1);
  const f64 exact = f64{0.1f} * depth;
  for (const u64 rows : {1U, 9U}) {
    check({E::f32, {rows, 9}}, everywhere(exact, long_sum_error * exact), [&](const auto& out) {
      matmul(line.broadcast({rows, depth}), ones.broadcast({9, depth}).permute({1, 0}), out);
    });
  }
}

TEST_CASE("the error of a convolution does not grow with its channels", "[products]") {
  skip_on_checker();
  const AnyTensorBuffer images = full({E::f32, {1, 3, 4, 456}}, 0.1),
                        filters = full({E::f32, {2, 3, 3, 456}}, 1);
  check({E::f32, {1, 1, 2, 2}}, within(long_sum_error, oracle::convolved(images, filters, {})),
        [&](const auto& out) { conv2d(images, filters, out); });
}

TEST_CASE("sums of 8-bit floats leave the matrix unit before it loses them", "[products][fp8]") {
  if (device().info().capabilities.matrix_shapes.empty()) testing::skip("there is no matrix unit");
  constexpr u64 depth = 16'384;
  check_product(random({E::e4m3, {9, depth}}, 0, 1), random({E::e4m3, {9, depth}}, 0, 1), E::bf16,
                0x1p-10);
}

TEST_CASE("a product keeps tiny values of bf16", "[products]") {
  if (!device().info().capabilities.keeps_f32_subnormals)
    testing::skip("the device flushes subnormals");
  const AnyTensorBuffer tiny = full({E::bf16, {9, 16}}, 0x1p-130),
                        huge = full({E::bf16, {9, 16}}, 0x1p120);
  check_product(tiny, huge, E::f32, 0);
  check_product(huge, tiny, E::f32, 0);
}

TEST_CASE("integers do not wrap on their way to floats", "[products]") {
  for (const u64 rows : {8U, 9U}) {
    for (const auto& [type, value] :
         {std::pair(E::i32, 1e5), {E::i32, -0x1p31}, {E::u16, 65535.0}, {E::i64, 0x1p62}}) {
      if (rows == 9 && type != E::i32) continue;
      CAPTURE(rows, value);
      check_product(full({type, {rows, 3}}, value), full({type, {9, 3}}, value), E::f32, 1e-7);
    }
  }
  for (const u64 depth : {511U, 512U}) {  // the second is the first that 32 bits do not hold
    check_product(full({E::i16, {1, depth}}, -32768), full({E::i8, {1, depth}}, -128), E::f32, 0);
  }
}

TEST_CASE("an f64 does not pass through f32", "[products]") {
  if (!has(E::f64)) testing::skip("the device lacks f64");
  const auto check_epilogue = [](ElementType in, f64 value, const Epilogue& epilogue,
                                 ElementType type, f64 exact) {
    const AnyTensorBuffer a = full({in, {1, 1}}, value);
    check({type, {1, 1}}, everywhere(exact), [&](const auto& out) { matmul(a, a, epilogue, out); });
  };
  check_epilogue(E::f64, 1, {.scale = 0.1}, E::f64, 0.1);
  check_epilogue(E::f64, 0x1p100, {.scale = 0x1p-100}, E::f32, 0x1p100);
  check_epilogue(E::f32, 0x1p60, {.scale = 0x1p-200}, E::f32, 0x1p-80);
  check_epilogue(E::f32, 1, {.bias = full({E::f64, {1}}, 0x1p-40 - 1)}, E::f32, 0x1p-40);

  const AnyTensorBuffer x = random({E::f64, {1, 1, 3, 4}}, 1, 2);
  for (const f64 scale : {0.1, 1e300}) {
    check({E::f64, x.shape()}, within(1e-14, oracle::attended(x, x, x, {.scale = scale})),
          [&](const auto& out) { attention(x, x, x, {.scale = scale}, out); });
  }
  check({E::f64, {1}}, everywhere(oracle::gelu(0.7), 1e-15), [&](const auto& out) {
    map([](auto value) { return gelu(value); }, full({E::f64, {1}}, 0.7).as<f64>(), out);
  });
}

TEST_CASE("an activation rounds a small float once", "[products]") {
  const AnyTensorBuffer x = tensor_of({E::f16, {4}}, {-12, -3.5, -1, 65504});
  const auto check_activation = [&](auto activation, f64 (*exact)(f64)) {
    check({E::f16, {4}},
          {[&, host = HostTensor(x)](const Dims& at) { return Exact{exact(host.at(at)), 2e-7}; }},
          [&](const auto& out) { map(activation, x, out); });
  };
  check_activation([](auto value) { return gelu(lang::cast<f16>(value)); }, oracle::gelu);
  check_activation([](auto value) { return silu(lang::cast<f16>(value)); },
                   [](f64 value) { return value / (1 + std::exp(-value)); });
}

/// Each row meets one block, whose weights are tiny, ordinary, or beyond the range of f16.
void check_quantized_product(const Sample& left, QuantizedType type, ElementType out, f64 share) {
  INFO(text(left));
  constexpr u64 block = 32, columns = 9;
  const u64 depth = left.shape[1];
  const AnyTensorBuffer a = blank(left), plain = blank({E::f32, {columns, depth}});
  oracle::write(a, [&, i = u64{0}]() mutable {
    const bool meets = i % depth / block == i / depth % 3;
    ++i;
    return meets ? 1024 + static_cast<f64>(i % 1000) : 0;
  });
  const HostTensor noise(hostile({E::f32, plain.shape()}, 4));
  oracle::write(plain, [&, i = u64{0}]() mutable {
    const f64 size = std::array{2e-8, 1.0, 1e6}.at(i % depth / block);
    return size * noise[i++];
  });
  const Quantized weights = alloc_quantized(device(), type, plain.shape(), block);
  quantize(plain, weights);
  dequantize(weights, plain);
  check({out, {left.shape[0], columns}}, within(share, oracle::product(a, plain.permute({1, 0}))),
        [&](const auto& to) { matmul(a, weights, to); });
}

TEST_CASE("quantised weights give the same for any number of rows", "[products]") {
  check_quantized_product({E::f16, {8, 93}}, Q::i8, E::f32, 2e-6);
  check_quantized_product({E::f16, {9, 93}}, Q::i8, E::f32, 2e-6);
  check_quantized_product({E::bf16, {9, 96}}, Q::i4, E::bf16, 1e-5);
}

TEST_CASE("attention takes scores of any size", "[attention]") {
  struct Row {
    ElementType type;
    f64 query, key;
    std::optional<f64> scale{};
  };
  // The second and the third lie on either side of a switch between two forms of the weights.
  for (const Row& row : {Row{E::f16, 9, 9.5},
                         {E::f16, 852, 853},
                         {E::f16, 853, 853},
                         {E::f16, 20480, 20480},
                         {E::f16, -65504, 65504},
                         {E::f16, 1, 1, 3e38},
                         {E::f16, 1, 1, 2e-38},
                         {E::bf16, 204800, 204800},
                         {E::bf16, -1e18, 1e18}}) {
    CAPTURE(row.query, row.key, row.scale);
    const AnyTensorBuffer k = full({row.type, {1, 1, 16, 64}}, row.key),
                          v = full({row.type, k.shape()}, 2);
    for (const u64 queries : {7U, 18U}) {  // of which the first two see no key
      const AnyTensorBuffer q = full({row.type, {1, 1, queries, 64}}, row.query);
      check({row.type, q.shape()},
            {[&](const Dims& at) { return Exact{at[2] + 16 < queries ? 0.0 : 2.0}; }},
            [&](const auto& out) { attention(q, k, v, {true, row.scale}, out); });
    }
  }
}

TEST_CASE("attention finds one outlier at either end", "[attention]") {
  constexpr u64 keys = 330;
  // Large rows of queries lie among small ones, whose weights stay spread.
  const AnyTensorBuffer q = full({E::f16, {1, 1, 8, 64}}, 0x1p-16),
                        v = hostile({E::f16, {1, 1, keys, 64}}, 5);
  fill(30000, q.slice(2, 1, 2, 4));
  for (const u64 place : {u64{0}, keys - 1}) {
    const AnyTensorBuffer k = random({E::f16, v.shape()});
    fill(30000, k.slice(2, place, 1));
    check({E::f16, q.shape()}, within(0x1p-11, oracle::attended(q, k, v, {.causal = true})),
          [&](const auto& out) { attention(q, k, v, {.causal = true}, out); });
  }
}

/// Of equal values, whose mean is that value. The first key's score stands out by `lead`.
void check_equal_values(const Sample& queries, u64 keys, f64 lead, ElementType out_type,
                        f64 share) {
  INFO(text(queries) << " with " << keys << " keys");
  const Dims shape{1, 1, keys, queries.shape[3]};
  const AnyTensorBuffer q = full(queries, 1), k = blank({queries.type, shape}),
                        v = blank({queries.type, shape});
  fill(0, k);
  fill(lead, k.slice({0, 0, 0, 0}, {1, 1, 1, 1}));
  fill(0.1f, v);
  const f64 value = HostTensor(v.slice(2, 0, 1))[0];
  check({out_type, queries.shape}, everywhere(value, share * value),
        [&](const auto& out) { attention(q, k, v, {.scale = 1}, out); });
}

TEST_CASE("the error of attention does not grow with its keys", "[attention]") {
  for (const u64 keys : {256U, 257U, is_checker() ? 2100U : 100'000U}) {
    check_equal_values({E::f32, {1, 1, 8, 8}}, keys, 1, E::f32, long_sum_error);
    check_equal_values({E::f32, {1, 1, 1, 129}}, keys, 1, E::f32, long_sum_error);
  }
}

TEST_CASE("attention keeps weights that are less than any f16", "[attention]") {
  const AnyTensorBuffer k = full({E::f16, {1, 1, 40, 8}}, 0), v = full({E::f16, k.shape()}, 60000);
  fill(18, k.slice({0, 0, 0, 0}, {1, 1, 1, 1}));
  fill(0, v.slice(2, 0, 1));
  for (const u64 queries : {7U, 8U}) {
    const AnyTensorBuffer q = full({E::f16, {1, 1, queries, 8}}, 1);
    check({E::f16, q.shape()}, within(0x1p-11, oracle::attended(q, k, v, {.scale = 1})),
          [&](const auto& out) { attention(q, k, v, {.scale = 1}, out); });
  }
}

TEST_CASE("attention rescales the runs that have ended", "[attention]") {
  for (const auto& [type, keys] :
       {std::pair(E::f32, 600), {E::f16, is_checker() ? 4400 : 66'000}}) {
    const AnyTensorBuffer q = random({type, {1, 1, 8, 8}}), k = blank({type, {1, 1, keys, 8}});
    const AnyTensorBuffer v = hostile({type, k.shape()}, 6);
    oracle::write(k, [step = 1.0 / keys, rising = 0.0]() mutable { return rising += step; });
    check({type, q.shape()},
          within(type == E::f32 ? long_sum_error : 0x1p-11, oracle::attended(q, k, v, {})),
          [&](const auto& out) { attention(q, k, v, out); });
  }
}

TEST_CASE("attention into a wider type has that precision for any number of queries",
          "[attention]") {
  for (const u64 queries : {7U, 8U})
    check_equal_values({E::bf16, {1, 1, queries, 8}}, 40, 0.75, E::f32, 2e-6);
}

TEST_CASE("finite values come back from quantisation finite", "[quantization]") {
  struct Row {
    ElementType plain, scale;
    /// The largest and the least values that it tries.
    f64 largest, least;
  };
  u32 turn = 0;
  for (const Row& row : {Row{E::f16, E::f16, 65504, 0x1p-24},
                         {E::f32, E::f16, 5e5, 1e-30},
                         {E::f32, E::f32, FLT_MAX, 1e-44},
                         {E::f32, E::ue8m0, FLT_MAX, 1e-44},
                         {E::bf16, E::e4m3, 0x1.fep127, 1e-9},
                         {E::f64, E::f32, 1e100, 1e-100},
                         {E::f64, E::f64, DBL_MAX, 1e-300}}) {
    const u32 third = turn++ % 3;
    if (!has(row.plain)) continue;
    const f64 top = row.largest, low = row.least;
    const Values values{top, 1, 0, -2, -top, -top, top / 3, top, 0, 0, 0, 0, low, -low, 0, low};
    const AnyTensorBuffer x = tensor_of({row.plain, {4, 4}}, values),
                          back = blank({row.plain, {4, 4}});
    for (const Q type : {Q::i8, Q::i4, Q::i2, Q::e4m3, Q::e5m2, Q::e2m1}) {
      // Each takes kernels of its own, so a short run has a third of the types for each row.
      if (!testing::is_full() && static_cast<u32>(type) % 3 != third) continue;
      INFO(sdk::info(row.plain).name << " as " << static_cast<int>(type) << " with "
                                     << sdk::info(row.scale).name);
      const Quantized coded = alloc_quantized(device(), type, x.shape(), 4, row.scale);
      quantize(x, coded);
      dequantize(coded, back);
      const HostTensor host(back);
      for (u64 i = 0; i < values.size(); ++i) {
        CAPTURE(i, host[i]);
        CHECK((std::isfinite(host[i]) &&
               (host[i] == 0 || (values[i] != 0 && (host[i] > 0) == (values[i] > 0)))));
      }
      CHECK(host[0] > 0);
      if (row.scale == row.plain) CHECK(host[0] > 0.999 * top);
      if (row.scale == E::f64) CHECK(std::abs(host[12] / low - 1) < 1e-12);
    }
  }
}

TEST_CASE("dequantize saturates what is finite, and only that", "[quantization]") {
  const Quantized coded{Q::e5m2,
                        {2, 2},
                        2,
                        tensor_of({E::e5m2, {2, 2}}, {-57344, 1, 2, 1}),
                        tensor_of({E::f32, {2, 1}}, {1e38, HUGE_VAL})};
  const Values exact{-65504, 65504, HUGE_VAL, HUGE_VAL};
  check({E::f16, {2, 2}}, {[&](const Dims& at) { return Exact{exact[2 * at[0] + at[1]]}; }},
        [&](const auto& out) { dequantize(coded, out); });
}

TEST_CASE("quantised values and their scales may interleave, and not overlap", "[quantization]") {
  const AnyBuffer memory = device().alloc(E::i8, 10);
  const AnyTensorBuffer x = tensor_of({E::f32, {2, 4}}, {127, 1, 2, 3, 254, -2, 4, 6});
  const auto with_scales_at = [&](u64 offset) {
    const AnyTensorBuffer scales = memory.slice(offset, 6).tensor({2, 1}, {5, 1});
    return Quantized{Q::i8, x.shape(), 4, memory.tensor({2, 4}, {5, 1}),
                     scales.reinterpret(E::e4m3)};
  };
  check_refused({"quantize", "overlap"}, [&] { quantize(x, with_scales_at(3)); });
  quantize(x, with_scales_at(4));
  check({E::f32, x.shape()},
        {[host = HostTensor(x)](const Dims& at) { return Exact{host.at(at)}; }},
        [&](const auto& out) { dequantize(with_scales_at(4), out); });
}

TEST_CASE("nonsense in products is refused", "[products]") {
  const AnyTensorBuffer x = full({E::f32, {1, 1, 4, 4}}, 1), out = blank({E::f32, x.shape()});
  check_refused({"matmul", "nan", "finite"}, [&] { matmul(x, x, {.scale = NAN}, out); });
  for (const f64 scale : {0.0, -1.0, HUGE_VAL}) {
    check_refused({"attention", "above 0"}, [&] { attention(x, x, x, {.scale = scale}, out); });
  }
  check_refused({"attention", "1e+300", "f64"}, [&] { attention(x, x, x, {.scale = 1e300}, out); });

  const AnyTensorBuffer one = full({E::f32, {1, 1, 1, 1}}, 1);
  constexpr u64 too_long = u64{1} << 31;
  const AnyTensorBuffer row = one.broadcast({1, 1, 1, too_long}),
                        column = one.broadcast({1, 1, too_long, 1});
  check_refused({"matmul", "2^31"}, [&] { matmul(row, column, one); });
  check_refused({"conv2d", "2^31"}, [&] { conv2d(row, row, one); });
  check_refused({"attention", "2^31"}, [&] { attention(one, column, column, one); });
}

}  // namespace
}  // namespace cubist::kernels::test
