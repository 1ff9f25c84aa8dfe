#include "device.hpp"

#include <cubist/sdk/guard.hpp>

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>

namespace cubist::cpu {

std::byte* allocate_memory(std::uint64_t bytes, std::size_t alignment) {
  // With small pages, a streaming kernel spends much of its time on the page table.
  constexpr std::size_t huge_page = std::size_t{2} << 20;
  const bool is_huge = bytes >= huge_page;
  void* memory = nullptr;
  if (posix_memalign(&memory, is_huge ? huge_page : alignment, bytes) != 0) {
    throw sdk::Failure(CUBIST_OUT_OF_MEMORY, "the system has no more memory to give");
  }
  if (is_huge) madvise(memory, bytes, MADV_HUGEPAGE);
  return static_cast<std::byte*>(memory);
}

void FreeMemory::operator()(std::byte* memory) const { std::free(memory); }

std::uint64_t physical_memory() {
  return static_cast<std::uint64_t>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGE_SIZE));
}

std::uint64_t last_cache_bytes() {
  // sysconf would give the sum over a socket's separate caches.
  for (const char* level : {"index3", "index2"}) {
    std::ifstream size(std::string("/sys/devices/system/cpu/cpu0/cache/") + level + "/size");
    if (std::uint64_t kibibytes = 0; size >> kibibytes) return kibibytes << 10;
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
