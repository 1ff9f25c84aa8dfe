#include "runtime/kernel_cache.hpp"

#include <algorithm>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace cubist::runtime {

// The words name the kernel, so equal words mean structs of equal types.
bool KernelCache::Entry::has(const KernelKey& key) const {
  return std::ranges::equal(words, key.words, std::equal_to()) &&
         std::ranges::equal(key.structs, structs, [](const StructValue& given, const auto& kept) {
           return given.type->equal(given.value, kept.get());
         });
}

KernelCache::Entry& KernelCache::entry_for(const KernelKey& key) {
  const u64 hash = XXH3_64bits(key.words.data(), key.words.size_bytes());
  std::atomic<Entry*>& recent = recent_[hash % recent_.size()];
  Entry* entry = recent.load(std::memory_order_acquire);
  if (entry == nullptr || !entry->has(key)) {
    entry = &find_or_add(hash, key);
    recent.store(entry, std::memory_order_release);
  }
  return *entry;
}

KernelCache::Entry& KernelCache::find_or_add(u64 hash, const KernelKey& key) {
  const std::scoped_lock lock(mutex_);
  for (auto [found, end] = entries_.equal_range(hash); found != end; ++found) {
    if (found->second->has(key)) return *found->second;
  }
  auto entry = std::make_unique<Entry>();
  entry->words.assign(key.words.begin(), key.words.end());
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
