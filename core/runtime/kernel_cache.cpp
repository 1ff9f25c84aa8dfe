#include "runtime/kernel_cache.hpp"

#include <algorithm>

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace cubist::runtime {

namespace {

u64 hash_of(const KernelKey& key) { return XXH3_64bits(key.words.data(), key.words.size_bytes()); }

}  // namespace

// The words name the kernel, so equal words mean structs of equal types.
bool KernelCache::Entry::has(const KernelKey& key) const {
  return std::ranges::equal(words_, key.words, std::equal_to()) &&
         std::ranges::equal(key.structs, structs_, [](const StructValue& given, const auto& kept) {
           return given.type->equal(given.value, kept.get());
         });
}

KernelCache::Entry& KernelCache::entry_for(const KernelKey& key) {
  const u64 hash = hash_of(key);
  std::atomic<Entry*>& recent = recent_[hash % recent_.size()];
  Entry* entry = recent.load(std::memory_order_acquire);
  if (entry != nullptr && entry->has(key)) return *entry;

  const std::scoped_lock lock(mutex_);
  entry = find(hash, key);
  if (entry == nullptr) {
    auto made = std::make_unique<Entry>();
    made->words_.assign(key.words.begin(), key.words.end());
    for (const auto& [value, type] : key.structs) made->structs_.push_back(type->copy(value));
    entry = entries_.emplace(hash, std::move(made))->second.get();
  }
  recent.store(entry, std::memory_order_release);
  return *entry;
}

KernelCache::Entry* KernelCache::find(u64 hash, const KernelKey& key) {
  for (auto [found, end] = entries_.equal_range(hash); found != end; ++found) {
    if (found->second->has(key)) return found->second.get();
  }
  return nullptr;
}

const CompiledKernel* KernelCache::find_general(const KernelKey& key) {
  const std::scoped_lock lock(mutex_);
  const Entry* entry = find(hash_of(key), key);
  return entry != nullptr && entry->is_general && entry->is_ready() ? &entry->kernel_ : nullptr;
}

std::optional<std::size_t> KernelCache::note_specialisation(const KernelKey& key) {
  const std::scoped_lock lock(mutex_);
  if (++compile_counts_[key.words[0]] != most_specialisations + 1) return std::nullopt;
  // How many of the others differ from this one in each part.
  std::vector<std::size_t> changes(key.words.size() + key.structs.size());
  for (const auto& [hash, other] : entries_) {
    if (other->words_[0] != key.words[0]) continue;
    for (std::size_t i = 0; i < key.words.size(); ++i) {
      if (i >= other->words_.size() || other->words_[i] != key.words[i]) ++changes[i];
    }
    if (!std::ranges::equal(other->words_, key.words)) continue;
    for (std::size_t i = 0; i < key.structs.size(); ++i) {
      const auto [value, type] = key.structs[i];
      if (!type->equal(value, other->structs_[i].get())) ++changes[key.words.size() + i];
    }
  }
  return std::ranges::max_element(changes) - changes.begin();
}

}  // namespace cubist::runtime
