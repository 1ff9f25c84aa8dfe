// The kernels for problem.hpp, as users write them. peers/problems.cl says the same in OpenCL C.
#pragma once

#include <cubist/cubist.hpp>

namespace cubist::bench {

inline void stencil(Slice<const f32> in, Slice<f32> out, U32 width, U32 height) {
  const U32 x = absolute_pos_x(), y = absolute_pos_y(), i = y * width + x;
  If (x > 0 && y > 0 && x + 1 < width && y + 1 < height) {
    out[i] = 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - width] + in[i + width]);
  } else If (x < width && y < height) {
    out[i] = in[i];
  }
}

inline void mandelbrot(Slice<u32> out, U32 side, U32 limit) {
  const U32 column = absolute_pos_x(), row = absolute_pos_y();
  const F32 cx = 3 * F32(column) / F32(side) - 2, cy = 3 * F32(row) / F32(side) - 1.5f;
  F32 x = 0, y = 0;
  U32 steps = 0;
  While (steps < limit && x * x + y * y <= 4) {
    const F32 next = x * x - y * y + cx;
    y = 2 * x * y + cy;
    x = next;
    steps += 1;
  }
  out[row * side + column] = steps;
}

inline void nbody(Slice<const f32> bodies, Slice<f32> forces, U32 count, U32 /*unused*/) {
  const U32 i = absolute_pos();
  const F32 x = bodies[4 * i], y = bodies[4 * i + 1], z = bodies[4 * i + 2];
  F32 fx = 0, fy = 0, fz = 0;
  for (U32 j : range(count)) {
    const F32 dx = bodies[4 * j] - x, dy = bodies[4 * j + 1] - y, dz = bodies[4 * j + 2] - z;
    const F32 inverse = rsqrt(dx * dx + dy * dy + dz * dz + 0.01f);
    const F32 pull = bodies[4 * j + 3] * inverse * inverse * inverse;
    fx += dx * pull;
    fy += dy * pull;
    fz += dz * pull;
  }
  forces[3 * i] = fx;
  forces[3 * i + 1] = fy;
  forces[3 * i + 2] = fz;
}

/// With a bin for each unit of a cube.
inline void histogram(Slice<const u32> in, Slice<u32> bins, U32 count, U32 items) {
  const Slice<u32> own = shared<u32>(cube_dim());
  own[unit_pos()] = 0;
  sync_cube();
  for (U32 item : range(items)) {
    const U32 i = (cube_pos_x() * items + item) * cube_dim() + unit_pos();
    If (i < count) {
      own.atomic(in[i] % cube_dim()).fetch_add(1);
    }
  }
  sync_cube();
  bins.atomic(unit_pos()).fetch_add(own[unit_pos()]);
}

inline void spmv(Slice<const u32> starts, Slice<const u32> columns, Slice<const f32> values,
                 Slice<const f32> x, Slice<f32> y, U32 rows, U32 /*unused*/) {
  const U32 row = absolute_pos();
  If (row < rows) {
    F32 sum = 0;
    for (U32 i : range(starts[row], starts[row + 1])) sum += values[i] * x[columns[i]];
    y[row] = sum;
  }
}

inline void bitonic(Slice<u32> keys, U32 run, U32 distance) {
  const U32 i = absolute_pos(), partner = i ^ distance;
  If (partner > i) {
    const U32 a = keys[i], b = keys[partner];
    If ((a > b) == ((i & run) == 0)) {
      keys[i] = b;
      keys[partner] = a;
    }
  }
}

}  // namespace cubist::bench
