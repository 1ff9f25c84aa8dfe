// Maps, copies, random numbers and quantised values.
#include "candidates.hpp"
#include "support.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace cubist::kernels::test {
namespace {

using oracle::Exact;

oracle::Oracle same_as(const HostTensor& x) {
  return {[=](const Dims& at) { return Exact{x.at(at)}; }};
}

TEST_CASE("a map broadcasts its inputs, and takes numbers", "[elements]") {
  for (const auto& [out, x_shape, y_shape] :
       {std::tuple<Sample, Dims, Dims>{{E::f32, {3, 5, 8}}, {3, 1, 8}, {5, 1}},
        {{E::bf16, {70001}}, {70001}, {1}},
        {{E::f16, {7, 13}, Order::gaps}, {7, 13}, {13}},
        {{E::f32, {}}, {}, {}},
        {{E::f32, {0, 3}}, {0, 3}, {3}}}) {
    const AnyTensorBuffer x = random({out.type, x_shape}), y = random({E::f32, y_shape});
    check(out, {[a = HostTensor(x), b = HostTensor(y)](const Dims& at) {
            return Exact{oracle::gelu(a.at(at)) * 3 + b.at(at), 1e-6};
          }},
          [&](const auto& to) {
            map([](auto a, auto factor, auto b) { return gelu(a) * factor + b; }, x, 3.0f, y, to);
          });
  }
}

TEST_CASE("a map keeps integers whole, and gives bools", "[elements]") {
  const Buffer<i64> x = device().upload<i64>({-5, (i64{1} << 60) + 1, 7});
  map([](auto a) { return a + 1; }, x, x);
  CHECK(x.read() == std::vector<i64>{-4, (i64{1} << 60) + 2, 8});
  const Buffer<bool> flags = device().alloc<bool>(3);
  map([](auto a) { return a > 0; }, x, flags);
  CHECK(flags.read() == std::vector{false, true, true});
  fill(0.5, flags);
  CHECK(flags.read() == std::vector{true, true, true});
}

TEST_CASE("a map takes many inputs whose types are picked at run time", "[elements]") {
  constexpr std::array types{E::f32, E::f16, E::bf16, E::e4m3, E::e5m2};
  std::array<AnyTensorBuffer, 20> inputs;
  f32 first = 0.5f, second = 0.5f;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const auto value = static_cast<f32>(i % 7);
    inputs.at(i) = tensor_of({types.at(i % types.size()), {2}}, {value, -1});
    first = first * 2 + value;
    second = second * 2 - 1;
  }
  const auto as_digits = [](auto start, auto digit, auto... digits) {
    auto number = start * 2 + digit;
    ((number = number * 2 + digits), ...);
    return number;
  };
  const Buffer<f32> out = device().alloc<f32>(2);
  std::apply([&](const auto&... all) { map(as_digits, 0.5f, all..., out); }, inputs);
  CHECK(out.read() == std::vector{first, second});
}

/// It binds each numbered placeholder to a type that no tensor of the test has.
template <class T>
Val<T> through_placeholders(Val<T> x) {
  [&]<u32... N>(std::integer_sequence<u32, N...> /*numbers*/) {
    (bind_type<AnyFloat<N>>(E::bf16), ...);
    (bind_type<AnyNumber<N>>(E::i16), ...);
  }(std::make_integer_sequence<u32, 8>());
  return Val<T>(lang::cast<AnyNumber<7>>(lang::cast<AnyFloat<0>>(x)));
}

TEST_CASE("a user's function has the numbered placeholders to itself", "[elements]") {
  const AnyTensorBuffer x = tensor_of({E::f32, {1, 1}}, {2.5}), out = blank({E::f32, {1, 1}});
  map([](auto a) { return through_placeholders(a); }, x, out);
  CHECK(HostTensor(out)[0] == 2);
  matmul(x, x, {.a_scales = x, .activation = through_placeholders<f32>}, out);
  CHECK(HostTensor(out)[0] == 15);
}

TEST_CASE("a small job runs the first candidate", "[elements]") {
  const AnyTensorBuffer x = random({E::f32, {8, 2048}}), out = blank({E::f32, {8, 2048}});
  const auto work = [&] {
    softmax(x, 1, out);
    scan(x, 1, out);
    sum(x, 1, out.at(1, 0));
    matmul(x, x.permute({1, 0}), out.slice(1, 0, 8));
  };
  device().compile([&] { with_candidate(0, work); });
  const KernelCounts before = device().kernel_counts();
  device().compile(work);
  CHECK(device().kernel_counts().compiled == before.compiled);
  CHECK(device().kernel_counts().from_disk == before.from_disk);
}

