#include "driver.hpp"

#include <cubist/sdk/guard.hpp>

#include <fmt/format.h>

#include <algorithm>

namespace cubist::vulkan {

void check(VkResult result, const char* doing) {
  if (result >= VK_SUCCESS) return;
  const auto fail = [&](cubist_status status, std::string_view cause) {
    throw sdk::Failure(status, fmt::format("{}: {}", doing, cause));
  };
  switch (result) {
    case VK_ERROR_OUT_OF_HOST_MEMORY:
      return fail(CUBIST_OUT_OF_MEMORY, "the host is out of memory");
    case VK_ERROR_OUT_OF_DEVICE_MEMORY:
      return fail(CUBIST_OUT_OF_MEMORY, "the device is out of memory; release some buffers");
    case VK_ERROR_TOO_MANY_OBJECTS:
      return fail(CUBIST_OUT_OF_MEMORY, "the driver allows no more objects; use fewer buffers");
    case VK_ERROR_DEVICE_LOST:
      return fail(CUBIST_DEVICE_LOST,
                  "the device is lost, as after an unchecked access outside a buffer or a kernel "
                  "that runs past the system's time limit");
    case VK_ERROR_INCOMPATIBLE_DRIVER:
      return fail(CUBIST_UNSUPPORTED, "there is no Vulkan driver; install that of the GPU's maker");
    default: return fail(CUBIST_FAILED, fmt::format("Vulkan error {}", static_cast<int>(result)));
  }
}

namespace {

VkInstance start() {
  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .pEngineName = "Cubist",
                                      .apiVersion = VK_API_VERSION_1_3};
  const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                  .pApplicationInfo = &application};
  VkInstance instance = nullptr;
  check(vkCreateInstance(&info, nullptr, &instance), "starting Vulkan");
  return instance;
}

}  // namespace

VkInstance instance() {
  // Never destroyed, since a user's buffer may outlive every static.
  static VkInstance started = start();
  return started;
}

const std::vector<VkPhysicalDevice>& physical_devices() {
  static const auto* const devices =
      new std::vector(enumerate<VkPhysicalDevice>([](std::uint32_t* count, VkPhysicalDevice* all) {
        const VkResult result = vkEnumeratePhysicalDevices(instance(), count, all);
        // This is how the loader says that no driver has a device.
        if (result == VK_ERROR_INITIALIZATION_FAILED) {
          *count = 0;
        } else {
          check(result, "listing the devices");
        }
      }));
  return *devices;
}

}  // namespace cubist::vulkan
