// Two Cubist kernels and cuBLAS between them, on the program's own stream, with one wait at the
// end.
#include <cubist/cubist.hpp>

#include <cublas_v2.h>
#include <cuda_runtime.h>

#include <cstdio>

using namespace cubist;

namespace {

constexpr int n = 512;

void require(int status, const char* call) {
  if (status != 0) throw std::runtime_error(call + (" gave " + std::to_string(status)));
}

void fill(Slice<f32> a) { a[absolute_pos()] = F32(absolute_pos() % 7) - 3; }
void relu(Slice<f32> c) { c[absolute_pos()] = max(c[absolute_pos()], 0); }

/// Gives relu(a * a).
std::vector<f32> compute(cudaStream_t stream, cublasHandle_t blas, f32* own_memory) {
  const Device device = Device::open("cuda:0");
  const Queue queue = device.adopt_queue(stream);
  const Buffer<f32> a = device.alloc<f32>(std::size_t{n} * n),
                    c = device.wrap(Pointer::device, own_memory, a.size());

  queue.launch<fill>(units(n * n), a);
  queue.run_native({a, c}, [&] {
    const f32 one = 1, zero = 0;
    require(cublasSgemm(blas, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, a.address(), n, a.address(),
                        n, &zero, own_memory, n),
            "cublasSgemm");
  });
  queue.launch<relu>(units(n * n), c);
  return c.read();
}

}  // namespace

int main() try {
  cudaStream_t stream = nullptr;
  cublasHandle_t blas = nullptr;
  f32* memory = nullptr;
  require(cudaStreamCreate(&stream), "cudaStreamCreate");
  require(cublasCreate(&blas), "cublasCreate");
  require(cublasSetStream(blas, stream), "cublasSetStream");
  require(cudaMalloc(&memory, sizeof(f32) * n * n), "cudaMalloc");
  const std::vector<f32> c = compute(stream, blas, memory);
  cudaFree(memory);
  cublasDestroy(blas);
  cudaStreamDestroy(stream);

  int wrong = 0;
  for (int i = 0; i < n * n; ++i) {
    int sum = 0;
    for (int k = 0; k < n; ++k) sum += ((i / n * n + k) % 7 - 3) * ((k * n + i % n) % 7 - 3);
    wrong += c[static_cast<std::size_t>(i)] == static_cast<f32>(std::max(sum, 0)) ? 0 : 1;
  }
  std::printf("%d of %d elements are wrong\n", wrong, n * n);
  return wrong == 0 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
