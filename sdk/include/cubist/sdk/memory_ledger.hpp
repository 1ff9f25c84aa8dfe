// For a device whose memory is the host's. The system promises any amount, and kills the process
// when too much of it is touched. So allocations count in full from the start.
#pragma once

#include <cubist/sdk/guard.hpp>
#include <cubist/sdk/host_limits.hpp>

#include <sys/mman.h>
#include <sys/sysinfo.h>

#include <array>
#include <map>
#include <mutex>

namespace cubist::sdk {

class MemoryLedger {
 public:
  explicit MemoryLedger(HostLimits limits) : limits_(std::move(limits)) {}

  static MemoryLedger& of_process() {
    static auto* const never_destroyed = new MemoryLedger(HostLimits());
    return *never_destroyed;
  }

  /// Counts a new allocation, or throws CUBIST_OUT_OF_MEMORY if there is no room to use it.
  void add(void* start, std::uint64_t bytes) {
    const std::scoped_lock lock(mutex_);
    if (unchecked_bytes_ + bytes < most_unchecked_bytes) {
      unchecked_bytes_ += bytes;
    } else {
      require_room(bytes);
      unchecked_bytes_ = 0;
    }
    allocations_.emplace(start, bytes);
    held_bytes_ += bytes;
  }

  /// Gives its size, or 0 if it was not counted.
  std::uint64_t remove(void* start) {
    const std::scoped_lock lock(mutex_);
    const auto found = allocations_.extract(start);
    const std::uint64_t bytes = found ? found.mapped() : 0;
    held_bytes_ -= bytes;
    return bytes;
  }

 private:
  /// A check reads several files.
  static constexpr std::uint64_t most_unchecked_bytes = 1 << 20;
  /// For the rest of the program, and for the compiler.
  static constexpr std::uint64_t spare_bytes = 32 << 20;

  void require_room(std::uint64_t bytes) const {
    struct sysinfo system{};
    sysinfo(&system);
    if (held_bytes_ + bytes >
        (std::uint64_t{system.totalram} + system.totalswap) * system.mem_unit) {
      throw Failure(CUBIST_OUT_OF_MEMORY, "the system has no more memory; release some buffers");
    }
    const auto fits_beside = [&](std::uint64_t promised) {
      const std::uint64_t page_tables = (promised + bytes) / 256;
      return limits_.has_room_for(promised + bytes + page_tables + spare_bytes);
    };
    if (fits_beside(held_bytes_) || fits_beside(untouched_bytes())) return;
    throw Failure(CUBIST_OUT_OF_MEMORY,
                  "the process's control group has no more memory; release some buffers, or raise "
                  "the container's limit");
  }

  /// What the control group does not count yet.
  std::uint64_t untouched_bytes() const {
    const auto page = static_cast<std::uintptr_t>(sysconf(_SC_PAGE_SIZE));
    std::array<unsigned char, 4096> states{};
    std::uint64_t untouched = 0;
    for (const auto& [start, bytes] : allocations_) {
      const auto first = reinterpret_cast<std::uintptr_t>(start);
      const std::uintptr_t end = (first + bytes) / page;
      for (std::uintptr_t at = (first + page - 1) / page; at < end; at += states.size()) {
        const std::size_t count = std::min<std::size_t>(end - at, states.size());
        if (mincore(reinterpret_cast<void*>(at * page), count * page, states.data()) != 0) {
          states.fill(0);
        }
        for (std::size_t i = 0; i < count; ++i) untouched += (states[i] & 1) != 0 ? 0 : page;
      }
    }
    return untouched;
  }

  const HostLimits limits_;
  std::mutex mutex_;
  std::map<void*, std::uint64_t> allocations_;
  std::uint64_t held_bytes_ = 0;
  std::uint64_t unchecked_bytes_ = 0;
};

}  // namespace cubist::sdk
