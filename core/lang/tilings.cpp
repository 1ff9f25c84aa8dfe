#include <cubist/blocks/tiling.hpp>

#include <algorithm>
#include <bit>

namespace cubist::blocks {
namespace {

/// At the most. It may be stored either way round, with 16 bytes between its rows.
u32 tile_bytes(u32 rows, u32 columns, u32 size) {
  return rows * columns * size + 16 * std::max(rows, columns);
}

bool multiplies(const Capabilities& device, ElementType type, bool in_groups) {
  return std::ranges::any_of(device.matrix_shapes, [&](const MatrixShape& shape) {
    return shape.a == type && shape.is_group == in_groups;
  });
}

/// A CPU's blocks stay in its caches, and not in registers, if its plugin gives a cube room for
/// that.
bool is_cpu(const Capabilities& device) {
  return !device.has_shared_banks && device.max_shared_bytes >= 2 << 20;
}

bool has_many_registers(const Capabilities& device) {
  return device.max_registers == 0 || device.max_registers >= 255;
}

bool is_opaque(const Capabilities& device) {
  return std::ranges::any_of(device.matrix_shapes, &MatrixShape::is_opaque);
}

/// The sums of an opaque matrix unit pass through up to a quarter of the shared memory.
u32 room_for_tiles(const Capabilities& device) {
  return device.max_shared_bytes / 4 * (is_opaque(device) ? 3 : 4);
}

/// The bytes of a factor's element in shared memory. It is widened there for a unit that lacks its
/// type.
u32 stored_size(const Capabilities& device, ElementType type) {
  if (multiplies(device, type, false) || multiplies(device, type, true)) return size_of(type);
  const bool goes_as_f16 = sdk::Type(type).is_float() && size_of(type) == 1 &&
                           multiplies(device, ElementType::f16, false);
  return goes_as_f16 ? 2 : std::max(size_of(type), 4U);
}

/// The words of sums that a cube can hold, where registers are few.
u32 most_sums(const Capabilities& device) {
  return 256 * std::bit_floor(std::max(device.max_registers, 64U) / 2 - 16);
}

}  // namespace

Tiling matmul_tiling(const Capabilities& device, ElementType factors, u32 products) {
  const u32 sums = std::bit_ceil(std::max(products, 1U));
  if (is_cpu(device)) return {256, std::max(256 / sums, 16U), size_of(factors) <= 2 ? 512U : 256U};
  const u32 size = stored_size(device, factors), sum_words = size == 8 ? 2 : 1;
  const bool has_groups = multiplies(device, factors, true);
  const bool has_unit = size < 4 || multiplies(device, factors, false);
  // The sums of 8-bit floats take a second set of registers.
  const bool is_promoted = size == 1 && sdk::Type(factors).is_float();
  Tiling tiling{128 / sum_words, has_groups && !is_promoted ? 256U : 128U,
                has_unit ? 128 / size : 8};
  // Many short stages hide more than a few long ones, if there is room for them.
  if (has_unit && !has_groups &&
      (device.max_shared_bytes > 64 << 10 || !has_many_registers(device)))
    tiling.depth /= 2;
  if (!has_many_registers(device)) {
    // Each byte of a factor takes a register too, until it is packed.
    while (tiling.rows * tiling.columns * sum_words * (size == 1 ? 2 : 1) > most_sums(device))
      (tiling.rows >= tiling.columns ? tiling.rows : tiling.columns) /= 2;
  } else if (!has_unit && size == 4 && device.plane_dim == 32) {
    tiling.units = 128;
  }
  tiling.columns = std::max(tiling.columns / sums, 16U);
  const auto stage_bytes = [&] {
    return tile_bytes(tiling.rows, tiling.depth, size) +
           sums * tile_bytes(tiling.columns, tiling.depth, size);
  };
  while (tiling.depth > 8 && stage_bytes() > room_for_tiles(device)) tiling.depth /= 2;
  return tiling;
}

Tiling attention_tiling(const Capabilities& device, ElementType inputs, u32 head_size) {
  const u32 columns = std::max((head_size + 15) / 16 * 16, 16U);
  if (is_cpu(device)) return {columns > 256 ? 64U : 256U, columns, columns > 256 ? 64U : 256U};
  const bool has_groups = multiplies(device, inputs, true) && columns <= 256;
  const bool has_planes = multiplies(device, inputs, false) && has_many_registers(device) &&
                          columns <= 128 && !is_opaque(device);
  Tiling tiling{128, columns, has_groups && columns <= 128 ? 128U : 64U};
  if (!has_groups && !has_planes) tiling = {64, columns, 32};
  while (!has_many_registers(device) && tiling.rows > 16 &&
         tiling.rows * columns > most_sums(device))
    tiling.rows /= 2;
  const u32 size = stored_size(device, inputs);
  // Queries that would take much of the shared memory stay in registers, and need more units.
  const auto holds_queries = [&] {
    return has_planes && !has_groups && 4 * tiling.rows * columns * size > device.max_shared_bytes;
  };
  if (holds_queries()) tiling.units = 256;
  const auto bytes = [&] {
    const u32 queries = holds_queries() ? 0 : tile_bytes(tiling.rows, columns, size);
    const u32 weights = has_groups || has_planes ? 0
                        : is_opaque(device) && size == 2
                            ? tile_bytes(tiling.rows, tiling.depth, 2)
                            : 2 * tile_bytes(tiling.rows, tiling.depth, 4);
    return queries + 2 * tile_bytes(tiling.depth, columns, size) + weights;
  };
  while (std::max(tiling.rows, tiling.depth) > 16 && bytes() > room_for_tiles(device))
    (tiling.rows > tiling.depth ? tiling.rows : tiling.depth) /= 2;
  return tiling;
}

}  // namespace cubist::blocks
