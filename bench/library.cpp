#include "library.hpp"

#include <random>

namespace cubist::bench {
namespace {

using oracle::HostTensor;

/// Of each result, so many elements are checked.
constexpr u64 checked_elements = 2048;
/// On a GPU, the host might set the pace of "linear" and of a small job, so both sides replay a
/// graph of so many calls.
constexpr int graph_calls = 20;
constexpr u64 small_elements = 1 << 22;

class Maker {
 public:
  Maker(const Device& device, const Job& job)
      : device_(device), name_(job.name), sizes_(job.sizes), type_(type_named(job.type)) {}

  /// In the order in which they were made.
  std::vector<AnyTensorBuffer> inputs;

  Work make() {
    if (name_ == "gelu" || name_ == "add" || name_ == "transpose") return elementwise();
    if (name_.starts_with("sum") || name_.starts_with("argmax")) return reduction();
    if (name_ == "softmax" || name_.ends_with("_norm")) return norm();
    if (name_ == "matmul" || name_ == "linear") return product();
    if (name_.ends_with("attention")) return attention();
    if (name_ == "conv2d") return convolution();
    return name_ == "scan" ? scan() : sort();
  }

 private:
  AnyTensorBuffer random(const Dims& shape, f64 low, f64 high, ElementType type) {
    const AnyTensorBuffer made = device_.alloc_tensor(type, shape);
    kernels::uniform({std::random_device()()}, low, high, made);
    return inputs.emplace_back(made);
  }
  AnyTensorBuffer random(const Dims& shape, f64 limit = 1) {
    return random(shape, -limit, limit, type_);
  }
  AnyTensorBuffer output(const Dims& shape) const { return device_.alloc_tensor(type_, shape); }

  /// The sizes are the shape. "add" adds one row to all.
  Work elementwise() {
    const AnyTensorBuffer x = random(sizes_, 4);
    const HostTensor host(x);
    if (name_ == "transpose") {
      const AnyTensorBuffer out = output({sizes_[1], sizes_[0]});
      return {[=] { kernels::transpose(x, out); },
              {{out, {[=](const Dims& at) { return oracle::Exact{host.at({at[1], at[0]})}; }}}}};
    }
    const AnyTensorBuffer out = output(sizes_);
    if (name_ == "gelu") {
      const auto exact = [=](const Dims& at) {
        return oracle::Exact{oracle::gelu(host.at(at)), 1e-6};
      };
      return {[=] { kernels::map([](auto a) { return kernels::gelu(a); }, x, out); },
              {{out, {exact}}}};
    }
    const AnyTensorBuffer row = random({sizes_[1]});
    const auto exact = [=, other = HostTensor(row)](const Dims& at) {
      return oracle::Exact{host.at(at) + other.at(at), 1e-6};
    };
    return {[=] { kernels::map([](auto a, auto b) { return a + b; }, x, row, out); },
            {{out, {exact}}}};
  }

  /// The sizes are the shape.
  Work reduction() {
    // A sum that cancels could not be told from one that skips values.
    const AnyTensorBuffer x = random(sizes_, 0, 4, type_);
    const u8 axis = name_.ends_with("_rows") ? 1 : 0;
    Dims shape = sizes_;
    shape[axis] = 1;
    if (name_.starts_with("sum")) {
      const AnyTensorBuffer out = output(shape);
      return {[=] { kernels::sum(x, axis, out); },
              {{out, oracle::reduced(x, axis, oracle::Reduction::sum)}}};
    }
    const AnyTensorBuffer out = device_.alloc_tensor<i64>(shape);
    return {[=] { kernels::argmax(x, axis, out); },
            {{out, oracle::reduced(x, axis, oracle::Reduction::argmax)}}};
  }

  /// The sizes are the shape.
  Work norm() {
    const AnyTensorBuffer x = random(sizes_, 4), out = output(sizes_);
    if (name_ == "softmax") {
      return {[=] { kernels::softmax(x, 1, out); }, {{out, oracle::softmax(x, 1)}}};
    }
    const bool centres = name_ == "layer_norm";
    kernels::NormOptions options{.weight = random({sizes_[1]})};
    if (centres) options.bias = random({sizes_[1]});
    return {[=] {
              centres ? kernels::layer_norm(x, options, out) : kernels::rms_norm(x, options, out);
            },
            {{out, oracle::normalized(x, options, centres)}}};
  }

