#pragma once

#include "program.hpp"

#include <cstdlib>
#include <cstring>
#include <memory>

namespace cubist::reference {

/// Bytes, and for each a bit that says whether it has been written.
class Memory {
 public:
  /// The system provides the pages only as they are touched.
  explicit Memory(u64 size);

  u64 size() const { return size_; }
  u8* data() const { return bytes_.get(); }

  void write(u64 offset, const void* from, u64 count);
  /// What was never written in `from` counts as never written here.
  void copy(u64 offset, const Memory& from, u64 from_offset, u64 count);
  /// Makes every byte count as never written.
  void forget() { std::memset(written_.get(), 0, size_ / 8 + 1); }

  // Of one scalar.
  u64 load(u64 offset, u32 count) const {
    return word_at(data() + offset) & first_units(8 * count);
  }
  void store(u64 offset, u32 count, u64 bits) {
    const u64 others = word_at(data() + offset) & ~first_units(8 * count);
    set_word(data() + offset, others | bits);
    set_flags(offset, count, first_units(count));
  }
  bool is_written(u64 offset, u32 count) const {
    return flags(offset, count) == first_units(count);
  }

 private:
  struct Free {
    void operator()(u8* bytes) const { std::free(bytes); }
  };
  using Bytes = std::unique_ptr<u8, Free>;
  static_assert(std::endian::native == std::endian::little);

  static Bytes zeros(u64 count);

  static u64 word_at(const u8* at) {
    u64 word = 0;
    std::memcpy(&word, at, sizeof word);
    return word;
  }
  static void set_word(u8* at, u64 word) { std::memcpy(at, &word, sizeof word); }

  /// So many flags lie in one word, wherever they start.
  static constexpr u32 max_flags = 56;

  u64 flags(u64 offset, u32 count) const {
    return (word_at(written_.get() + offset / 8) >> (offset % 8)) & first_units(count);
  }
  void set_flags(u64 offset, u32 count, u64 flags) {
    u8* at = written_.get() + offset / 8;
    set_word(at, (word_at(at) & ~(first_units(count) << (offset % 8))) | flags << (offset % 8));
  }

  u64 size_;
  Bytes bytes_;
  Bytes written_;
};

}  // namespace cubist::reference

/// An allocation. Its address is only a name, so no kernel can reach the host's memory through it.
struct cubist_memory : cubist::reference::Memory {
  cubist_memory(std::uint64_t size, std::uint64_t start) : Memory(size), address(start) {}

  std::uint64_t address;
};
