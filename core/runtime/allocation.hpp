#pragma once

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

  /// Unless it has no bytes.
  Block& block() const { return *block_; }

  const std::shared_ptr<OpenDevice> device;

 private:
  struct Foreign {
    Block block;
    std::shared_ptr<const void> keeper;
  };

  Block* block_ = nullptr;
  MemoryPool* pool_ = nullptr;
  std::shared_ptr<Foreign> foreign_;
};

// For bytes that are not empty.
inline u64 address_of(const detail::Bytes& bytes) {
  return bytes.allocation->block().address + bytes.offset;
}
inline cubist_range range_of(const detail::Bytes& bytes, bool is_written) {
  const Block& block = bytes.allocation->block();
  return {block.handle, block.offset + bytes.offset, bytes.size(), is_written ? 1U : 0U};
}
inline Use use_of(const detail::Bytes& bytes, bool is_written) {
  return {&bytes.allocation->block().usage, is_written};
}

}  // namespace cubist::runtime
