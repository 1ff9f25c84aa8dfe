// The ABI's tables, over the rest of the plugin.
#include "compile.hpp"
#include "queue.hpp"
#include "target.hpp"

#include <cubist/abi/ext/targets.h>
#include <cubist/sdk/guard.hpp>

using cubist::sdk::guard;
using std::uint32_t;
using std::uint64_t;

struct cubist_queue : cubist::cuda::Queue {
  using Queue::Queue;
};

struct cubist_device {
  explicit cubist_device(uint32_t index) : context(index), queue(context) {}

  cubist::cuda::Context context;
  cubist_queue queue;
};

namespace cubist::cuda {
namespace {

/// A memory handle is the memory's address.
CUdeviceptr address_of(cubist_memory* memory) { return reinterpret_cast<CUdeviceptr>(memory); }

cubist_status list(cubist_settings /*settings*/, const cubist_device_sink* devices,
                   const cubist_sink* error) {
  return guard(error, [&] { list_devices(*devices); });
}

cubist_status open(cubist_settings /*settings*/, uint32_t index, cubist_device** device,
                   cubist_queue** queue, const cubist_sink* error) {
  return guard(error, [&] {
    *device = new cubist_device(index);
    *queue = &(*device)->queue;
  });
}

void close(cubist_device* device) { delete device; }

cubist_status allocate(cubist_device* device, uint64_t bytes, cubist_memory** memory,
                       uint64_t* address, const cubist_sink* error) {
  return guard(error, [&] {
    *address = device->context.allocate(bytes);
    *memory = reinterpret_cast<cubist_memory*>(*address);
  });
}

void free(cubist_device* device, cubist_memory* memory) {
  device->context.free(address_of(memory));
}

template <class Call>
cubist_status submit(cubist_queue* queue, const cubist_sink* error, const Call& call) {
  return guard(error, [&] { queue->submit(call); });
}

cubist_status write(cubist_queue* queue, cubist_memory* to, uint64_t offset, const void* from,
                    uint64_t bytes, const cubist_sink* error) {
  return submit(queue, error, [&](CUstream stream) {
    return driver().cuMemcpyHtoDAsync_v2(address_of(to) + offset, from, bytes, stream);
  });
}

cubist_status read(cubist_queue* queue, cubist_memory* from, uint64_t offset, void* to,
                   uint64_t bytes, const cubist_sink* error) {
  return submit(queue, error, [&](CUstream stream) {
    return driver().cuMemcpyDtoHAsync_v2(to, address_of(from) + offset, bytes, stream);
  });
}

cubist_status copy(cubist_queue* queue, cubist_memory* to, uint64_t to_offset, cubist_memory* from,
                   uint64_t from_offset, uint64_t bytes, const cubist_sink* error) {
  return submit(queue, error, [&](CUstream stream) {
    return driver().cuMemcpyDtoDAsync_v2(address_of(to) + to_offset, address_of(from) + from_offset,
                                         bytes, stream);
  });
}

uint32_t supports_op(const cubist_target* target, const cubist_op_query* op) {
  return supports(*target, *op) ? 1 : 0;
}

cubist_status compile_ptx(const cubist_target* target, const cubist_kernel* kernel,
                          const cubist_sink* code, const cubist_sink* error) {
  return guard(error, [&] { sdk::write(code, compile(*target, *kernel)); });
}

cubist_status load(cubist_device* device, const void* code, uint64_t bytes,
                   cubist_program** program, const cubist_sink* error) {
  return guard(error, [&] {
    *program = new cubist_program(device->context.load({static_cast<const char*>(code), bytes}));
  });
}

void unload(cubist_device* device, cubist_program* program) {
  device->context.unload(*program);
  delete program;
}

cubist_status launch(cubist_queue* queue, const cubist_launch* launch, const cubist_sink* error) {
  return submit(queue, error,
                [&](CUstream stream) { return launch->program->launch(*launch, stream); });
}

cubist_status wait(cubist_queue* queue, uint64_t ticket, uint64_t timeout_ns,
                   const cubist_sink* error) {
  return guard(error,
               [&] { return queue->wait(ticket, timeout_ns) ? CUBIST_OK : CUBIST_NOT_READY; });
}

cubist_status find_target(const char* name, const cubist_target_sink* sink,
                          const cubist_sink* error) {
  return guard(error, [&] {
    const Target named = Target::named(name);
    const cubist_target target = named.describe();
    sink->set(sink->context, &target);
  });
}

constexpr cubist_ext_targets targets{.size = sizeof(cubist_ext_targets), .find = find_target};

const void* extension(const char* name, uint32_t version) {
  const bool is_targets = std::string_view(name) == CUBIST_EXT_TARGETS;
  return is_targets && version == CUBIST_EXT_TARGETS_VERSION ? &targets : nullptr;
}

constexpr cubist_plugin table{.size = sizeof(cubist_plugin),
                              .abi_major = CUBIST_ABI_MAJOR,
                              .abi_minor = CUBIST_ABI_MINOR,
                              .ir_version = CUBIST_IR_VERSION,
                              .version = CUBIST_VERSION,
                              .list_devices = list,
                              .open = open,
                              .close = close,
                              .allocate = allocate,
                              .free = free,
                              .write = write,
                              .read = read,
                              .copy = copy,
                              .supports = supports_op,
                              .compile = compile_ptx,
                              .load = load,
                              .unload = unload,
                              .launch = launch,
                              .wait = wait,
                              .extension = extension};

}  // namespace
}  // namespace cubist::cuda

const cubist_plugin* cubist_plugin_entry(const cubist_host* /*host*/) {
  return &cubist::cuda::table;
}
