// The ABI's table. Work runs at once, on the thread that queues it, and its faults are kept for the
// next wait.
#include "compile.hpp"
#include "interpreter.hpp"
#include "memory.hpp"

#include <cubist/abi/ext/targets.h>
#include <cubist/sdk/memory_ledger.hpp>

#include <algorithm>
#include <atomic>

struct cubist_program : cubist::reference::Program {};

struct cubist_queue {
  bool reports_missed = false;
  cubist::reference::FaultLog faults;
};

struct cubist_device {
  cubist_queue queue;
  /// Past 32 bits, so that an address that is cut short names nothing.
  std::atomic<std::uint64_t> next_address = std::uint64_t{1} << 40;
};

namespace cubist::reference {
namespace {

using sdk::guard;

constexpr u32 default_plane_dim = 32;
constexpr const char* target_name = "interpreter";

constexpr cubist_option plane_dim_option{.size = sizeof(cubist_option),
                                         .kind = CUBIST_OPTION_INTEGER,
                                         .name = "plane_dim",
                                         .min = 1,
                                         .max = max_batch};
constexpr cubist_option report_missed_option{
    .size = sizeof(cubist_option), .kind = CUBIST_OPTION_BOOLEAN, .name = "report_missed"};
constexpr std::array<const cubist_option*, 3> options{&plane_dim_option, &report_missed_option,
                                                      nullptr};

u32 plane_dim(cubist_settings settings) {
  const u32 size =
      settings[0] != nullptr ? static_cast<u32>(std::stoul(settings[0])) : default_plane_dim;
  if (std::has_single_bit(size)) return size;
  throw sdk::Failure(CUBIST_FAILED,
                     "its plane_dim is " + std::to_string(size) + "; use 1, 2, 4, 8, 16, 32 or 64");
}

bool reports_missed(cubist_settings settings) {
  return settings[1] != nullptr && std::string_view(settings[1]) == "true";
}

cubist_target target_with(u32 plane_dim) {
  return {.size = sizeof(cubist_target),
          .plane_dim = plane_dim,
          .name = target_name,
          .features = CUBIST_FEATURE_F64 | CUBIST_FEATURE_CUBE_PROGRESS |
                      CUBIST_FEATURE_GLOBAL_ATOMIC64 | CUBIST_FEATURE_SHARED_ATOMIC64,
          .plane_dims = 2 * max_batch - 1,
          .preferred_cube_dim = 256,
          .max_cube_dim = max_cube_dim,
          // A grid in pieces would hide the races between them.
          .max_cube_count = {UINT32_MAX, UINT32_MAX, UINT32_MAX},
          .max_shared_bytes = 256 << 10,
          .max_local_bytes = 512 << 10,
          .max_argument_bytes = 4096,
          .flags = CUBIST_TARGET_TRACED_IR};
}

cubist_status list_devices(cubist_settings settings, const cubist_device_sink* devices,
                           const cubist_sink* error) {
  return guard(error, [&] {
    const cubist_target target = target_with(plane_dim(settings));
    const u64 memory_bytes = sdk::HostLimits().memory_bytes();
    const cubist_device_info device{.size = sizeof device,
                                    .type = CUBIST_DEVICE_CPU,
                                    .flags = CUBIST_DEVICE_EMULATED,
                                    .compute_units = 1,
                                    .name = "Interpreter and checker",
                                    .driver = "Cubist " CUBIST_VERSION,
                                    .memory_bytes = memory_bytes,
                                    .max_allocation_bytes = memory_bytes,
                                    .target = &target};
    devices->add(devices->context, &device);
  });
}

cubist_status open(cubist_settings settings, u32 /*index*/, cubist_device** device,
                   cubist_queue** queue, const cubist_sink* error) {
  return guard(error, [&] {
    *device = new cubist_device{.queue = {.reports_missed = reports_missed(settings)}};
    *queue = &(*device)->queue;
  });
}

void close(cubist_device* device) { delete device; }

cubist_status allocate(cubist_device* device, u64 bytes, cubist_memory** memory, u64* address,
                       const cubist_sink* error) {
  return guard(error, [&] {
    auto made = std::make_unique<cubist_memory>(bytes, device->next_address.fetch_add(bytes));
    sdk::MemoryLedger::of_process().add(made->data(), bytes);
    *address = made->address;
    *memory = made.release();
  });
}

void free(cubist_device* /*device*/, cubist_memory* memory) {
  sdk::MemoryLedger::of_process().remove(memory->data());
  delete memory;
}

cubist_status write(cubist_queue* /*queue*/, cubist_memory* to, u64 offset, const void* from,
                    u64 bytes, const cubist_sink* /*error*/) {
  to->write(offset, from, bytes);
  return CUBIST_OK;
}

cubist_status read(cubist_queue* /*queue*/, cubist_memory* from, u64 offset, void* to, u64 bytes,
                   const cubist_sink* /*error*/) {
  std::memcpy(to, from->data() + offset, bytes);
  return CUBIST_OK;
}

cubist_status copy(cubist_queue* /*queue*/, cubist_memory* to, u64 to_offset, cubist_memory* from,
                   u64 from_offset, u64 bytes, const cubist_sink* /*error*/) {
  to->copy(to_offset, *from, from_offset, bytes);
  return CUBIST_OK;
}

u32 supports(const cubist_target* /*target*/, const cubist_op_query* op) {
  const auto is_known = [](cubist_type type) { return type.scalar <= sdk::all_scalars.size(); };
  const auto code = static_cast<Opcode>(op->code);
  return op->code <= UINT16_MAX && is_interpreted(code) && is_known(op->type) &&
         std::all_of(op->operands, op->operands + op->operand_count, is_known) &&
         std::all_of(op->results, op->results + op->result_count, is_known);
}

template <std::string (*write_out)(const Program&)>
cubist_status compile_with(const cubist_target* /*target*/, const cubist_kernel* kernel,
                           const cubist_sink* code, const cubist_sink* error) {
  return guard(error, [&] { sdk::write(code, write_out(compile(*kernel))); });
}

cubist_status load(cubist_device* /*device*/, const void* code, u64 bytes, cubist_program** program,
                   const cubist_sink* error) {
  return guard(error, [&] {
    *program = new cubist_program{from_bytes({static_cast<const char*>(code), bytes})};
  });
}

void unload(cubist_device* /*device*/, cubist_program* program) { delete program; }

cubist_status launch(cubist_queue* queue, const cubist_launch* launch, const cubist_sink* error) {
  return guard(error,
               [&] { interpret(*launch->program, *launch, queue->reports_missed, queue->faults); });
}

cubist_status wait(cubist_queue* queue, u64 /*ticket*/, u64 /*timeout_ns*/,
                   const cubist_sink* error) {
  return guard(error, [&] {
    const std::string faults = queue->faults.take();
    if (!faults.empty()) throw sdk::Failure(CUBIST_KERNEL_FAULT, faults);
  });
}

cubist_status find_target(const char* name, const cubist_target_sink* sink,
                          const cubist_sink* error) {
  return guard(error, [&] {
    if (std::string_view(name) != target_name) {
      throw sdk::Failure(CUBIST_UNSUPPORTED,
                         std::string("there is no such target; use ") + target_name);
    }
    const cubist_target target = target_with(default_plane_dim);
    sink->set(sink->context, &target);
  });
}

constexpr cubist_ext_targets targets{
    .size = sizeof(cubist_ext_targets), .find = find_target, .print = compile_with<to_text>};

const void* extension(const char* name, u32 version) {
  const bool is_targets = std::string_view(name) == CUBIST_EXT_TARGETS;
  return is_targets && version == CUBIST_EXT_TARGETS_VERSION ? &targets : nullptr;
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
                              .supports = supports,
                              .compile = compile_with<to_bytes>,
                              .load = load,
                              .unload = unload,
                              .launch = launch,
                              .wait = wait,
                              .extension = extension};

}  // namespace
}  // namespace cubist::reference

const cubist_plugin* cubist_plugin_entry(const cubist_host* /*host*/) {
  return &cubist::reference::table;
}
