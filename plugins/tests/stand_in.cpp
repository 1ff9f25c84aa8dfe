// The plugin `standin`, which passes another plugin's device off as a GPU. The library then picks a
// GPU's kernels for it. CUBIST_STAND_IN is one of:
//   cuda:sm_90     `reference`, with the limits and the matrix shapes of that target
//   levelzero:0    the same, for the target of that device
//   small          the same, for a GPU with little shared memory, few registers and no feature
//   vulkan         that plugin's software driver, which gets the SPIR-V of an unknown GPU's driver
#include <cubist/sdk/families.hpp>
#include <cubist/sdk/guard.hpp>
#include <cubist/spirv/writer.hpp>

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <functional>

namespace {

using namespace cubist;

const cubist_host* host = nullptr;
cubist_plugin runner;

cubist_plugin load(const std::string& name) {
  for (const char* folder : {PLUGIN_FOLDER, STAND_IN_FOLDER}) {
    const std::string file = std::string(folder) + "/cubist-" + name + ".so";
    if (void* library = dlopen(file.c_str(), RTLD_NOW | RTLD_LOCAL)) {
      return *reinterpret_cast<decltype(&cubist_plugin_entry)>(
          dlsym(library, "cubist_plugin_entry"))(host);
    }
  }
  throw sdk::Failure(CUBIST_UNSUPPORTED, "there is no plugin " + name);
}

std::string model() {
  const char* text = std::getenv("CUBIST_STAND_IN");
  return text != nullptr ? text : "small";
}

std::string model_name() { return model() == "small" ? "vulkan:full32" : model(); }

bool runs_on_reference() { return model() == "small" || model().find(':') != std::string::npos; }

using Use = std::function<void(cubist_device_info)>;

cubist_status list(const cubist_plugin& plugin, cubist_settings settings, Use use,
                   const cubist_sink* error) {
  const cubist_device_sink sink{sizeof sink, &use,
                                [](void* context, const cubist_device_info* device) {
                                  (*static_cast<Use*>(context))(*device);
                                }};
  return plugin.list_devices(settings, &sink, error);
}

/// Gives `use` the target of the model, and its compute units.
cubist_status describe_model(Use use, const cubist_sink* error) {
  const std::string name = model_name();
  const cubist_plugin plugin = load(name.substr(0, name.find(':')));
  const std::string target = name.substr(name.find(':') + 1);
  if (target == "0") return list(plugin, std::array<const char*, 64>{}.data(), use, error);
  const cubist_target_sink sink{
      sizeof sink, &use, [](void* context, const cubist_target* found) {
        // So few that small tensors give a cube several blocks.
        (*static_cast<Use*>(context))({.compute_units = 2, .target = found});
      }};
  const void* targets = plugin.extension(CUBIST_EXT_TARGETS, CUBIST_EXT_TARGETS_VERSION);
  return static_cast<const cubist_ext_targets*>(targets)->find(target.c_str(), &sink, error);
}

cubist_target checker_like(const cubist_target& checker, cubist_target like) {
  if (model() == "small")
    like.max_shared_bytes = 16 << 10, like.max_cube_dim = 256, like.max_registers = 96,
    like.features = 0;
  like.name = checker.name;
  like.details = checker.details;
  like.flags = checker.flags;
  like.features &= checker.features;
  std::ranges::copy(checker.max_cube_count, like.max_cube_count);
  return like;
}

cubist_status list_devices(cubist_settings settings, const cubist_device_sink* devices,
                           const cubist_sink* error) {
  const auto add = [&](cubist_device_info device, const cubist_target& target) {
    device.type = CUBIST_DEVICE_GPU;
    device.target = &target;
    devices->add(devices->context, &device);
  };
  return sdk::guard(error, [&] {
    cubist_status status = CUBIST_OK;
    const auto disguise = [&](cubist_device_info device) {
      if (device.rejection != nullptr) return devices->add(devices->context, &device);
      if (runs_on_reference()) {
        status = describe_model(
            [&](const cubist_device_info& like) {
              device.compute_units = like.compute_units;
              if (like.rejection == nullptr)
                add(device, checker_like(*device.target, *like.target));
            },
            error);
        return;
      }
      spirv::Traits traits(*device.target);
      // Without this one, lavapipe could run few of a GPU's kernels.
      traits.set(spirv::Quirk::plane_barrier, traits.has(spirv::Quirk::plane_barrier));
      traits.set(spirv::Trait::on_cpu, false);
      traits.set_driver(spirv::Driver::unknown);
      const std::vector<const char*> quirks = traits.quirk_names();
      device.quirks = quirks.data();
      const std::string details = traits.details();
      cubist_target target = *device.target;
      target.details = details.c_str();
      add(device, target);
    };
    const cubist_status listed = list(runner, settings, disguise, error);
    return listed != CUBIST_OK ? listed : status;
  });
}

/// A schedule of blocks asks for the copy and matrix units that the model has.
std::uint32_t supports(const cubist_target* target, const cubist_op_query* op) {
  if (!runs_on_reference() || !sdk::is_tile_op(static_cast<sdk::Opcode>(op->code)))
    return runner.supports(target, op);
  const std::string name = model_name();
  const cubist_plugin plugin = load(name.substr(0, name.find(':')));
  std::uint32_t answer = 0;
  const cubist_sink ignored{sizeof ignored, nullptr, [](void*, const void*, std::uint64_t) {}};
  describe_model(
      [&](const cubist_device_info& like) {
        if (like.rejection == nullptr) answer = plugin.supports(like.target, op);
      },
      &ignored);
  return answer;
}

}  // namespace

const cubist_plugin* cubist_plugin_entry(const cubist_host* caller) {
  host = caller;
  runner = load(runs_on_reference() ? "reference" : model());
  static cubist_plugin table = runner;
  table.list_devices = list_devices;
  table.supports = supports;
  table.device_type = CUBIST_DEVICE_GPU;
  return &table;
}
