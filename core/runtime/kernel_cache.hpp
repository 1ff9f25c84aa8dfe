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
  std::string name;
  lang::NarrowForms narrow_forms;
  /// In the device's log, if it has messages.
  std::optional<u64> first_message;
};

/// A device's loaded kernels. Each is compiled once, however many threads ask for it, and without
/// holding up the launches of others.
class KernelCache {
 public:
  static constexpr std::size_t most_specialisations = 64;

  class Entry {
   public:
    template <class Compile>
    const CompiledKernel& get(const Compile& compile) {
      if (!is_ready()) {
        const std::scoped_lock lock(mutex_);
        if (!is_ready_) kernel_ = compile();
        is_ready_ = true;
      }
      return kernel_;
    }

    bool is_ready() const { return is_ready_.load(std::memory_order_acquire); }

    /// It was compiled ahead for any buffers, and stands in for the kernels that assume more.
    std::atomic<bool> is_general = false;

   private:
    friend class KernelCache;
    bool has(const KernelKey& key) const;

    std::vector<u64> words_;
    std::vector<std::shared_ptr<const void>> structs_;
    std::mutex mutex_;
    std::atomic<bool> is_ready_ = false;
    CompiledKernel kernel_;
  };

  Entry& entry_for(const KernelKey& key);
  const CompiledKernel* find_general(const KernelKey& key);

  /// Counts a compile. Just as a kernel passes the most, gives the part of its keys that varies
  /// most: a word, or counting on from the last word, a struct.
  std::optional<std::size_t> note_specialisation(const KernelKey& key);

 private:
  /// With the mutex held.
  Entry* find(u64 hash, const KernelKey& key);

  /// By the low bits of their hashes, so that most launches take no lock. Entries never go away.
  std::array<std::atomic<Entry*>, 256> recent_{};
  std::mutex mutex_;
  std::unordered_multimap<u64, std::unique_ptr<Entry>> entries_;
  /// By the first word, which names the kernel.
  std::unordered_map<u64, std::size_t> compile_counts_;
};

}  // namespace cubist::runtime
