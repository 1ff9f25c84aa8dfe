#include <cubist/runtime/device.hpp>

#include "ir/fail.hpp"
#include "ir/text.hpp"
#include "runtime/launch/precompiler.hpp"
#include "runtime/os/shelter.hpp"
#include "runtime/plugins/selection.hpp"
#include "runtime/queues/recording.hpp"

namespace cubist {

using runtime::Allocation;
using runtime::Destination;
using runtime::OpenDevice;
using runtime::Registry;
using runtime::Scope;
using runtime::Trust;

namespace {

u32 checked_size(std::string_view operation, ElementType type) {
  if (type >= ElementType::bool_ && type <= sdk::all_scalars.back().scalar)
    return ir::Type(type).bytes();
  fail(ErrorCode::invalid_argument, "{}: {} is no ElementType", operation, static_cast<int>(type));
}

u64 bytes_in(const DeviceInfo& device, u64 count, u32 lane_size) {
  if (count <= UINT64_MAX / lane_size) return count * lane_size;
  fail(ErrorCode::out_of_memory,
       "allocating {} elements on {}: no memory is that large; is the count negative?", count,
       device.id);
}

std::shared_ptr<Registry> registry_for(const auto& read_settings) {
  return runtime::sheltered("reading the config",
                            [&] { return std::make_shared<Registry>(read_settings()); });
}

}  // namespace

const Config& Config::standard() {
  // Never destroyed: a user's global buffer may outlive every static.
  static const Config* const config = new Config(registry_for(runtime::find_settings));
  return *config;
}

Config Config::load(const std::string& path) {
  return Config(registry_for([&] { return load_settings(path, Trust::chosen); }));
}

Config Config::parse(std::string_view json) {
  return Config(registry_for([&] {
    std::error_code unknown;
    return parse_settings(json, "<config>", std::filesystem::current_path(unknown), Trust::chosen);
  }));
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
    for (const runtime::ListedDevice& device : config.registry().devices_of(plugin)) {
      devices.push_back(device.info);
    }
  }
  return devices;
}

OpenDevice& runtime::opened(const Device& device) { return *device.device_; }

const DeviceInfo& Device::info() const { return device_->info; }

void Device::wait() const {
  Scope::queue_for(*device_, "waiting");
  device_->wait();
}

void Device::on_print(std::function<void(std::string_view)> handler) const {
  device_->log().set_handler(std::move(handler));
}

AnyBuffer Device::alloc(ElementType type, std::size_t count) const {
  return {type, allocate(count, checked_size("alloc", type))};
}

AnyBuffer AnyBuffer::reinterpret(ElementType type) const {
  return {type, bytes_.reinterpreted(checked_size("reinterpret", type))};
}

AnyBuffer Device::zeros(ElementType type, std::size_t count) const {
  const AnyBuffer buffer = alloc(type, count);
  buffer.bytes().clear();
  return buffer;
}

detail::Bytes Device::allocate(u64 count, u32 lane_size, bool is_pinned) const {
  const Destination destination = Scope::of(*device_);
  if (destination.recording != nullptr) destination.recording->make_room(count * lane_size);
  detail::Bytes bytes{.allocation = std::make_shared<Allocation>(
                          device_, is_pinned ? device_->pinned_pool() : device_->pool(),
                          bytes_in(info(), count, lane_size)),
                      .count = count,
                      .lane_size = lane_size};
  if (destination.recording != nullptr) destination.recording->note_new(bytes.allocation);
  if (destination.precompiler != nullptr) destination.precompiler->note_new(bytes.allocation);
  return bytes;
}

AnyBuffer Device::wrap(Pointer kind, ElementType type, void* first, std::size_t count,
                       std::shared_ptr<const void> owner) const {
  const u32 size = checked_size("wrap", type);
  return {type, borrow(kind, first, count, size, size, std::move(owner))};
}

AnyBuffer Device::wrap_read_only(Pointer kind, ElementType type, const void* first,
                                 std::size_t count, std::shared_ptr<const void> owner) const {
  const AnyBuffer buffer = wrap(kind, type, const_cast<void*>(first), count, std::move(owner));
  buffer.bytes().allocation->is_read_only = true;
  return buffer;
}

detail::Bytes Device::borrow(Pointer kind, void* first, u64 count, u32 lane_size, u32 alignment,
                             std::shared_ptr<const void> owner) const {
  if (count != 0 &&
      (first == nullptr || reinterpret_cast<std::uintptr_t>(first) % alignment != 0)) {
    fail(ErrorCode::invalid_argument,
         "wrap: the pointer is {}; pass one that is not null, and is a multiple of {}", first,
         alignment);
  }
  const bool is_owned = owner != nullptr;
  auto allocation = std::make_shared<Allocation>(
      device_, kind, first, bytes_in(info(), count, lane_size), std::move(owner));
  return {.allocation = is_owned ? std::move(allocation) : on_loan(std::move(allocation)),
          .count = count,
          .lane_size = lane_size};
}

MemoryUsage Device::memory_usage() const {
  device_->require_own();
  return device_->pool().usage();
}

void Device::trim_memory() const {
  device_->require_own();
  device_->release_retired();
  device_->pool().trim();
  device_->pinned_pool().trim();
}

void Device::run(const Grid& grid, const detail::Call& call) const {
  runtime::launch(*device_, grid, runtime::FunctionSource(call));
}

void Device::compile(detail::Action<> launches) const {
  runtime::Precompiler precompiler(*device_);
  {
    Destination destination = Scope::of(*device_);
    destination.precompiler = &precompiler;
    const Scope scope(*device_, destination);
    launches();
  }
  precompiler.compile();
}

KernelCounts Device::kernel_counts() const { return device_->loader().counts(); }

std::size_t Device::tune(std::string_view name, const std::vector<u64>& key,
                         const std::vector<Candidate>& candidates) const {
  return device_->tuner().run(device_, name, key, candidates);
}

std::string Device::ir_text(const Grid& grid, const detail::Call& call) const {
  const runtime::FunctionSource source(call);
  const auto launch = std::make_unique<runtime::Launch>(*device_, grid, source);
  return runtime::sheltered("tracing", [&] { return ir::print(trace_of(*launch).ir); });
}

}  // namespace cubist
