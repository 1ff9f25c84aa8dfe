#include "device.hpp"

#include <cubist/sdk/guard.hpp>

#include <algorithm>
#include <cmath>
#include <cstring>

namespace cubist::vulkan {
namespace {

constexpr std::uint64_t address_alignment = 256;

VkDevice open(const Adapter& adapter) {
  Features features = adapter.used;
  const std::vector<const char*> extensions = adapter.link(features);
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = adapter.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  const VkDeviceCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
      .pNext = &features.core,
      .queueCreateInfoCount = 1,
      .pQueueCreateInfos = &queue,
      .enabledExtensionCount = static_cast<std::uint32_t>(extensions.size()),
      .ppEnabledExtensionNames = extensions.data()};
  VkDevice device = nullptr;
  check(vkCreateDevice(adapter.handle, &info, nullptr, &device), "opening the device");
  return device;
}

}  // namespace

std::uint64_t max_allocation_bytes(const Adapter& adapter) {
  const std::uint64_t most = std::min(
      {adapter.memory_bytes, adapter.v11.maxMemoryAllocationSize, adapter.v13.maxBufferSize});
  return (most / address_alignment - 1) * address_alignment;
}

Device::Device(const Adapter& chosen) : adapter(chosen), handle_(open(adapter)) {
  const VkPushConstantRange range{.stageFlags = VK_SHADER_STAGE_COMPUTE_BIT,
                                  .size = adapter.push_bytes};
  const VkPipelineLayoutCreateInfo info{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                        .pushConstantRangeCount = 1,
                                        .pPushConstantRanges = &range};
  layout_ = make(get(), vkCreatePipelineLayout, vkDestroyPipelineLayout, info, "making a layout");
}

// Of equals the first wins, as Vulkan lists the plainest and fastest first.
std::uint32_t Device::memory_type(std::uint32_t allowed, Use use) const {
  constexpr VkMemoryPropertyFlags local = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT;
  constexpr VkMemoryPropertyFlags mappable =
      VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  const bool is_mapped = use != Use::kernels || adapter.shares_memory;
  const VkMemoryPropertyFlags needed =
      (use == Use::kernels ? local : 0) | (is_mapped ? mappable : 0);
  const VkMemoryPropertyFlags wanted =
      use == Use::constants ? local
      : is_mapped           ? VkMemoryPropertyFlags{VK_MEMORY_PROPERTY_HOST_CACHED_BIT}
                            : 0;
  for (const VkMemoryPropertyFlags flags : {needed | wanted, needed}) {
    for (std::uint32_t i = 0; i < adapter.memory.memoryTypeCount; ++i) {
      const auto [has, heap] = adapter.memory.memoryTypes[i];
      const bool is_large =
          use != Use::kernels || adapter.memory.memoryHeaps[heap].size == adapter.memory_bytes;
      if ((allowed >> i & 1) != 0 && (has & flags) == flags && is_large) return i;
    }
  }
  throw sdk::Failure(CUBIST_UNSUPPORTED, "the driver has no fitting type of memory for a buffer");
}

