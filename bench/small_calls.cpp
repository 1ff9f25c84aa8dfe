#include "small_calls.hpp"

#include "kernels.hpp"
#include "workload.hpp"

#include <fmt/format.h>
#include <cubist/kernel.hpp>
#include <cubist/kernels.hpp>

namespace cubist::bench {

std::vector<std::pair<std::string, Figure>> time_small_calls(const std::string& device_id) {
  using E = ElementType;
  const Device device = Device::open(device_id);
  const auto tensor = [&](E type, const Dims& shape = {64, 64}) {
    const AnyTensorBuffer made = device.alloc_tensor(type, shape);
    kernels::fill(0, made);
    return made;
  };
  const AnyTensorBuffer x = tensor(E::f32), out = tensor(E::f32), row = tensor(E::f32, {64});
  const AnyTensorBuffer halves = tensor(E::f16), out_halves = tensor(E::f16);
  const AnyTensorBuffer heads = halves.reshape({1, 1, 64, 64}),
                        out_heads = out_halves.reshape({1, 1, 64, 64});
  const AnyTensorBuffer filters = tensor(E::f16, {64, 1, 1, 64});
  const Buffer<Vec<f32>> from = x.as<f32>().buffer().vectorized(1),
                         to = out.as<f32>().buffer().vectorized(1);
  const Kernel value = Kernel::trace<gelu>(device, units(to.size()), from, to, 1U);

  const std::vector<std::pair<const char*, std::function<void()>>> calls{
      {"a bare launch", [&] { device.launch<gelu>(units(to.size()), from, to, 1U); }},
      {"a launch of a Kernel", [&] { value.launch(device, units(to.size()), {from, to}); }},
      {"matmul f32", [&] { kernels::matmul(x, x, out); }},
      {"matmul f16", [&] { kernels::matmul(halves, halves, out_halves); }},
      {"matmul f16 with a bias",
       [&] { kernels::matmul(halves, halves, {.bias = row}, out_halves); }},
      {"conv2d f16", [&] { kernels::conv2d(heads, filters, out_heads); }},
      {"attention f16", [&] { kernels::attention(heads, heads, heads, out_heads); }},
      {"map", [&] { kernels::map(std::plus(), x, row, out); }},
      {"copy", [&] { kernels::copy(x, out); }},
      {"cast", [&] { kernels::cast(x, out_halves); }},
      {"fill", [&] { kernels::fill(0, out); }},
      {"sum", [&] { kernels::sum(x, 1, row); }},
      {"scan", [&] { kernels::scan(x, 1, out); }},
      {"softmax", [&] { kernels::softmax(x, 1, out); }},
      {"layer_norm", [&] { kernels::layer_norm(x, {.weight = row, .bias = row}, out); }},
      {"uniform", [&] { kernels::uniform({}, 0, 1, out); }}};

  // The calls take turns, because the host's speed drifts by more than they differ.
  std::vector<std::vector<double>> times(calls.size()), extras(calls.size());
  for (int round = 0; round < 11; ++round) {
    for (std::size_t i = 0; i < calls.size(); ++i) {
      times[i].push_back(time_submissions(calls[i].second, [&] { device.wait(); }, 10));
      extras[i].push_back(times[i].back() - times[0].back());
    }
  }
  std::vector<std::pair<std::string, Figure>> figures;
  for (std::size_t i = 0; i < calls.size(); ++i) {
    const std::string remark =
        i == 0 ? "" : fmt::format("{:.2f} us over a bare launch", median(extras[i]));
    figures.emplace_back(fmt::format("small_calls: {}", calls[i].first),
                         Figure{median(times[i]), remark});
  }
  return figures;
}

}  // namespace cubist::bench
