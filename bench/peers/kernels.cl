// The kernels of ../kernels.hpp in OpenCL C. WIDTH and ITEMS are defined when it is built, and
// one of GELU, SUM, SOFTMAX and MATMUL.
//
// Signed indices, no unroll hints, and a required size for two of the kernels are what measured
// fastest with this compiler; the alternatives are up to six times slower.
#define CUBE 256
#define TILE 16
#define JOIN(a, b) a##b
#define VECTOR(width) JOIN(float, width)
#if WIDTH == 1
typedef float floats;
#else
typedef VECTOR(WIDTH) floats;
#endif

int position_of_item(int item) {
  return ((int)get_group_id(0) * ITEMS + item) * CUBE + (int)get_local_id(0);
}

float combine(float a, float b, bool is_max) { return is_max ? fmax(a, b) : a + b; }

float reduce(floats values, local float* tree, bool is_max) {
  const float* lanes = (const float*)&values;
  float own = lanes[0];
  for (int lane = 1; lane < WIDTH; ++lane) own = combine(own, lanes[lane], is_max);
  const int unit = get_local_id(0);
  tree[unit] = own;
  barrier(CLK_LOCAL_MEM_FENCE);
  for (int reach = CUBE / 2; reach > 0; reach /= 2) {
    if (unit < reach) tree[unit] = combine(tree[unit], tree[unit + reach], is_max);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  return tree[0];
}

#ifdef GELU
kernel __attribute__((reqd_work_group_size(CUBE, 1, 1))) void run(global const floats* restrict in,
                                                                  global floats* restrict out,
                                                                  int count) {
  for (int item = 0; item < ITEMS; ++item) {
    const int i = position_of_item(item);
    if (i < count) out[i] = 0.5f * in[i] * (1.0f + erf(in[i] * 0.70710678f));
  }
}
#endif

#ifdef SUM
kernel __attribute__((reqd_work_group_size(CUBE, 1, 1))) void run(global const floats* restrict in,
                                                                  global float* restrict sums,
                                                                  int count) {
  local float tree[CUBE];
  floats own = 0;
  for (int item = 0; item < ITEMS; ++item) {
    const int i = position_of_item(item);
    if (i < count) own += in[i];
  }
  const float total = reduce(own, tree, false);
  if (get_local_id(0) == 0) sums[get_group_id(0)] = total;
}
#endif

#ifdef SOFTMAX
kernel void run(global const floats* restrict in, global floats* restrict out, int columns) {
  local float max_tree[CUBE], sum_tree[CUBE];
  const int row = (int)get_group_id(0) * columns;
  floats x[ITEMS];
  floats highest = -INFINITY, total = 0;
  for (int item = 0; item < ITEMS; ++item) {
    const int column = item * CUBE + (int)get_local_id(0);
    x[item] = column < columns ? in[row + column] : (floats)(-INFINITY);
    highest = fmax(highest, x[item]);
  }
  const float row_highest = reduce(highest, max_tree, true);
  for (int item = 0; item < ITEMS; ++item) {
    x[item] = exp(x[item] - row_highest);
    total += x[item];
  }
  const float scale = 1 / reduce(total, sum_tree, false);
  for (int item = 0; item < ITEMS; ++item) {
    const int column = item * CUBE + (int)get_local_id(0);
    if (column < columns) out[row + column] = x[item] * scale;
  }
}
#endif

#ifdef MATMUL
kernel void run(global const float* restrict a, global float* restrict c, int n) {
  global const float* b = a + n * n;
  local float a_tile[TILE * TILE], b_tile[TILE * TILE];
  const int x = get_local_id(0), y = get_local_id(1);
  const int column = get_global_id(0), row = get_global_id(1);
  float total = 0;
  for (int step = 0; step < (n + TILE - 1) / TILE; ++step) {
    const int start = step * TILE;
    a_tile[y * TILE + x] = row < n && start + x < n ? a[row * n + start + x] : 0;
    b_tile[y * TILE + x] = start + y < n && column < n ? b[(start + y) * n + column] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int k = 0; k < TILE; ++k) total += a_tile[y * TILE + k] * b_tile[k * TILE + x];
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  if (row < n && column < n) c[row * n + column] = total;
}
#endif
