// Runs the kernel of matmul.hpp on whichever device the configuration selects, and checks it.
#include "matmul.hpp"

#include <cmath>
#include <cstdio>
#include <random>

using namespace cubist;

namespace {

bool run(u64 rows, u64 columns, u64 depth) {
  const Device device = Device::select();
  std::mt19937 random(std::random_device{}());
  std::vector<bf16> a(rows * depth), b(depth * columns);
  for (std::vector<bf16>* matrix : {&a, &b}) {
    for (bf16& value : *matrix) value = std::uniform_real_distribution<f32>(-1, 1)(random);
  }
  const TensorBuffer<bf16> product = device.alloc_pitched<bf16>({rows, columns});
  device.launch<example::matmul>(example::matmul_grid(device),
                                 device.upload(a).tensor({rows, depth}),
                                 device.upload(b).tensor({depth, columns}), product);
  const std::vector<bf16> c = product.read();

  const std::vector<double> left(a.begin(), a.end()), right(b.begin(), b.end());
  u64 wrong = 0;
  for (u64 i = 0; i < c.size(); ++i) {
    double exact = 0;
    for (u64 k = 0; k < depth; ++k)
      exact += left[i / columns * depth + k] * right[k * columns + i % columns];
    wrong += std::abs(c[i] - exact) <= std::abs(exact) / 256 + 1e-3 ? 0 : 1;  // bf16 has 8 bits
  }
  std::printf("%s: %zu of %zu elements are wrong\n", device.info().id.c_str(), wrong, c.size());
  return wrong == 0;
}

}  // namespace

int main() {
  try {
    return run(300, 520, 264) ? 0 : 1;  // no size is a multiple of a block's
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
