// Keeps freed memory for the next allocation. A block is reused at once, since the work that takes
// it is ordered after the work that had it, as for any buffer.
#pragma once

#include "runtime/queues.hpp"

#include <list>

namespace cubist::runtime {

struct Slab;

/// A piece of device memory.
struct Block {
  cubist_memory* handle = nullptr;
  /// In the handle's memory.
  u64 offset = 0;
  u64 address = 0;
  u64 bytes = 0;
  Usage usage{};

  Slab* slab = nullptr;
  Block* next_free = nullptr;
};

/// One allocation of the plugin's, cut into blocks of one size.
struct Slab {
  std::vector<Block> blocks;
  u32 size_class = 0;
  u32 taken = 0;
};

class MemoryPool {
 public:
  struct Options {
    decltype(Calls::allocate) allocate;
    std::optional<u64> limit;
    /// False for a checker, which must see where each allocation starts and ends.
    bool keeps_blocks;
  };

  MemoryPool(OpenDevice& device, Options options) : device_(device), options_(std::move(options)) {}
  /// The device's work has ended.
  ~MemoryPool();
  MemoryPool(const MemoryPool&) = delete;
  MemoryPool& operator=(const MemoryPool&) = delete;

  Block& take(u64 bytes);
  void give_back(Block& block) noexcept;
  /// Waits for the work, and frees what no buffer uses.
  void trim();
  MemoryUsage usage();

 private:
  /// It is held for a few instructions, and a mutex would double the cost of an allocation.
  class SpinLock {
   public:
    void lock();
    void unlock() { is_held_.store(false, std::memory_order_release); }

   private:
    std::atomic<bool> is_held_ = false;
  };

  Block* take_free(u32 size_class);
  Block& grow(u64 bytes);
  /// Null if there is no room, and then `cause` says why.
  Block* add_slab(u64 block_bytes, u64 count, std::string& cause);

  OpenDevice& device_;
  const Options options_;

  SpinLock lock_;
  std::array<Block*, 512> free_{};
  MemoryUsage usage_;

  /// For growing and trimming.
  std::mutex slabs_mutex_;
  std::list<Slab> slabs_;
};

}  // namespace cubist::runtime
