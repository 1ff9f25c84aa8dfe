// What works along an axis: reductions, scans, norms and sorts.
#include "support.hpp"

#include <cmath>

namespace cubist::kernels::test {
namespace {

using R = oracle::Reduction;

constexpr f64 nan = std::numeric_limits<f64>::quiet_NaN(), infinity = HUGE_VAL;

struct Along {
  Sample x;
  u32 axis;
};

void check_reduction(R reduction, const AnyTensorBuffer& x, u32 axis, ElementType type) {
  using Reduce = void (*)(const TensorArgument&, int, const TensorArgument&);
  constexpr std::array<Reduce, 7> functions{sum, mean, prod, min, max, argmin, argmax};
  Dims shape = x.shape();
  shape[axis] = 1;
  INFO("reduction " << static_cast<int>(reduction) << " along " << axis);
  check({type, shape}, oracle::reduced(x, axis, reduction), [&](const auto& out) {
    functions.at(static_cast<std::size_t>(reduction))(x, static_cast<int>(axis), out);
  });
}

TEST_CASE("a sum takes any shape, axis and strides", "[lines]") {
  for (const auto& [x, axis] : {Along{{E::f32, {5, 1028}}, 1},
                                {{E::bf16, {1031, 24}}, 0},
                                {{E::f32, {70, 300}}, 0},
                                {{E::f16, {3, 17, 5}, Order::gaps}, 1},
                                {{E::i8, {1, 40009}}, 1},
                                {{E::f64, {7, 3}}, 1},
                                {{E::f32, {4, 0}}, 1},
                                {{E::f32, {0, 4}}, 1}}) {
    INFO(text(x));
    if (!has(x.type)) continue;
    check_reduction(R::sum, random(x, 0, 3), axis, x.type == E::i8 ? E::i32 : x.type);
  }
  const AnyTensorBuffer tangled = random({E::i32, {2, 3, 2, 5, 3}, Order::gaps}, -99, 99);
  check_reduction(R::sum, tangled, 3, E::i64);
}

TEST_CASE("each reduction agrees with the host", "[lines]") {
  check_reduction(R::mean, random({E::bf16, {3, 9000}}), 1, E::f32);
  check_reduction(R::mean, random({E::i32, {13, 7}}, -9, 9), 0, E::f32);
  check_reduction(R::mean, random({E::f32, {2, 0}}), 1, E::f32);
  check_reduction(R::prod, random({E::f32, {3, 101}}, 0.8, 1.2), 1, E::f32);
  check_reduction(R::min, random({E::u16, {700, 6}}, 5, 60000), 0, E::u16);
  check_reduction(R::max, random({E::f16, {3, 53}}, -9, -1), 1, E::f16);
  // Few values, so that there are ties.
  check_reduction(R::argmax, random({E::i32, {2, 20000}}, -5000, 0), 1, E::u32);
  check_reduction(R::argmin, random({E::i32, {1500, 8}}, 0, 300), 0, E::i64);
}

TEST_CASE("reductions treat NaN and infinity as PyTorch does", "[lines]") {
  const AnyTensorBuffer x = tensor_of(
      {E::f32, {4, 4}}, {1, nan, 9, nan,                                                        //
                         -infinity, -infinity, -infinity, -infinity, infinity, infinity, 2, 2,  //
                         0, 3, 3, nan});
  for (const R reduction : {R::sum, R::min, R::max}) check_reduction(reduction, x, 1, E::f32);
  for (const u32 axis : {0U, 1U}) {
    for (const R reduction : {R::argmin, R::argmax}) check_reduction(reduction, x, axis, E::i32);
  }
}

TEST_CASE("a reduction may drop its axis, or take all elements", "[lines]") {
  const TensorBuffer<i32> x = device().upload<i32>({1, 7, 3, 4, 5, 6}).tensor({2, 3});
  const Buffer<i32> out = device().alloc<i32>(2), one = out.slice(0, 1);
  sum(x, -1, out);
  CHECK(out.read() == std::vector{11, 15});
  sum(x.slice(1, 1, 2), one);
  CHECK(one.read()[0] == 21);
  argmax(x.permute({1, 0}), one);
  CHECK(one.read()[0] == 2);
}

TEST_CASE("a scan takes any shape, axis and strides", "[lines]") {
  struct Row {
    Along along;
    ScanOptions options{};
  };
  for (const auto& [along, options] : {Row{{{E::i32, {2, 20012}}, 1}},
                                       {{{E::f32, {9001}}, 0}, {.exclusive = true}},
                                       {{{E::bf16, {1201, 8}}, 0}},
                                       {{{E::i32, {70, 300}}, 0}},
                                       {{{E::i64, {5, 37}, Order::gaps}, 1}, {.exclusive = true}},
                                       {{{E::f32, {3, 19, 6}}, 1}, {Combine::max, true}},
                                       {{{E::f16, {7, 11}}, 1}, {Combine::prod}},
                                       {{{E::f32, {0, 3}}, 0}}}) {
    INFO(text(along.x));
    const AnyTensorBuffer x = random(along.x, -1, 2);
    check(along.x, oracle::scanned(x, along.axis, options),
          [&, axis = static_cast<int>(along.axis), how = options](const auto& out) {
            scan(x, axis, how, out);
          });
  }
  const AnyTensorBuffer x = tensor_of({E::f32, {4}}, {3, 2, nan, 1});
  const oracle::Oracle expected = oracle::scanned(x, 0, {Combine::min});
  scan(x, 0, {Combine::min}, x);
  check(x, expected);
}

TEST_CASE("softmax and the norms take any shape, axis and strides", "[lines]") {
  for (const auto& [in, axis] : {Along{{E::f32, {3, 1000}}, 1},
                                 {{E::bf16, {2, 4096}}, 1},
                                 {{E::f16, {2, 67, 12}}, 1},
                                 {{E::f32, {1, 33013}}, 1},
                                 {{E::f64, {5, 7}, Order::gaps}, 1},
                                 {{E::f32, {0, 5}}, 1}}) {
    INFO(text(in));
    if (!has(in.type)) continue;
    const AnyTensorBuffer x = random(in, 90, 98);  // naive sums would overflow or cancel
    const auto signed_axis = static_cast<int>(axis);
    check(in, oracle::softmax(x, axis), [&](const auto& out) { softmax(x, signed_axis, out); });
    const Sample line{in.type, {in.shape[axis]}, in.order};
    NormOptions options{.weight = random(line), .bias = random(line), .axis = signed_axis};
    check(in, oracle::normalized(x, options, true),
          [&](const auto& out) { layer_norm(x, options, out); });
    if (size_of(in.type) != 2) continue;
    options.bias.reset();
    check(in, oracle::normalized(x, options, false),
          [&](const auto& out) { rms_norm(x, options, out); });
  }
}

TEST_CASE("an exclusive scan of narrow integers starts at their own extreme", "[lines]") {
  const Buffer<i8> x = device().upload<i8>({-2, 1, 4, -7}), out = device().alloc<i8>(4);
  scan(x, 0, {Combine::max, true}, out);
  CHECK(out.read() == std::vector<i8>{-128, -2, 1, 4});
  scan(x, 0, {Combine::min, true}, out);
  CHECK(out.read() == std::vector<i8>{127, -2, -2, -2});
}

TEST_CASE("a sum counts bools", "[lines]") {
  const Buffer<u32> count = device().alloc<u32>(1);
  sum(device().alloc<bool>(300, true), count);
  CHECK(count.read()[0] == 300);
}

TEST_CASE("the layer norm of equal values is 0", "[lines]") {
  for (const E type : {E::f32, E::bf16}) {
    const AnyTensorBuffer x = blank({type, {2, 768}});
    fill(12345.678f, x);
    check({type, x.shape()}, {[](const Dims&) { return oracle::Exact{0}; }},
          [&](const auto& out) { layer_norm(x, out); });
  }
}

TEST_CASE("softmax treats NaN and infinity as PyTorch does", "[lines]") {
  for (const E type : {E::f32, E::bf16}) {
    const Sample in{type, {5, 3}};
    const AnyTensorBuffer x = tensor_of(in, {1, -infinity, 2, 1, nan, 2, 1, infinity, 2, -infinity,
                                             -infinity, -infinity, -1e30, 0, -200});
    check(in, oracle::softmax(x, 1), [&](const auto& out) { softmax(x, -1, out); });
  }
}

TEST_CASE("a sort is stable, and moves the values", "[lines]") {
  struct Row {
    Along keys;
    ElementType values;
    bool descending = false;
  };
  for (const Row& row : {Row{{{E::f32, {4500}}, 0}, E::u32},
                         {{{E::i16, {67, 3}, Order::gaps}, 0}, E::i64, true},
                         {{{E::u8, {2, 300}}, 1}, E::f16},
                         {{{E::u32, {0}}, 0}, E::u32}}) {
    const auto& [in, axis] = row.keys;
    INFO(text(in));
    const AnyTensorBuffer keys = random(in, in.type == E::u8 ? 0 : -200, 200);
    const AnyTensorBuffer values = random({row.values, in.shape}, 0, 2000);
    const SortOptions options{static_cast<int>(axis), row.descending};
    for_each_kernel([&, sample = in, along = axis] {
      const AnyTensorBuffer out_keys = blank(sample),
                            out_values = blank({row.values, sample.shape});
      sort(keys, values, options, out_keys, out_values);
      check(out_keys, oracle::sorted(keys, keys, along, row.descending));
      check(out_values, oracle::sorted(keys, values, along, row.descending));
    });
  }
}

TEST_CASE("a sort puts NaN last and the zeros together, and works in place", "[lines]") {
  const AnyTensorBuffer keys =
      tensor_of({E::bf16, {8}}, {-nan, 0.0, infinity, -0.0, nan, -infinity, 0.0, -1});
  const Buffer<u8> places = device().upload<u8>({0, 1, 2, 3, 4, 5, 6, 7});
  sort(keys, places, keys, places);
  CHECK(places.read() == std::vector<u8>{5, 7, 1, 3, 6, 2, 0, 4});
  const Buffer<i64> wide = device().upload<i64>({INT64_MAX, -1, INT64_MIN, i64{1} << 40});
  sort(wide, {.descending = true}, wide);
  CHECK(wide.read() == std::vector<i64>{INT64_MAX, i64{1} << 40, -1, INT64_MIN});
}

TEST_CASE("wrong arguments along an axis are quoted", "[lines]") {
  const AnyTensorBuffer x = blank({E::f32, {2, 3}}), line = blank({E::f32, {3}});
  check_refused({"sum", "{2, 3}", "axis 2", "from -2 to 1"}, [&] { sum(x, 2, line); });
  check_refused({"sum", "{2, 3}", "{3}", "{2} or {2, 1}"}, [&] { sum(x, 1, line); });
  check_refused({"mean", "i32", "floats"}, [&] { mean(x, 0, blank({E::i32, {3}})); });
  check_refused({"max", "{0, 3}", "nothing"}, [&] { max(blank({E::f32, {0, 3}}), 0, line); });
  check_refused({"argmax", "f32", "integers"}, [&] { argmax(x, 0, line); });
  check_refused({"argmin", "i8", "300"},
                [&] { argmin(blank({E::f32, {300}}), blank({E::i8, {}})); });
  const AnyTensorBuffer endless = line.slice(0, 0, 1).broadcast({u64{1} << 31});
  check_refused({"sum", "{2147483648}", "2^31"}, [&] { sum(endless, line.at(0, 0)); });
  check_refused({"sort", "same output"}, [&] { sort(x, x, x, x); });
  check_refused({"scan", "{3}", "{2, 3}"}, [&] { scan(x, 0, line); });
  check_refused({"softmax", "i32"}, [&] { softmax(blank({E::i32, {3}}), 0, line); });
  check_refused({"layer_norm", "weight", "{3}", "{2}"},
                [&] { layer_norm(x, {.weight = line, .axis = 0}, x); });
  check_refused({"sort", "values", "{3}", "{2, 3}"}, [&] { sort(x, line, x, line); });
}

}  // namespace
}  // namespace cubist::kernels::test
