// The ABI's tables, over the rest of the plugin.
#include "compile.hpp"
#include "device.hpp"
#include "queue.hpp"
#include "target.hpp"

#include <cubist/sdk/host_limits.hpp>
#include <cubist/sdk/options.hpp>
#include <cubist/sdk/tables.hpp>

#include <llvm/Config/llvm-config.h>

using std::uint32_t;
using std::uint64_t;

struct cubist_timestamp {
  std::chrono::steady_clock::time_point time;
};

struct cubist_queue : cubist::cpu::Queue {
  using Queue::Queue;

  void write(const cubist_memory& to, uint64_t offset, const std::byte* from, uint64_t bytes) {
    Queue::copy(to.bytes() + offset, from, bytes);
  }
  void read(const cubist_memory& from, uint64_t offset, std::byte* to, uint64_t bytes) {
    Queue::copy(to, from.bytes() + offset, bytes);
  }
  void copy(const cubist_memory& to, uint64_t to_offset, const cubist_memory& from,
            uint64_t from_offset, uint64_t bytes) {
    write(to, to_offset, from.bytes() + from_offset, bytes);
  }

  void follow(cubist_queue& other, uint64_t ticket) {
    call([&other, ticket] { other.await(ticket); });
  }
  void record(cubist_timestamp& timestamp) {
    call([&timestamp] { timestamp.time = std::chrono::steady_clock::now(); });
  }
};

struct cubist_device {
  static constexpr bool has_driver = false;

  cubist_device(uint32_t threads, bool has_debug_info)
      : linker(has_debug_info), crew(threads), queue(crew, cubist_queue::Idle::sleeps) {}

  static cubist_memory allocate(uint64_t bytes) {
    return {reinterpret_cast<std::uintptr_t>(cubist::cpu::allocate_memory(bytes))};
  }
  static cubist_memory wrap(cubist_pointer_kind /*kind*/, void* pointer, uint64_t /*bytes*/) {
    return {.address = reinterpret_cast<std::uintptr_t>(pointer), .is_own = false};
  }
  static void* on_host(const cubist_memory& memory) { return memory.bytes(); }
  static void release(const cubist_memory& memory) {
    if (memory.is_own) cubist::cpu::FreeMemory()(memory.bytes());
  }

  cubist_program load(std::string_view code) { return *linker.load(code); }
  void release(const cubist_program& program) { linker.unload(program); }

  cubist_queue create_queue() { return {crew, cubist_queue::Idle::ends}; }

  static cubist_timestamp create_timestamp() { return {}; }
  static uint64_t nanoseconds(const cubist_timestamp& from, const cubist_timestamp& to) {
    return static_cast<uint64_t>(std::chrono::nanoseconds(to.time - from.time).count());
  }

  cubist::cpu::Linker linker;
  cubist::cpu::Crew crew;
  cubist_queue queue;
};

namespace cubist::cpu {
namespace {

constexpr std::array<const char*, 5> isa_choices{"native", "avx512", "avx2", "baseline", nullptr};
constexpr std::array<const char*, 4> optimize_choices{"auto", "always", "never", nullptr};
constexpr cubist_option isa = sdk::choice_option("isa", isa_choices.data());
constexpr cubist_option threads = sdk::integer_option("threads", 1, 4096);
constexpr cubist_option debug_info = sdk::boolean_option("debug_info");
constexpr cubist_option optimize = sdk::choice_option("optimize", optimize_choices.data());
constexpr std::array<const cubist_option*, 5> options{&isa, &threads, &debug_info, &optimize,
                                                      nullptr};

uint32_t thread_count(const sdk::Settings& settings) {
  const auto count = settings.integer(threads);
  return count ? static_cast<uint32_t>(*count) : sdk::HostLimits().core_count();
}

Options options_of(const sdk::Settings& settings) {
  const auto when = settings.text(optimize);
  return {.optimize = when == "always"  ? Optimize::always
                      : when == "never" ? Optimize::never
                                        : Optimize::unless_huge,
          .has_debug_info = settings.is_on(debug_info)};
}

cubist_status list_devices(cubist_settings values, const cubist_device_sink* devices,
                           const cubist_sink* error) {
  return sdk::guard(error, [&] {
    const sdk::Settings settings(options.data(), values);
    const Target host =
        Target::on_host(settings.text(isa).value_or("native"), options_of(settings));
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
                                    .target = &target,
                                    .address_space = CUBIST_ADDRESSES_HOST};
    devices->add(devices->context, &device);
  });
}

cubist_status open(cubist_settings values, uint32_t /*index*/, cubist_device** device,
                   cubist_queue** queue, const cubist_sink* error) {
  return sdk::guard(error, [&] {
    const sdk::Settings settings(options.data(), values);
    *device = new cubist_device(thread_count(settings), settings.is_on(debug_info));
    *queue = &(*device)->queue;
  });
}

template <Output output>
std::string generate(const cubist_target& target, const cubist_kernel& kernel) {
  return compile(target, kernel, output);
}

using Tables =
    sdk::Tables<sdk::find_by<Target::named>, sdk::compile_by<generate<Output::assembly>>>;
constexpr cubist_plugin table =
    Tables::complete({.version = CUBIST_VERSION,
                      .options = options.data(),
                      .list_devices = list_devices,
                      .open = open,
                      .supports = sdk::supports_by<supports>,
                      .compile = sdk::compile_by<generate<Output::object>>,
                      .device_type = CUBIST_DEVICE_CPU});

}  // namespace
}  // namespace cubist::cpu

const cubist_plugin* cubist_plugin_entry(const cubist_host* /*host*/) {
  return &cubist::cpu::table;
}
