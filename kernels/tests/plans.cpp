// plans default|every [TEXT]: compiles each library function for the selected device, at the sizes
// of real models and at some odd ones, with its default plan or with every candidate.
// Nothing runs. TEXT picks the jobs whose titles have it.
#include "candidates.hpp"

#include <cubist/cubist.hpp>
#include <cubist/kernels.hpp>

#include <cstdio>

namespace cubist::kernels::test {
namespace {

using E = ElementType;

class Jobs {
 public:
  Jobs(bool takes_every, std::string filter)
      : takes_every_(takes_every), filter_(std::move(filter)) {}

  void elements() const {
    const AnyTensorBuffer x = tensor(E::f32), out = tensor(E::f32), halves = tensor(E::bf16);
    job("map", [&] { map([](auto a, auto b) { return gelu(a) + b; }, x, x, out); });
    job("copies", [&] {
      copy(x.permute({1, 0}), out);
      transpose(halves, tensor(E::bf16));
      cast(x, halves);
      cast(halves, tensor(E::e4m3));
      fill(1, out);
    });
    job("random numbers", [&] {
      uniform({}, 0, 1, out);
      normal({}, 0, 1, halves);
      bernoulli({}, 0.5, out);
    });
  }

  void lines(E type) const {
    const AnyTensorBuffer x = tensor(type), out = tensor(type), row = tensor(type, {side});
    for (const int axis : {0, 1}) {
      job("reductions", [&] {
        for (const auto reduce :
             std::to_array<void (*)(const TensorArgument&, int, const TensorArgument&)>(
                 {sum, mean, prod, min, max})) {
          reduce(x, axis, row);
        }
        argmin(x, axis, tensor(E::i64, {side}));
        argmax(x, axis, tensor(E::i64, {side}));
      });
      job("scan", [&] { scan(x, axis, out); });
      job("softmax", [&] { softmax(x, axis, out); });
    }
    const AnyTensorBuffer all = tensor(type, {side * side}), positions = tensor(E::i64);
    job("a whole sum", [&] { sum(all, tensor(type, {1})); });
    job("a long scan", [&] { scan(all, 0, all); });
    job("a long softmax",
        [&] { softmax(tensor(type, {8, 128256}), 1, tensor(type, {8, 128256})); });
    job("layer_norm", [&] { layer_norm(x, {.weight = row, .bias = row}, out); });
    job("rms_norm", [&] { rms_norm(x, {.weight = row}, out); });
    job("sort", [&] { sort(x, positions, out, tensor(E::i64)); });
    job("a long sort", [&] { sort(all, tensor(type, {side * side})); });
  }

  void products(E type, E out) const {
    const AnyTensorBuffer b = tensor(type);
    for (const u64 rows : {side, u64{100}, u64{8}, u64{1}}) {
      const AnyTensorBuffer a = tensor(type, {rows, side});
      job("matmul of " + std::to_string(rows) + " rows of " + name(type), [&] {
        matmul(a, b.permute({1, 0}), tensor(out, {rows, side}));
        if (rows == side || rows == 1) matmul(a, b, tensor(out, {rows, side}));
      });
    }
    if (out == E::i32) return;
    job("matmul with an epilogue of " + name(type), [&] {
      Epilogue epilogue{.bias = tensor(out, {side})};
      if (out != E::f64) epilogue.activation = gelu<f32>;
      matmul(b, b, epilogue, tensor(out));
    });
    job("conv2d of " + name(type), [&] {
      conv2d(tensor(type, {16, 56, 56, 256}), tensor(type, {256, 3, 3, 256}), {.padding = {1, 1}},
             tensor(out, {16, 56, 56, 256}));
    });
  }

