#include "runtime/cache/kernel_cache.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace cubist::runtime {

std::size_t KernelCache::Hash::operator()(KernelKey key) const noexcept {
  return XXH3_64bits(key.data(), key.size_bytes());
}

KernelCache::Found KernelCache::find(KernelKey key) {
  const std::scoped_lock lock(lock_);
  if (entries_.empty() || !Equal()(entries_.front().key, key)) {
    const auto found = by_key_.find(key);
    if (found == by_key_.end()) return {};
    entries_.splice(entries_.begin(), entries_, found->second);
  }
  Found& found = entries_.front().found;
  ++found.uses;
  return found;
}

void KernelCache::keep(KernelKey key, Found found) {
  // What goes is released after the lock, since that calls the plugin.
  std::list<Entry> changed{{{key.begin(), key.end()}, std::move(found)}};
  const std::scoped_lock lock(lock_);
  entries_.splice(entries_.begin(), changed);
  const auto drop = [&](std::list<Entry>::iterator entry) {
    by_key_.erase(entry->key);
    changed.splice(changed.end(), entries_, entry);
  };
  if (const auto old = by_key_.find(key); old != by_key_.end()) drop(old->second);
  by_key_.emplace(entries_.front().key, entries_.begin());
  if (entries_.size() > capacity_) drop(std::prev(entries_.end()));
}

void KernelCache::clear() {
  by_key_.clear();
  entries_.clear();
}

std::optional<std::size_t> KernelCache::note_specialisation(KernelKey key) {
  const std::scoped_lock lock(lock_);
  if (++key_counts_[key[0]] != most_specialisations + 1) return std::nullopt;
  // How many of the others differ from this one in each word.
  std::vector<std::size_t> changes(key.size());
  for (const Entry& other : entries_) {
    for (std::size_t i = 0; other.key[0] == key[0] && i < key.size(); ++i) {
      if (i >= other.key.size() || other.key[i] != key[i]) ++changes[i];
    }
  }
  return std::ranges::max_element(changes) - changes.begin();
}

}  // namespace cubist::runtime
