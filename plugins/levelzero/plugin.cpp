// The ABI's tables, over the rest of the plugin.
#include "queue.hpp"
#include "target.hpp"

#include <cubist/sdk/tables.hpp>

struct cubist_queue : cubist::levelzero::Queue {
  using Queue::Queue;
};

struct cubist_device : cubist::levelzero::Device {
  using Device::Device;

  cubist_queue queue{*this};
  cubist::sdk::FinishAtExit at_exit{
      [this](std::uint64_t timeout_ns) { queue.wait(queue.last_ticket(), timeout_ns); }};
};

namespace cubist::levelzero {
namespace {

constexpr cubist_option debug_info = sdk::boolean_option("debug_info");
constexpr auto options = spirv::options_with_quirks(
    std::array{&debug_info}, {spirv::Driver::intel_gpu, spirv::Driver::intel_cpu});

void describe(const Adapter& adapter, const sdk::Settings& settings,
              const cubist_device_sink& sink) {
  const ze_device_properties_t& own = adapter.properties;
  cubist_device_info info{.size = sizeof info, .name = own.name};
  if (!adapter.rejection.empty()) {
    info.rejection = adapter.rejection.c_str();
    return sink.add(sink.context, &info);
  }
  info.type = own.type == ZE_DEVICE_TYPE_GPU   ? CUBIST_DEVICE_GPU
              : own.type == ZE_DEVICE_TYPE_CPU ? CUBIST_DEVICE_CPU
                                               : CUBIST_DEVICE_ACCELERATOR;
  if (own.type == ZE_DEVICE_TYPE_CPU) info.flags = CUBIST_DEVICE_EMULATED;
  if ((own.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED) != 0) info.flags |= CUBIST_DEVICE_INTEGRATED;
  if (!adapter.has_subgroup_ops) {
    info.slow_mode =
        "its planes have one unit and it uses no matrix unit, since its driver lacks the subgroup "
        "ops of SPIR-V 1.3. For an Intel GPU, release 22.43 or later of Intel's compute runtime "
        "cures that.";
  }
  info.compute_units = std::max(own.numSlices * own.numSubslicesPerSlice, 1U);
  info.driver = adapter.driver_name.c_str();
  info.memory_bytes = adapter.memory_bytes;
  info.max_allocation_bytes = adapter.max_allocation_bytes;
  spirv::Target target = target_of(adapter);
  target.traits.set(spirv::Trait::debug_info, settings.is_on(debug_info));
  target.traits.switch_quirks(settings);
  const std::vector<const char*> quirks = target.traits.quirk_names();
  info.quirks = quirks.data();
  target.with_description([&](const cubist_target& described) {
    info.target = &described;
    sink.add(sink.context, &info);
  });
}

cubist_status list(cubist_settings settings, const cubist_device_sink* devices,
                   const cubist_sink* error) {
  return sdk::guard_driver(error, [&] {
    for (const Adapter& adapter : adapters()) {
      describe(adapter, {options.data(), settings}, *devices);
    }
    sdk::watch_for_exit("zeInit");
  });
}

cubist_status open(cubist_settings settings, std::uint32_t index, cubist_device** device,
                   cubist_queue** queue, const cubist_sink* error) {
  return sdk::guard_driver(error, [&] {
    *device = new cubist_device(adapters().at(index),
                                sdk::Settings(options.data(), settings).is_on(debug_info));
    *queue = &(*device)->queue;
  });
}

constexpr cubist_plugin table =
    sdk::Tables<spirv::find<named_target>>::complete({.version = CUBIST_VERSION,
                                                      .options = options.data(),
                                                      .list_devices = list,
                                                      .open = open,
                                                      .supports = spirv::supports,
                                                      .compile = spirv::compile});

}  // namespace
}  // namespace cubist::levelzero

const cubist_plugin* cubist_plugin_entry(const cubist_host* /*host*/) {
  return &cubist::levelzero::table;
}
