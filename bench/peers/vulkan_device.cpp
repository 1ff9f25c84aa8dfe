#include "vulkan_device.hpp"

#include "../workload.hpp"

#include <fmt/format.h>

#include <array>
#include <cstring>

namespace cubist::bench::vulkan {
namespace {

constexpr VkMemoryPropertyFlags on_host =
    VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;

template <class Handle, class Info, class Parent>
Handle create(VkResult (*call)(Parent, const Info*, const VkAllocationCallbacks*, Handle*),
              Parent parent, const Info& info) {
  Handle handle = nullptr;
  check(call(parent, &info, nullptr, &handle));
  return handle;
}

void add_barrier(VkCommandBuffer commands, VkPipelineStageFlags2 from_stage,
                 VkAccessFlags2 from_access, VkPipelineStageFlags2 to_stage,
                 VkAccessFlags2 to_access) {
  const VkMemoryBarrier2 barrier{
      VK_STRUCTURE_TYPE_MEMORY_BARRIER_2, nullptr, from_stage, from_access, to_stage, to_access};
  const VkDependencyInfo info{.sType = VK_STRUCTURE_TYPE_DEPENDENCY_INFO,
                              .memoryBarrierCount = 1,
                              .pMemoryBarriers = &barrier};
  vkCmdPipelineBarrier2(commands, &info);
}

}  // namespace

void check(VkResult result) {
  if (result == VK_SUCCESS) return;
  throw std::runtime_error(fmt::format("Vulkan error {}", static_cast<int>(result)));
}

VkPhysicalDevice find_device(const std::string& name) {
  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .apiVersion = VK_API_VERSION_1_3};
  const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                  .pApplicationInfo = &application};
  VkInstance instance = nullptr;
  check(vkCreateInstance(&info, nullptr, &instance));
  std::array<VkPhysicalDevice, 64> all{};
  std::uint32_t count = all.size();
  check(vkEnumeratePhysicalDevices(instance, &count, all.data()));
  for (std::uint32_t i = 0; i < count; ++i) {
    VkPhysicalDeviceProperties properties{};
    vkGetPhysicalDeviceProperties(all.at(i), &properties);
    if (properties.deviceName == name) return all.at(i);
  }
  throw std::runtime_error("Vulkan has no device named " + name);
}

std::vector<std::uint32_t> families_that_compute(VkPhysicalDevice physical) {
  std::array<VkQueueFamilyProperties, 64> all{};
  std::uint32_t count = all.size();
  vkGetPhysicalDeviceQueueFamilyProperties(physical, &count, all.data());
  std::vector<std::uint32_t> families;
  for (std::uint32_t family = 0; family < count; ++family) {
    if ((all.at(family).queueFlags & VK_QUEUE_COMPUTE_BIT) != 0) families.push_back(family);
  }
  return families;
}

Queue::Queue(VkPhysicalDevice physical, std::uint32_t family,
             const std::vector<const char*>& extensions, void* features)
    : physical_(physical), family_(family) {
  VkPhysicalDeviceVulkan13Features v13{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES,
                                       features};
  VkPhysicalDeviceVulkan12Features v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES, &v13};
  VkPhysicalDeviceVulkan11Features v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES, &v12};
  VkPhysicalDeviceFeatures2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2, &v11};
  vkGetPhysicalDeviceFeatures2(physical, &all);
  all.features.robustBufferAccess = VK_FALSE;
  const float priority = 1;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  device_ = create(vkCreateDevice, physical,
                   {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                    .pNext = &all,
                    .queueCreateInfoCount = 1,
                    .pQueueCreateInfos = &queue,
                    .enabledExtensionCount = static_cast<std::uint32_t>(extensions.size()),
                    .ppEnabledExtensionNames = extensions.data()});
  vkGetDeviceQueue(device_, family, 0, &queue_);
  fence_ = create(vkCreateFence, device_, {VK_STRUCTURE_TYPE_FENCE_CREATE_INFO});
  const VkPushConstantRange range{VK_SHADER_STAGE_COMPUTE_BIT, 0, 32};
  layout_ = create(vkCreatePipelineLayout, device_,
                   {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                    .pushConstantRangeCount = 1,
                    .pPushConstantRanges = &range});
}

VkPipeline Queue::load(const std::string& file, const std::vector<std::uint32_t>& constants) const {
  const std::string code = read_text(beside_program(file));
  std::vector<std::uint32_t> words(code.size() / 4);
  std::memcpy(words.data(), code.data(), words.size() * 4);
  const VkShaderModuleCreateInfo source{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                        .codeSize = words.size() * 4,
                                        .pCode = words.data()};
  std::vector<VkSpecializationMapEntry> entries;
  for (std::uint32_t id = 0; id < constants.size(); ++id) entries.push_back({id, 4 * id, 4});
  const VkSpecializationInfo values{static_cast<std::uint32_t>(entries.size()), entries.data(),
                                    4 * constants.size(), constants.data()};
  const VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = create(vkCreateShaderModule, device_, source),
                .pName = "main",
                .pSpecializationInfo = &values},
      .layout = layout_};
  VkPipeline pipeline = nullptr;
  check(vkCreateComputePipelines(device_, nullptr, 1, &info, nullptr, &pipeline));
  return pipeline;
}

