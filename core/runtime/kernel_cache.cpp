#include "runtime/kernel_cache.hpp"

#include <algorithm>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace cubist::runtime {

// The bytes name the kernel, so equal bytes mean structs of equal types.
bool KernelCache::Entry::has(const KernelKey& key) const {
  return bytes == key.bytes &&
         std::ranges::equal(key.structs, structs, [](const StructValue& given, const auto& kept) {
           return given.type->equal(given.value, kept.get());
         });
}

KernelCache::Entry& KernelCache::entry_for(const KernelKey& key) {
  const u64 hash = XXH3_64bits(key.bytes.data(), key.bytes.size());
  const std::scoped_lock lock(mutex_);
  for (auto [found, end] = entries_.equal_range(hash); found != end; ++found) {
    if (found->second->has(key)) return *found->second;
  }
  auto entry = std::make_unique<Entry>();
  entry->bytes = key.bytes;
  for (const auto& [value, type] : key.structs) entry->structs.push_back(type->copy(value));
  return *entries_.emplace(hash, std::move(entry))->second;
}

std::vector<cubist_program*> KernelCache::programs() const {
  std::vector<cubist_program*> programs;
  for (const auto& [hash, entry] : entries_) {
    if (entry->is_ready) programs.push_back(entry->kernel.program);
  }
  return programs;
}

}  // namespace cubist::runtime
