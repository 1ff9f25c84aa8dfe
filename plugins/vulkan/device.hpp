#pragma once

#include "adapter.hpp"

#include <cubist/abi/plugin.h>
#include <cubist/spirv/writer.hpp>

struct cubist_memory {
  /// The device counts these.
  std::shared_ptr<void> token;
  cubist::vulkan::Owned<VkDeviceMemory> memory;
  cubist::vulkan::Owned<VkBuffer> buffer;
  /// Where its bytes start in the buffer, so that their address is aligned.
  std::uint64_t start = 0;
  std::uint64_t address = 0;
  /// Null, unless the host can reach them.
  std::byte* mapped = nullptr;
  /// Whether the host can read them at a fair speed.
  bool is_cached = false;
};

struct cubist_program {
  cubist::spirv::Interface interface;
  cubist_memory tables;
  /// Of this pipeline alone, so that the host can keep and drop each kernel's by itself.
  cubist::vulkan::Owned<VkPipelineCache> cache;
  cubist::vulkan::Owned<VkPipeline> pipeline;
};

struct cubist_timestamp {
  cubist::vulkan::Owned<VkQueryPool> query;
};

namespace cubist::vulkan {

/// Who reads and who writes a piece of memory.
enum class Use {
  kernels,    ///< both
  constants,  ///< the host writes, and kernels read
  staging,    ///< the host and copies, and perhaps kernels
};

std::uint64_t max_allocation_bytes(const Adapter& adapter);

class Device {
 public:
  explicit Device(const Adapter& chosen);

  VkDevice get() const { return handle_.get(); }
  VkPipelineLayout layout() const { return layout_.get(); }

  cubist_memory allocate(std::uint64_t bytes, Use use = Use::kernels) const;

  cubist_memory allocate_on_host(std::uint64_t bytes) const {
    return allocate(bytes, Use::staging);
  }
  static std::byte* on_host(const cubist_memory& memory) {
    return memory.is_cached ? memory.mapped : nullptr;
  }

  void* native_handle(std::string_view type) const;

  /// `binary` is empty, or came from `save`.
  cubist_program load(std::string_view code, std::string_view binary) const;
  std::string save(const cubist_program& program) const;

  cubist_timestamp create_timestamp() const;
  std::uint64_t nanoseconds(const cubist_timestamp& from, const cubist_timestamp& to) const;

  const Adapter adapter;

 private:
  struct Closer {
    void operator()(VkDevice device) const { vkDestroyDevice(device, nullptr); }
  };

  std::uint32_t memory_type(std::uint32_t allowed, Use use) const;

  std::unique_ptr<VkDevice_T, Closer> handle_;
  /// Push constants alone, which serves every kernel.
  Owned<VkPipelineLayout> layout_;
  std::shared_ptr<void> token_ = std::make_shared<char>();
};

}  // namespace cubist::vulkan
