#pragma once

#include "runtime/memory/first_writes.hpp"
#include "runtime/memory/unfilled.hpp"
#include "runtime/open_device.hpp"

namespace cubist::runtime {

/// Owns a piece of a device's memory, or with 0 bytes just names the device.
class Allocation {
 public:
  Allocation(std::shared_ptr<OpenDevice> owner, MemoryPool& pool, u64 bytes);
  /// Of memory that is not Cubist's. `keeper`, if there is one, keeps it alive.
  Allocation(std::shared_ptr<OpenDevice> owner, Pointer kind, void* pointer, u64 bytes,
             std::shared_ptr<const void> keeper);
  ~Allocation();
  Allocation(const Allocation&) = delete;
  Allocation& operator=(const Allocation&) = delete;

  // Unless it has no bytes.
  Block& block() const { return *block_; }
  Usage& usage() const { return *usage_; }
  /// Null for foreign memory.
  const MemoryPool* pool() const { return pool_; }
  bool is_empty() const { return block_ == nullptr; }

  const std::shared_ptr<OpenDevice> device;
  Unfilled unfilled;
  FirstWrites first_writes;
  /// The user has taken its address, so it stays where it is.
  std::atomic<bool> is_exposed = false;
  /// Another library lent it for reading alone.
  bool is_read_only = false;

 private:
  struct Foreign {
    Block block;
    std::shared_ptr<const void> keeper;
  };

  Block* block_ = nullptr;
  Usage* usage_ = nullptr;
  MemoryPool* pool_ = nullptr;
  std::shared_ptr<Foreign> foreign_;
};

/// For foreign memory without a keeper. Its last copy waits for the device's work, since the user
/// may then free the memory, whoever else holds the allocation.
std::shared_ptr<Allocation> on_loan(std::shared_ptr<Allocation> allocation);
/// What `on_loan` was given for this pointer; null for any other.
std::shared_ptr<Allocation> behind_loan(const std::shared_ptr<Allocation>& allocation);

// For bytes that are not empty.
inline u64 address_of(const detail::Bytes& bytes) {
  return bytes.allocation->block().address + bytes.offset;
}
inline cubist_range range_of(const detail::Bytes& bytes, bool is_written) {
  const Block& block = bytes.allocation->block();
  return {block.handle, block.offset + bytes.offset, bytes.size(), is_written ? 1U : 0U};
}
inline Use use_of(const detail::Bytes& bytes, bool is_written) {
  return {&bytes.allocation->usage(), is_written};
}

}  // namespace cubist::runtime
