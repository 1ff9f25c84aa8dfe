// Matmul, convolution and attention.
#include "candidates.hpp"
#include "support.hpp"

namespace cubist::kernels::test {
namespace {

constexpr Order columns = Order::columns, gaps = Order::gaps;

AnyTensorBuffer factor(const Sample& sample) {
  const f64 limit = sdk::Type(sample.type).is_float() ? 1 : 127;
  return random(sample, -limit, limit);
}

void check_matmul(const Sample& left, const Sample& right, const Sample& out) {
  INFO(text(left) << " times " << text(right));
  const AnyTensorBuffer a = factor(left), b = factor(right);
  check(out, oracle::product(a, b), [&](const auto& to) { matmul(a, b, to); });
}

TEST_CASE("matmul takes any shape and transposition", "[products]") {
  check_matmul({E::f32, {67, 37}}, {E::f32, {37, 131}}, {E::f32, {67, 131}});
  check_matmul({E::f32, {20, 72}, columns}, {E::f32, {72, 24}, columns}, {E::f32, {20, 24}, gaps});
  check_matmul({E::bf16, {136, 136}}, {E::bf16, {136, 72}}, {E::bf16, {136, 72}});
  check_matmul({E::f16, {19, 67}, columns}, {E::f16, {67, 23}, gaps}, {E::f32, {19, 23}, columns});
}

TEST_CASE("these tests reach the candidates that the tuner would try", "[products]") {
  const AnyTensorBuffer a = random({E::f32, {4, 40}});
  int turns = 0;
  for_each_candidate([&] {
    matmul(a, a.permute({1, 0}), blank({E::f32, {4, 4}}));
    ++turns;
  });
  CHECK(turns > 1);
}

TEST_CASE("matmul cuts a long depth into parts", "[products]") {
  check_matmul({E::f16, {16, 520}}, {E::f16, {520, 16}, columns}, {E::f16, {16, 16}});
  check_matmul({E::f32, {9, 4103}}, {E::f32, {4103, 9}}, {E::f32, {9, 9}});
}

TEST_CASE("matmul takes empty factors", "[products][null]") {
  check_matmul({E::f32, {9, 0}}, {E::f32, {0, 11}}, {E::f32, {9, 11}});
  check_matmul({E::f32, {2, 0}}, {E::f32, {0, 3}}, {E::f32, {2, 3}});
  check_matmul({E::f32, {0, 5}}, {E::f32, {5, 3}}, {E::f32, {0, 3}});
}

TEST_CASE("matmul broadcasts its batches", "[products]") {
  check_matmul({E::bf16, {2, 1, 10, 16}}, {E::bf16, {2, 16, 16}}, {E::bf16, {2, 2, 10, 16}});
  check_matmul({E::f32, {3, 2, 8}}, {E::f32, {8, 12}}, {E::f32, {3, 2, 12}});
}

TEST_CASE("matmul takes skinny shapes", "[products]") {
  check_matmul({E::f32, {1, 1031}}, {E::f32, {1031, 36}}, {E::f32, {1, 36}});
  check_matmul({E::f32, {37, 2056}}, {E::f32, {2056, 1}}, {E::f32, {37, 1}});
  check_matmul({E::bf16, {2, 3, 56}}, {E::bf16, {2, 56, 29}, columns}, {E::bf16, {2, 3, 29}});
}

TEST_CASE("matmul takes bytes and f64", "[products]") {
  check_matmul({E::e4m3, {24, 160}}, {E::e4m3, {160, 16}, columns}, {E::bf16, {24, 16}});
  check_matmul({E::i8, {17, 48}}, {E::i8, {48, 20}}, {E::i32, {17, 20}});
  check_matmul({E::i8, {2, 9, 13}, gaps}, {E::i8, {13, 10}, columns}, {E::i32, {2, 9, 10}, gaps});
  if (has(E::f64)) check_matmul({E::f64, {9, 10}}, {E::f64, {10, 11}}, {E::f64, {9, 11}});
}

TEST_CASE("a sum of unsigned bytes has all 32 bits", "[products]") {
  constexpr u32 depth = 40'000;
  const TensorBuffer<u8> a = device().alloc<u8>(depth, 255).tensor({1, depth});
  check({E::f32, {1, 1}}, {[](const Dims&) { return oracle::Exact{255.0 * 255 * depth}; }},
        [&](const auto& out) { matmul(a, a.permute({1, 0}), out); });
}

TEST_CASE("an epilogue is fused, and its residual may be the output", "[products]") {
  for (const auto& [type, m] : {std::pair(E::bf16, 21), {E::i8, 2}}) {
    const AnyTensorBuffer a = factor({type, {m, 32}}), b = factor({type, {32, 24}});
    for_each_kernel([&, out_shape = Dims{m, 24}] {
      const AnyTensorBuffer out = random({E::bf16, out_shape});
      const Epilogue epilogue{.scale = 0.5f,
                              .a_scales = random({E::f32, {out_shape[0], 1}}),
                              .b_scales = random({E::f16, {24}}),
                              .bias = random({E::bf16, {24}}),
                              .activation = gelu,
                              .residual = out};
      const auto expected = oracle::finished(oracle::product(a, b), epilogue, oracle::gelu);
      matmul(a, b, epilogue, out);
      check(out, expected);
    });
  }
}

f32 slope = 0;

TEST_CASE("an activation that reads a global does not go stale", "[products]") {
  const AnyTensorBuffer one = tensor_of({E::f32, {1, 1}}, {1}), out = blank({E::f32, {1, 1}});
  for (const f32 value : {3.0F, 4.0F}) {
    slope = value;
    matmul(one, one, {.activation = [](F32 x) { return x * slope; }}, out);
    CHECK(HostTensor(out)[0] == value);
  }
}

TEST_CASE("matmul takes quantised weights", "[products]") {
  for (const auto& [type, m, k] : {std::tuple(QuantizedType::i4, 1, 256),
                                   {QuantizedType::i8, 3, 77},
                                   {QuantizedType::i4, 2, 45},
                                   {QuantizedType::e2m1, 11, 64}}) {
    const AnyTensorBuffer a = random({E::f32, {m, k}}), plain = random({E::f32, {13, k}});
    const Quantized weights = alloc_quantized(device(), type, plain.shape(), 32);
    quantize(plain, weights);
    dequantize(weights, plain);
    check({E::f32, {m, 13}}, oracle::product(a, plain.permute({1, 0})),
          [&](const auto& out) { matmul(a, weights, out); });
  }
}

TEST_CASE("a convolution has stride, padding and dilation", "[products]") {
  struct Row {
    Sample images;
    Dims filters;
    ConvolutionOptions options;
    Dims out;
  };
  const Epilogue biased{.bias = random({E::f32, {5}}), .activation = relu};
  for (const Row& row :
       {Row{{E::f16, {2, 6, 7, 16}}, {16, 2, 2, 16}, {.padding = {1, 0}}, {2, 7, 6, 16}},
        {{E::bf16, {1, 9, 8, 24}}, {9, 1, 3, 24}, {{2, 3}, {0, 2}, {1, 2}}, {1, 5, 3, 9}},
        {{E::f32, {2, 11, 7, 3}, gaps},
         {5, 3, 2, 3},
         {{3, 1}, {2, 1}, {2, 1}, biased},
         {2, 4, 8, 5}},
        {{E::f32, {0, 4, 4, 2}}, {3, 2, 2, 2}, {}, {0, 3, 3, 3}}}) {
    INFO(text(row.images));
    const AnyTensorBuffer images = random(row.images);
    const AnyTensorBuffer filters = random({row.images.type, row.filters});
    const auto activation =
        row.options.epilogue.bias ? +[](f64 x) { return std::max(x, 0.0); } : nullptr;
    check({row.images.type, row.out, row.images.order},
          oracle::finished(oracle::convolved(images, filters, row.options), row.options.epilogue,
                           activation),
          [&](const auto& out) { conv2d(images, filters, row.options, out); });
  }
}

TEST_CASE("a convolution takes bytes", "[products]") {
  const AnyTensorBuffer images = factor({E::i8, {2, 5, 6, 7}}),
                        filters = factor({E::i8, {3, 2, 3, 7}});
  const ConvolutionOptions options{.padding = {1, 2}};
  check({E::i32, {2, 6, 8, 3}}, oracle::convolved(images, filters, options),
        [&](const auto& out) { conv2d(images, filters, options, out); });
}

TEST_CASE("attention takes grouped heads and unequal lengths", "[attention]") {
  struct Row {
    Sample q;
    u64 key_heads, keys;
    AttentionOptions options{};
  };
  for (const Row& row : {Row{{E::bf16, {1, 2, 70, 64}}, 1, 263, {.causal = true}},
                         {{E::f16, {1, 1, 9, 128}}, 1, 139, {.scale = 0.3f}},
                         {{E::f16, {1, 1, 41, 24}}, 1, 13, {.causal = true}},
                         {{E::f32, {2, 1, 11, 20}, gaps}, 1, 37},
                         {{E::bf16, {2, 4, 1, 64}}, 2, 75},
                         {{E::f32, {1, 1, 5, 130}}, 1, 3, {.causal = true}},
                         {{E::bf16, {1, 1, 65, 200}}, 1, 40},
                         {{E::f32, {1, 1, 2, 1000}}, 1, 9},
                         {{E::f32, {1, 1, 2, 8}}, 1, 0}}) {
    INFO(text(row.q));
    const Sample keys{
        row.q.type, {row.q.shape[0], row.key_heads, row.keys, row.q.shape[3]}, row.q.order};
    const AnyTensorBuffer q = random(row.q, -2, 2), k = random(keys, -2, 2), v = random(keys);
    check(row.q, oracle::attended(q, k, v, row.options),
          [&](const auto& out) { attention(q, k, v, row.options, out); });
  }
}

TEST_CASE("attention takes the largest heads in f64", "[attention]") {
  if (!has(E::f64)) testing::skip("the device lacks f64");
  const Sample shape{E::f64, {1, 1, 2, 1024}};
  const AnyTensorBuffer q = random(shape), k = random(shape), v = random(shape);
  check(shape, oracle::attended(q, k, v, {}), [&](const auto& out) { attention(q, k, v, out); });
}

TEST_CASE("attention gives equal scores equal weights, however large", "[attention]") {
  constexpr u32 keys = 128;
  const AnyTensorBuffer q = blank({E::f32, {1, 1, 8, 8}}), k = blank({E::f32, {1, 1, keys, 8}});
  const AnyTensorBuffer v = blank({E::f32, k.shape()});
  fill(1, v);
  fill(-1, v.slice(2, 0, keys / 2));
  for (const f32 size : {3.3f, 30000.0f}) {
    fill(size, q);
    fill(size, k);
    check({E::f32, q.shape()}, {[](const Dims&) { return oracle::Exact{0}; }},
          [&](const auto& out) { attention(q, k, v, out); });
  }
}

TEST_CASE("wrong arguments to products are quoted", "[products]") {
  const AnyTensorBuffer a = blank({E::f32, {2, 3}}), b = blank({E::f32, {3, 4}});
  const AnyTensorBuffer out = blank({E::f32, {2, 4}}), images = blank({E::f32, {1, 4, 4, 2}});
  check_refused({"matmul", "{2, 3} times {2, 3}", "{2, 4}"}, [&] { matmul(a, a, out); });
  check_refused({"f32 and i8"}, [&] { matmul(a, blank({E::i8, {3, 4}}), out); });
  check_refused({"the batch of b", "{3}", "{2}"},
                [&] { matmul(a, b.broadcast({3, 3, 4}), blank({E::f32, {2, 2, 4}})); });
  check_refused({"bias", "{2, 3}", "{2, 4}"}, [&] { matmul(a, b, {.bias = a}, out); });
  check_refused({"conv2d", "{2, 3}", "height, width"}, [&] { conv2d(a, images, images); });
  check_refused({"conv2d", "{1, 4, 4, 2}", "{1, 1, 1, 1}"},
                [&] { conv2d(images, images, {}, images); });
  check_refused({"conv2d", "do not fit"},
                [&] { conv2d(images, images, {.dilation = {2, 1}}, images); });
  check_refused({"attention", "{1, 4, 4, 2}", "{1, 3, 4, 2}"}, [&] {
    const AnyTensorBuffer three = images.slice(1, 0, 3);
    attention(images, three, three, images);
  });
}

}  // namespace
}  // namespace cubist::kernels::test
