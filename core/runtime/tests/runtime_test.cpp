#include "runtime/config/settings.hpp"
#include "runtime/os/files.hpp"
#include "testing.hpp"

#include <cubist/abi/plugin.h>
#include <cubist/cubist.hpp>

#include <dlfcn.h>
#include <fmt/format.h>
#include <nlohmann/json.hpp>

namespace cubist::runtime {
namespace {

using testing::check_error;

Settings settings_of(std::string_view text, Trust trust = Trust::chosen) {
  return parse_settings(text, "my.json", "/base", trust);
}

/// With the fake plugin on its path.
Config config(std::string_view members) {
  return Config::parse(
      fmt::format(R"({{"plugin_paths": ["{}"], {}}})", FAKE_PLUGIN_FOLDER, members));
}

std::string selected(std::string_view rules) {
  return Device::select(config(fmt::format(R"("devices": [{}])", rules))).info().id;
}

Device faulty(std::string_view fault) {
  return Device::open("fake:1",
                      config(fmt::format(R"("plugins": {{"fake": {{"fault": "{}"}}}})", fault)));
}

TEST_CASE("a config is read as people write it") {
  const Settings settings = settings_of(
      "\xEF\xBB\xBF// mine\r\n"
      R"({
    "Devices": [{"PLUGIN": " CUDA ", "index": 1.0}, /* else */
                {"type": "GPU", "name": "*Arc*", "min_memory": "1.5gb", "features": ["F64"]}],
    "plugin_paths": ["vendor/../plugins", "/opt/x"],
    "cache": {"max_size": "2 GiB"}
  })");
  REQUIRE(settings.rules.size() == 2);
  CHECK(settings.rules[0].plugin == "cuda");
  CHECK(settings.rules[0].index == 1U);
  CHECK(settings.rules[1].type == DeviceType::gpu);
  CHECK(settings.rules[1].min_memory == 1'500'000'000);
  CHECK(settings.rules[1].features == CUBIST_FEATURE_F64);
  CHECK(settings.plugin_paths == std::vector<std::filesystem::path>{"/base/plugins", "/opt/x"});
  CHECK(settings.cache_max_size == u64{2} << 30);
}

TEST_CASE("a bad config names the file, the place and the cure") {
  const auto refuses = [](std::string_view text, std::string_view place, std::string_view cure) {
    check_error(ErrorCode::invalid_config, {place, cure}, [&] { settings_of(text); });
  };
  refuses("{\n\"device\": []}", "my.json:2: device: unknown key", "did you mean \"devices\"");
  refuses("{\"devices\": [{},\n{\"min_memory\": \"1,5 GB\"}]}", "my.json:2: devices[1].min_memory",
          "\"8 GiB\"");
  refuses(R"({"devices": [{"type": "gpus"}]})", "devices[0].type", "did you mean \"gpu\"");
  refuses(R"({"devices": [{"type": "discrete"}]})", "a type; use one of", R"(add "integrated")");
  refuses(R"({"devices": [{"discrete": true}]})", "unknown key; use one of", "integrated");
  refuses(R"({"devices": [{"index": "0"}]})", "devices[0].index", "without quotes");
  refuses(R"({"devices": [{"plugin": "cuda:0"}]})", "devices[0].plugin", "apart");
  refuses(R"({"devices": {"plugin": "cpu"}})", "my.json:1: devices", "a list of rules");
  refuses(R"({"devices": [], "DEVICES": []})", "DEVICES", "given twice");
  refuses(R"({"lower": ["plane_summ"]})", "lower[0]", "did you mean \"plane_sum\"");
  refuses(R"({"lower": ["min", "convert"]})", "lower[1]", "use \"all\"");
  refuses(R"({"devices": [{"min_memory": 8}]})", "devices[0].min_memory", "\"8 GiB\"");
  refuses("{\"devices\": [],\n}", "my.json:2:1:", "remove the comma");
  refuses(R"({"plugin_paths": ["C:\plugins"]})", "my.json:1:23:", "backslash");
  refuses("{'devices': []}", "my.json:1:2:", "double quotes");
  refuses(std::string_view("\xFF\xFE{\0}\0", 6), "my.json:1:1:", "save it as UTF-8");
  refuses("", "my.json:1:1:", "write {}");
  refuses(std::string(100000, '['), "my.json:1:", "nests deeper");
  std::string rules, keys;
  for (int i = 0; i < 1000; ++i) {
    rules += "{},";
    keys += '"' + std::to_string(i) + "\": 0,";
  }
  refuses(R"({"devices": [)" + rules + "{}]}", "devices[1000]", "1000 entries at most");
  refuses("{" + keys + R"("more": 0})", "more", "1000 entries at most");
  check_error(ErrorCode::invalid_config, {"/no/such.json", "No such file"},
              [] { Config::load("/no/such.json"); });
}

TEST_CASE("a config that is merely found sets no paths") {
  for (const char* text : {R"({"plugin_paths": ["x"]})", R"({"cache": {"path": "x"}})"}) {
    check_error(ErrorCode::invalid_config, {"may not set paths", "CUBIST_CONFIG"},
                [&] { settings_of(text, Trust::found); });
  }
}

TEST_CASE("the schema has the keys that are read") {
  const auto schema =
      nlohmann::json::parse(read_file(CONFIG_SCHEMA, ErrorCode::internal, max_config_bytes));
  const auto check_keys = [&](const char* pointer, std::string_view with_unknown_key) {
    std::string known;
    try {
      Config::parse(with_unknown_key);
    } catch (const Error& error) {
      known = error.what();
    }
    known = known.substr(known.find("use one of these: "));
    const auto& keys = schema.at(nlohmann::json::json_pointer(pointer)).at("properties");
    CHECK(static_cast<std::size_t>(std::ranges::count(known, ',')) + 1 == keys.size());
    for (const auto& entry : keys.items()) testing::check_contains(known, {entry.key()});
  };
  check_keys("", R"({"?": 0})");
  check_keys("/properties/devices/items", R"({"devices": [{"?": 0}]})");
  check_keys("/properties/cache", R"({"cache": {"?": 0}})");
  check_keys("/properties/memory", R"({"memory": {"?": 0}})");
  check_keys("/properties/tuning", R"({"tuning": {"?": 0}})");
  check_keys("/properties/plugins/properties/cpu", R"({"plugins": {"cpu": {"?": 0}}})");
  check_keys("/properties/plugins/properties/cuda", R"({"plugins": {"cuda": {"?": 0}}})");
}

TEST_CASE("a plugin's options are checked against its own list") {
  const auto refuses = [](std::string_view options, std::string_view message) {
    check_error(ErrorCode::invalid_config, {message},
                [&] { config(fmt::format(R"("plugins": {{{}}})", options)); });
  };
  refuses(R"("cpu": {"thread": 2})", "plugins.cpu.thread: unknown key; did you mean \"threads\"");
  refuses(R"("cpu": {"threads": 0})", "a whole number from 1 to 4096");
  refuses(R"("cpu": {"isa": "avx"})", "did you mean \"avx2\"");
  refuses(R"("cpus": {})", "no such plugin; did you mean \"cpu\"");

  const DeviceInfo info =
      Device::open("CPU", config(R"("plugins": {"cpu": {"ISA": "Baseline", "threads": 5}})"))
          .info();
  CHECK(info.compute_units == 5);
  CHECK(info.capabilities.plane_dim == 4);
  CHECK(Device::open("cpu:0", config(R"("lower": "all")")).info().capabilities.plane_dim == 1);
}

TEST_CASE("the first rule that matches wins") {
  CHECK(selected(R"({"plugin": "levelzero", "index": 99}, {"name": "*arc*"}, {"plugin": "cpu"})") ==
        "fake:1");
  CHECK(selected(R"({"name": "*arc*", "min_memory": "8 GiB"}, {"plugin": "cpu"})") == "cpu:0");
  CHECK(selected(R"({"name": "*arc*", "features": ["f64"]}, {"type": "cpu"})") == "cpu:0");
  CHECK(selected(R"({"plugin": "fake"})") == "fake:1");
  CHECK(selected(R"({"plugin": "fake", "index": 0})") == "fake:0");
  CHECK(selected("") == "fake:1");
}

TEST_CASE("a discrete GPU outranks an integrated one, and a rule can ask for either") {
  const auto on = [](std::string_view machine, std::string_view rule) {
    return Device::select(
               config(fmt::format(R"("plugins": {{"fake": {{"fault": "{}"}}}}, "devices": [{}])",
                                  machine, rule)))
        .info();
  };
  // The integrated GPU comes first, and has its vendor's own plugin.
  CHECK(on("laptop", R"({"name": "soft*"})").id == "fake:2");
  CHECK(on("laptop", R"({"plugin": "fake", "integrated": false})").id == "fake:2");
  const DeviceInfo integrated = on("laptop", R"({"name": "soft*", "integrated": true})");
  CHECK((integrated.id == "fake:1" && integrated.is_integrated));
  CHECK(integrated.slow_mode == "its driver is old");
  CHECK(on("laptop_alone", R"({"plugin": "fake"})").id == "fake:1");
  check_error(ErrorCode::no_device, {"fake:1 (Soft Pipe): it is integrated"}, [&] {
    on("laptop_alone", R"({"plugin": "fake", "index": 1, "integrated": false})");
  });

  for (const auto& [rank, id] : {std::pair("0", "fake:2"), {"1", "fake:3"}, {"2", "fake:2"}}) {
    setenv("LOCAL_RANK", rank, 1);
    CHECK(on("laptop", R"({"plugin": "fake", "index": "local_rank"})").id == id);
  }
  unsetenv("LOCAL_RANK");
}

TEST_CASE("where no rule matches, the error says why each device failed each") {
  check_error(
      ErrorCode::no_device,
      {"devices[0]", "cpu:0", "its type is cpu, not gpu", "fake:0 (Soft Pipe): it has 16 GiB",
       "less than 900 GiB", "fake:2 (Fake Arc 770): it is too old", "devices[1]",
       "its index is not 9"},
      [] {
        selected(R"({"type": "gpu", "min_memory": "900 GiB"}, {"plugin": "cpu", "index": 9})");
      });
}

TEST_CASE("a misspelt plugin is refused, and one that only some machines have is declared") {
  check_error(ErrorCode::invalid_config, {"devices[0].plugin", "did you mean \"cuda\""},
              [] { selected(R"({"plugin": "cdua"}, {"plugin": "cpu"})"); });
  const Config shared =
      config(R"("devices": [{"plugin": "npu"}, {"plugin": "cpu"}], "plugins": {"npu": {}})");
  CHECK(Device::select(shared).info().id == "cpu:0");
}

TEST_CASE("a plugin that is cut short is rejected, and hides no other of its name") {
  namespace fs = std::filesystem;
  const fs::path whole = fs::path(FAKE_PLUGIN_FOLDER) / "cubist-fake.so";
  const fs::path folder = fs::path(FAKE_PLUGIN_FOLDER) / "cut";
  fs::create_directories(folder);
  fs::copy_file(whole, folder / whole.filename(), fs::copy_options::overwrite_existing);
  fs::resize_file(folder / whole.filename(), 5000);
  const auto open = [&](std::string_view more) {
    return Device::open("fake:1", Config::parse(fmt::format(R"({{"plugin_paths": ["{}"{}]}})",
                                                            folder.string(), more)));
  };
  check_error(ErrorCode::no_device, {"cut short", "install it again"}, [&] { open(""); });
  CHECK(open(", \"" FAKE_PLUGIN_FOLDER "\"").info().id == "fake:1");
}

TEST_CASE("a plugin's failures reach the user with its message") {
  check_error(ErrorCode::no_device, {"cubist-fake.so: no fake driver"},
              [] { faulty("no_driver"); });
  check_error(ErrorCode::no_device, {"plane_dim is 3", "power of two"}, [] { faulty("limits"); });
  check_error(ErrorCode::out_of_memory, {"400 bytes", "the fake is full"},
              [] { faulty("memory").alloc<f32>(100); });
  check_error(ErrorCode::plugin_failure, {"NOT_READY, with no timeout"},
              [] { faulty("early").alloc<f32>(1).read(); });

  const Device lost = faulty("lost");
  const Buffer<f32> buffer = lost.alloc<f32>(1);
  check_error(ErrorCode::device_lost, {"the fake fell over"}, [&] { buffer.write({1}); });
  check_error(ErrorCode::device_lost, {"the fake fell over"}, [&] { lost.alloc<f32>(1); });
}

TEST_CASE("an error of any call has the plugin's words, and leaks no handle") {
  const std::string call =
      GENERATE("open", "write", "read", "copy", "compile", "load", "launch", "wait");
  void* library = dlopen(FAKE_PLUGIN_FOLDER "/cubist-fake.so", RTLD_NOW);
  const int& live_handles = *static_cast<int*>(dlsym(library, "fake_live_handles"));
  const int before = live_handles;
  check_error(ErrorCode::plugin_failure, {"fake:1", "the fake cannot " + call}, [&] {
    const Device device = faulty(call);
    const Buffer<u32> first = device.upload<u32>({1}), second = device.alloc<u32>(1);
    CHECK(live_handles == before + 2);  // the device, and one slab for both
    second.copy_from(first);
    device.launch([](Slice<u32> x) { x[0] = 1; }, units(1), second);
    second.read();
  });
  CHECK(live_handles == before);
}

TEST_CASE("all_reduce is one call of a plugin that has it") {
  const Config both = config(R"("cache": false)");
  const std::vector<Buffer<u32>> buffers{Device::open("fake:0", both).alloc<u32>(2),
                                         Device::open("fake:1", both).alloc<u32>(2)};
  all_reduce(buffers, Combine::max);
  check_error(ErrorCode::plugin_failure, {"only pairs by max"}, [&] { all_reduce(buffers); });
  CHECK(buffers[0].device().kernel_counts().compiled == 0);
}

TEST_CASE("a buffer belongs to one device, and keeps it open") {
  const Buffer<u32> foreign = Device::open("cpu", Config::parse("{}")).upload<u32>({1, 2});
  const Config other = Config::parse("{}");
  const Device device = Device::open("cpu", other);
  CHECK(device == Device::open("cpu:0", other));
  check_error(ErrorCode::invalid_argument,
              {"argument 1 is a buffer on cpu:0 of another Config", "copy_from"},
              [&] { device.launch([](Slice<u32> x) { x[0] = 0; }, units(1), foreign); });
  const Buffer<u32> own = device.alloc<u32>(2);
  own.copy_from(foreign);
  CHECK(own.read() == std::vector<u32>{1, 2});
}

}  // namespace
}  // namespace cubist::runtime
