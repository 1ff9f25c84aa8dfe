// What tells kernels apart, and how many are kept.
#include "work_support.hpp"

#include <dlfcn.h>
#include <malloc.h>

#include <filesystem>
#include <fstream>
#include <map>

#if !__GLIBC_PREREQ(2, 33)
#define mallinfo2 mallinfo
#endif

// As in module.cpp.
struct Amount : cubist::AnyFloat<> {};

namespace cubist::testing {
namespace {

void* open_module(int number) {
  const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  void* module = dlopen((folder / fmt::format("libmodule{}.so", number)).c_str(), RTLD_NOW);
  REQUIRE(module != nullptr);
  return module;
}

template <class Kernel, class... Arguments>
f32 result_of(const Device& device, const Kernel& kernel, const Arguments&... arguments) {
  const Buffer<f32> out = device.zeros<f32>(1);
  device.launch(kernel, units(1), out, arguments...);
  return out.read()[0];
}

TEST_CASE("two modules keep their own kernels, side by side or one after the other") {
  const Device device = fresh_device();
  const bool unloads = GENERATE(false, true);
  const Buffer<u32> x = device.zeros<u32>(1);
  std::vector<void*> modules;
  for (const int number : {1, 2}) {
    void* module = modules.emplace_back(open_module(number));
    const auto run_step = reinterpret_cast<u32 (*)(const Device&)>(dlsym(module, "run_step"));
    const auto own_function = reinterpret_cast<void* (*)()>(dlsym(module, "own_function"));
    // Past its first launches, a kernel is no longer traced each time.
    for (int launch = 0; launch < 20; ++launch) {
      CHECK(run_step(device) == 11U * static_cast<u32>(number));
      device.launch([](Slice<u32> out, U32 (*function)()) { out[0] = function(); }, units(1), x,
                    reinterpret_cast<U32 (*)()>(own_function()));
      CHECK(x.read()[0] == static_cast<u32>(number));
    }
    if (unloads) dlclose(module);
  }
  for (void* module : unloads ? std::vector<void*>() : modules) dlclose(module);
}

TEST_CASE("a placeholder with a name is the same in every module") {
  const Device device = fresh_device();
  const Buffer<f32> x = device.zeros<f32>(1);
  void* module = open_module(2);
  const auto own_kernel = reinterpret_cast<void* (*)()>(dlsym(module, "own_kernel"));
  device.launch([](Slice<Amount> out, void (*add)(Slice<Amount>)) { add(out); }, units(1), x,
                reinterpret_cast<void (*)(Slice<Amount>)>(own_kernel()));
  CHECK(x.read()[0] == 2);
  dlclose(module);
}

struct Flat {
  u8 tag = 0;
  f32 number;
  bool operator==(const Flat&) const = default;
};

struct Deep {
  std::string name;
  std::optional<std::map<int, std::vector<Flat>>> parts;
  bool operator==(const Deep& other) const { return name == other.name; }
};

struct WithArray {
  f32 numbers[3];
  bool operator==(const WithArray&) const = default;
};

struct Derived : std::vector<f32> {
  f32 number = 0;
  bool operator==(const Derived&) const = default;
};

class Closed {
 public:
  explicit Closed(f32 number) : numbers_{number} {}
  f32 number() const { return numbers_[0]; }
  bool operator==(const Closed&) const = default;

