#pragma once

#include "lang/signature.hpp"

#include <cubist/abi/plugin.h>
#include <cubist/runtime/call.hpp>

#include <atomic>
#include <mutex>
#include <unordered_map>

namespace cubist::runtime {

struct StructValue {
  const void* value;
  const detail::KeyType* type;
};

/// All that a traced kernel depends on. Structs can be compared, but not hashed.
struct KernelKey {
  std::span<const u64> words;
  std::span<const StructValue> structs;
};

struct CompiledKernel {
  cubist_program* program = nullptr;
  lang::NarrowForms narrow_forms;
  /// In the device's log, if it has messages.
  std::optional<u64> first_message;
};

/// A device's loaded kernels. Each is compiled once, however many threads ask for it, and without
/// holding up the launches of others.
class KernelCache {
 public:
  template <class Compile>
  const CompiledKernel& get(const KernelKey& key, const Compile& compile) {
    Entry& entry = entry_for(key);
    if (!entry.is_ready.load(std::memory_order_acquire)) {
      const std::scoped_lock lock(entry.mutex);
      if (!entry.is_ready) entry.kernel = compile();
      entry.is_ready = true;
    }
    return entry.kernel;
  }

  std::vector<cubist_program*> programs() const;

 private:
  struct Entry {
    std::vector<u64> words;
    std::vector<std::shared_ptr<const void>> structs;
    std::mutex mutex;
    std::atomic<bool> is_ready = false;
    CompiledKernel kernel;

    bool has(const KernelKey& key) const;
  };

  Entry& entry_for(const KernelKey& key);
  Entry& find_or_add(u64 hash, const KernelKey& key);

  /// By the low bits of their hashes, so that most launches take no lock. Entries never go away.
  std::array<std::atomic<Entry*>, 256> recent_{};
  std::mutex mutex_;
  std::unordered_multimap<u64, std::unique_ptr<Entry>> entries_;
};

}  // namespace cubist::runtime
