// Allocations are plain pages, which a kernel on a CPU can reach.
#include "driver.hpp"

#include <sys/mman.h>

#include <bit>
#include <cstring>

namespace cubist::test_driver {

Allocation::~Allocation() { munmap(start, bytes); }

std::shared_ptr<Allocation> allocation_at(const void* address) {
  const auto* byte = static_cast<const std::byte*>(address);
  const auto next = state().allocations.upper_bound(byte);
  return next != state().allocations.end() && next->second->start <= byte ? next->second : nullptr;
}

namespace {

void allocate(ze_context_handle_t context, const void* extension, std::size_t bytes,
              std::size_t alignment, bool is_on_host, void** result) {
  const auto* relaxed = static_cast<const ze_relaxed_allocation_limits_exp_desc_t*>(extension);
  if (relaxed != nullptr)
    require_type(relaxed, ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC);
  const bool is_relaxed =
      relaxed != nullptr && (relaxed->flags & ZE_RELAXED_ALLOCATION_LIMITS_EXP_FLAG_MAX_SIZE) != 0;
  require(bytes != 0 && (bytes <= max_plain_allocation || is_relaxed),
          ZE_RESULT_ERROR_UNSUPPORTED_SIZE, "an allocation is empty, or past the limit");
  require(alignment == 0 || (std::has_single_bit(alignment) && alignment <= 4096),
          ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT, "an alignment is not supported");
  std::shared_ptr<Context> owner = find<Context>(context);
  require_device();

  std::uint64_t left = memory_bytes;
  for (const auto& [end, other] : state().allocations) left -= other->is_on_host ? 0 : other->bytes;
  void* start = bytes > left && !is_on_host
                    ? MAP_FAILED
                    : mmap(nullptr, bytes, PROT_READ | PROT_WRITE,
                           MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (start == MAP_FAILED) throw Refusal{ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY};
  std::memset(start, 0xcd, std::min<std::size_t>(bytes, 1 << 16));  // fresh memory holds anything
  auto* first = static_cast<std::byte*>(start);
  state().allocations[first + bytes].reset(
      new Allocation{std::move(owner), first, bytes, is_on_host});
  *result = start;
}

void allocate_on_device(ze_context_handle_t context, const ze_device_mem_alloc_desc_t* description,
                        std::size_t bytes, std::size_t alignment, ze_device_handle_t device,
                        void** result) {
  require_own(device);
  require_type(description, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
  allocate(context, description->pNext, bytes, alignment, false, result);
}

void allocate_on_host(ze_context_handle_t context, const ze_host_mem_alloc_desc_t* description,
                      std::size_t bytes, std::size_t alignment, void** result) {
  require_type(description, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC);
  allocate(context, description->pNext, bytes, alignment, true, result);
}

void release(ze_context_handle_t context, void* start) {
  const std::shared_ptr<Allocation> found = allocation_at(start);
  require(found && found->start == start && found->context == find<Context>(context),
          ZE_RESULT_ERROR_INVALID_ARGUMENT, "what is freed is no allocation of this context");
  require(found.use_count() == 2 || is_lost(), ZE_RESULT_ERROR_HANDLE_OBJECT_IN_USE,
          "memory is freed while unfinished work uses it");
  state().allocations.erase(found->start + found->bytes);
}

}  // namespace
}  // namespace cubist::test_driver

ze_result_t zeGetMemProcAddrTable(ze_api_version_t /*version*/, ze_mem_dditable_t* table) {
  using namespace cubist::test_driver;
  table->pfnAllocDevice = entry<allocate_on_device>;
  table->pfnAllocHost = entry<allocate_on_host>;
  table->pfnFree = entry<release>;
  return ZE_RESULT_SUCCESS;
}
