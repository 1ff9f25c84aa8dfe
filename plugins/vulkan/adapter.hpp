// What a physical device says of itself, and which of that the plugin uses.
#pragma once

#include "driver.hpp"
#include "newer.hpp"

#include <cubist/spirv/writer.hpp>

#include <string>
#include <string_view>

namespace cubist::vulkan {

struct Features {
  VkPhysicalDeviceFeatures2 core{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2};
  VkPhysicalDeviceVulkan11Features v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_FEATURES};
  VkPhysicalDeviceVulkan12Features v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES};
  VkPhysicalDeviceVulkan13Features v13{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_FEATURES};
  VkPhysicalDeviceShaderAtomicFloatFeaturesEXT float_atomics{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_ATOMIC_FLOAT_FEATURES_EXT};
  VkPhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR shared_layout{
      VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_WORKGROUP_MEMORY_EXPLICIT_LAYOUT_FEATURES_KHR};
  newer::ReconvergenceFeatures reconvergence;
  newer::FloatControls2Features float_controls2;
  newer::FmaFeatures fma;
  newer::MatrixFeatures matrices;
  newer::Bfloat16Features bf16;
};

struct Adapter {
  Adapter(VkPhysicalDevice physical, bool wants_minimal);

  /// Chains the structs of the extensions that there are, and gives their names.
  std::vector<const char*> link(Features& features) const;

  /// For f32, and for f64 if it has that.
  bool has_exact_fma() const {
    return used.fma.shaderFmaFloat32 != VK_FALSE &&
           used.fma.shaderFmaFloat64 >= used.core.features.shaderFloat64;
  }

  bool is_amd() const { return properties.vendorID == 0x1002; }

  bool can_pin_subgroups() const {
    return used.v13.subgroupSizeControl != VK_FALSE &&
           (v13.requiredSubgroupSizeStages & VK_SHADER_STAGE_COMPUTE_BIT) != 0;
  }

  VkPhysicalDevice handle;
  /// Whether it passes over all that a device may lack, f64 aside.
  bool is_minimal;
  /// Why it cannot be used; if this is not empty, only `properties` is known.
  std::string rejection;
  VkPhysicalDeviceProperties properties{};
  VkPhysicalDeviceVulkan11Properties v11{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_1_PROPERTIES};
  VkPhysicalDeviceVulkan12Properties v12{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_PROPERTIES};
  VkPhysicalDeviceVulkan13Properties v13{VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_3_PROPERTIES};
  VkPhysicalDeviceMemoryProperties memory{};
  /// Not chained.
  Features used;
  /// Those that pick the driver's quirks. Its target adds the rest.
  spirv::Traits traits;

  std::uint32_t queue_family = 0;
  std::uint32_t timestamp_bits = 0;
  std::uint32_t compute_units = 1;
  std::uint32_t push_bytes = 128;
  /// Whether the host can reach the device's memory, without a bus in between.
  bool shares_memory = false;
  std::uint64_t memory_bytes = 0;

 private:
  bool has_extension(std::string_view name) const;
  void query_properties();
  void identify_driver();
  void choose_queue();
  void choose_features();
  void describe_memory();

  std::vector<VkExtensionProperties> extensions_;
};

}  // namespace cubist::vulkan