cubist_memory Device::allocate(std::uint64_t bytes, Use use) const {
  constexpr const char* doing = "allocating";
  if (bytes > max_allocation_bytes(adapter)) check(VK_ERROR_OUT_OF_DEVICE_MEMORY, doing);
  const VkBufferCreateInfo shape{
      .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
      .size = bytes + address_alignment,
      .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
               VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT};
  cubist_memory made{.token = token_,
                     .buffer = make(get(), vkCreateBuffer, vkDestroyBuffer, shape, doing)};
  // A driver need not check this.
  if (token_.use_count() - 1 > adapter.properties.limits.maxMemoryAllocationCount) {
    check(VK_ERROR_TOO_MANY_OBJECTS, doing);
  }

  VkMemoryRequirements needs{};
  vkGetBufferMemoryRequirements(get(), made.buffer.get(), &needs);
  const VkMemoryAllocateFlagsInfo addressed{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                            .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  const VkMemoryAllocateInfo request{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                     .pNext = &addressed,
                                     .allocationSize = needs.size,
                                     .memoryTypeIndex = memory_type(needs.memoryTypeBits, use)};
  made.memory = make(get(), vkAllocateMemory, vkFreeMemory, request, doing);
  check(vkBindBufferMemory(get(), made.buffer.get(), made.memory.get(), 0), doing);

  const VkBufferDeviceAddressInfo which{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                        .buffer = made.buffer.get()};
  const std::uint64_t address = vkGetBufferDeviceAddress(get(), &which);
  made.start = -address % address_alignment;
  made.address = address + made.start;
  if (use == Use::kernels && !adapter.shares_memory) return made;

  void* mapped = nullptr;
  check(vkMapMemory(get(), made.memory.get(), 0, VK_WHOLE_SIZE, 0, &mapped), doing);
  made.mapped = static_cast<std::byte*>(mapped) + made.start;
  made.is_cached = (adapter.memory.memoryTypes[request.memoryTypeIndex].propertyFlags &
                    VK_MEMORY_PROPERTY_HOST_CACHED_BIT) != 0;
  return made;
}

void* Device::native_handle(std::string_view type) const {
  if (type == "VkInstance") return instance();
  if (type == "VkPhysicalDevice") return adapter.handle;
  if (type == "VkDevice") return get();
  throw sdk::Failure(CUBIST_UNSUPPORTED, "ask for VkInstance, VkPhysicalDevice or VkDevice");
}

cubist_program Device::load(std::string_view code, std::string_view binary) const {
  constexpr const char* doing = "making a pipeline";
  cubist_program program{.interface = spirv::interface_of(code)};
  const spirv::Interface& interface = program.interface;
  if (!interface.tables.empty()) {
    program.tables = allocate(interface.tables.size(), Use::constants);
    std::memcpy(program.tables.mapped, interface.tables.data(), interface.tables.size());
  }

  // A driver passes over data that is not its own.
  const std::vector<char> aligned_binary(binary.begin(), binary.end());
  const VkPipelineCacheCreateInfo cache{.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                        .initialDataSize = binary.size(),
                                        .pInitialData = aligned_binary.data()};
  program.cache = make(get(), vkCreatePipelineCache, vkDestroyPipelineCache, cache, doing);

  std::vector<std::uint32_t> words(code.size() / 4);
  std::memcpy(words.data(), code.data(), words.size() * 4);
  const VkShaderModuleCreateInfo source{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                        .codeSize = words.size() * 4,
                                        .pCode = words.data()};
  const auto module = make(get(), vkCreateShaderModule, vkDestroyShaderModule, source, doing);

  VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = module.get(),
                .pName = interface.entry.c_str()},
      .layout = layout()};
  VkPipelineShaderStageRequiredSubgroupSizeCreateInfo pinned{
      .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO,
      .requiredSubgroupSize = interface.subgroup_size};
  if (interface.subgroup_size != 0) {
    info.stage.flags = VK_PIPELINE_SHADER_STAGE_CREATE_REQUIRE_FULL_SUBGROUPS_BIT;
    // Only a device with one size of subgroup is given a cube that cannot be pinned.
    const std::uint32_t planes = interface.cube_dim / interface.subgroup_size;
    if (adapter.can_pin_subgroups() && planes <= adapter.v13.maxComputeWorkgroupSubgroups) {
      chain(info.stage, pinned);
    }
  }
  VkPipeline pipeline = nullptr;
  const VkResult result =
      vkCreateComputePipelines(get(), program.cache.get(), 1, &info, nullptr, &pipeline);
  if (result == VK_ERROR_UNKNOWN) {
    throw sdk::Failure(CUBIST_FAILED,
                       "the driver's compiler gave up, and gave no reason; make the kernel or its "
                       "local arrays smaller, or update the driver");
  }
  check(result, doing);
  program.pipeline = {pipeline, {get(), vkDestroyPipeline}};
  return program;
}

std::string Device::save(const cubist_program& program) const {
  constexpr const char* doing = "reading a pipeline cache";
  std::size_t bytes = 0;
  check(vkGetPipelineCacheData(get(), program.cache.get(), &bytes, nullptr), doing);
  std::string data(bytes, '\0');
  check(vkGetPipelineCacheData(get(), program.cache.get(), &bytes, data.data()), doing);
  data.resize(bytes);
  return data;
}

cubist_timestamp Device::create_timestamp() const {
  if (adapter.timestamp_bits == 0) {
    throw sdk::Failure(CUBIST_UNSUPPORTED, "the device's queue has no timestamps");
  }
  const VkQueryPoolCreateInfo info{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                   .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                   .queryCount = 1};
  return {make(get(), vkCreateQueryPool, vkDestroyQueryPool, info, "making a timestamp")};
}

std::uint64_t Device::nanoseconds(const cubist_timestamp& from, const cubist_timestamp& to) const {
  const auto ticks_at = [&](const cubist_timestamp& timestamp) {
    std::uint64_t ticks = 0;
    check(vkGetQueryPoolResults(get(), timestamp.query.get(), 0, 1, sizeof ticks, &ticks,
                                sizeof ticks, VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
          "reading a timestamp");
    return ticks;
  };
  const std::uint64_t ticks =
      (ticks_at(to) - ticks_at(from)) & UINT64_MAX >> (64 - adapter.timestamp_bits);
  return static_cast<std::uint64_t>(
      std::round(static_cast<double>(ticks) * adapter.properties.limits.timestampPeriod));
}

}  // namespace cubist::vulkan
