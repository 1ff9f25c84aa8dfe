#include <cubist/runtime/device.hpp>

#include "ir/fail.hpp"
#include "ir/text.hpp"
#include "lang/tracer.hpp"
#include "runtime/arguments.hpp"
#include "runtime/selection.hpp"

#include <algorithm>

namespace cubist {

using namespace runtime;

namespace {

/// Launches the grid in pieces that the device allows, from `axis` down.
void launch_pieces(OpenDevice& device, lang::GridArguments& grid, cubist_launch& launch, u32 axis) {
  const u32 limit = device.compiler().target().max_cube_count[axis];
  for (u64 first = 0; first < grid.cube_count[axis]; first += limit) {
    grid.first_cube[axis] = static_cast<u32>(first);
    launch.cube_count[axis] = std::min(limit, grid.cube_count[axis] - grid.first_cube[axis]);
    if (axis > 0) {
      launch_pieces(device, grid, launch, axis - 1);
      continue;
    }
    device.queue().submit("launching a kernel", [&](cubist_queue* queue, const cubist_sink* error) {
      return device.calls().launch(queue, &launch, error);
    });
  }
}

}  // namespace

const Config& Config::standard() {
  // Never destroyed: a user's global buffer may outlive every static.
  static const Config* const config = new Config(std::make_shared<Registry>(find_settings()));
  return *config;
}

Config Config::load(const std::string& path) {
  return Config(std::make_shared<Registry>(load_settings(path, Trust::chosen)));
}

Config Config::parse(std::string_view json) {
  std::error_code unknown;
  return Config(std::make_shared<Registry>(
      parse_settings(json, "<config>", std::filesystem::current_path(unknown), Trust::chosen)));
}

Device Device::select(const Config& config) {
  return Device(config.registry().open(select_device(config.registry()).device));
}

Device Device::open(std::string_view id, const Config& config) {
  return Device(config.registry().open(find_device(config.registry(), id)));
}

std::vector<DeviceInfo> Device::list(const Config& config) {
  std::vector<DeviceInfo> devices;
  for (const std::string& plugin : config.registry().plugin_names()) {
    for (const ListedDevice& device : config.registry().devices_of(plugin)) {
      devices.push_back(device.info);
    }
  }
  return devices;
}

const DeviceInfo& Device::info() const { return device_->info; }

void Device::wait() const { device_->wait(); }

detail::Bytes Device::allocate(u64 count, u32 lane_size) const {
  if (count > UINT64_MAX / lane_size) {
    fail(ErrorCode::out_of_memory,
         "allocating {} elements on {}: no memory is that large; is the "
         "count negative?",
         count, info().id);
  }
  return {.allocation = std::make_shared<Allocation>(device_, count * lane_size),
          .count = count,
          .lane_size = lane_size};
}

void Device::run(const Grid& grid, const detail::Call& call) const {
  Arguments arguments(*device_, grid, call);
  const CompiledKernel& kernel = device_->kernels().get(arguments.key(), [&] {
    lang::Traced traced = lang::trace(arguments.signature(), [&] { call.trace(); });
    return CompiledKernel{device_->load(std::move(traced.kernel)), std::move(traced.narrow_forms)};
  });
  if (std::ranges::min(arguments.grid().cube_count) == 0) return;
  arguments.require_fit(kernel.narrow_forms);
  cubist_launch launch = arguments.launch();
  launch.program = kernel.program;
  launch_pieces(*device_, arguments.grid(), launch, 2);
}

std::string Device::ir_text(const Grid& grid, const detail::Call& call) const {
  const Arguments arguments(*device_, grid, call);
  return ir::print(lang::trace(arguments.signature(), [&] { call.trace(); }).kernel);
}

}  // namespace cubist
