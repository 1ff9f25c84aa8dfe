#include "adapter.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <thread>

namespace cubist::vulkan {
namespace {

/// Vulkan has no query for the GPUs of Intel, Qualcomm or Apple. Kernels size their grids by this,
/// and too many cubes cost little, while too few leave the GPU idle. So it is that of a large one.
std::uint32_t estimated_units(VkPhysicalDeviceType type) {
  if (type == VK_PHYSICAL_DEVICE_TYPE_CPU) return std::max(std::thread::hardware_concurrency(), 1U);
  return type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? 64 : 32;
}

}  // namespace

Adapter::Adapter(VkPhysicalDevice physical, bool wants_minimal)
    : handle(physical), is_minimal(wants_minimal) {
  vkGetPhysicalDeviceProperties(handle, &properties);
  if (properties.apiVersion < VK_API_VERSION_1_3) {
    rejection = fmt::format("it has Vulkan {}.{}, and 1.3 is needed; update its driver",
                            VK_API_VERSION_MAJOR(properties.apiVersion),
                            VK_API_VERSION_MINOR(properties.apiVersion));
    return;
  }
  extensions_ = enumerate<VkExtensionProperties>([&](auto* count, VkExtensionProperties* all) {
    check(vkEnumerateDeviceExtensionProperties(handle, nullptr, count, all), "listing extensions");
  });
  query_properties();
  identify_driver();
  choose_features();
  choose_queue();
  describe_memory();
  if (!is_minimal && properties.limits.maxPushConstantsSize >= 256) push_bytes = 256;
}

bool Adapter::has_extension(std::string_view name) const {
  return std::ranges::any_of(extensions_,
                             [&](const auto& one) { return one.extensionName == name; });
}

std::vector<const char*> Adapter::link(Features& features) const {
  chain(features.core, features.v11);
  chain(features.core, features.v12);
  chain(features.core, features.v13);
  std::vector<const char*> names;
  const auto add = [&](const char* name, auto& its_features) {
    if (!has_extension(name)) return;
    names.push_back(name);
    chain(features.core, its_features);
  };
  add(VK_EXT_SHADER_ATOMIC_FLOAT_EXTENSION_NAME, features.float_atomics);
  add(VK_KHR_WORKGROUP_MEMORY_EXPLICIT_LAYOUT_EXTENSION_NAME, features.shared_layout);
  const auto add_newer = [&](auto&... each) { (add(each.extension, each), ...); };
  add_newer(features.reconvergence, features.float_controls2, features.fma, features.matrices,
            features.bf16);
  return names;
}

void Adapter::query_properties() {
  VkPhysicalDeviceProperties2 all{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2};
  VkPhysicalDeviceShaderSMBuiltinsPropertiesNV nvidia{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_SM_BUILTINS_PROPERTIES_NV};
  VkPhysicalDeviceShaderCoreProperties2AMD amd{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_PROPERTIES_2_AMD};
  VkPhysicalDeviceShaderCoreBuiltinsPropertiesARM arm{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_CORE_BUILTINS_PROPERTIES_ARM};
  chain(all, v11);
  chain(all, v12);
  chain(all, v13);
  if (has_extension(VK_NV_SHADER_SM_BUILTINS_EXTENSION_NAME)) chain(all, nvidia);
  if (has_extension(VK_AMD_SHADER_CORE_PROPERTIES_2_EXTENSION_NAME)) chain(all, amd);
  if (has_extension(VK_ARM_SHADER_CORE_BUILTINS_EXTENSION_NAME)) chain(all, arm);
  vkGetPhysicalDeviceProperties2(handle, &all);
  compute_units = std::max({nvidia.shaderSMCount, amd.activeComputeUnitCount, arm.shaderCoreCount});
  if (compute_units == 0) compute_units = estimated_units(properties.deviceType);
}

void Adapter::identify_driver() {
  using enum spirv::Driver;
  traits.set(spirv::Trait::on_cpu, properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU);
  const std::uint32_t packed = properties.driverVersion;
  const spirv::Version usual{packed >> 22, packed >> 12 & 0x3FF, packed & 0xFFF};
  switch (v12.driverID) {
    case VK_DRIVER_ID_NVIDIA_PROPRIETARY:
      return traits.set_driver(nvidia, {packed >> 22, packed >> 14 & 0xFF, packed >> 6 & 0xFF});
    case VK_DRIVER_ID_MESA_LLVMPIPE: return traits.set_driver(lavapipe, usual);
    // These hand the shader on to another driver.
    case VK_DRIVER_ID_MESA_VENUS:
    case VK_DRIVER_ID_MESA_DOZEN:
    case VK_DRIVER_ID_JUICE_PROPRIETARY: return traits.set_driver(unknown);
    default:
      const bool is_mesa = std::string_view(v12.driverInfo).starts_with("Mesa");
      return traits.set_driver(is_mesa ? mesa_gpu : other, usual);
  }
}

void Adapter::choose_features() {
  Features offered;
  link(offered);
  vkGetPhysicalDeviceFeatures2(handle, &offered.core);

  std::vector<std::string_view> lacks;
  const auto need = [&](VkBool32 has, std::string_view name) {
    if (has == VK_FALSE) lacks.push_back(name);
  };
// A macro, so that a feature is named once.
#define CUBIST_USE(group, feature) (used.group.feature = offered.group.feature)
#define CUBIST_NEED(group, feature) need(CUBIST_USE(group, feature), #feature)
  CUBIST_NEED(core.features, shaderInt64);
  CUBIST_NEED(v12, bufferDeviceAddress);
  CUBIST_NEED(v12, timelineSemaphore);
  CUBIST_NEED(v12, vulkanMemoryModel);
  CUBIST_NEED(v12, vulkanMemoryModelDeviceScope);
  CUBIST_NEED(v13, synchronization2);
  CUBIST_NEED(v13, shaderIntegerDotProduct);
  need(v12.shaderSignedZeroInfNanPreserveFloat32, "shaderSignedZeroInfNanPreserveFloat32");
  need(v12.shaderRoundingModeRTEFloat32, "shaderRoundingModeRTEFloat32");
  if (!lacks.empty()) rejection = fmt::format("it lacks {}", fmt::join(lacks, ", "));

  if ((v12.shaderSignedZeroInfNanPreserveFloat64 & v12.shaderRoundingModeRTEFloat64) != 0) {
    CUBIST_USE(core.features, shaderFloat64);
  }
  if (is_minimal) return;
  CUBIST_USE(core.features, shaderInt16);
  CUBIST_USE(v11, storageBuffer16BitAccess);
  CUBIST_USE(v12, storageBuffer8BitAccess);
  CUBIST_USE(v12, shaderFloat16);
  CUBIST_USE(v12, shaderInt8);
  CUBIST_USE(v12, shaderBufferInt64Atomics);
  CUBIST_USE(v12, shaderSharedInt64Atomics);
  CUBIST_USE(v13, subgroupSizeControl);
  CUBIST_USE(v13, computeFullSubgroups);
  CUBIST_USE(float_atomics, shaderBufferFloat32AtomicAdd);
  CUBIST_USE(float_atomics, shaderSharedFloat32AtomicAdd);
  CUBIST_USE(float_atomics, shaderBufferFloat64AtomicAdd);
  CUBIST_USE(float_atomics, shaderSharedFloat64AtomicAdd);
  CUBIST_USE(shared_layout, workgroupMemoryExplicitLayout);
  CUBIST_USE(shared_layout, workgroupMemoryExplicitLayout8BitAccess);
  CUBIST_USE(shared_layout, workgroupMemoryExplicitLayout16BitAccess);
  CUBIST_USE(reconvergence, shaderMaximalReconvergence);
  CUBIST_USE(float_controls2, shaderFloatControls2);
  CUBIST_USE(fma, shaderFmaFloat32);
  CUBIST_USE(fma, shaderFmaFloat64);
  CUBIST_USE(matrices, cooperativeMatrix);
  CUBIST_USE(bf16, shaderBFloat16Type);
  CUBIST_USE(bf16, shaderBFloat16CooperativeMatrix);
#undef CUBIST_NEED
#undef CUBIST_USE
}

// One that does not draw is best: the desktop does not wait for it, and it may run for longer.
void Adapter::choose_queue() {
  const auto families =
      enumerate<VkQueueFamilyProperties>([&](auto* count, VkQueueFamilyProperties* all) {
        vkGetPhysicalDeviceQueueFamilyProperties(handle, count, all);
      });
  const auto best = std::ranges::max_element(families, {}, [](const auto& family) {
    return std::tuple(family.queueFlags & VK_QUEUE_COMPUTE_BIT, family.timestampValidBits != 0,
                      ~family.queueFlags & VK_QUEUE_GRAPHICS_BIT);
  });
  if (best == families.end() || (best->queueFlags & VK_QUEUE_COMPUTE_BIT) == 0) {
    rejection = "it has no queue for compute work";
    return;
  }
  queue_family = static_cast<std::uint32_t>(best - families.begin());
  timestamp_bits = best->timestampValidBits;
}

void Adapter::describe_memory() {
  constexpr VkMemoryPropertyFlags of_both = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT |
                                            VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT |
                                            VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
  vkGetPhysicalDeviceMemoryProperties(handle, &memory);
  std::uint64_t bytes_of_both = 0;
  for (std::uint32_t i = 0; i < memory.memoryTypeCount; ++i) {
    const auto [flags, heap] = memory.memoryTypes[i];
    if ((flags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT) == 0) continue;
    memory_bytes = std::max(memory_bytes, memory.memoryHeaps[heap].size);
    if ((flags & of_both) != of_both) continue;
    bytes_of_both = std::max(bytes_of_both, memory.memoryHeaps[heap].size);
  }
  shares_memory = !is_minimal && bytes_of_both == memory_bytes &&
                  properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
}

}  // namespace cubist::vulkan
