// What the cases on tiles, tensor maps and matrices share.
#pragma once

#include "harness/harness.hpp"

namespace cubist::conformance {

/// Shares the positions of a tile among the units of the cube.
template <class T, class Visit>
void for_each_position(const Tile<T>& tile, const Visit& visit) {
  for (const U32& i : range(unit_pos(), tile.rows() * tile.columns(), cube_dim())) {
    visit(i / tile.columns(), i % tile.columns());
  }
}

/// In row-major order.
template <class T>
void write_out(const Tile<T>& tile, const Slice<f32>& out) {
  for_each_position(tile, [&](const U32& row, const U32& column) {
    out[row * tile.columns() + column] = cast<f32>(tile[{row, column}]);
  });
}

/// Likewise, and the whole cube then sees it.
template <class T>
void read_in(const Tile<T>& tile, const Slice<const f32>& in) {
  for_each_position(tile, [&](const U32& row, const U32& column) {
    tile[{row, column}] = cast<T>(in[row * tile.columns() + column]);
  });
  sync_cube();
}

/// Whole numbers from `low` up to `high`.
inline std::vector<f32> small_numbers(std::size_t count, int low, int high, u64 seed) {
  Random random(seed);
  std::vector<f32> numbers(count);
  for (f32& number : numbers)
    number = static_cast<f32>(low + static_cast<int>(random.below(static_cast<u64>(high - low))));
  return numbers;
}

}  // namespace cubist::conformance