TEST_CASE("a tensor tells where it lies, and takes another form in place", "[elements]") {
  const AnyTensorBuffer whole(device().upload<f32>({1, 2, 3, 4, 5, 6}));
  const AnyTensorBuffer even = whole.slice(0, 0, 3, 2), last = whole.slice(0, 5, 1);
  CHECK(whole.device() == device());
  CHECK(!whole.is_read_only());
  CHECK(last.position() == whole.position() + 20);
  CHECK(AnyTensorBuffer().position() == 0);
  CHECK(even.overlaps(whole.slice(0, 1, 1)));
  CHECK(!even.overlaps(last));
  CHECK(!whole.overlaps(whole.slice(0, 1, 0)));
  CHECK(last.reinterpret(E::u32).as<u32>().read() == std::vector{std::bit_cast<u32>(6.0f)});
  check_refused({"reinterpret", "f32", "same size"}, [&] { whole.reinterpret(E::f16); });
  CHECK(AnyTensorBuffer(even, {2, 2}, {1, 3}).as<f32>().read() == std::vector<f32>{1, 4, 2, 5});
  check_refused({"reaches over 6"}, [&] { static_cast<void>(AnyTensorBuffer(even, {6}, {1})); });
}

TEST_CASE("an input may overlap the output", "[elements]") {
  const AnyTensorBuffer x = random({E::f32, {33, 33}});
  const HostTensor before(x.permute({1, 0}));
  transpose(x, x);
  check(x, same_as(before));
  const Buffer<u32> numbers = device().upload<u32>({1, 2, 3, 4});
  copy(numbers.slice(0, 3), numbers.slice(1, 3));
  CHECK(numbers.read() == std::vector<u32>{1, 1, 2, 3});
}

TEST_CASE("copy, cast and transpose take any strides", "[elements]") {
  for (const Sample& in : {Sample{E::f32, {2, 72, 132}},
                           {E::bf16, {136, 40}},
                           {E::u8, {48, 80}},
                           {E::i64, {67, 31}, Order::gaps},
                           {E::f16, {3, 50}},
                           {E::f32, {0, 9}}}) {
    INFO(text(in));
    const AnyTensorBuffer x = random(in, 0, 100);
    const AnyTensorBuffer turned = x.rank() == 2 ? x.permute({1, 0}) : x.permute({0, 2, 1});
    check({in.type, turned.shape()}, same_as(turned), [&](const auto& to) { transpose(x, to); });
  }
  const AnyTensorBuffer x = random({E::f32, {3, 9, 2, 11}}, -100, 100).permute({3, 0, 2, 1});
  check({E::f32, x.shape()}, same_as(x), [&](const auto& to) { copy(x, to); });
  check({E::bf16, x.shape(), Order::gaps}, same_as(x), [&](const auto& to) { cast(x, to); });
}

TEST_CASE("wrong arguments to element-wise functions are quoted", "[elements]") {
  const AnyTensorBuffer x = blank({E::f32, {2, 3}}), y = blank({E::f32, {4}});
  check_refused({"map", "{4}", "{2, 3}"}, [&] { map([](auto a) { return a; }, y, x); });
  check_refused({"copy", "f32", "f16", "cast"}, [&] { copy(x, blank({E::f16, {2, 3}})); });
  check_refused({"transpose", "{2, 3}", "{3, 2}"}, [&] { transpose(x, x); });
  check_refused({"transpose", "{4}"}, [&] { transpose(y, y); });
  check_refused({"overlap", "{2, 4}"}, [&] { fill(1, y.broadcast({2, 4})); });
  check_refused({"overlap", "{20, 10}"},
                [&] { fill(1, device().alloc<f32>(41).tensor({2, 3}, {20, 10})); });
  check_refused({"map", "as<i32>()"},
                [&] { map([](auto a) { return a; }, blank({E::i32, {4}}), y); });
  if (device().info().dlpack_device_type != 1) return;  // it does not share the host's memory
  static constexpr std::array<f32, 4> constants{};
  const AnyBuffer fixed = device().wrap_read_only(Pointer::host, E::f32, constants.data(), 4);
  check_refused({"fill", "output is read-only"}, [&] { fill(1, fixed); });
}

