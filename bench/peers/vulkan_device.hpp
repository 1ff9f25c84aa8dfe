// The plumbing of the peers on Vulkan. It frees nothing: their processes are short.
#pragma once

#include <vulkan/vulkan_core.h>

#include <cstdint>
#include <span>
#include <string>
#include <vector>

namespace cubist::bench::vulkan {

/// Throws unless it is a success.
void check(VkResult result);

VkPhysicalDevice find_device(const std::string& name);
std::vector<std::uint32_t> families_that_compute(VkPhysicalDevice physical);

struct Buffer {
  VkBuffer handle = nullptr;
  VkDeviceAddress address = 0;
  std::size_t size = 0;
  void* mapped = nullptr;
};

/// A device with one queue. It has all the features of Vulkan 1.3 that it can, but robust accesses.
class Queue {
 public:
  /// `features` is a chain of the extensions' structs.
  Queue(VkPhysicalDevice physical, std::uint32_t family,
        const std::vector<const char*>& extensions = {}, void* features = nullptr);

  /// From a file of SPIR-V beside the program. The constants have the ids 0, 1 and so on.
  VkPipeline load(const std::string& file, const std::vector<std::uint32_t>& constants = {}) const;
  /// The buffer is in the device's own memory.
  Buffer upload(std::span<const std::byte> bytes) const;
  void download(const Buffer& buffer, void* to) const;

  VkCommandBuffer new_commands() const;
  static void begin(VkCommandBuffer commands, VkCommandBufferUsageFlags usage);
  /// It waits for earlier launches. The arguments are push constants.
  void launch(VkCommandBuffer commands, std::span<const std::byte> arguments,
              std::uint32_t cubes) const;
  /// A `wait` must follow the last.
  void submit(VkCommandBuffer commands, bool is_last) const;
  void wait() const;

 private:
  Buffer allocate(std::size_t size, VkMemoryPropertyFlags flags) const;
  void copy(const Buffer& from, const Buffer& to) const;

  VkPhysicalDevice physical_;
  std::uint32_t family_;
  VkDevice device_ = nullptr;
  VkQueue queue_ = nullptr;
  VkFence fence_ = nullptr;
  VkPipelineLayout layout_ = nullptr;
};

}  // namespace cubist::bench::vulkan
