// Runs the kernels of blocks.hpp on whichever device the configuration selects, and checks them.
#include "blocks.hpp"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <functional>
#include <numeric>
#include <random>

using namespace cubist;
using namespace cubist::blocks;

namespace {

class Examples {
 public:
  /// No size is a multiple of a block's.
  void multiply(u64 m = 72, u64 n = 136, u64 k = 2ULL * example::scale_group) {
    const Data x = random({m, k}, 1), b = random({k, n}, 0.2f), bias = random({n}, 1);
    const Data gate = random({n, k}, 0.2f), up = random({n, k}, 0.2f);
    const Data scales = random({n, k / example::scale_group}, 0.05f);
    std::vector<u32> words(n * k / 8);
    std::ranges::generate(words, std::ref(engine_));
    const auto product = [&](u64 i, const std::function<f64(u64 column, u64 step)>& weight) {
      f64 sum = 0;
      for (u64 step = 0; step < k; ++step) sum += x[i / n * k + step] * weight(i % n, step);
      return sum;
    };
    const TensorBuffer<f16> out = device_.alloc_tensor<f16>({m, n});
    const Tiling one = matmul_tiling(limits_, ElementType::f16),
                 two = matmul_tiling(limits_, ElementType::f16, 2);

    device_.launch<example::biased_matmul>(grid_of(out.shape(), one), x.tensor, b.tensor,
                                           bias.tensor, out, one);
    check("biased_matmul", out, [&](u64 i) {
      const f64 sum = product(i, [&](u64 j, u64 step) { return b[step * n + j]; }) + bias[i % n];
      return sum / 2 * (1 + std::tanh(0.7978846 * (sum + 0.044715 * sum * sum * sum)));
    });
    device_.launch<example::swiglu>(grid_of(out.shape(), two), x.tensor, gate.tensor, up.tensor,
                                    out, two);
    check("swiglu", out, [&](u64 i) {
      const f64 opened = product(i, [&](u64 j, u64 step) { return gate[j * k + step]; });
      return opened / (1 + std::exp(-opened)) *
             product(i, [&](u64 j, u64 step) { return up[j * k + step]; });
    });
    device_.launch<example::quantized_matmul>(grid_of(out.shape(), one), x.tensor,
                                              device_.upload(words).tensor({n, k / 8}),
                                              scales.tensor, out, one);
    check("quantized_matmul", out, [&](u64 i) {
      return product(i, [&](u64 j, u64 step) {
        const u64 place = j * k + step;
        return (static_cast<i32>(words[place / 8] << (28 - place % 8 * 4)) >> 28) *
               scales[place / example::scale_group];
      });
    });
  }

  void attend(u64 length = 200, u32 size = 64) {
    const Dims shape{1, 2, length, size};
    const Data q = random(shape, 2), k = random(shape, 2), v = random(shape, 1);
    const f32 scale = 1 / std::sqrt(static_cast<f32>(size));
    const auto attended = [&](u64 i, u64 window, const std::function<f64(f64)>& capped) {
      const u64 query = i / size;
      f64 total = 0, sum = 0;
      for (u64 key = query - std::min(query % length, window - 1); key <= query; ++key) {
        f64 score = 0;
        for (u64 j = 0; j < size; ++j) score += q[query * size + j] * k[key * size + j];
        const f64 weight = std::exp(capped(score * scale));
        total += weight;
        sum += weight * v[key * size + i % size];
      }
      return sum / total;
    };
    const TensorBuffer<f16> out = device_.alloc_tensor<f16>(shape);
    const Tiling tiling = attention_tiling(limits_, ElementType::f16, size);
    const Grid grid = grid_of(shape, tiling);

    device_.launch<example::causal_attention>(grid, q.tensor, k.tensor, v.tensor, out, scale,
                                              tiling);
    check("causal_attention", out, [&](u64 i) { return attended(i, length, std::identity()); });
    constexpr u32 window = 50;
    constexpr f32 cap = 3;
    device_.launch<example::windowed_attention>(grid, q.tensor, k.tensor, v.tensor, out, scale,
                                                window, cap, tiling);
    check("windowed_attention", out, [&](u64 i) {
      return attended(i, window, [](f64 score) { return cap * std::tanh(score / cap); });
    });
  }

  bool are_right() const { return wrong_ == 0; }

 private:
  struct Data {
    std::vector<f64> values;
    TensorBuffer<f16> tensor;

    f64 operator[](u64 i) const { return values[i]; }
  };

  Data random(const Dims& shape, f32 limit) {
    std::vector<f16> values(std::accumulate(shape.begin(), shape.end(), u64{1}, std::multiplies()));
    for (f16& value : values) value = std::uniform_real_distribution<f32>(-limit, limit)(engine_);
    return {{values.begin(), values.end()}, device_.upload(values).tensor(shape)};
  }

  /// The weights of two of them are rounded to f16's 11 bits, and so is each result.
  void check(const char* name, const TensorBuffer<f16>& out, const std::function<f64(u64)>& exact) {
    const std::vector<f16> results = out.read();
    u64 wrong = 0;
    for (u64 i = 0; i < results.size(); ++i) {
      const f64 wanted = exact(i);
      wrong += std::abs(results[i] - wanted) <= (std::abs(wanted) + 2) / 512 ? 0U : 1U;
    }
    std::printf("%s on %s: %zu of %zu elements are wrong\n", name, device_.info().id.c_str(), wrong,
                results.size());
    wrong_ += wrong;
  }

  Device device_ = Device::select();
  const Capabilities& limits_ = device_.info().capabilities;
  std::mt19937 engine_{std::random_device()()};
  u64 wrong_ = 0;
};

}  // namespace

int main() {
  try {
    Examples examples;
    examples.multiply();
    examples.attend();
    return examples.are_right() ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