TEST_CASE("the activations have their values", "[elements]") {
  const Buffer<f32> x = device().upload<f32>({-1}), out = device().alloc<f32>(1);
  const auto gives = [&](const auto& activation, f64 expected) {
    map(activation, x, out);
    return std::abs(out.read()[0] - expected) < 1e-6;
  };
  CHECK(gives([](auto a) { return relu(a); }, 0));
  CHECK(gives([](auto a) { return silu(a); }, -0.26894142));
  CHECK(gives([](auto a) { return gelu_tanh(a); }, -0.15880801));
}

TEST_CASE("host numbers follow the tensors' floats", "[elements]") {
  const Buffer<f32> x = device().alloc<f32>(3);
  fill(f16(3.0f), x);
  map([](auto a, auto factor) { return a * factor; }, x, 0.5, x);
  CHECK(x.read() == std::vector(3, 1.5f));
}

template <class T>
std::vector<T> drawn(u64 count, const std::function<void(const Buffer<T>&)>& draw) {
  const Buffer<T> out = device().alloc<T>(count);
  draw(out);
  return out.read();
}

TEST_CASE("the random bits are those of Philox4x32-10", "[elements]") {
  // The authors' answer for a key and a counter of zeros, in Random123's kat_vectors.
  constexpr std::array<u32, 4> words{0x6627e8d5, 0xe169c58d, 0xbc57ac4c, 0x9b00dbd8};
  const auto fractions = drawn<f32>(4, [](const auto& out) { uniform({}, 0, 1, out); });
  const auto flips = drawn<u8>(4, [](const auto& out) { bernoulli({}, 0.7, out); });
  for (std::size_t i = 0; i < words.size(); ++i) {
    CHECK(fractions[i] == static_cast<f32>(words.at(i) >> 8) * 0x1p-24f);
    CHECK((flips[i] == 1) == (words.at(i) < 0.7 * 0x1p32));
  }
  CHECK(drawn<u32>(2, [](const auto& out) { uniform({}, 0, 0x1p32, out); }) ==
        std::vector{words[1], words[3]});
}

TEST_CASE("random numbers depend on neither the device nor the strides", "[elements]") {
  const Seed seed{0x0123456789abcdef, 0xfedcba9876543210};
  using Draw = void (*)(Seed, f64, f64, const TensorArgument&);
  for (const auto& [draw, type] : {std::pair<Draw, E>{uniform, E::f32},
                                   {uniform, E::bf16},
                                   {uniform, E::i16},
                                   {normal, E::f32},
                                   {normal, E::f16},
                                   {normal, E::f64}}) {
    if (!has(type)) continue;
    const AnyTensorBuffer standard = Device::open("reference:0").alloc_tensor(type, {37, 11});
    const AnyTensorBuffer own = blank({type, {37, 11}, Order::gaps});
    draw(seed, -3, 7, standard);
    draw(seed, -3, 7, own);
    CHECK(HostTensor(own).line(0, {0, 10}) == HostTensor(standard).line(0, {0, 10}));
    check(own, same_as(standard));
  }
}

TEST_CASE("random numbers have their distributions", "[elements]") {
  constexpr u64 count = 1 << 14;
  // Kolmogorov's distance, which chance exceeds once in 10,000 times.
  const auto follows = [&](std::vector<f32> values, const auto& share_below) {
    std::ranges::sort(values);
    f64 distance = 0, rank = 0.5;
    for (const f64 x : values)
      distance = std::max(distance, std::abs(share_below(x) - rank++ / count));
    return distance < 2.23 / std::sqrt(count);
  };
  CHECK(follows(drawn<f32>(count, [](const auto& out) { uniform({1}, -2, 6, out); }),
                [](f64 x) { return (x + 2) / 8; }));
  CHECK(follows(drawn<f32>(count, [](const auto& out) { normal({1, 2}, 5, 3, out); }),
                [](f64 x) { return std::erfc((5 - x) / 3 / std::sqrt(2.0)) / 2; }));
  for (const f64 probability : {0.0, 0.25, 1.0}) {
    const auto flips = drawn<u8>(count, [&](const auto& out) { bernoulli({3}, probability, out); });
    CHECK(std::abs(std::reduce(flips.begin(), flips.end(), 0.0) - probability * count) <=
          4 * std::sqrt(count * probability * (1 - probability)));
  }
  const auto halves = drawn<bf16>(count, [](const auto& out) { uniform({4}, 0, 1, out); });
  CHECK(std::ranges::none_of(halves, [](f32 x) { return x < 0 || x >= 1; }));
}

