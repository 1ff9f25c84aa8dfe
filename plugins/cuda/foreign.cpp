#include "foreign.hpp"

#include <cubist/sdk/guard.hpp>

#include <fmt/format.h>

#include <array>
#include <map>
#include <mutex>

namespace cubist::cuda {
namespace {

/// What the driver knows of an address.
struct Attributes {
  explicit Attributes(CUdeviceptr address) {
    std::array names{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                     CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
    std::array<void*, 3> values{&type, &is_managed, &ordinal};
    check(driver().cuPointerGetAttributes(names.size(), names.data(), values.data(), address));
  }

  unsigned type = 0, is_managed = 0;
  int ordinal = 0;
};

/// The driver pins a byte only once, so all who wrap it share that.
class Registrations {
 public:
  /// Null if others have pinned it.
  std::shared_ptr<void> hold(char* first, std::uint64_t bytes) {
    const std::scoped_lock lock(mutex_);
    auto entry = entries_.lower_bound(first + bytes);
    if (entry != entries_.begin() && std::prev(entry)->second.end > first) {
      --entry;
      if (entry->first > first || entry->second.end < first + bytes) {
        throw sdk::Failure(CUBIST_UNSUPPORTED,
                           "a part of it is wrapped already; wrap the whole once, and take slices");
      }
    } else if (Attributes(reinterpret_cast<CUdeviceptr>(first)).type == CU_MEMORYTYPE_HOST) {
      return nullptr;
    } else {
      check(driver().cuMemHostRegister_v2(
                first, bytes, CU_MEMHOSTREGISTER_DEVICEMAP | CU_MEMHOSTREGISTER_PORTABLE),
            "the memory must be writable");
      entry = entries_.emplace(first, Entry{first + bytes}).first;
    }
    ++entry->second.holders;
    return {entry->first, [this](char* start) { release(start); }};
  }

 private:
  struct Entry {
    char* end;
    std::uint64_t holders = 0;
  };

  void release(char* first) {
    const std::scoped_lock lock(mutex_);
    const auto entry = entries_.find(first);
    if (--entry->second.holders != 0) return;
    driver().cuMemHostUnregister(first);
    entries_.erase(entry);
  }

  std::mutex mutex_;
  std::map<char*, Entry> entries_;
};

}  // namespace

cubist_memory wrap(const Context& context, void* pointer, std::uint64_t bytes, bool is_on_host) {
  const Context::Scope scope(context);
  cubist_memory memory{cubist_memory::Kind::foreign, reinterpret_cast<CUdeviceptr>(pointer)};
  const Attributes known(memory.address);
  if (known.is_managed != 0) return memory;
  if (known.type == CU_MEMORYTYPE_DEVICE) {
    if (!is_on_host && known.ordinal == context.device()) return memory;
    throw sdk::Failure(
        CUBIST_UNSUPPORTED,
        fmt::format("it is memory of cuda:{}; wrap it there, as Pointer::device", known.ordinal));
  }
  if (known.type != CU_MEMORYTYPE_HOST && !is_on_host) {
    throw sdk::Failure(CUBIST_UNSUPPORTED,
                       "CUDA does not know it; wrap host memory as Pointer::host");
  }
  static auto* const registrations = new Registrations;
  memory.registration = registrations->hold(static_cast<char*>(pointer), bytes);
  memory.on_host = pointer;
  check(driver().cuMemHostGetDevicePointer_v2(&memory.address, pointer, 0));
  return memory;
}

}  // namespace cubist::cuda
