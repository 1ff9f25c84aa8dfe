// The ABI's tables, over the rest of the plugin.
#include "queue.hpp"
#include "target.hpp"

#include <cubist/sdk/tables.hpp>

#include <fmt/format.h>

struct cubist_queue : cubist::vulkan::Queue {
  using Queue::Queue;
};

struct cubist_device : cubist::vulkan::Device {
  using Device::Device;

  cubist_graph create_graph(std::span<const cubist_launch* const> steps) const {
    return {*this, steps};
  }

  cubist_queue queue{*this};
  cubist::sdk::FinishAtExit at_exit{
      [this](std::uint64_t timeout_ns) { queue.wait(UINT64_MAX, timeout_ns); }};
};

namespace cubist::vulkan {
namespace {

using spirv::Driver;

constexpr cubist_option debug_info = sdk::boolean_option("debug_info");
constexpr cubist_option minimal = sdk::boolean_option("minimal");
constexpr cubist_option opaque_matrices = sdk::boolean_option("opaque_matrices");
constexpr auto options = spirv::options_with_quirks(
    std::array{&debug_info, &minimal, &opaque_matrices},
    {Driver::unknown, Driver::other, Driver::nvidia, Driver::lavapipe, Driver::mesa_gpu});

Adapter adapter_of(VkPhysicalDevice physical, const sdk::Settings& settings) {
  Adapter adapter(physical, settings.is_on(minimal));
  adapter.traits.switch_quirks(settings);
  return adapter;
}

/// Throws the reason if the device cannot be used.
void describe(VkPhysicalDevice physical, const sdk::Settings& settings,
              const cubist_device_sink& sink) {
  const Adapter adapter = adapter_of(physical, settings);
  if (!adapter.rejection.empty()) throw sdk::Failure(CUBIST_UNSUPPORTED, adapter.rejection);
  const Behaviour behaviour = probe(adapter, settings.is_on(opaque_matrices));
  if (!behaviour.fault.empty()) throw sdk::Failure(CUBIST_UNSUPPORTED, behaviour.fault);

  cubist_device_info info{.size = sizeof info, .name = adapter.properties.deviceName};
  spirv::Target target = target_of(adapter, adapter.is_minimal ? Behaviour{} : behaviour);
  target.traits.set(spirv::Trait::debug_info, settings.is_on(debug_info));
  const std::string driver = fmt::format("{} {}", adapter.v12.driverName, adapter.v12.driverInfo);
  const bool is_cpu = adapter.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU;
  info.type = is_cpu ? CUBIST_DEVICE_CPU : CUBIST_DEVICE_GPU;
  info.flags = CUBIST_DEVICE_PORTABLE_API;
  if (is_cpu) info.flags |= CUBIST_DEVICE_EMULATED;
  if (adapter.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU)
    info.flags |= CUBIST_DEVICE_INTEGRATED;
  const std::string slow_mode =
      adapter.is_minimal ? R"(it uses only what every device has, as the option "minimal" asks.)"
                         : slow_mode_of(adapter, behaviour);
  if (!slow_mode.empty()) info.slow_mode = slow_mode.c_str();
  const std::vector<const char*> quirks = target.traits.quirk_names();
  info.quirks = quirks.data();
  info.compute_units = adapter.compute_units;
  info.driver = driver.c_str();
  info.memory_bytes = adapter.memory_bytes;
  info.max_allocation_bytes = max_allocation_bytes(adapter);
  target.with_description([&](const cubist_target& described) {
    info.target = &described;
    sink.add(sink.context, &info);
  });
}

void reject(VkPhysicalDevice physical, const char* reason, const cubist_device_sink& sink) {
  VkPhysicalDeviceProperties properties{};
  vkGetPhysicalDeviceProperties(physical, &properties);
  cubist_device_info info{.size = sizeof info, .name = properties.deviceName};
  info.rejection = reason;
  sink.add(sink.context, &info);
}

cubist_status list(cubist_settings settings, const cubist_device_sink* devices,
                   const cubist_sink* error) {
  return sdk::guard_driver(error, [&] {
    for (VkPhysicalDevice physical : physical_devices()) {
      try {
        describe(physical, {options.data(), settings}, *devices);
      } catch (const sdk::Failure& failure) {
        reject(physical, failure.what(), *devices);
      }
    }
    sdk::watch_for_exit("vkCreateInstance");
  });
}

cubist_status open(cubist_settings settings, std::uint32_t index, cubist_device** device,
                   cubist_queue** queue, const cubist_sink* error) {
  return sdk::guard_driver(error, [&] {
    *device =
        new cubist_device(adapter_of(physical_devices().at(index), {options.data(), settings}));
    *queue = &(*device)->queue;
  });
}

constexpr cubist_plugin table =
    sdk::Tables<spirv::find<named_target>>::complete({.version = CUBIST_VERSION,
                                                      .options = options.data(),
                                                      .list_devices = list,
                                                      .open = open,
                                                      .supports = spirv::supports,
                                                      .compile = spirv::compile,
                                                      .device_flags = CUBIST_DEVICE_PORTABLE_API});

}  // namespace
}  // namespace cubist::vulkan

const cubist_plugin* cubist_plugin_entry(const cubist_host* /*host*/) {
  return &cubist::vulkan::table;
}
