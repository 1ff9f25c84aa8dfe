#include "blocks.hpp"

#include "../examples/blocks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <random>

namespace cubist::bench {
namespace {

using blocks::Tiling;
using oracle::Exact;
using oracle::HostTensor;

/// A window is a quarter of the length.
constexpr u32 windows_in_length = 4;
constexpr f32 score_cap = 30;
/// What `FastMath` allows a function.
constexpr f64 fast_error = 0x1p-10;

class Maker {
 public:
  Maker(const Device& device, const Job& job)
      : device_(device), job_(job), type_(type_named(job.type)) {}

  BlockWork make() {
    BlockWork made = job_.name.ends_with("attention") ? attention()
                     : job_.name == "swiglu"          ? swiglu()
                     : job_.name == "biased_matmul"   ? biased_matmul()
                                                      : quantized_matmul();
    made.work.inputs = inputs_;
    return made;
  }

 private:
  AnyTensorBuffer random(const Dims& shape, f64 limit) {
    const AnyTensorBuffer made = device_.alloc_tensor(type_, shape);
    kernels::uniform({std::random_device()()}, -limit, limit, made);
    return inputs_.emplace_back(made);
  }

  /// So that a product's results are about 1, where an activation bends.
  AnyTensorBuffer weights(const Dims& shape) { return random(shape, 3 / std::sqrt(job_.sizes[2])); }
  AnyTensorBuffer rows() { return random({job_.sizes[0], job_.sizes[2]}, 1); }

  template <auto Kernel, class... Inputs>
  BlockWork product(const oracle::Oracle& exact, u32 products, const Inputs&... inputs) {
    const AnyTensorBuffer out = device_.alloc_tensor(type_, {job_.sizes[0], job_.sizes[1]});
    const auto run = [=, device = device_](const Tiling& tiling) {
      device.launch<Kernel>(blocks::grid_of(out.shape(), tiling), inputs..., out, tiling);
    };
    return {{{}, {{out, exact}}},
            run,
            blocks::matmul_tiling(device_.info().capabilities, type_, products)};
  }

  // For these three, the sizes are m, n and k.
  BlockWork biased_matmul() {
    const AnyTensorBuffer a = rows(), b = weights({job_.sizes[2], job_.sizes[1]}),
                          bias = random({job_.sizes[1]}, 1);
    const auto exact = [sums = oracle::product(a, b), added = HostTensor(bias)](const Dims& at) {
      const auto [sum, slack] = sums.at(at);
      const f64 x = sum + added[at[1]],
                inner = std::sqrt(2 / std::numbers::pi) * (x + 0.044715 * x * x * x);
      return Exact{x / 2 * (1 + std::tanh(inner)), 2 * slack + fast_error * std::abs(x)};
    };
    return product<example::biased_matmul>({exact}, 1, a, b, bias);
  }

  BlockWork swiglu() {
    const Dims shape{job_.sizes[1], job_.sizes[2]};
    const AnyTensorBuffer x = rows(), gate = weights(shape), up = weights(shape);
    const auto exact = [gates = oracle::product(x, gate.permute({1, 0})),
                        ups = oracle::product(x, up.permute({1, 0}))](const Dims& at) {
      const Exact g = gates.at(at), u = ups.at(at);
      const f64 value = g.value / (1 + std::exp(-g.value)) * u.value;
      return Exact{value, 2 * g.slack * std::abs(u.value) + u.slack * std::abs(g.value) +
                              2 * fast_error * std::abs(value)};
    };
    return product<example::swiglu>({exact}, 2, x, gate, up);
  }

