// Four kernels as one would write them for a GPU. Every device runs this source, with bounds checks
// on. peers/kernels.cl and peers/kernels.cu say the same in their languages.
#pragma once

#include <cubist/cubist.hpp>

#include <limits>
#include <vector>

namespace cubist::bench {

using Floats = Val<Vec<f32>>;

inline constexpr u32 tile = 16;

/// A cube takes `items` runs of one element for each unit.
inline U32 position_of_item(u32 item, u32 items) {
  return (cube_pos_x() * items + item) * cube_dim() + unit_pos();
}

/// Combines one value from each unit by a tree in shared memory.
template <class Combine>
F32 reduce_cube(const F32& value, Combine combine) {
  Slice<f32> tree = shared<f32>(cube_dim());
  const U32 unit = unit_pos();
  tree[unit] = value;
  sync_cube();
  for (u32 half = cube_dim() / 2; half > 0; half /= 2) {
    If (unit < half) {
      tree[unit] = combine(tree[unit], tree[unit + half]);
    }
    sync_cube();
  }
  return tree[0];
}

template <class Combine>
F32 reduce(const Floats& values, Combine combine) {
  F32 result = values.extract(0);
  for (u32 lane = 1; lane < values.width(); ++lane) result = combine(result, values.extract(lane));
  return reduce_cube(result, combine);
}

inline F32 plus(const F32& a, const F32& b) { return a + b; }
inline F32 larger(const F32& a, const F32& b) { return max(a, b); }

inline void gelu(Slice<const Vec<f32>> in, Slice<Vec<f32>> out, u32 items) {
  for (u32 item = 0; item < items; ++item) {
    const U32 i = position_of_item(item, items);
    const Floats x = in[i];
    out[i] = 0.5f * x * (1.0f + erf(x * 0.70710678f));
  }
}

/// Leaves one sum for each cube.
inline void sum(Slice<const Vec<f32>> in, Slice<f32> sums, u32 items) {
  Floats own = 0;
  for (u32 item = 0; item < items; ++item) own += in[position_of_item(item, items)];
  const F32 total = reduce(own, plus);
  If (unit_pos() == 0) {
    sums[cube_pos_x()] = total;
  }
}

/// One cube for each row, which `items` must cover. A unit keeps its part in registers.
inline void softmax(Slice<const Vec<f32>> in, Slice<Vec<f32>> out, U32 columns, u32 items) {
  constexpr f32 nothing = -std::numeric_limits<f32>::infinity();
  const U32 row = cube_pos_x() * columns;
  std::vector<Floats> x;
  Floats highest = nothing, total = 0;
  for (u32 item = 0; item < items; ++item) {
    const U32 column = item * cube_dim() + unit_pos();
    x.push_back(select(column < columns, in[row + column], nothing));
    highest = max(highest, x.back());
  }
  const F32 row_highest = reduce(highest, larger);
  for (Floats& value : x) {
    value = exp(value - row_highest);
    total += value;
  }
  const F32 scale = 1 / reduce(total, plus);
  for (u32 item = 0; item < items; ++item) {
    const U32 column = item * cube_dim() + unit_pos();
    If (column < columns) {
      out[row + column] = x[item] * scale;
    }
  }
}

/// Of n x n matrices, with one unit for each element of the product.
inline void matmul(Slice<const f32> a, Slice<const f32> b, Slice<f32> c, U32 n) {
  Slice<f32> a_tile = shared<f32>(cube_dim()), b_tile = shared<f32>(cube_dim());
  const U32 x = unit_pos_x(), y = unit_pos_y();
  const U32 column = absolute_pos_x(), row = absolute_pos_y();
  F32 total = 0;
  for (U32 step : range((n + tile - 1) / tile)) {
    const U32 start = step * tile;
    a_tile[y * tile + x] = select(row < n && start + x < n, a[row * n + start + x], 0);
    b_tile[y * tile + x] = select(start + y < n && column < n, b[(start + y) * n + column], 0);
    sync_cube();
    for (u32 k = 0; k < tile; ++k) total += a_tile[y * tile + k] * b_tile[k * tile + x];
    sync_cube();
  }
  If (row < n && column < n) {
    c[row * n + column] = total;
  }
}

}  // namespace cubist::bench
