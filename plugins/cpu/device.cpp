#include "device.hpp"

#include <cubist/sdk/memory_ledger.hpp>

#include <sys/mman.h>

#include <cstdlib>
#include <fstream>

namespace cubist::cpu {

namespace {

/// With small pages, a streaming kernel spends much of its time on the page table.
constexpr std::size_t huge_page = std::size_t{2} << 20;

}  // namespace

std::byte* allocate_memory(std::uint64_t bytes, std::size_t alignment) {
  const bool is_huge = bytes >= huge_page;
  void* start = nullptr;
  if (posix_memalign(&start, is_huge ? huge_page : alignment, bytes) != 0) {
    throw sdk::Failure(CUBIST_OUT_OF_MEMORY, "the system has no more memory to give");
  }
  std::unique_ptr<std::byte, FreeMemory> memory(static_cast<std::byte*>(start));
  sdk::MemoryLedger::of_process().add(start, bytes);
  if (is_huge) madvise(start, bytes, MADV_HUGEPAGE);
  return memory.release();
}

void FreeMemory::operator()(std::byte* memory) const {
  const std::uint64_t bytes = sdk::MemoryLedger::of_process().remove(memory);
  // The C library may keep the pages, which the system would then count as used.
  if (bytes >= huge_page) madvise(memory, bytes / huge_page * huge_page, MADV_DONTNEED);
  std::free(memory);
}

std::uint64_t last_cache_bytes() {
  // sysconf would give the sum over a socket's separate caches.
  for (const char* level : {"index3", "index2"}) {
    const auto kibibytes = sdk::HostLimits::number_in(
        std::string("/sys/devices/system/cpu/cpu0/cache/") + level + "/size");
    if (kibibytes) return *kibibytes << 10;
  }
  return UINT64_MAX;
}

std::string processor_name() {
  std::ifstream description("/proc/cpuinfo");
  for (std::string line; std::getline(description, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "CPU";
}

}  // namespace cubist::cpu
