// What a program has given back takes no memory, no mapping and no thread.
#include "ir/text.hpp"
#include "runtime/open_device.hpp"
#include "runtime/plugins/selection.hpp"

// After those, since it makes the name `detail` ambiguous.
#include "scenario.hpp"

#include <fmt/format.h>
#include <malloc.h>

#include <fstream>
#include <thread>

#if !__GLIBC_PREREQ(2, 33)
#define mallinfo2 mallinfo
#endif

namespace cubist::scenarios {
namespace {

struct Footprint {
  i64 heap_bytes = static_cast<i64>(mallinfo2().uordblks + mallinfo2().hblkhd);
  i64 mappings = [] {
    std::ifstream maps("/proc/self/maps");
    return std::count(std::istreambuf_iterator<char>(maps), {}, '\n');
  }();
};

/// KERNELS sets how many.
void unloaded_kernels(const std::string& id) {
  const char* wanted = std::getenv("KERNELS");
  const i64 count = wanted != nullptr ? std::stol(wanted) : id.starts_with("level") ? 10 : 100;
  const Device device = Device::open(id);
  runtime::Registry& registry = Config::standard().registry();
  const auto open = registry.open(runtime::find_device(registry, id));
  const Buffer<u32> x = device.zeros<u32>(1024);
  const auto load_and_unload = [&](u32 amount) {
    ir::Kernel kernel = ir::parse(device.trace<add>(units(x.size()), x, amount), "add");
    open->compiler().lower(kernel);
    const std::string code = open->compiler().compile(kernel);
    cubist_program* program = nullptr;
    runtime::check("load", [&](const cubist_sink* error) {
      return open->calls().load(open->handle(), code.data(), code.size(), &program, error);
    });
    open->calls().unload(open->handle(), program);
  };
  std::atomic<u32> done = 0;
  const auto round = [&] {
    const auto half = [&] {
      for (i64 i = 0; i < count / 2; ++i) {
        device.launch<add>(units(x.size()), x, 1U);
        load_and_unload(++done);
      }
    };
    const std::jthread other(half);
    half();
  };
  // A driver may fill a cache first, so only growth that never pauses counts.
  round();
  for (int tries = 0;; ++tries) {
    require(tries < 4);
    require(x.read()[0] == done);
    const Footprint before;
    round();
    device.wait();
    const Footprint after;
    const i64 bytes = after.heap_bytes - before.heap_bytes,
              mappings = after.mappings - before.mappings;
    fmt::print("{} kernels left {} bytes and {} mappings\n", count, bytes, mappings);
    std::fflush(stdout);
    if (bytes < (64 << 10) + 16 * count && mappings < 5) return;
  }
}

void released_queues(const std::string& id) {
  const Device device = Device::open(id);
  const Buffer<u32> x = device.zeros<u32>(1 << 16);
  device.launch<add>(units(x.size()), x, 1U);
  device.wait();
  const u64 before = process_status("Threads:");
  for (int round = 0; round < 2; ++round) {
    std::vector<Queue> queues;
    while (queues.size() < 50) {
      queues.emplace_back(device.new_queue()).launch<add>(units(x.size()), x, 1U);
    }
    device.wait();
    queues.clear();
    for (int tries = 0; process_status("Threads:") > before; ++tries) {
      require(tries < 2000);
      std::this_thread::sleep_for(std::chrono::milliseconds(5));
    }
  }
  require(x.read().back() == 101);
}

constexpr std::array all{Scenario{"unloaded_kernels", unloaded_kernels},
                         Scenario{"released_queues", released_queues, "", "cpu"}};

}  // namespace

std::span<const Scenario> leaks() { return all; }

}  // namespace cubist::scenarios
