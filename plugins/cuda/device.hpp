#pragma once

#include "compile.hpp"
#include "driver.hpp"

#include <cubist/abi/plugin.h>

#include <memory>

struct cubist_program {
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  cubist::cuda::Header header;

  CUresult launch(const cubist_launch& launch, CUstream stream) const;
};

namespace cubist::cuda {

void list_devices(const cubist_device_sink& sink);

/// A device's primary context, which the CUDA runtime and its libraries share.
class Context {
 public:
  explicit Context(std::uint32_t index);
  ~Context();
  Context(const Context&) = delete;
  Context& operator=(const Context&) = delete;

  /// Makes the context current on this thread. If another was, that comes back at the end.
  class Scope {
   public:
    explicit Scope(const Context& context) noexcept {
      driver().cuCtxGetCurrent(&other_);
      if (other_ == context.handle_) {
        other_ = nullptr;
      } else {
        driver().cuCtxSetCurrent(context.handle_);  // if this fails, so does the next call
      }
    }
    ~Scope() {
      if (other_ != nullptr) driver().cuCtxSetCurrent(other_);
    }
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    CUcontext other_ = nullptr;
  };

  CUdeviceptr allocate(std::uint64_t bytes) const;
  void free(CUdeviceptr memory) const;
  cubist_program load(std::string_view ptx) const;
  void unload(const cubist_program& program) const;

 private:
  CUdevice device_ = 0;
  CUcontext handle_ = nullptr;
};

}  // namespace cubist::cuda
