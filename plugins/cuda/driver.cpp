#include "driver.hpp"

#include <cubist/sdk/guard.hpp>

#include <dlfcn.h>
#include <fmt/format.h>

#include <filesystem>

namespace cubist::cuda {
namespace {

void* open_library() {
  void* library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (library != nullptr) return library;
  throw sdk::Failure(
      CUBIST_UNSUPPORTED,
      fmt::format("there is no NVIDIA driver ({}); install one to use NVIDIA GPUs", dlerror()));
}

cubist_status status_of(CUresult result) {
  switch (result) {
    case CUDA_ERROR_OUT_OF_MEMORY: return CUBIST_OUT_OF_MEMORY;
    case CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES: return CUBIST_UNSUPPORTED;
    // After these, the process's context is gone.
    case CUDA_ERROR_ASSERT:
    case CUDA_ERROR_CONTEXT_IS_DESTROYED:
    case CUDA_ERROR_DEINITIALIZED:
    case CUDA_ERROR_ECC_UNCORRECTABLE:
    case CUDA_ERROR_HARDWARE_STACK_ERROR:
    case CUDA_ERROR_ILLEGAL_ADDRESS:
    case CUDA_ERROR_ILLEGAL_INSTRUCTION:
    case CUDA_ERROR_INVALID_ADDRESS_SPACE:
    case CUDA_ERROR_INVALID_PC:
    case CUDA_ERROR_LAUNCH_FAILED:
    case CUDA_ERROR_LAUNCH_TIMEOUT:
    case CUDA_ERROR_MISALIGNED_ADDRESS: return CUBIST_DEVICE_LOST;
    default: return CUBIST_FAILED;
  }
}

}  // namespace

void* Driver::find(const char* name) {
  static void* const library = open_library();
  void* function = dlsym(library, name);
  if (function != nullptr) return function;
  throw sdk::Failure(CUBIST_UNSUPPORTED,
                     fmt::format("the NVIDIA driver lacks {}; update it", name));
}

std::string library_name() {
  Dl_info place{};
  if (dladdr(Driver::find("cuInit"), &place) == 0) return "";
  std::error_code gone;
  return std::filesystem::weakly_canonical(place.dli_fname, gone).filename();
}

void fail(CUresult result, std::string_view log) {
  const char *name = nullptr, *meaning = nullptr;
  driver().cuGetErrorName(result, &name);
  driver().cuGetErrorString(result, &meaning);
  const std::string cause = name != nullptr && meaning != nullptr
                                ? fmt::format("{} ({})", meaning, name)
                                : fmt::format("CUDA error {}", static_cast<int>(result));
  throw sdk::Failure(status_of(result), log.empty() ? cause : fmt::format("{}\n{}", cause, log));
}

}  // namespace cubist::cuda
