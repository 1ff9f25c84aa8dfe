#pragma once

#include "ir/interface.hpp"
#include "runtime/os/spin_lock.hpp"

#include <cubist/abi/plugin.h>

#include <algorithm>
#include <bitset>
#include <list>
#include <memory>
#include <mutex>
#include <unordered_map>

namespace cubist::runtime {

/// All that a launch tells the tracer. Its first word names the kernel.
using KernelKey = std::span<const u64>;

struct CompiledKernel {
  std::string name;
  /// Of its IR.
  std::string digest;
  ir::NarrowForms narrow_forms;
  std::vector<ir::Message> messages;
  bool prints = false;
  /// See `schedule::is_persistent`.
  bool is_persistent = false;
  /// The size of a slot for any of its assertions; 0 if it has none.
  u32 failure_words = 0;
  /// For each 8 bytes of the argument block, whether they are the address of a buffer that it may
  /// read.
  std::bitset<ir::max_block_bytes / 8 + sizeof(ir::LogArguments) / 8> read_addresses;
  /// Kernels with the same IR share it.
  std::shared_ptr<cubist_program> program;

  bool reads(u32 address_offset) const { return read_addresses[address_offset / 8]; }
};

/// The kernels that a device has used most lately.
class KernelCache {
 public:
  static constexpr std::size_t most_specialisations = 64;

  struct Found {
    /// Null if there is none.
    std::shared_ptr<const CompiledKernel> kernel;
    /// How often it has been found or kept.
    u64 uses = 0;
    /// Its trace has been seen to change under one key, or is likely to.
    bool is_unsteady = false;
    /// It was compiled ahead for any buffers, and stands in for the kernels that assume more.
    bool is_general = false;
  };

  explicit KernelCache(u64 capacity) : capacity_(capacity) {}

  Found find(KernelKey key);
  void keep(KernelKey key, Found found);
  void clear();

  /// Counts a new key. Just as a kernel passes the most, gives the word that varies most.
  std::optional<std::size_t> note_specialisation(KernelKey key);

 private:
  struct Entry {
    std::vector<u64> key;
    Found found;
  };
  struct Hash {
    std::size_t operator()(KernelKey key) const noexcept;
  };
  struct Equal {
    bool operator()(KernelKey a, KernelKey b) const { return std::ranges::equal(a, b); }
  };

  const u64 capacity_;
  SpinLock lock_;
  /// The latest first.
  std::list<Entry> entries_;
  std::unordered_map<KernelKey, std::list<Entry>::iterator, Hash, Equal> by_key_;
  /// By the first word of their keys.
  std::unordered_map<u64, std::size_t> key_counts_;
};

}  // namespace cubist::runtime