TEST_CASE("a normal number is the transform of two uniform ones", "[elements]") {
  constexpr u64 count = 2048;
  const auto fractions = drawn<f32>(count, [](const auto& out) { uniform({9}, 0, 1, out); });
  const auto normals = drawn<f32>(count, [](const auto& out) { normal({9}, 0, 1, out); });
  f64 worst = 0;
  for (std::size_t i = 0; i < count; i += 2) {
    const f64 radius = std::sqrt(-2 * std::log(1.0 - fractions[i]));
    worst = std::max(worst, std::abs(std::hypot(normals[i], normals[i + 1]) / radius - 1));
  }
  CHECK(worst < 1e-6);
}

TEST_CASE("a distribution that cannot be is refused", "[elements]") {
  const AnyTensorBuffer out = blank({E::f32, {4}});
  check_refused({"uniform", "from 2 to 2"}, [&] { uniform({}, 2, 2, out); });
  check_refused({"u8", "from 0 to 256"}, [&] { uniform({}, 0, 300, blank({E::u8, {4}})); });
  check_refused({"normal", "-1"}, [&] { normal({}, 0, -1, out); });
  check_refused({"bernoulli", "1.5"}, [&] { bernoulli({}, 1.5, out); });
}

TEST_CASE("quantised values come back within half a step", "[elements]") {
  using Q = QuantizedType;
  struct Row {
    Q type;
    /// The widest step between two values, as a share of the greatest.
    f64 step;
    Sample in;
    u32 block;
  };
  for (const Row& row : {Row{Q::i8, 1.0 / 127, {E::f32, {3, 5, 64}}, 32},
                         {Q::i4, 1.0 / 7, {E::bf16, {5, 77}, Order::gaps}, 16},
                         {Q::i2, 1, {E::f16, {9, 31}, Order::columns}, 0},
                         {Q::e4m3, 32.0 / 448, {E::f32, {4, 48}}, 48},
                         {Q::e5m2, 1.0 / 7, {E::f32, {50}}, 0},
                         {Q::e2m1, 1.0 / 3, {E::f32, {2, 64}}, 16},
                         {Q::i4, 0, {E::f32, {0, 8}}, 4}}) {
    INFO(text(row.in));
    const AnyTensorBuffer x = random(row.in, -3, 3);
    const Quantized stored = alloc_quantized(device(), row.type, x.shape(), row.block);
    quantize(x, stored);
    check({E::f32, x.shape(), row.in.order}, {[&, host = HostTensor(x)](const Dims& at) {
            return Exact{host.at(at), 3 * row.step / 2 + 1e-6};
          }},
          [&](const auto& to) { dequantize(stored, to); });
  }
}

TEST_CASE("a subnormal scale does not clip its block", "[elements]") {
  const TensorBuffer<f32> x = device().upload<f32>({0.0048f, 0}).tensor({2, 1});
  const Quantized small = alloc_quantized(device(), QuantizedType::e5m2, x.shape(), 1, E::f16);
  quantize(x, small);
  dequantize(small, x);
  CHECK(std::abs(x.read()[0] - 0.0048f) < 0.0048f / 8);
  CHECK(x.read()[1] == 0);
}

TEST_CASE("quantised values are packed from the lowest bits up", "[elements]") {
  const Quantized stored = alloc_quantized(device(), QuantizedType::i4, {3, 4}, 4);
  quantize(tensor_of({E::f32, {3, 4}}, {14, -14, 5, 3, 0, 0, 0, 0, 1, HUGE_VAL, 2, 3}), stored);
  CHECK(stored.values.as<u8>().slice(0, 0, 2).read() == std::vector<u8>{0x97, 0x22, 0, 0});
  CHECK(stored.scales.as<f32>().slice(0, 0, 2).read() == std::vector<f32>{2, 0});
  const f64 nan = std::nan("");
  check({E::f32, {3, 4}},
        same_as(tensor_of({E::f32, {3, 4}}, {14, -14, 4, 4, 0, 0, 0, 0, nan, nan, nan, nan})),
        [&](const auto& to) { dequantize(stored, to); });
  check_refused({"quantize", "{3, 5}", "{3, 4}"},
                [&] { quantize(blank({E::f32, {3, 5}}), stored); });
}

}  // namespace
}  // namespace cubist::kernels::test
