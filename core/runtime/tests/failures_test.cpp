// Each call that a typical program makes into the selected device's plugin fails in turn.
#include "flaky.hpp"
#include "testing.hpp"

#include <cubist/cubist.hpp>

#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include <filesystem>

namespace cubist {
namespace {

void add(Slice<const u32> in, Slice<u32> out) {
  Assert(in[absolute_pos()] < 100);
  out[absolute_pos()] += in[absolute_pos()];
}

/// Gives 105, 10 and 15.
std::vector<u32> typical_program(const Device& device) {
  const Buffer<u32> x = device.upload<u32>({1, 2, 3}), sum = device.zeros<u32>(3);
  const auto step = [&] { device.launch<add>(units(3), x, sum); };
  step();
  device.new_queue().run(step);
  const Graph graph = device.record(step);
  graph.launch();
  graph.launch();
  device.tune("steps", {}, {{"one way", step}, {"another", step}});

  const Buffer<u32> pinned = device.alloc_pinned<u32>(3);
  pinned.copy_from(sum);
  pinned.map([](std::span<u32> values) { values[0] += 100; });
  sum.copy_from(pinned);
  std::vector<u32> result = sum.read();
  device.wait();
  return result;
}

/// Its error, if it has one.
std::optional<Error> run_typical_program(const Config& config, u32 index) try {
  const auto result = typical_program(Device::open(fmt::format("flaky:{}", index), config));
  CHECK(result == std::vector<u32>{105, 10, 15});
  return std::nullopt;
} catch (const Error& error) {
  return error;
}

TEST_CASE("a failure of any call is reported or made up for, and leaks nothing") {
  const auto [status, code] = GENERATE(std::pair(CUBIST_FAILED, ErrorCode::plugin_failure),
                                       std::pair(CUBIST_OUT_OF_MEMORY, ErrorCode::out_of_memory),
                                       std::pair(CUBIST_DEVICE_LOST, ErrorCode::device_lost));
  const DeviceInfo sound = Device::select().info();
  const std::string sound_plugin = fmt::format("{}/cubist-{}.so", PLUGIN_FOLDER, sound.plugin);
  const auto cache = std::filesystem::temp_directory_path() / fmt::format("flaky{}", getpid());
  const std::string settings = fmt::format(
      R"({{"plugin_paths": ["{}"], "cache": {{"path": "{}"}}}})", FLAKY_FOLDER, cache.string());
  unsetenv("CUBIST_CACHE");
  Flakiness& flaky = *static_cast<Flakiness*>(
      dlsym(dlopen(FLAKY_FOLDER "/cubist-flaky.so", RTLD_NOW), "flakiness"));
  flaky.sound_plugin = sound_plugin.c_str();
  flaky.status = status;

  int error_count = 0;
  for (const bool is_cached : {false, true}) {
    for (int call = 1; call == 1 || flaky.calls_to_go <= 0; ++call) {
      INFO("call " << call << " gave status " << status << (is_cached ? ", with a cache" : ""));
      if (!is_cached) std::filesystem::remove_all(cache);
      flaky.calls_to_go = call;
      flaky.calls_after_loss = 0;
      flaky.is_lost = false;
      {
        const Config config = Config::parse(settings);
        if (const std::optional<Error> error = run_typical_program(config, sound.index)) {
          ++error_count;
          testing::check_contains(error->what(), {flaky_message});
          // A plugin that cannot list its devices has none.
          CHECK(error->code() == (call == 1 ? ErrorCode::no_device : code));
          const std::optional<Error> again = run_typical_program(config, sound.index);
          INFO((again ? again->what() : "the second run worked"));
          CHECK(again.has_value() == (call == 1 || flaky.is_lost));
        }
      }
      CHECK(flaky.live_handles.exchange(0) == 0);
      CHECK(flaky.calls_after_loss == 0);
    }
  }
  CHECK(error_count > 40);
  std::filesystem::remove_all(cache);
}

}  // namespace
}  // namespace cubist