  BlockWork quantized_matmul() {
    const u64 n = job_.sizes[1], k = job_.sizes[2];
    const AnyTensorBuffer x = rows(), scales = weights({n, k / example::scale_group});
    std::vector<u32> words(n * k / 8);
    std::ranges::generate(words, std::mt19937(std::random_device()()));
    const AnyTensorBuffer expanded = device_.alloc_tensor(type_, {n, k});
    oracle::write(expanded, [&, factors = HostTensor(scales), i = u64{0}]() mutable {
      const int value = static_cast<int>(words[i / 8] << (28 - i % 8 * 4)) >> 28;
      return value * factors[i++ / example::scale_group];
    });
    return product<example::quantized_matmul>(oracle::product(x, expanded.permute({1, 0})), 1, x,
                                              device_.upload(words).tensor({n, k / 8}), scales);
  }

  /// The sizes are the shape of each tensor.
  BlockWork attention() {
    const Dims shape(job_.sizes);
    const AnyTensorBuffer q = random(shape, 2), k = random(shape, 2), v = random(shape, 1);
    const AnyTensorBuffer out = device_.alloc_tensor(type_, shape);
    const auto size = static_cast<u32>(shape[3]),
               window = static_cast<u32>(shape[2] / windows_in_length);
    const f32 scale = 1 / std::sqrt(static_cast<f32>(size));
    const bool has_window = job_.name == "windowed_attention";
    const auto run = [=, device = device_](const Tiling& tiling) {
      const Grid grid = blocks::grid_of(shape, tiling);
      if (!has_window)
        return device.launch<example::causal_attention>(grid, q, k, v, out, scale, tiling);
      device.launch<example::windowed_attention>(grid, q, k, v, out, scale, window, score_cap,
                                                 tiling);
    };
    const oracle::Variant variant{.window = has_window ? window : UINT64_MAX,
                                  .cap = has_window ? score_cap : 0,
                                  .function_error = fast_error};
    return {{{}, {{out, oracle::attended(q, k, v, {.causal = true}, variant)}}},
            run,
            blocks::attention_tiling(device_.info().capabilities, type_, size)};
  }

  const Device& device_;
  const Job& job_;
  ElementType type_;
  std::vector<AnyTensorBuffer> inputs_;
};

/// The usual one, and its neighbours.
std::vector<Tiling> tilings_around(const Tiling& usual, bool has_fixed_columns) {
  const auto [rows, columns, depth, stages, units] = usual;
  std::vector<Tiling> tilings{usual,
                              {rows, columns, depth / 2, 0, units},
                              {rows, columns, depth * 2},
                              {rows / 2, columns, depth}};
  if (has_fixed_columns) return tilings;
  tilings.insert(tilings.end(), {{rows * 2, columns / 2, depth},
                                 {rows, columns * 2, depth},
                                 {rows, columns / 2, depth},
                                 {rows / 2, columns / 2, depth}});
  return tilings;
}

}  // namespace

BlockWork block_work(const Device& device, const Job& job) { return Maker(device, job).make(); }

Timer block_timer(const Device& device, const Job& job) {
  const BlockWork made = block_work(device, job);
  const auto wait = [device] { device.wait(); };
  std::vector<std::pair<double, Tiling>> trials;
  for (const Tiling& tiling : tilings_around(made.usual, job.name.ends_with("attention"))) {
    try {
      made.run(tiling);
      trials.emplace_back(0, tiling);
    } catch (const Error& error) {
      if (error.code() != ErrorCode::unsupported || tiling == made.usual) throw;
    }
  }
  // They take turns, since a card slows down as it reaches its power limit.
  constexpr int rounds = 5;
  for (int round = 0; round < rounds; ++round) {
    for (auto& [time, tiling] : trials) time += time_calls(std::bind_front(made.run, tiling), wait);
  }
  const Tiling best = std::ranges::min(trials, {}, &std::pair<double, Tiling>::first).second;
  const std::function<void()> run = std::bind_front(made.run, best);
  check(job, made.work, run);
  return {[=] { return time_calls(run, wait); },
          fmt::format("{}x{}x{}", best.rows, best.columns, best.depth)};
}

}  // namespace cubist::bench
