// The ABI's tables, over the rest of the plugin.
#include "compile.hpp"
#include "device.hpp"
#include "queue.hpp"
#include "target.hpp"

#include <cubist/abi/ext/host_memory.h>
#include <cubist/abi/ext/interop.h>
#include <cubist/abi/ext/queues.h>
#include <cubist/abi/ext/targets.h>
#include <cubist/abi/ext/timestamps.h>
#include <cubist/sdk/extensions.hpp>
#include <cubist/sdk/guard.hpp>
#include <cubist/sdk/host_limits.hpp>

#include <llvm/Config/llvm-config.h>

using cubist::sdk::guard;
using std::uint32_t;
using std::uint64_t;

struct cubist_queue : cubist::cpu::Queue {
  using Queue::Queue;
};

struct cubist_device {
  cubist_device(uint32_t threads, bool has_debug_info)
      : linker(has_debug_info), crew(threads), queue(crew, cubist::cpu::Queue::Idle::sleeps) {}

  cubist::cpu::Linker linker;
  cubist::cpu::Crew crew;
  cubist_queue queue;
};

struct cubist_timestamp {
  std::chrono::steady_clock::time_point time;
};

namespace cubist::cpu {
namespace {

constexpr std::array<const char*, 5> isa_choices{"native", "avx512", "avx2", "baseline", nullptr};
constexpr cubist_option isa_option{.size = sizeof(cubist_option),
                                   .kind = CUBIST_OPTION_CHOICE,
                                   .name = "isa",
                                   .choices = isa_choices.data()};
constexpr cubist_option threads_option{.size = sizeof(cubist_option),
                                       .kind = CUBIST_OPTION_INTEGER,
                                       .name = "threads",
                                       .min = 1,
                                       .max = 4096};
constexpr cubist_option debug_option{
    .size = sizeof(cubist_option), .kind = CUBIST_OPTION_BOOLEAN, .name = "debug_info"};
constexpr std::array<const char*, 4> optimize_choices{"auto", "always", "never", nullptr};
constexpr cubist_option optimize_option{.size = sizeof(cubist_option),
                                        .kind = CUBIST_OPTION_CHOICE,
                                        .name = "optimize",
                                        .choices = optimize_choices.data()};
constexpr std::array<const cubist_option*, 5> options{&isa_option, &threads_option, &debug_option,
                                                      &optimize_option, nullptr};

bool has_debug_info(cubist_settings settings) {
  return settings[2] != nullptr && std::string_view(settings[2]) == "true";
}

const char* isa(cubist_settings settings) {
  return settings[0] != nullptr ? settings[0] : "native";
}

uint32_t thread_count(cubist_settings settings) {
  return settings[1] != nullptr ? static_cast<uint32_t>(std::stoul(settings[1]))
                                : sdk::HostLimits().core_count();
}

cubist_status list_devices(cubist_settings settings, const cubist_device_sink* devices,
                           const cubist_sink* error) {
  return guard(error, [&] {
    Target host = Target::on_host(isa(settings));
    if (has_debug_info(settings)) host.add_mark(debug_mark);
    if (settings[3] != nullptr) host.add_mark(std::string(" ") + settings[3]);
    const cubist_target target = host.describe();
    const std::string name = processor_name();
    const uint64_t memory_bytes = sdk::HostLimits().memory_bytes();
    const cubist_device_info device{.size = sizeof device,
                                    .type = CUBIST_DEVICE_CPU,
                                    .compute_units = thread_count(settings),
                                    .name = name.c_str(),
                                    .driver = "LLVM " LLVM_VERSION_STRING,
                                    .memory_bytes = memory_bytes,
                                    .max_allocation_bytes = memory_bytes,
                                    .target = &target};
    devices->add(devices->context, &device);
  });
}

cubist_status open(cubist_settings settings, uint32_t /*index*/, cubist_device** device,
                   cubist_queue** queue, const cubist_sink* error) {
  return guard(error, [&] {
    *device = new cubist_device(thread_count(settings), has_debug_info(settings));
    *queue = &(*device)->queue;
  });
}

void close(cubist_device* device) { delete device; }

cubist_status allocate(cubist_device* /*device*/, uint64_t bytes, cubist_memory** memory,
                       uint64_t* address, const cubist_sink* error) {
  return guard(error, [&] {
    auto made = std::make_unique<cubist_memory>();
    made->bytes = allocate_memory(bytes);
    *address = reinterpret_cast<std::uintptr_t>(made->bytes);
    *memory = made.release();
  });
}

void free(cubist_device* /*device*/, cubist_memory* memory) {
  if (memory->is_own) FreeMemory()(memory->bytes);
  delete memory;
}

cubist_status write(cubist_queue* queue, cubist_memory* to, uint64_t offset, const void* from,
                    uint64_t bytes, const cubist_sink* error) {
  return guard(error, [&] { queue->copy(to->bytes + offset, from, bytes); });
}

cubist_status read(cubist_queue* queue, cubist_memory* from, uint64_t offset, void* to,
                   uint64_t bytes, const cubist_sink* error) {
  return guard(error, [&] { queue->copy(to, from->bytes + offset, bytes); });
}

cubist_status copy(cubist_queue* queue, cubist_memory* to, uint64_t to_offset, cubist_memory* from,
                   uint64_t from_offset, uint64_t bytes, const cubist_sink* error) {
  return write(queue, to, to_offset, from->bytes + from_offset, bytes, error);
}

uint32_t supports_op(const cubist_target* target, const cubist_op_query* op) {
  return supports(*target, *op) ? 1 : 0;
}

template <Output output>
cubist_status compile_to(const cubist_target* target, const cubist_kernel* kernel,
                         const cubist_sink* code, const cubist_sink* error) {
  return guard(error, [&] { sdk::write(code, compile(*target, *kernel, output)); });
}

cubist_status load(cubist_device* device, const void* code, uint64_t bytes,
                   cubist_program** program, const cubist_sink* error) {
  return guard(error, [&] {
    *program = device->linker.load({static_cast<const char*>(code), bytes}).release();
  });
}

void unload(cubist_device* device, cubist_program* program) {
  device->linker.unload(*program);
  delete program;
}

cubist_status launch(cubist_queue* queue, const cubist_launch* launch, const cubist_sink* error) {
  return guard(error, [&] { queue->launch(*launch); });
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

constexpr cubist_ext_targets targets{
    .size = sizeof(cubist_ext_targets), .find = find_target, .print = compile_to<Output::assembly>};

constexpr cubist_ext_queues queues{
    .size = sizeof(cubist_ext_queues),
    .create =
        [](cubist_device* device, cubist_queue** queue, const cubist_sink* error) {
          return guard(error, [&] { *queue = new cubist_queue(device->crew, Queue::Idle::ends); });
        },
    .destroy = [](cubist_device* /*device*/, cubist_queue* queue) { delete queue; },
    .follow =
        [](cubist_queue* queue, cubist_queue* other, uint64_t ticket, const cubist_sink* error) {
          return guard(error, [&] { queue->call([=] { other->await(ticket); }); });
        }};

constexpr cubist_ext_timestamps timestamps{
    .size = sizeof(cubist_ext_timestamps),
    .create =
        [](cubist_device* /*device*/, cubist_timestamp** timestamp, const cubist_sink* error) {
          return guard(error, [&] { *timestamp = new cubist_timestamp; });
        },
    .destroy = [](cubist_device* /*device*/, cubist_timestamp* timestamp) { delete timestamp; },
    .record =
        [](cubist_queue* queue, cubist_timestamp* timestamp, const cubist_sink* error) {
          return guard(error, [&] {
            queue->call([=] { timestamp->time = std::chrono::steady_clock::now(); });
          });
        },
    .elapsed = [](cubist_device* /*device*/, cubist_timestamp* from, cubist_timestamp* to,
                  uint64_t* nanoseconds, const cubist_sink* /*error*/) -> cubist_status {
      *nanoseconds = static_cast<uint64_t>(std::chrono::nanoseconds(to->time - from->time).count());
      return CUBIST_OK;
    }};

constexpr cubist_ext_host_memory host_memory{
    .size = sizeof(cubist_ext_host_memory),
    .find = [](cubist_device* /*device*/, cubist_memory* memory) -> void* {
      return memory->bytes;
    }};

constexpr cubist_ext_interop interop{
    .size = sizeof(cubist_ext_interop),
    .wrap = [](cubist_device* /*device*/, uint32_t /*kind*/, void* pointer, uint64_t /*bytes*/,
               cubist_memory** memory, uint64_t* address, const cubist_sink* error) {
      *address = reinterpret_cast<std::uintptr_t>(pointer);
      return guard(error,
                   [&] { *memory = new cubist_memory{static_cast<std::byte*>(pointer), false}; });
    }};

const void* extension(const char* name, uint32_t version) {
  return sdk::find_extension(
      name, version,
      {{CUBIST_EXT_TARGETS, CUBIST_EXT_TARGETS_VERSION, &targets},
       {CUBIST_EXT_QUEUES, CUBIST_EXT_QUEUES_VERSION, &queues},
       {CUBIST_EXT_TIMESTAMPS, CUBIST_EXT_TIMESTAMPS_VERSION, &timestamps},
       {CUBIST_EXT_HOST_MEMORY, CUBIST_EXT_HOST_MEMORY_VERSION, &host_memory},
       {CUBIST_EXT_INTEROP, CUBIST_EXT_INTEROP_VERSION, &interop}});
}

constexpr cubist_plugin table{.size = sizeof(cubist_plugin),
                              .abi_major = CUBIST_ABI_MAJOR,
                              .abi_minor = CUBIST_ABI_MINOR,
                              .ir_version = CUBIST_IR_VERSION,
                              .version = CUBIST_VERSION,
                              .options = options.data(),
                              .list_devices = list_devices,
                              .open = open,
                              .close = close,
                              .allocate = allocate,
                              .free = free,
                              .write = write,
                              .read = read,
                              .copy = copy,
                              .supports = supports_op,
                              .compile = compile_to<Output::object>,
                              .load = load,
                              .unload = unload,
                              .launch = launch,
                              .wait = wait,
                              .extension = extension};

}  // namespace
}  // namespace cubist::cpu

const cubist_plugin* cubist_plugin_entry(const cubist_host* /*host*/) {
  return &cubist::cpu::table;
}
