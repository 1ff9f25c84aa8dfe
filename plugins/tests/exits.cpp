// However a program ends, its status is its own, and its kernels' messages are shown.
#include "scenario.hpp"

#include <atomic>
#include <thread>

namespace cubist::scenarios {
namespace {

/// It is made before any driver is loaded, and so is destroyed after one would be.
struct Global {
  std::function<void()> last_act;

  ~Global() {
    if (last_act) last_act();
  }
} global;

void waves(Slice<f32> x, u32 seed) {
  F32 value = x[absolute_pos()];
  for (u32 i = 0; i < 4; ++i) value = sin(value) + static_cast<f32>(seed + i);
  x[absolute_pos()] = value;
}

void greet(Slice<u32> x) {
  If (absolute_pos() == 0) println("hello, {}", U32(x[0]));
}

void object(Slice<u32> x) { Assert(x[0] == 1, "no wait saw this"); }

/// Returns once a detached thread is in its third round.
void keep_doing(const std::function<void(u32 round)>& work) {
  static std::atomic<u32> rounds = 0;
  std::thread([work] {
    for (;;) work(rounds++);
  }).detach();
  while (rounds < 3) std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

void return_with_work(const std::string& id) {
  const Device device = Device::open(id);
  const Buffer<f32> x = device.zeros<f32>(4096);
  for (u32 i = 0; i < 12; ++i) device.launch<waves>(units(x.size()), x, i % 3);
}

void return_with_print(const std::string& id) {
  const Device device = Device::open(id);
  device.launch<greet>(units(1), device.upload<u32>({7}));
}

void return_with_fault(const std::string& id) {
  const Device device = Device::open(id);
  device.launch<object>(units(1), device.zeros<u32>(1));
}

void launch_in_global(const std::string& id) {
  const Device device = Device::open(id);
  const Buffer<u32> x = device.zeros<u32>(64);
  device.launch<add>(units(64), x, 1U);
  global.last_act = [=] {
    device.launch<add>(units(64), x, 1U);
    device.launch<add>(units(64), x, 5U);  // a new kernel
    require(x.read() == std::vector<u32>(64, 7));
    device.launch<greet>(units(1), x);
  };
}

void open_in_global(const std::string& id) {
  global.last_act = [=] { return_with_print(id); };
}

void global_joins_thread(const std::string& id) {
  const Device device = Device::open(id);
  global.last_act = [=] { std::thread(return_with_print, device.info().id).join(); };
}

void detached_compiles(const std::string& id) {
  const Device device = Device::open(id);
  const Buffer<f32> x = device.zeros<f32>(64);
  keep_doing([=](u32 round) { device.launch<waves>(units(64), x, round); });
}

void detached_launches(const std::string& id) {
  const Device device = Device::open(id);
  keep_doing([=](u32 /*round*/) {
    const Buffer<u32> x = device.zeros<u32>(4096);
    device.launch<add>(units(x.size()), x, 1U);
    require(x.read()[0] == 1);
  });
}

void other_thread_exits(const std::string& id) {
  const Device device = Device::open(id);
  const Buffer<f32> x = device.zeros<f32>(64);
  device.launch<greet>(units(1), device.upload<u32>({7}));
  for (u32 round = 0;; ++round) {
    device.launch<waves>(units(64), x, round);
    if (round == 1) std::thread([] { std::exit(0); }).detach();
  }
}

constexpr std::array all{Scenario{"return_with_work", return_with_work},
                         Scenario{"return_with_print", return_with_print, "hello, 7"},
                         Scenario{"return_with_fault", return_with_fault, "no wait saw this"},
                         Scenario{"launch_in_global", launch_in_global, "hello, 7"},
                         Scenario{"open_in_global", open_in_global, "hello, 7"},
                         Scenario{"global_joins_thread", global_joins_thread, "hello, 7"},
                         Scenario{"detached_compiles", detached_compiles},
                         Scenario{"detached_launches", detached_launches},
                         Scenario{"other_thread_exits", other_thread_exits, "hello, 7"}};

}  // namespace

std::span<const Scenario> exits() { return all; }

}  // namespace cubist::scenarios
