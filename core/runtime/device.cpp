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
void launch_pieces(OpenDevice& device, Arguments& arguments, cubist_launch& launch, u32 axis) {
  lang::GridArguments& grid = arguments.grid();
  u32 limit = device.compiler().target().max_cube_count[axis];
  if (grid.cube_count[axis] > limit) limit -= limit % arguments.cluster_dim()[axis];
  for (u64 first = 0; first < grid.cube_count[axis]; first += limit) {
    grid.first_cube[axis] = static_cast<u32>(first);
    launch.cube_count[axis] = std::min(limit, grid.cube_count[axis] - grid.first_cube[axis]);
    if (axis > 0) {
      launch_pieces(device, arguments, launch, axis - 1);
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

void Device::wait() const { device_->wait(device_->queue().last_ticket()); }

void Device::on_print(std::function<void(std::string_view)> handler) const {
  device_->log().set_handler(std::move(handler));
}

AnyBuffer Device::alloc(ElementType type, std::size_t count) const {
  if (type < ElementType::bool_ || type > sdk::all_scalars.back().scalar) {
    fail(ErrorCode::invalid_argument, "alloc: {} is no ElementType", static_cast<int>(type));
  }
  return {type, allocate(count, ir::Type(type).bytes())};
}

AnyBuffer Device::zeros(ElementType type, std::size_t count) const {
  const AnyBuffer buffer = alloc(type, count);
  buffer.bytes().clear();
  return buffer;
}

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
    CompiledKernel compiled{.narrow_forms = std::move(traced.narrow_forms)};
    if (!traced.messages.empty())
      compiled.first_message = device_->log().add_messages(traced.messages);
    compiled.program = device_->load(std::move(traced.kernel));
    return compiled;
  });
  if (std::ranges::min(arguments.grid().cube_count) == 0) return;
  arguments.require_fit(kernel.narrow_forms);
  std::unique_lock<std::mutex> log_lock;
  if (kernel.first_message) {
    log_lock = device_->log().open_for_launch();
    arguments.add_log(device_->log().memory(), *kernel.first_message);
  }
  cubist_launch launch = arguments.launch();
  launch.program = kernel.program;
  launch_pieces(*device_, arguments, launch, 2);
}

std::string Device::ir_text(const Grid& grid, const detail::Call& call) const {
  const Arguments arguments(*device_, grid, call);
  return ir::print(lang::trace(arguments.signature(), [&] { call.trace(); }).kernel);
}

}  // namespace cubist
