// That the test driver is strict, and what the plugin makes of a driver's errors.
#include "testing.hpp"

#include <cubist/cubist.hpp>

#include <level_zero/ze_api.h>

#include <cstdlib>

namespace cubist {
namespace {

using testing::check_error;

/// Sets one of the test driver's variables for a while.
class Switch {
 public:
  explicit Switch(const char* name) : name_(name) { setenv(name, "1", 1); }
  ~Switch() { unsetenv(name_); }

 private:
  const char* name_;
};

/// Each config opens it anew.
Device open_test_driver() {
  const char* drivers = std::getenv("ZE_ENABLE_ALT_DRIVERS");
  if (drivers == nullptr) testing::skip("the test driver is off; use ./dev exec");
  return Device::open("levelzero:0", Config::parse("{}"));
}

/// A context with an immediate list, an event, and three words of host memory.
struct Bench {
  Bench() {
    open_test_driver();
    u32 one = 1;
    zeDriverGet(&one, &driver);
    zeDeviceGet(driver, &one, &device);
    const ze_context_desc_t plain{ZE_STRUCTURE_TYPE_CONTEXT_DESC};
    REQUIRE(zeContextCreate(driver, &plain, &context) == ZE_RESULT_SUCCESS);
    const ze_command_queue_desc_t queue{.stype = ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC,
                                        .mode = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS};
    zeCommandListCreateImmediate(context, device, &queue, &list);
    const ze_event_pool_desc_t visible{ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, nullptr,
                                       ZE_EVENT_POOL_FLAG_HOST_VISIBLE, 1};
    zeEventPoolCreate(context, &visible, 0, nullptr, &pool);
    const ze_event_desc_t first{ZE_STRUCTURE_TYPE_EVENT_DESC};
    zeEventCreate(pool, &first, &event);
    const ze_host_mem_alloc_desc_t host{ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC};
    void* memory = nullptr;
    REQUIRE(zeMemAllocHost(context, &host, 3 * sizeof(u32), 0, &memory) == ZE_RESULT_SUCCESS);
    words = static_cast<u32*>(memory);
    std::ranges::copy(std::array{1U, 2U, 3U}, words);
  }

  ze_result_t copy(u32 to, u32 from, ze_event_handle_t signal = nullptr) const {
    return zeCommandListAppendMemoryCopy(list, words + to, words + from, sizeof(u32), signal, 0,
                                         nullptr);
  }

  void barrier(ze_event_handle_t signal = nullptr) const {
    zeCommandListAppendBarrier(list, signal, 0, nullptr);
  }

  std::vector<u32> after_wait() const {
    REQUIRE(zeEventHostSynchronize(event, UINT64_MAX) == ZE_RESULT_SUCCESS);
    return {words, words + 3};
  }

  const Switch returns{"CUBIST_TEST_DRIVER_RETURNS"};
  ze_driver_handle_t driver = nullptr;
  ze_device_handle_t device = nullptr;
  ze_context_handle_t context = nullptr;
  ze_command_list_handle_t list = nullptr;
  ze_event_pool_handle_t pool = nullptr;
  ze_event_handle_t event = nullptr;
  u32* words = nullptr;
};

TEST_CASE("the driver defers and reorders what no barrier orders") {
  const bool has_barrier = GENERATE(false, true);
  const Bench bench;
  bench.copy(1, 0);
  if (has_barrier) bench.barrier();
  bench.copy(2, 1);
  bench.barrier(bench.event);
  CHECK(zeEventHostSynchronize(bench.event, 0) == ZE_RESULT_NOT_READY);
  CHECK(bench.words[1] == 2);
  CHECK(bench.after_wait() == std::vector<u32>{1, 1, has_barrier ? 1U : 2U});
}

TEST_CASE("a copy's event says nothing of earlier work") {
  const Bench bench;
  bench.copy(1, 0);
  bench.copy(2, 0, bench.event);
  CHECK(bench.after_wait() == std::vector<u32>{1, 2, 1});
}

TEST_CASE("the driver refuses what is in use, dead or past a limit") {
  const Bench bench;
  CHECK(bench.copy(3, 0) == ZE_RESULT_ERROR_INVALID_ARGUMENT);
  CHECK(bench.copy(0, 0) == ZE_RESULT_ERROR_OVERLAPPING_REGIONS);
  const ze_device_mem_alloc_desc_t plain{ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC};
  void* large = nullptr;
  CHECK(zeMemAllocDevice(bench.context, &plain, u64{5} << 30, 0, bench.device, &large) ==
        ZE_RESULT_ERROR_UNSUPPORTED_SIZE);

  bench.copy(1, 0, bench.event);
  CHECK(zeMemFree(bench.context, bench.words) == ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE);
  CHECK(zeEventHostReset(bench.event) == ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE);
  CHECK(zeCommandListDestroy(bench.list) == ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE);
  CHECK(zeEventPoolDestroy(bench.pool) == ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE);
  bench.after_wait();
  CHECK(bench.copy(1, 0, bench.event) == ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT);

  CHECK(zeCommandListDestroy(bench.list) == ZE_RESULT_SUCCESS);
  CHECK(bench.copy(1, 0) == ZE_RESULT_ERROR_INVALID_NULL_HANDLE);
  CHECK(zeMemFree(bench.context, bench.words) == ZE_RESULT_SUCCESS);
  CHECK(zeMemFree(bench.context, bench.words) == ZE_RESULT_ERROR_INVALID_ARGUMENT);
}

TEST_CASE("Intel's subgroups are planes, though its driver lists no such extension") {
  CHECK(open_test_driver().info().capabilities.plane_dim == 16);
}

void count_up(Slice<u32> x) { x[0] += 1; }

TEST_CASE("a full device is an error that passes") {
  const Device device = open_test_driver();
  const u64 most = device.info().memory_bytes / 4 * 3;
  {
    const Buffer<u8> kept = device.alloc<u8>(most);
    check_error(ErrorCode::out_of_memory, {"out of memory"}, [&] { device.alloc<u8>(most); });
  }
  CHECK(device.alloc<u8>(most).size() == most);
}

TEST_CASE("a lost device is an error, and a new opening works") {
  {
    std::optional<Switch> lost;
    const Device device = open_test_driver();
    const Buffer<u32> x = device.zeros<u32>(1);
    device.launch<count_up>(units(1), x);
    lost.emplace("CUBIST_TEST_DRIVER_LOST");
    check_error(ErrorCode::device_lost, {"lost"}, [&] { device.wait(); });
    check_error(ErrorCode::device_lost, {"lost"}, [&] { x.read(); });
  }
  CHECK(open_test_driver().upload<u32>({7}).read() == std::vector<u32>{7});
}

TEST_CASE("a failed build shows the driver's log") {
  const Device device = open_test_driver();
  const Buffer<u32> x = device.zeros<u32>(1);
  {
    const Switch broken("CUBIST_TEST_DRIVER_NO_BUILD");
    check_error(ErrorCode::plugin_failure, {"count_up", "the compiler is switched off"},
                [&] { device.launch<count_up>(units(1), x); });
  }
  device.launch<count_up>(units(1), x);
  CHECK(x.read() == std::vector<u32>{1});
}

}  // namespace
}  // namespace cubist
