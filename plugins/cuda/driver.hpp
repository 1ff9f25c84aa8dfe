// libcuda, opened at run time so that the plugin loads and compiles without it.
#pragma once

#include <cuda.h>

#include <string>
#include <string_view>

namespace cubist::cuda {

/// Names carry their version suffix, so they mean the same with every cuda.h.
struct Driver {
  static void* find(const char* name);

  // NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name that it declares
#define CUBIST_DRIVER_CALL(name) \
  decltype(&::name) name = reinterpret_cast<decltype(&::name)>(Driver::find(#name))
  // NOLINTEND(bugprone-macro-parentheses)
  CUBIST_DRIVER_CALL(cuInit);
  CUBIST_DRIVER_CALL(cuDriverGetVersion);
  CUBIST_DRIVER_CALL(cuGetErrorName);
  CUBIST_DRIVER_CALL(cuGetErrorString);
  CUBIST_DRIVER_CALL(cuDeviceGetCount);
  CUBIST_DRIVER_CALL(cuDeviceGet);
  CUBIST_DRIVER_CALL(cuDeviceGetName);
  CUBIST_DRIVER_CALL(cuDeviceGetAttribute);
  CUBIST_DRIVER_CALL(cuDeviceTotalMem_v2);
  CUBIST_DRIVER_CALL(cuDevicePrimaryCtxRetain);
  CUBIST_DRIVER_CALL(cuDevicePrimaryCtxRelease_v2);
  CUBIST_DRIVER_CALL(cuCtxGetCurrent);
  CUBIST_DRIVER_CALL(cuCtxSetCurrent);
  CUBIST_DRIVER_CALL(cuMemAlloc_v2);
  CUBIST_DRIVER_CALL(cuMemFree_v2);
  CUBIST_DRIVER_CALL(cuMemcpyHtoDAsync_v2);
  CUBIST_DRIVER_CALL(cuMemcpyDtoHAsync_v2);
  CUBIST_DRIVER_CALL(cuModuleUnload);
  CUBIST_DRIVER_CALL(cuModuleGetFunction);
  CUBIST_DRIVER_CALL(cuFuncSetAttribute);
  CUBIST_DRIVER_CALL(cuLaunchKernel);
  CUBIST_DRIVER_CALL(cuStreamCreate);
  CUBIST_DRIVER_CALL(cuStreamDestroy_v2);
  CUBIST_DRIVER_CALL(cuStreamSynchronize);
  CUBIST_DRIVER_CALL(cuEventCreate);
  CUBIST_DRIVER_CALL(cuEventDestroy_v2);
  CUBIST_DRIVER_CALL(cuEventRecord);
  CUBIST_DRIVER_CALL(cuEventQuery);
  CUBIST_DRIVER_CALL(cuMemHostAlloc);
  CUBIST_DRIVER_CALL(cuMemFreeHost);
  CUBIST_DRIVER_CALL(cuMemHostRegister_v2);
  CUBIST_DRIVER_CALL(cuMemHostUnregister);
  CUBIST_DRIVER_CALL(cuMemHostGetDevicePointer_v2);
  CUBIST_DRIVER_CALL(cuPointerGetAttributes);
  CUBIST_DRIVER_CALL(cuMemcpyAsync);
  CUBIST_DRIVER_CALL(cuLinkCreate_v2);
  CUBIST_DRIVER_CALL(cuLinkAddData_v2);
  CUBIST_DRIVER_CALL(cuLinkComplete);
  CUBIST_DRIVER_CALL(cuLinkDestroy);
  CUBIST_DRIVER_CALL(cuModuleLoadData);
  CUBIST_DRIVER_CALL(cuModuleLoadDataEx);
  CUBIST_DRIVER_CALL(cuStreamWaitEvent);
  CUBIST_DRIVER_CALL(cuStreamBeginCapture_v2);
  CUBIST_DRIVER_CALL(cuStreamEndCapture);
  CUBIST_DRIVER_CALL(cuStreamIsCapturing);
  CUBIST_DRIVER_CALL(cuGraphInstantiateWithFlags);
  CUBIST_DRIVER_CALL(cuGraphLaunch);
  CUBIST_DRIVER_CALL(cuGraphDestroy);
  CUBIST_DRIVER_CALL(cuGraphExecDestroy);
  CUBIST_DRIVER_CALL(cuEventSynchronize);
  /// Newer headers declare only a second version, which older drivers lack.
  CUresult (*cuEventElapsedTime_v1)(float*, CUevent, CUevent) =
      reinterpret_cast<decltype(cuEventElapsedTime_v1)>(Driver::find("cuEventElapsedTime"));
};

/// These came with CUDA 12, and only kernels with tensor maps ask for them.
struct TensorMapDriver {
  CUBIST_DRIVER_CALL(cuTensorMapEncodeTiled);
  CUBIST_DRIVER_CALL(cuTensorMapEncodeIm2col);
#undef CUBIST_DRIVER_CALL
};

/// Throws if there is no driver.
inline const Driver& driver() {
  static const Driver calls;
  return calls;
}

inline const TensorMapDriver& tensor_map_driver() {
  static const TensorMapDriver calls;
  return calls;
}

/// Of the driver's file, which has its whole version.
std::string library_name();

[[noreturn]] void fail(CUresult result, std::string_view log);

inline void check(CUresult result, std::string_view log = {}) {
  if (result != CUDA_SUCCESS) fail(result, log);
}

}  // namespace cubist::cuda
