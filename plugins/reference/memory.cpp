#include "memory.hpp"

#include <algorithm>

namespace cubist::reference {

Memory::Bytes Memory::zeros(u64 count) {
  // With room to move a whole word at the last byte.
  Bytes bytes(static_cast<u8*>(std::calloc(count / 8 + 2, 8)));
  if (!bytes) throw std::bad_alloc();
  return bytes;
}

Memory::Memory(u64 size) : size_(size), bytes_(zeros(size)), written_(zeros(size / 8)) {}

void Memory::write(u64 offset, const void* from, u64 count) {
  std::memcpy(data() + offset, from, count);
  for (u64 done = 0; done < count; done += max_flags) {
    const auto part = static_cast<u32>(std::min<u64>(max_flags, count - done));
    set_flags(offset + done, part, first_units(part));
  }
}

void Memory::copy(u64 offset, const Memory& from, u64 from_offset, u64 count) {
  std::memcpy(data() + offset, from.data() + from_offset, count);
  for (u64 done = 0; done < count; done += max_flags) {
    const auto part = static_cast<u32>(std::min<u64>(max_flags, count - done));
    set_flags(offset + done, part, from.flags(from_offset + done, part));
  }
}

}  // namespace cubist::reference
