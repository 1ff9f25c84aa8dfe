// Keeps freed memory for the next allocation. A block is reused at once, since the work that takes
// it is ordered after the work that had it, as for any buffer.
#pragma once

#include "runtime/os/spin_lock.hpp"
#include "runtime/queues/queue_set.hpp"

#include <chrono>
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
  /// The first queue's last ticket, when the block's last buffer went.
  u64 given_back_at = 0;

  Slab* slab = nullptr;
  Block* next_free = nullptr;
};

/// One allocation of the plugin's, cut into blocks of one size.
struct Slab {
  std::vector<Block> blocks;
  u32 size_class = 0;
  u32 taken = 0;
  /// Since the last sweep.
  bool was_used = true;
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
  /// Frees what has lain idle for a second or two. It does not wait, and mostly does nothing.
  void sweep();
  MemoryUsage usage();
  /// Null unless the address lies in a block.
  Block* find(u64 address);

 private:
  using Clock = std::chrono::steady_clock;

  // These are called with the lock held.
  bool has_too_much_idle() const;
  Block* take_free(u32 size_class);

  Block& grow(u64 bytes, u32 size_class);
  /// Takes the slabs that no buffer uses out of the pool, but for those used lately if asked.
  std::list<Slab> remove_idle(bool keeps_used);
  /// Null if there is no room, and then `cause` says why.
  Block* add_slab(u64 block_bytes, u64 count, std::string& cause);

  OpenDevice& device_;
  const Options options_;

  SpinLock lock_;
  std::array<Block*, 512> free_{};
  MemoryUsage usage_;
  /// The most bytes in use since the last sweep, and in the time before that.
  u64 recent_peak_ = 0, earlier_peak_ = 0;
  Clock::time_point last_sweep_ = Clock::now();

  /// For growing and trimming.
  std::mutex slabs_mutex_;
  std::list<Slab> slabs_;
};

}  // namespace cubist::runtime
