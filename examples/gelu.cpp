// GELU on whichever device the configuration selects.
#include <cubist/cubist.hpp>

#include <cmath>
#include <cstdio>
#include <vector>

using namespace cubist;

namespace {

template <class T>
void gelu(Slice<const T> in, Slice<T> out) {
  Val<T> x = in[absolute_pos()];
  out[absolute_pos()] = 0.5f * x * (1.0f + erf(x * 0.70710678f));
}

bool run() {
  const Device device = Device::select();
  const std::vector<f32> inputs{-3, -2, -1, -0.5f, 0, 0.5f, 1, 2};
  const Buffer<f32> x = device.upload(inputs);
  const Buffer<f32> y = device.alloc<f32>(x.size());
  device.launch<gelu<Vec<f32>>>(units(x.size() / 4), x.vectorized(4), y.vectorized(4));
  const std::vector<f32> outputs = y.read();

  std::printf("GELU on %s (%s)\n", device.info().id.c_str(), device.info().name.c_str());
  bool is_right = true;
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const double expected = 0.5 * inputs[i] * (1 + std::erf(inputs[i] / std::sqrt(2.0)));
    std::printf("  gelu(%4.1f) = %9.6f\n", inputs[i], outputs[i]);
    is_right = is_right && std::abs(outputs[i] - expected) < 1e-6;
  }
  return is_right;
}

}  // namespace

int main() {
  try {
    return run() ? 0 : 1;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
