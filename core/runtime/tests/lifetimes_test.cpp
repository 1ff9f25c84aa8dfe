// Memory is neither freed under its work, nor held without use.
#include "work_support.hpp"

#include <dlfcn.h>

#include <numeric>
#include <random>
#include <thread>

namespace cubist::testing {
namespace {

Buffer<u32> wrap_or_skip(const Device& device, Words& host, u64 first, u64 count) {
  try {
    return device.wrap(Pointer::host, &host[first], count);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::unsupported) throw;
    skip("the device wraps no memory");
  }
}

TEST_CASE("the event of a transfer waits for it as it goes") {
  const Device device = fresh_device();
  const Buffer<u32> x = device.alloc<u32>(1000, 5);
  Words host(1000);
  delay(device);
  static_cast<void>(x.read_async(host));
  CHECK(host == Words(1000, 5));
  host.assign(1000, 6);
  delay(device);
  static_cast<void>(x.write_async(host));
  host.assign(1000, 7);
  CHECK(x.read() == Words(1000, 6));
}

TEST_CASE("wrapped memory is free once its buffer is gone, though a graph has used it") {
  const Device device = fresh_device();
  Words host(1024, 1);
  Buffer<u32> wrapped = wrap_or_skip(device, host, 0, 1024);
  const Graph inner = device.record([&] { device.launch<add>(units(1024), wrapped, 1); });
  const Graph outer = device.record([&] { delay(device), inner.launch(); });
  outer.launch();
  wrapped = {};
  CHECK(host == Words(1024, 2));
  for (const Graph& graph : {inner, outer}) {
    check_error(ErrorCode::invalid_argument, {"give wrap() an owner"}, [&] { graph.launch(); });
  }
}

TEST_CASE("queues order two buffers that name the same bytes") {
  const Device device = fresh_device();
  Words host(1024, 1);
  const Buffer<u32> whole = wrap_or_skip(device, host, 0, 1024), own = device.alloc<u32>(1024, 1);
  const bool is_own = GENERATE(true, false);
  const Buffer<u32> part = is_own ? device.wrap(Pointer::device, own.address() + 512, 4)
                                  : device.wrap(Pointer::host, &host[512], 4);
  const Queue other = device.new_queue();
  other.run([&] { delay(device), device.launch<add>(units(1024), is_own ? own : whole, 1); });
  CHECK(part.read() == Words(4, 2));

  device.launch([](Slice<u32> x) { Assert(x[0] == 0, "shared"); }, units(1), is_own ? own : whole);
  check_contains(error_in_new_thread([&] { part.read(); }), {"shared"});
  CHECK_THROWS(device.wait());
}

TEST_CASE("a new buffer's address is not given out while older work still writes there") {
  const Device device = fresh_device();
  if (device.info().dlpack_device_type != 1) skip("the host cannot reach the device's memory");
  {
    const Buffer<u32> old = device.zeros<u32>(1000);
    delay(device);
    device.launch<add>(units(1000), old, 1);
  }
  const Buffer<u32> fresh = device.alloc<u32>(1000);
  std::fill_n(fresh.address(), 1000, 7);
  CHECK(fresh.read() == Words(1000, 7));
}

TEST_CASE("work is not captured into another library's graph, which would outlive its memory") {
  const Device device = fresh_device();
  if (device.info().dlpack_device_type != 2) skip("the device has no streams");
  void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  const auto begin =
      reinterpret_cast<int (*)(void*, int)>(dlsym(driver, "cuStreamBeginCapture_v2"));
  const auto end = reinterpret_cast<int (*)(void*, void**)>(dlsym(driver, "cuStreamEndCapture"));
  const Queue own = device.new_queue();
  void* const stream = own.native_handle("CUstream");
  const Queue adopted = device.adopt_queue(stream);
  const Buffer<u32> x = device.zeros<u32>(1);
  adopted.launch<add>(units(1), x, 1);
  adopted.wait();
  constexpr int relaxed = 2;
  REQUIRE(begin(stream, relaxed) == 0);
  check_error(ErrorCode::unsupported, {"capturing"}, [&] { adopted.launch<add>(units(1), x, 1); });
  void* graph = nullptr;
  CHECK(end(stream, &graph) == 0);
  CHECK(x.read()[0] == 1);
}

TEST_CASE("a tensor's write leaves its gaps to others") {
  const Device device = fresh_device();
  const u64 rows = GENERATE(3U, 200U);
  const auto matrix = device.zeros<u8>(rows * 7).tensor({rows, 7});
  std::vector<u8> values(rows * 3);
  std::iota(values.begin(), values.end(), 0);
  // A recording shows just what a write does, since the gaps change before it runs.
  const Graph write =
      device.record([&] { matrix.slice(1, 1, 3, 2).permute({1, 0}).write(values); });
  matrix.buffer().fill(255);
  write.launch();
  CHECK(matrix.slice(1, 1, 3, 2).permute({1, 0}).read() == values);
  CHECK(matrix.slice(1, 0, 4, 2).read() == std::vector<u8>(rows * 4, 255));

  const auto wide = device.zeros<u64>(rows * 2).tensor({rows, 2});
  wide.at(1, 1).write(std::vector<u64>(rows, u64{3} << 40));
  CHECK(wide.at(0, rows - 1).read() == std::vector<u64>{0, u64{3} << 40});
}

TEST_CASE("a graph's temporaries share memory") {
  const Device device = fresh_device();
  constexpr u64 most = 1 << 16;
  const Buffer<u32> ones = device.alloc<u32>(most, 1);
  std::vector<Buffer<u32>> results;
  const u64 before = device.memory_usage().used_bytes;
  const Graph graph = device.record([&] {
    for (u32 round = 1; round <= 20; ++round) {
      const u64 count = most * round / 20;
      const auto work = [&] {
        const Buffer<u32> first = device.alloc<u32>(count), second = device.alloc<u32>(count);
        first.copy_from(ones.slice(0, count));
        device.launch<add>(units(4), first.slice(count - 4, 4), round);
        device.launch<twice>(units(4), first.slice(count - 4, 4), second.slice(count - 4, 4));
        results.back().copy_from(second.slice(count - 4, 4));
      };
      results.push_back(device.alloc<u32>(4));
      if (round % 2 == 0) {
        work();
      } else {
        device.tune("round", {}, {{"a", work}, {"b", work}});
      }
    }
  });
  CHECK(device.memory_usage().used_bytes - before < 3 * most * sizeof(u32));
  graph.launch();
  graph.launch();
  for (u32 round = 1; round <= 20; ++round)
    CHECK(results[round - 1].read() == Words(4, 2 + 2 * round));
}

TEST_CASE("held memory follows use") {
  const Device device = fresh_device();
  std::mt19937 random(GENERATE(1U, 2U));
  const u64 largest = GENERATE(16U << 20, 64U << 20);
  u64 most_held = 0;
  for (int i = 0; i < 200; ++i) {
    device.alloc<u8>(random() % largest + 1);
    most_held = std::max(most_held, device.memory_usage().reserved_bytes);
  }
  CHECK(most_held <= 6 * largest);
}

TEST_CASE("what lies idle goes back without a trim, and small sizes settle") {
  const Device device = fresh_device();
  device.alloc<u8>(100 << 20);
  for (int i = 0; i < 100 && device.memory_usage().reserved_bytes != 0; ++i) {
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    device.wait();
  }
  CHECK(device.memory_usage().reserved_bytes == 0);

  if (device.info().plugin == "reference") return;  // it has no pool
  const auto cycle = [&] {
    for (u64 size = 100; size < 8 << 20; size += size / 10) device.alloc<u8>(size);
    return device.memory_usage().driver_allocations;
  };
  const u64 settled = cycle();
  CHECK(cycle() == settled);
}

TEST_CASE("queues that have printed hold no memory once they have been waited for") {
  const Device device = fresh_device();
  std::string text;
  device.on_print([&](std::string_view more) { text += more; });
  std::vector<Queue> queues;
  while (queues.size() < 4)
    queues.emplace_back(device.new_queue()).launch([] { print("x"); }, units(1));
  queues.clear();
  device.wait();
  device.on_print({});
  CHECK(text == "xxxx");
  CHECK(device.memory_usage().used_bytes == 0);
}

}  // namespace
}  // namespace cubist::testing