  /// Rows of an odd length are loaded an element at a time.
  void odd_products(E type, E out) const {
    job("an odd matmul of " + name(type), [&] {
      matmul(tensor(type, {1023, 1027}), tensor(type, {1027, 1025}), tensor(out, {1023, 1025}));
    });
    for (const u64 channels : {3U, 64U}) {
      job("conv2d of " + std::to_string(channels) + " channels of " + name(type), [&] {
        conv2d(tensor(type, {8, 56, 56, channels}), tensor(type, {64, 3, 3, channels}),
               tensor(out, {8, 54, 54, 64}));
      });
    }
  }

  void quantized(QuantizedType type) const {
    const Quantized weights = alloc_quantized(device_, type, {side, side}, 32);
    job("quantize", [&] { quantize(tensor(E::bf16), weights); });
    job("dequantize", [&] { dequantize(weights, tensor(E::bf16)); });
    for (const u64 rows : {side, u64{8}, u64{1}}) {
      job("quantised matmul of " + std::to_string(rows) + " rows",
          [&] { matmul(tensor(E::bf16, {rows, side}), weights, tensor(E::bf16, {rows, side})); });
    }
  }

  /// Sums over many keys keep a second set of results, and a wider result takes more products.
  void attend(E type, E out, u64 head_size, u64 keys, bool is_causal) const {
    const AnyTensorBuffer k = tensor(type, {1, 8, keys, head_size});
    for (const u64 queries : {side, u64{1}}) {
      const Dims shape{1, 16, queries, head_size};
      job("attention of " + std::to_string(queries) + " x " + std::to_string(head_size) + " on " +
              std::to_string(keys) + " keys, " + name(type) + " to " + name(out),
          [&] { attention(tensor(type, shape), k, k, {.causal = is_causal}, tensor(out, shape)); });
    }
  }

  bool has_f64() const { return device_.info().capabilities.has(Feature::float64); }

 private:
  static constexpr u64 side = 4096;

  static std::string name(E type) { return std::string(sdk::info(type).name); }

  AnyTensorBuffer tensor(E type, const Dims& shape = {side, side}) const {
    return device_.alloc_tensor(type, shape);
  }

  /// A driver's reports of its kernels follow the job's name.
  void job(const std::string& title, const std::function<void()>& work) const {
    if (title.find(filter_) == std::string::npos) return;
    std::fprintf(stderr, "Kernel %s\n", title.c_str());
    device_.compile([&] { takes_every_ ? for_each_candidate(work) : work(); });
  }

  Device device_ = Device::select();
  bool takes_every_;
  std::string filter_;
};

void compile_all(const Jobs& jobs) {
  jobs.elements();
  for (const E type : {E::f32, E::bf16}) jobs.lines(type);
  for (const E type : {E::f32, E::f16, E::bf16}) jobs.products(type, type);
  jobs.products(E::e4m3, E::bf16);
  jobs.products(E::i8, E::i32);
  jobs.odd_products(E::f16, E::f32);
  jobs.odd_products(E::i8, E::i32);
  if (jobs.has_f64()) jobs.products(E::f64, E::f64);
  for (const QuantizedType type : {QuantizedType::i4, QuantizedType::i8}) jobs.quantized(type);
  for (const auto& [type, out] : {std::pair(E::f16, E::f16), {E::bf16, E::f32}, {E::f32, E::f32}}) {
    jobs.attend(type, out, 64, 200, false);
    jobs.attend(type, out, 128, 200, true);
    jobs.attend(type, out, 128, 70'000, false);
  }
  jobs.attend(E::bf16, E::bf16, 128, 4096, true);
  jobs.attend(E::bf16, E::bf16, 256, 4096, false);
}

}  // namespace
}  // namespace cubist::kernels::test

int main(int argc, char** argv) {
  try {
    const std::string_view which = argc >= 2 ? argv[1] : "";
    if (which != "default" && which != "every")
      throw std::invalid_argument("usage: plans default|every [TEXT]");
    cubist::kernels::test::compile_all(
        cubist::kernels::test::Jobs(which == "every", argc > 2 ? argv[2] : ""));
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
