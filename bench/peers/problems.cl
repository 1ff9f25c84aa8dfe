// The kernels of ../problem_kernels.hpp in OpenCL C, with the signed indices that suit its
// compiler.
#define CUBE 256

kernel void stencil(global const float* restrict in, global float* restrict out, int width,
                    int height) {
  const int x = get_global_id(0), y = get_global_id(1), i = y * width + x;
  if (x > 0 && y > 0 && x + 1 < width && y + 1 < height) {
    out[i] = 0.2f * (in[i] + in[i - 1] + in[i + 1] + in[i - width] + in[i + width]);
  } else if (x < width && y < height) {
    out[i] = in[i];
  }
}

kernel void mandelbrot(global int* restrict out, int side, int limit) {
  const int column = get_global_id(0), row = get_global_id(1);
  const float cx = 3 * (float)column / side - 2, cy = 3 * (float)row / side - 1.5f;
  float x = 0, y = 0;
  int steps = 0;
  while (steps < limit && x * x + y * y <= 4) {
    const float next = x * x - y * y + cx;
    y = 2 * x * y + cy;
    x = next;
    steps += 1;
  }
  out[row * side + column] = steps;
}

kernel void nbody(global const float* restrict bodies, global float* restrict forces, int count,
                  int unused) {
  const int i = get_global_id(0);
  const float x = bodies[4 * i], y = bodies[4 * i + 1], z = bodies[4 * i + 2];
  float fx = 0, fy = 0, fz = 0;
  for (int j = 0; j < count; ++j) {
    const float dx = bodies[4 * j] - x, dy = bodies[4 * j + 1] - y, dz = bodies[4 * j + 2] - z;
    const float inverse = rsqrt(dx * dx + dy * dy + dz * dz + 0.01f);
    const float pull = bodies[4 * j + 3] * inverse * inverse * inverse;
    fx += dx * pull;
    fy += dy * pull;
    fz += dz * pull;
  }
  forces[3 * i] = fx;
  forces[3 * i + 1] = fy;
  forces[3 * i + 2] = fz;
}

kernel void histogram(global const uint* restrict in, global uint* restrict bins, int count,
                      int items) {
  local uint own[CUBE];
  const int unit = get_local_id(0);
  own[unit] = 0;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int item = 0; item < items; ++item) {
    const int i = ((int)get_group_id(0) * items + item) * CUBE + unit;
    if (i < count) atomic_add(&own[in[i] % CUBE], 1);
  }
  barrier(CLK_LOCAL_MEM_FENCE);
  atomic_add(&bins[unit], own[unit]);
}

kernel void spmv(global const int* restrict starts, global const int* restrict columns,
                 global const float* restrict values, global const float* restrict x,
                 global float* restrict y, int rows, int unused) {
  const int row = get_global_id(0);
  if (row < rows) {
    float sum = 0;
    for (int i = starts[row]; i < starts[row + 1]; ++i) sum += values[i] * x[columns[i]];
    y[row] = sum;
  }
}

kernel void bitonic(global uint* keys, int run, int distance) {
  const int i = get_global_id(0), partner = i ^ distance;
  if (partner > i) {
    const uint a = keys[i], b = keys[partner];
    if ((a > b) == ((i & run) == 0)) {
      keys[i] = b;
      keys[partner] = a;
    }
  }
}
