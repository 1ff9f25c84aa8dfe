// A layer of a network and its softmax, from the kernel library.
#include <cubist/kernels.hpp>

#include <cmath>
#include <cstdio>

using namespace cubist;

int main() try {
  const Device device = Device::select();
  const TensorBuffer<bf16> x = device.alloc_tensor<bf16>({5, 64});
  const TensorBuffer<bf16> weights = device.alloc_tensor<bf16>({10, 64});
  const Buffer<f32> bias = device.zeros<f32>(10), totals = device.alloc<f32>(5);
  kernels::normal({.key = 1}, 0, 1, x);
  kernels::uniform({.key = 2}, -0.1, 0.1, weights);

  const TensorBuffer<f32> y = device.alloc_tensor<f32>({5, 10});
  kernels::matmul(x, weights.permute({1, 0}), {.bias = bias, .activation = kernels::gelu}, y);
  kernels::map([](auto score, auto heat) { return score / heat; }, y, 0.7f, y);
  kernels::softmax(y, -1, y);
  kernels::sum(y, 1, totals);

  int failures = 0;
  for (const f32 total : totals.read()) {
    std::printf("a row's shares add up to %.6f\n", total);
    failures += !(std::abs(total - 1) < 1e-5f);
  }
  return failures;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