Buffer Queue::upload(std::span<const std::byte> bytes) const {
  const Buffer staging = allocate(bytes.size(), on_host),
               buffer = allocate(bytes.size(), VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT);
  std::memcpy(staging.mapped, bytes.data(), bytes.size());
  copy(staging, buffer);
  return buffer;
}

void Queue::download(const Buffer& buffer, void* to) const {
  const Buffer staging = allocate(buffer.size, on_host | VK_MEMORY_PROPERTY_HOST_CACHED_BIT);
  copy(buffer, staging);
  std::memcpy(to, staging.mapped, buffer.size);
}

VkCommandBuffer Queue::new_commands() const {
  const VkCommandPoolCreateInfo pool{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                     .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT,
                                     .queueFamilyIndex = family_};
  const VkCommandBufferAllocateInfo one{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                        .commandPool = create(vkCreateCommandPool, device_, pool),
                                        .commandBufferCount = 1};
  VkCommandBuffer commands = nullptr;
  check(vkAllocateCommandBuffers(device_, &one, &commands));
  return commands;
}

void Queue::begin(VkCommandBuffer commands, VkCommandBufferUsageFlags usage) {
  const VkCommandBufferBeginInfo info{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                      .flags = usage};
  check(vkBeginCommandBuffer(commands, &info));
}

void Queue::launch(VkCommandBuffer commands, std::span<const std::byte> arguments,
                   std::uint32_t cubes) const {
  add_barrier(commands, VK_PIPELINE_STAGE_2_COMPUTE_SHADER_BIT,
              VK_ACCESS_2_SHADER_STORAGE_WRITE_BIT, VK_PIPELINE_STAGE_2_COMPUTE_SHADER_BIT,
              VK_ACCESS_2_SHADER_STORAGE_READ_BIT | VK_ACCESS_2_SHADER_STORAGE_WRITE_BIT);
  vkCmdPushConstants(commands, layout_, VK_SHADER_STAGE_COMPUTE_BIT, 0,
                     static_cast<std::uint32_t>(arguments.size()), arguments.data());
  vkCmdDispatch(commands, cubes, 1, 1);
}

void Queue::submit(VkCommandBuffer commands, bool is_last) const {
  const VkSubmitInfo info{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                          .commandBufferCount = 1,
                          .pCommandBuffers = &commands};
  check(vkQueueSubmit(queue_, 1, &info, is_last ? fence_ : nullptr));
}

void Queue::wait() const {
  check(vkWaitForFences(device_, 1, &fence_, VK_TRUE, UINT64_MAX));
  check(vkResetFences(device_, 1, &fence_));
}

Buffer Queue::allocate(std::size_t size, VkMemoryPropertyFlags flags) const {
  Buffer buffer{.size = size};
  buffer.handle = create(
      vkCreateBuffer, device_,
      {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
       .size = size,
       .usage = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT |
                VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_SHADER_DEVICE_ADDRESS_BIT});
  VkMemoryRequirements needs{};
  vkGetBufferMemoryRequirements(device_, buffer.handle, &needs);
  VkPhysicalDeviceMemoryProperties kinds{};
  vkGetPhysicalDeviceMemoryProperties(physical_, &kinds);
  std::uint32_t type = 0;
  while ((needs.memoryTypeBits >> type & 1) == 0 ||
         (kinds.memoryTypes[type].propertyFlags & flags) != flags) {
    if (++type == kinds.memoryTypeCount) throw std::runtime_error("Vulkan lacks a kind of memory");
  }
  const VkMemoryAllocateFlagsInfo addressed{.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_FLAGS_INFO,
                                            .flags = VK_MEMORY_ALLOCATE_DEVICE_ADDRESS_BIT};
  VkDeviceMemory memory =
      create(vkAllocateMemory, device_,
             {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, &addressed, needs.size, type});
  check(vkBindBufferMemory(device_, buffer.handle, memory, 0));
  const VkBufferDeviceAddressInfo which{.sType = VK_STRUCTURE_TYPE_BUFFER_DEVICE_ADDRESS_INFO,
                                        .buffer = buffer.handle};
  buffer.address = vkGetBufferDeviceAddress(device_, &which);
  if ((flags & on_host) != 0)
    check(vkMapMemory(device_, memory, 0, VK_WHOLE_SIZE, 0, &buffer.mapped));
  return buffer;
}

void Queue::copy(const Buffer& from, const Buffer& to) const {
  VkCommandBuffer commands = new_commands();
  const auto order_all = [&] {
    add_barrier(commands, VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT, VK_ACCESS_2_MEMORY_WRITE_BIT,
                VK_PIPELINE_STAGE_2_ALL_COMMANDS_BIT | VK_PIPELINE_STAGE_2_HOST_BIT,
                VK_ACCESS_2_MEMORY_READ_BIT | VK_ACCESS_2_MEMORY_WRITE_BIT);
  };
  const VkBufferCopy whole{.size = from.size};
  begin(commands, VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT);
  order_all();
  vkCmdCopyBuffer(commands, from.handle, to.handle, 1, &whole);
  order_all();
  check(vkEndCommandBuffer(commands));
  submit(commands, true);
  wait();
}

}  // namespace cubist::bench::vulkan
