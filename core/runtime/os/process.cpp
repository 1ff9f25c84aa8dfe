#include "runtime/os/process.hpp"

#include <link.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>

namespace cubist::runtime {

i64 process_id() { return getpid(); }
i64 thread_id() { return syscall(SYS_gettid); }

std::optional<std::string> environment(const char* name) {
  const char* value = std::getenv(name);
  if (value == nullptr || *value == '\0') return std::nullopt;
  return value;
}

bool is_mapped(std::uintptr_t address) {
  const auto page_bytes = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
  unsigned char is_resident = 0;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): it is only asked whether the page is mapped
  return mincore(reinterpret_cast<void*>(address - address % page_bytes), 1, &is_resident) == 0;
}

u64 library_unload_count() {
  const auto read_count = [](dl_phdr_info* info, std::size_t /*size*/, void* count) {
    *static_cast<u64*>(count) = info->dlpi_subs;
    return 1;
  };
  u64 count = 0;
  dl_iterate_phdr(read_count, &count);
  return count;
}

}  // namespace cubist::runtime
