#include <cubist/blocks/tiling.hpp>

#include <algorithm>
#include <bit>

namespace cubist::blocks {
namespace {

bool multiplies(const Capabilities& device, ElementType type, bool in_groups) {
  return std::ranges::any_of(device.matrix_shapes, [&](const MatrixShape& shape) {
    return shape.a == type && shape.is_group == in_groups;
  });
}

/// A CPU's blocks stay in its caches, and not in registers.
bool is_cpu(const Capabilities& device) { return !device.has_shared_banks; }

bool has_many_registers(const Capabilities& device) {
  return device.max_registers == 0 || device.max_registers >= 255;
}

}  // namespace

Tiling matmul_tiling(const Capabilities& device, ElementType factors, u32 products) {
  const u32 size = size_of(factors), sums = std::bit_ceil(std::max(products, 1U));
  if (is_cpu(device)) return {256, std::max(256 / sums, 16U), 256};
  const bool has_unit = multiplies(device, factors, false);
  Tiling tiling{128, 128, (has_unit ? 128 : 64) / size};
  // The sums of 8-bit floats take a second set of registers.
  const bool is_promoted = size == 1 && sdk::Type(factors).is_float();
  if (multiplies(device, factors, true) && !is_promoted) tiling.columns = 256;
  if (size == 8 || !has_many_registers(device)) tiling.rows = 64;
  tiling.columns = std::max(tiling.columns / sums, 16U);
  const auto stage_bytes = [&] { return (tiling.rows + sums * tiling.columns) * tiling.depth * size; };
  while (tiling.depth > 8 && 2 * stage_bytes() > device.max_shared_bytes) tiling.depth /= 2;
  return tiling;
}

Tiling attention_tiling(const Capabilities& device, ElementType inputs, u32 head_size) {
  const u32 columns = std::max((head_size + 15) / 16 * 16, 16U), row_bytes = columns * size_of(inputs);
  if (is_cpu(device)) return {256, columns, 256};
  Tiling tiling{128, columns, 64};
  if (multiplies(device, inputs, true)) {
    if (columns <= 128) tiling.depth = 128;
  } else if (columns > 128 || !multiplies(device, inputs, false) || !has_many_registers(device)) {
    tiling.rows = 64;
    tiling.depth = 32;
  }
  // Without a matrix unit, the weights pass through shared memory too.
  const auto bytes = [&](u32 stages) {
    const u32 weights = multiplies(device, inputs, false) ? 0 : tiling.rows * tiling.depth * 8;
    return (tiling.rows + 2 * stages * tiling.depth) * row_bytes + weights;
  };
  while (tiling.depth > 16 && bytes(1) > device.max_shared_bytes)
    (tiling.rows > tiling.depth ? tiling.rows : tiling.depth) /= 2;
  return tiling;
}

}  // namespace cubist::blocks