  /// The sizes are m, n and k. For "linear", `b` lies transposed. Bytes give bf16 or i32.
  Work product() {
    const u64 m = sizes_[0], n = sizes_[1], k = sizes_[2];
    const f64 limit = type_ == ElementType::i8 ? 127 : 1;
    const AnyTensorBuffer a = random({m, k}, limit);
    const AnyTensorBuffer b =
        name_ == "linear" ? random({n, k}, limit).permute({1, 0}) : random({k, n}, limit);
    inputs.back() = b;
    const ElementType of_bytes = type_ == ElementType::i8 ? ElementType::i32 : ElementType::bf16;
    const AnyTensorBuffer out =
        device_.alloc_tensor(size_of(type_) == 1 ? of_bytes : type_, {m, n});
    return {[=] { kernels::matmul(a, b, out); }, {{out, oracle::product(a, b)}}};
  }

  /// The sizes are the shape of each tensor.
  Work attention() {
    const AnyTensorBuffer q = random(sizes_, 2), k = random(sizes_, 2), v = random(sizes_);
    const AnyTensorBuffer out = output(sizes_);
    const kernels::AttentionOptions options{.causal = name_.starts_with("causal")};
    return {[=] { kernels::attention(q, k, v, options, out); },
            {{out, oracle::attended(q, k, v, options)}}};
  }

  /// The sizes are the count of the images, their side, and their channels. Filters are 3 x 3.
  Work convolution() {
    const Dims shape{sizes_[0], sizes_[1], sizes_[1], sizes_[2]};
    const AnyTensorBuffer images = random(shape), out = output(shape);
    const AnyTensorBuffer filters = random({sizes_[2], 3, 3, sizes_[2]});
    const kernels::ConvolutionOptions options{.padding = {1, 1}};
    return {[=] { kernels::conv2d(images, filters, options, out); },
            {{out, oracle::convolved(images, filters, options)}}};
  }

  Work scan() {
    const AnyTensorBuffer x = random(sizes_, 0, 4, type_), out = output(sizes_);
    return {[=] { kernels::scan(x, 0, out); }, {{out, oracle::scanned(x, 0)}}};
  }

  /// With values of i64, as PyTorch's positions are.
  Work sort() {
    const AnyTensorBuffer keys = random(sizes_), out_keys = output(sizes_);
    const AnyTensorBuffer values = random(sizes_, 0, 0x1p40, ElementType::i64);
    const AnyTensorBuffer out_values = device_.alloc_tensor<i64>(sizes_);
    return {
        [=] { kernels::sort(keys, values, out_keys, out_values); },
        {{out_keys, oracle::sorted(keys, keys, 0)}, {out_values, oracle::sorted(keys, values, 0)}}};
  }

  const Device& device_;
  std::string name_;
  Dims sizes_;
  ElementType type_;
};

}  // namespace

ElementType type_named(const std::string& name) {
  using E = ElementType;
  for (const E type : {E::f32, E::f16, E::bf16, E::e4m3, E::i8}) {
    if (sdk::info(type).name == name) return type;
  }
  throw std::invalid_argument("no job has the type " + name);
}

Work work_for(const Device& device, const Job& job) {
  Maker maker(device, job);
  Work work = maker.make();
  work.inputs = maker.inputs;
  return work;
}

void check(const Job& job, const Work& work, const std::function<void()>& run) {
  for (const auto& [out, exact] : work.results) kernels::fill(-1, out);
  work.inputs[0].buffer().device().wait();
  run();
  for (const auto& [out, exact] : work.results) {
    const std::string wrong = oracle::mismatch(out, exact, checked_elements);
    if (!wrong.empty()) throw std::runtime_error(job.text() + ": " + wrong);
  }
}

Timer library_timer(const Device& device, const Job& job) {
  const Work work = work_for(device, job);
  const auto wait = [device] { device.wait(); };
  work.run();  // which tunes
  Timer timer{[=, run = work.run] { return time_calls(run, wait); }};
  std::function<void()> timed = work.run;
  const bool is_short = job.name == "linear" || work.inputs[0].size() < small_elements;
  if (is_short && device.info().type != DeviceType::cpu) {
    const Graph graph = device.record([&] {
      for (int call = 0; call < graph_calls; ++call) work.run();
    });
    timed = [graph] { graph.launch(); };
    timer = {[=] { return time_calls(timed, wait) / graph_calls; }, "graph"};
  }
  check(job, work, timed);
  return timer;
}

}  // namespace cubist::bench
