// The ABI's table. Work runs at once, on the thread that queues it, and its faults are kept for the
// next wait.
#include "compile.hpp"
#include "interpreter.hpp"
#include "memory.hpp"

#include <cubist/sdk/memory_ledger.hpp>
#include <cubist/sdk/options.hpp>
#include <cubist/sdk/tables.hpp>

#include <algorithm>
#include <atomic>

struct cubist_program : cubist::reference::Program {};

struct cubist_queue {
  using Size = std::uint64_t;

  static void write(cubist_memory& to, Size offset, const std::byte* from, Size bytes) {
    to.write(offset, from, bytes);
  }
  static void read(const cubist_memory& from, Size offset, std::byte* to, Size bytes) {
    std::memcpy(to, from.data() + offset, bytes);
  }
  static void copy(cubist_memory& to, Size to_offset, const cubist_memory& from, Size from_offset,
                   Size bytes) {
    to.copy(to_offset, from, from_offset, bytes);
  }

  void launch(const cubist_launch& work) { interpret(*work.program, work, reports_missed, faults); }

  bool wait(Size /*ticket*/, Size /*timeout_ns*/) {
    const std::string report = faults.take();
    if (!report.empty()) throw cubist::sdk::Failure(CUBIST_KERNEL_FAULT, report);
    return true;
  }

  bool reports_missed = false;
  cubist::reference::FaultLog faults;
};

struct cubist_device {
  static constexpr bool has_driver = false;

  cubist_memory allocate(std::uint64_t bytes) {
    cubist_memory memory(bytes, next_address.fetch_add(bytes));
    cubist::sdk::MemoryLedger::of_process().add(memory.data(), bytes);
    return memory;
  }

  static void release(const cubist_memory& memory) {
    cubist::sdk::MemoryLedger::of_process().remove(memory.data());
  }

  static cubist_program load(std::string_view code) {
    return {cubist::reference::from_bytes(code)};
  }

  cubist_queue queue;
  /// Past 32 bits, so that an address that is cut short names nothing.
  std::atomic<std::uint64_t> next_address = std::uint64_t{1} << 40;
};

namespace cubist::reference {
namespace {

using sdk::guard;

constexpr u32 default_plane_dim = 32;
constexpr const char* target_name = "interpreter";

constexpr cubist_option plane_dim_option = sdk::integer_option("plane_dim", 1, max_batch);
constexpr cubist_option report_missed = sdk::boolean_option("report_missed");
constexpr std::array<const cubist_option*, 3> options{&plane_dim_option, &report_missed, nullptr};

u32 plane_dim(const sdk::Settings& settings) {
  const auto size =
      static_cast<u32>(settings.integer(plane_dim_option).value_or(default_plane_dim));
  if (std::has_single_bit(size)) return size;
  throw sdk::Failure(CUBIST_FAILED,
                     "its plane_dim is " + std::to_string(size) + "; use 1, 2, 4, 8, 16, 32 or 64");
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
    const cubist_target target = target_with(plane_dim({options.data(), settings}));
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
    const bool reports_missed = sdk::Settings(options.data(), settings).is_on(report_missed);
    *device = new cubist_device{.queue = {.reports_missed = reports_missed}};
    *queue = &(*device)->queue;
  });
}

bool supports(const cubist_target& /*target*/, const cubist_op_query& op) {
  const auto is_known = [](cubist_type type) { return type.scalar <= sdk::all_scalars.size(); };
  const auto code = static_cast<Opcode>(op.code);
  return op.code <= UINT16_MAX && is_interpreted(code) && is_known(op.type) &&
         std::all_of(op.operands, op.operands + op.operand_count, is_known) &&
         std::all_of(op.results, op.results + op.result_count, is_known);
}

template <std::string (*write_out)(const Program&)>
std::string generate(const cubist_target& target, const cubist_kernel& kernel) {
  Program program = compile(kernel);
  for (u32 bit = 0; target.matrix_shape_count != 0 && 1U << bit < target.plane_dim; ++bit) {
    const cubist_matrix_shape& shape = target.matrix_shapes[0];
    const u32 place = 1U << shape.layouts[CUBIST_ROLE_C].bits[bit];
    program.layout.lane_steps.at(bit) = {place / shape.columns, place % shape.columns};
  }
  return write_out(program);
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

constexpr cubist_plugin table =
    sdk::Tables<find_target, sdk::compile_by<generate<to_text>>>::complete(
        {.version = CUBIST_VERSION,
         .options = options.data(),
         .list_devices = list_devices,
         .open = open,
         .supports = sdk::supports_by<supports>,
         .compile = sdk::compile_by<generate<to_bytes>>,
         .device_type = CUBIST_DEVICE_CPU,
         .device_flags = CUBIST_DEVICE_EMULATED});

}  // namespace
}  // namespace cubist::reference

const cubist_plugin* cubist_plugin_entry(const cubist_host* /*host*/) {
  return &cubist::reference::table;
}
