// The ABI's tables, over the rest of the plugin.
#include "adapter.hpp"
#include "compile.hpp"
#include "handles.hpp"
#include "target.hpp"

#include <cubist/sdk/options.hpp>
#include <cubist/sdk/tables.hpp>

namespace cubist::cuda {
namespace {

constexpr cubist_option debug_info = sdk::boolean_option("debug_info");
constexpr std::array<const char*, 10> architectures{"native", "sm_75", "sm_80",  "sm_86",  "sm_87",
                                                    "sm_89",  "sm_90", "sm_100", "sm_120", nullptr};
constexpr cubist_option architecture = sdk::choice_option("architecture", architectures.data());
constexpr std::array<const cubist_option*, 3> options{&debug_info, &architecture, nullptr};

cubist_status list(cubist_settings values, const cubist_device_sink* devices,
                   const cubist_sink* error) {
  return sdk::guard_driver(error, [&] {
    const sdk::Settings settings(options.data(), values);
    list_devices({.architecture = architecture_of(settings.text(architecture).value_or("native")),
                  .has_debug_info = settings.is_on(debug_info)},
                 *devices);
    sdk::watch_for_exit();
  });
}

cubist_status open(cubist_settings /*settings*/, std::uint32_t index, cubist_device** device,
                   cubist_queue** queue, const cubist_sink* error) {
  return sdk::guard_driver(error, [&] {
    *device = new cubist_device(index);
    *queue = &(*device)->queue;
  });
}

constexpr cubist_plugin table =
    sdk::Tables<sdk::find_by<Target::named>>::complete({.version = CUBIST_VERSION,
                                                        .options = options.data(),
                                                        .list_devices = list,
                                                        .open = open,
                                                        .supports = sdk::supports_by<supports>,
                                                        .compile = sdk::compile_by<compile>,
                                                        .device_type = CUBIST_DEVICE_GPU});

}  // namespace
}  // namespace cubist::cuda

const cubist_plugin* cubist_plugin_entry(const cubist_host* /*host*/) {
  return &cubist::cuda::table;
}
