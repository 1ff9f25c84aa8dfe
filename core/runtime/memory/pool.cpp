#include "runtime/memory/pool.hpp"

#include "ir/fail.hpp"
#include "runtime/config/words.hpp"
#include "runtime/open_device.hpp"

#include <bit>

namespace cubist::runtime {
namespace {

constexpr u64 granule = 256;
/// Small blocks share a slab, since a driver's allocation is slow and their number may be limited.
constexpr u64 slab_bytes = 2 << 20, most_blocks_in_slab = 64;
/// So much may always lie idle. Beyond that, it is a multiple of what has been in use lately.
constexpr u64 harmless_idle_bytes = 64 << 20, most_idle_factor = 4;
/// Once a quarter of that lies idle, sizes up to this come in powers of two, so that few serve all.
constexpr u64 most_coarse_bytes = 8 << 20;
constexpr auto sweep_period = std::chrono::seconds(1);

// There are 8 classes to each doubling, so a block wastes at most an eighth.
u32 class_below(u64 granules) {
  const auto shift = static_cast<u32>(std::bit_width(granules | 15) - 4);
  return 8 * shift + static_cast<u32>(granules >> shift);
}
u32 class_for(u64 bytes) { return class_below((bytes - 1) / granule) + 1; }
u64 bytes_of(u32 size_class) {
  const u32 shift = std::max(size_class / 8, 1U) - 1;
  return granule * (size_class - 8 * shift) << shift;
}

}  // namespace

MemoryPool::~MemoryPool() {
  for (const Slab& slab : slabs_) device_.calls().free(device_.handle(), slab.blocks[0].handle);
}

Block& MemoryPool::take(u64 bytes) {
  if (bytes > device_.info.max_allocation_bytes) {
    fail(ErrorCode::out_of_memory,
         "allocating {} on {}: its largest allocation is {}; ask for less", size_text(bytes),
         device_.info.id, size_text(device_.info.max_allocation_bytes));
  }
  u32 size_class = class_for(bytes);
  if (options_.keeps_blocks) {
    const std::scoped_lock lock(lock_);
    if (Block* block = take_free(size_class)) return *block;
    // Rather than hold still more, a block of up to twice the size serves.
    const u64 idle = usage_.reserved_bytes - usage_.used_bytes;
    if (idle > std::max(harmless_idle_bytes / 4, recent_peak_)) {
      for (u32 larger = size_class + 1; larger <= size_class + 8; ++larger) {
        if (Block* block = take_free(larger)) return *block;
      }
      if (bytes <= most_coarse_bytes) size_class = class_for(std::bit_ceil(bytes));
    }
  }
  return grow(bytes, size_class);
}

// A system that overcommits never says that it is full, so what lies idle is bounded.
bool MemoryPool::has_too_much_idle() const {
  const u64 by_use =
      std::max(harmless_idle_bytes, most_idle_factor * std::max(recent_peak_, earlier_peak_));
  return usage_.reserved_bytes - usage_.used_bytes >
         std::min(by_use, device_.info.memory_bytes / 8);
}

inline Block* MemoryPool::take_free(u32 size_class) {
  Block* block = free_[size_class];
  if (block == nullptr) return nullptr;
  free_[size_class] = block->next_free;
  ++block->slab->taken;
  usage_.used_bytes += block->bytes;
  usage_.peak_bytes = std::max(usage_.peak_bytes, usage_.used_bytes);
  recent_peak_ = std::max(recent_peak_, usage_.used_bytes);
  return block;
}

Block& MemoryPool::grow(u64 bytes, u32 size_class) {
  const DeviceInfo& info = device_.info;
  if (std::unique_lock lock(lock_); has_too_much_idle()) {
    lock.unlock();
    trim();
  }
  std::string cause;
  const u64 rounded = bytes_of(size_class);
  if (options_.keeps_blocks && rounded <= info.max_allocation_bytes) {
    const u64 room = std::min(
        {slab_bytes, info.max_allocation_bytes, options_.limit.value_or(UINT64_MAX) / 256});
    const u64 count = std::clamp<u64>(room / rounded, 1, most_blocks_in_slab);
    if (Block* block = add_slab(rounded, count, cause)) return *block;
  }
  device_.release_retired();
  trim();
  if (Block* block = add_slab(ir::round_up(bytes, granule), 1, cause)) return *block;
  const MemoryUsage now = usage();
  fail(ErrorCode::out_of_memory, "allocating {} on {}, which has {}, with {} in buffers{}: {}",
       size_text(bytes), info.id, size_text(info.memory_bytes), size_text(now.used_bytes),
       now.reserved_bytes > now.used_bytes
           ? fmt::format(" and {} between them", size_text(now.reserved_bytes - now.used_bytes))
           : "",
       cause);
}

Block* MemoryPool::add_slab(u64 block_bytes, u64 count, std::string& cause) {
  const std::scoped_lock growing(slabs_mutex_);
  const u64 bytes = block_bytes * count;
  if (options_.limit && usage().reserved_bytes + bytes > *options_.limit) {
    cause = fmt::format("the config's memory.limit is {}; release some buffers, or raise it",
                        size_text(*options_.limit));
    return nullptr;
  }
  std::list<Slab> made{{std::vector<Block>(count), class_below(block_bytes / granule)}};
  Block whole;
  Sink message;
  const std::string doing = fmt::format("allocating {} on {}", size_text(bytes), device_.info.id);
  const cubist_status status =
      device_.loss().attempt(doing, message, [&](const cubist_sink* error) {
        return options_.allocate(device_.handle(), bytes, &whole.handle, &whole.address, error);
      });
  if (status == CUBIST_OUT_OF_MEMORY) {
    cause = error_of(status, "", message).what();
    return nullptr;
  }
  if (status != CUBIST_OK) throw error_of(status, doing, message);
  Slab& slab = made.front();
  slabs_.splice(slabs_.end(), made);

  const std::scoped_lock lock(lock_);
  for (u64 i = count; i-- > 0;) {
    slab.blocks[i] = {.handle = whole.handle,
                      .offset = i * block_bytes,
                      .address = whole.address + i * block_bytes,
                      .bytes = block_bytes,
                      .slab = &slab,
                      .next_free = std::exchange(free_[slab.size_class], &slab.blocks[i])};
  }
  usage_.reserved_bytes += bytes;
  ++usage_.driver_allocations;
  return take_free(slab.size_class);
}

void MemoryPool::give_back(Block& block) noexcept {
  block.usage.stains.reset();
  {
    const std::scoped_lock lock(lock_);
    block.next_free = std::exchange(free_[block.slab->size_class], &block);
    --block.slab->taken;
    block.slab->was_used = true;
    block.given_back_at = device_.queues().first().last_ticket();
    block.usage.has_crossed = false;
    usage_.used_bytes -= block.bytes;
  }
  if (!options_.keeps_blocks) trim();
}

std::list<Slab> MemoryPool::remove_idle(bool keeps_used) {
  const auto goes = [&](const Slab& slab) {
    return slab.taken == 0 && !(keeps_used && slab.was_used);
  };
  std::list<Slab> idle;
  const std::scoped_lock lock(lock_);
  for (Block*& first : free_) {
    for (Block** link = &first; *link != nullptr;) {
      if (goes(*(*link)->slab)) {
        usage_.reserved_bytes -= (*link)->bytes;
        *link = (*link)->next_free;
      } else {
        link = &(*link)->next_free;
      }
    }
  }
  for (auto slab = slabs_.begin(); slab != slabs_.end();) {
    const auto own = slab++;
    if (goes(*own)) idle.splice(idle.end(), slabs_, own);
    if (keeps_used) own->was_used = false;
  }
  return idle;
}

void MemoryPool::trim() {
  const std::scoped_lock trimming(slabs_mutex_);
  const std::list<Slab> idle = remove_idle(false);
  if (!idle.empty()) device_.queues().finish();
  for (const Slab& slab : idle) device_.calls().free(device_.handle(), slab.blocks[0].handle);
}

void MemoryPool::sweep() {
  {
    const std::scoped_lock lock(lock_);
    if (usage_.reserved_bytes - usage_.used_bytes <= harmless_idle_bytes) return;
    const Clock::time_point now = Clock::now();
    if (now - last_sweep_ < sweep_period) return;
    last_sweep_ = now;
    earlier_peak_ = std::exchange(recent_peak_, usage_.used_bytes);
  }
  std::unique_lock trimming(slabs_mutex_, std::try_to_lock);
  if (!trimming) return;
  const std::list<Slab> idle = remove_idle(true);
  trimming.unlock();
  for (const Slab& slab : idle) {
    device_.retire([&device = device_, handle = slab.blocks[0].handle] {
      device.calls().free(device.handle(), handle);
    });
  }
}

Block* MemoryPool::find(u64 address) {
  const std::scoped_lock lock(slabs_mutex_);
  for (Slab& slab : slabs_) {
    const u64 index = (address - slab.blocks[0].address) / slab.blocks[0].bytes;
    if (index < slab.blocks.size()) return &slab.blocks[index];
  }
  return nullptr;
}

MemoryUsage MemoryPool::usage() {
  const std::scoped_lock lock(lock_);
  return usage_;
}

}  // namespace cubist::runtime
