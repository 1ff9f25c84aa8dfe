// A Level Zero driver for tests, which runs kernels on Intel's OpenCL for CPUs. It is as strict as
// the specification allows: work runs as late as it may, and backwards where nothing orders it.
//
// A call that breaks a rule ends the process, since the result of a release is seldom looked at.
// These variables are for testing the tests:
//   CUBIST_TEST_DRIVER_RETURNS   such a call returns its error instead
//   CUBIST_TEST_DRIVER_LOST      the device is lost while this is set
//   CUBIST_TEST_DRIVER_NO_BUILD  no module builds while this is set
#pragma once

#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <level_zero/ze_ddi.h>

#include <array>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

namespace cubist::test_driver {

// The limits of a small GPU.
inline constexpr std::uint64_t memory_bytes = std::uint64_t{8} << 30;
inline constexpr std::uint64_t max_plain_allocation = (std::uint64_t{4} << 30) - 8192;
inline constexpr std::uint32_t max_group_size = 1024;
inline constexpr std::uint32_t max_group_count = 65535;
inline constexpr std::uint32_t max_shared_bytes = 32 << 10;
inline constexpr std::uint32_t max_argument_bytes = 2048;
inline constexpr std::uint32_t spirv_minor = 3;
inline constexpr std::uint32_t timestamp_bits = 36;
inline constexpr std::uint64_t tick_nanoseconds = 8;
/// The first group of queues only copies.
inline constexpr std::uint32_t compute_group = 1;

/// Thrown to end a call. With a rule, it is the caller's fault.
struct Refusal {
  ze_result_t result;
  const char* rule = nullptr;
};

inline void require(bool holds, ze_result_t result, const char* rule) {
  if (!holds) throw Refusal{result, rule};
}

template <class Description>
void require_type(const Description* description, ze_structure_type_t type) {
  require(description != nullptr, ZE_RESULT_ERROR_INVALID_NULL_POINTER, "a struct is missing");
  require(description->stype == type, ZE_RESULT_ERROR_INVALID_ARGUMENT,
          "a struct's stype is wrong");
}

/// Throws if the device is lost.
void require_device();
bool is_lost();

/// What a handle names. Whatever depends on an object holds it, and it cannot be destroyed then.
struct Object {
  virtual ~Object() = default;
};

struct Context : Object {};

struct Allocation {
  ~Allocation();

  std::shared_ptr<Context> context;
  std::byte* start;
  std::size_t bytes;
  bool is_on_host;
};

struct Module : Object {
  ~Module() override;

  std::shared_ptr<Context> context;
  cl_program program = nullptr;
  bool has_long_offsets = false;
};

struct Kernel : Object {
  ~Kernel() override;

  std::shared_ptr<Module> module;
  cl_kernel handle = nullptr;
  std::array<std::size_t, 3> group_size{};
  ze_kernel_indirect_access_flags_t indirect_access = 0;
  /// All are passed by value.
  std::vector<std::string> arguments;
};

/// Never destroyed, and guarded by its mutex.
struct State {
  std::mutex mutex;
  cl_device_id device = nullptr;
  cl_context context = nullptr;
  cl_command_queue queue = nullptr;
  /// A handle is a number that is never used again.
  std::uintptr_t last_handle = 0x1000;
  std::map<const void*, std::shared_ptr<Object>> objects;
  /// By their ends.
  std::map<const std::byte*, std::shared_ptr<Allocation>> allocations;
};

State& state();

void require_own(ze_driver_handle_t driver);
void require_own(ze_device_handle_t device);

/// The allocation that holds an address, or null.
std::shared_ptr<Allocation> allocation_at(const void* address);

template <class Handle>
void publish(std::shared_ptr<Object> object, Handle* handle) {
  require(handle != nullptr, ZE_RESULT_ERROR_INVALID_NULL_POINTER,
          "there is no place for a handle");
  *handle = reinterpret_cast<Handle>(state().last_handle += 16);
  state().objects[*handle] = std::move(object);
}

template <class Kind>
std::shared_ptr<Kind> find(const void* handle) {
  const auto entry = state().objects.find(handle);
  const auto found =
      entry == state().objects.end() ? nullptr : std::dynamic_pointer_cast<Kind>(entry->second);
  require(found != nullptr, ZE_RESULT_ERROR_INVALID_NULL_HANDLE,
          "a handle is dead, or of another kind");
  return found;
}

template <class Kind, class Handle>
void destroy(Handle handle) {
  const bool is_unused = find<Kind>(handle).use_count() == 2;
  require(is_unused || is_lost(), ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE,
          "an object is destroyed while another, or unfinished work, uses it");
  state().objects.erase(handle);
}

/// Answers a call that is asked first for the count, and then for the items.
template <class Item, class Fill>
void enumerate(std::uint32_t all, std::uint32_t* count, Item* items, const Fill& fill) {
  const bool wants_items = *count != 0 && items != nullptr;
  if (*count == 0 || *count > all) *count = all;
  for (std::uint32_t i = 0; wants_items && i < *count; ++i) fill(items[i], i);
}

/// Runs a call under the lock. No other thread may be in a call on `exclusive` meanwhile.
ze_result_t run_call(const void* exclusive, const std::function<void()>& body);

/// A function as a table wants it.
template <auto function, class... Arguments>
ze_result_t entry(Arguments... arguments) {
  return run_call(nullptr, [&] { function(arguments...); });
}

/// The same, where the specification forbids simultaneous calls on the first handle.
template <auto function, class Handle, class... Arguments>
ze_result_t exclusive_entry(Handle handle, Arguments... arguments) {
  return run_call(handle, [&] { function(handle, arguments...); });
}

}  // namespace cubist::test_driver
