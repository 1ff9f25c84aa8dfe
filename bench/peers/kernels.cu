// Two kernels of ../kernels.hpp in CUDA C++. NVRTC builds only GELU, with ONLY_GELU defined.

static __device__ float gelu_of(float x) { return 0.5f * x * (1.0f + erff(x * 0.70710678f)); }

#ifdef SCALAR
using Floats = float;
#else
using Floats = float4;

static __device__ float4 gelu_of(float4 x) {
  return {gelu_of(x.x), gelu_of(x.y), gelu_of(x.z), gelu_of(x.w)};
}
#endif

extern "C" __global__ void __launch_bounds__(256)
    gelu(const Floats* __restrict__ in, Floats* __restrict__ out, unsigned count) {
  const unsigned i = blockIdx.x * 256 + threadIdx.x;
  if (i < count) out[i] = gelu_of(in[i]);
}

#ifndef ONLY_GELU
constexpr unsigned tile = 16;

extern "C" __global__ void __launch_bounds__(256)
    matmul(const float* __restrict__ a, const float* __restrict__ b, float* __restrict__ c,
           unsigned n) {
  __shared__ float a_tile[tile * tile], b_tile[tile * tile];
  const unsigned x = threadIdx.x, y = threadIdx.y;
  const unsigned column = blockIdx.x * tile + x, row = blockIdx.y * tile + y;
  float total = 0;
  for (unsigned step = 0; step < (n + tile - 1) / tile; ++step) {
    const unsigned start = step * tile;
    a_tile[y * tile + x] = row < n && start + x < n ? a[row * n + start + x] : 0;
    b_tile[y * tile + x] = start + y < n && column < n ? b[(start + y) * n + column] : 0;
    __syncthreads();
#pragma unroll
    for (unsigned k = 0; k < tile; ++k) total += a_tile[y * tile + k] * b_tile[k * tile + x];
    __syncthreads();
  }
  if (row < n && column < n) c[row * n + column] = total;
}
#endif
