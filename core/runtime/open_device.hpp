#pragma once

#include "runtime/compiler.hpp"
#include "runtime/kernel_cache.hpp"
#include "runtime/log.hpp"

#include <deque>

namespace cubist::runtime {

/// What Device and its buffers share. The last of them to go waits for the work, and closes it.
class OpenDevice {
 public:
  OpenDevice(DeviceInfo described, std::shared_ptr<const Compiler> compiler,
             std::optional<std::filesystem::path> dump_folder);
  ~OpenDevice();
  OpenDevice(const OpenDevice&) = delete;
  OpenDevice& operator=(const OpenDevice&) = delete;

  const DeviceInfo info;

  const Compiler& compiler() const { return *compiler_; }
  const Calls& calls() const { return compiler_->plugin().calls(); }
  Queue& queue() { return queue_; }
  KernelCache& kernels() { return kernels_; }
  Log& log() { return log_; }

  /// Compiles and loads a traced kernel.
  cubist_program* load(ir::Kernel kernel);

  using Memory = DeviceMemory;
  Memory allocate(u64 bytes);
  /// Frees it once the work queued so far has finished.
  void retire(const Memory& memory);

  /// Shows what was printed, and throws the error of any work so far.
  void wait(u64 ticket);
  /// For when no wait will follow: shows the prints, and a kernel's fault on the standard error.
  void flush() noexcept;

 private:
  cubist_queue* open();
  void free_finished();

  std::shared_ptr<const Compiler> compiler_;
  std::optional<std::filesystem::path> dump_folder_;
  cubist_device* device_ = nullptr;
  Queue queue_;
  KernelCache kernels_;
  Log log_{*this};

  std::mutex retired_mutex_;
  /// By rising ticket.
  std::deque<std::pair<u64, Memory>> retired_;
  std::atomic<u64> retired_bytes_{0};
};

/// Flushes the device when the process exits, if it is still open.
void flush_at_exit(const std::shared_ptr<OpenDevice>& device);

/// Owns a piece of a device's memory, or with 0 bytes just names the device.
class Allocation {
 public:
  Allocation(std::shared_ptr<OpenDevice> owner, u64 bytes)
      : device(std::move(owner)),
        memory(bytes == 0 ? OpenDevice::Memory{} : device->allocate(bytes)) {}
  ~Allocation() {
    if (memory.bytes != 0) device->retire(memory);
  }
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;

  const std::shared_ptr<OpenDevice> device;
  const OpenDevice::Memory memory;
};

}  // namespace cubist::runtime