 private:
  std::vector<f32> numbers_;
};

TEST_CASE("plain values are told apart by their bits") {
  const Device device = fresh_device();
  const auto flat = [](Slice<f32> out, Flat value) { out[0] = value.number; };
  const auto deep = [](Slice<f32> out, Deep value) { out[0] = value.parts->at(1)[0].number; };
  const auto array = [](Slice<f32> out, WithArray value) { out[0] = value.numbers[2]; };
  const auto tuple = [](Slice<f32> out, std::pair<int, f32> value) { out[0] = value.second; };
  const auto derived = [](Slice<f32> out, Derived value) { out[0] = value.number; };
  const auto closed = [](Slice<f32> out, Closed value) { out[0] = value.number(); };
  for (const f32 number : {0.0F, -0.0F, 1.0F}) {
    for (int launch = 0; launch < 10; ++launch) {
      const Deep nested{"same", {{{1, {Flat{.number = number}}}}}};
      for (const f32 result :
           {result_of(device, flat, Flat{.number = number}), result_of(device, deep, nested),
            result_of(device, derived, Derived{{}, number}),
            result_of(device, array, WithArray{{0, 0, number}}),
            result_of(device, closed, Closed(number)),
            result_of(device, tuple, std::pair(1, number))}) {
        CHECK(std::bit_cast<u32>(result) == std::bit_cast<u32>(number));
      }
    }
  }
  const u64 before = device.kernel_counts().compiled;
  for (int launch = 0; launch < 20; ++launch) result_of(device, flat, Flat{.number = NAN});
  CHECK(device.kernel_counts().compiled == before + 1);
}

TEST_CASE("arguments that give the same code share one compile") {
  const Device device = fresh_device();
  for (u32 step = 0; step < 40; ++step) {
    CHECK(result_of(
              device, [](Slice<f32> out, u32 n) { out[0] = n % 2; }, step) ==
          static_cast<f32>(step % 2));
  }
  CHECK(device.kernel_counts().compiled == 2);
}

f32 setting = 0;

struct Pointing {
  const f32* number;
  bool operator==(const Pointing&) const = default;
};

struct PointingBesideArray {
  const f32* number;
  int sizes[2];
  bool operator==(const PointingBesideArray&) const = default;
};

TEST_CASE("a kernel follows a pointer in a struct whose fields cannot be listed") {
  const Device device = fresh_device();
  const auto through = [](Slice<f32> out, PointingBesideArray value) { out[0] = *value.number; };
  f32 number = 3;
  for (int launch = 0; launch < 20; ++launch) {
    number = launch < 18 ? 3 : 4;
    CHECK(result_of(device, through, PointingBesideArray{&number, {1, 2}}) == number);
  }
}

TEST_CASE("a kernel follows the host state that it reads, or says that it did not") {
  const Device device = fresh_device();
  const auto global = [](Slice<f32> out) { out[0] = setting; };
  for (int launch = 0; launch < 40; ++launch) {
    setting = static_cast<f32>(3 + launch % 2);
    CHECK(result_of(device, global) == setting);
  }
  CHECK(device.kernel_counts().compiled == 2);

  const auto through = [](Slice<f32> out, Pointing value) { out[0] = *value.number; };
  const auto late = [](Slice<f32> out) { out[0] = setting + 1; };
  for (int launch = 0; launch < 20; ++launch) {
    result_of(device, through, Pointing{&setting});
    result_of(device, late);
  }
  setting = 7;
  CHECK(result_of(device, through, Pointing{&setting}) == 7);
  check_error(ErrorCode::invalid_kernel, {"host state", "as a parameter"}, [&] {
    for (int launch = 0; launch < 20; ++launch) result_of(device, late);
  });
  CHECK(result_of(device, late) == 8);
}

TEST_CASE("a kernel that is declared to need one trace gets no more") {
  const Device device = fresh_device();
  const Buffer<f32> out = device.zeros<f32>(1);
  static int traces = 0;
  const auto counted = [](Slice<f32> own) { ++traces, own[0] += 1; };
  device.launch(counted, units(1).traced_once(), out);
  traces = 0;
  for (int launch = 0; launch < 40; ++launch) device.launch(counted, units(1).traced_once(), out);
  CHECK(traces == 0);
  CHECK(out.read()[0] == 41);
}

std::size_t mapping_count() {
  std::ifstream maps("/proc/self/maps");
  return static_cast<std::size_t>(std::count(std::istreambuf_iterator(maps), {}, '\n'));
}

TEST_CASE("kernels of different code leave memory and mappings flat", "[bounded]") {
  const Device device = fresh_device(R"("memory": {"kernels": 16},)");
  const bool is_whole = device.info().plugin == "reference" || std::getenv("CUBIST_UNSAMPLED");
  // Under the test driver, Intel's OpenCL keeps 4 KB of every program that it has ever built.
  const u32 count = is_whole && device.info().name != "Cubist's test driver" ? 5000 : 150;
  const Buffer<u32> x = device.zeros<u32>(1);
  const auto launch = [&](u32 amount) {
    device.launch([](Slice<u32> sum, u32 own) { Assert((sum[0] += own) != 0, "{}", own); },
                  units(1), x, amount);
  };
  const Graph oldest = device.record([&] { launch(1'000'000); });
  std::size_t mappings = 0, bytes = 0;
  for (u32 amount = 1; amount <= count; ++amount) {
    launch(amount);
    if (amount % 10 == 0) device.wait();
    if (amount != count / 3 / 10 * 10) continue;
    mappings = mapping_count();
    bytes = static_cast<std::size_t>(mallinfo2().uordblks);
  }
  CHECK(mapping_count() < mappings + 40);
  CHECK(static_cast<std::size_t>(mallinfo2().uordblks) < bytes + (2 << 20));
  oldest.launch();
  launch(1);
  CHECK(x.read()[0] == count * (count + 1) / 2 + 1'000'001);
  CHECK(device.kernel_counts().compiled == count + 2);
}

TEST_CASE("no setting of a grid is ignored") {
  const Device device = fresh_device();
  const Buffer<u32> x = device.zeros<u32>(70);
  const auto kernel = [](Slice<u32> out) { out[absolute_pos()] = cube_dim(); };
  Grid grid = units(65);
  for (const u32 size : {32U, 1U}) {
    grid.cube_dim = {size};
    device.launch(kernel, grid, x);
    CHECK(x.slice(64, 2).read() == Words{size, 0});
  }
  grid.cube_dim = {8, 4};
  check_error(ErrorCode::invalid_argument, {"8 x 4 x 1"}, [&] { device.launch(kernel, grid, x); });
  for (Grid counted : {units(4), cubes_from(x.slice(0, 1), {4})}) {
    counted.cube_count = {2};
    check_error(ErrorCode::invalid_argument, {"two ways"},
                [&] { device.launch(kernel, counted, x); });
  }
}

}  // namespace
}  // namespace cubist::testing
