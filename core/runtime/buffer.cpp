#include <cubist/runtime/buffer.hpp>

#include "ir/fail.hpp"
#include "runtime/open_device.hpp"

#include <algorithm>
#include <bit>

namespace cubist::detail {
namespace {

using runtime::OpenDevice;

/// `fill` writes this much from the host, and doubles it on the device.
constexpr u64 fill_seed_bytes = u64{64} << 10;

void require_length(const Bytes& buffer, std::string_view operation, u64 scalars) {
  if (scalars == buffer.scalars()) return;
  fail(ErrorCode::invalid_argument,
       "{}: the buffer has {} values and the other side {}; make them equal, say with "
       "slice(offset, count)",
       operation, buffer.scalars(), scalars);
}

void copy_on_device(const Bytes& to, u64 to_offset, const Bytes& from, u64 size) {
  OpenDevice& device = *to.allocation->device;
  device.queue().submit("copying", [&](cubist_queue* queue, const cubist_sink* error) {
    return device.calls().copy(queue, to.allocation->memory.handle, to.offset + to_offset,
                               from.allocation->memory.handle, from.offset, size, error);
  });
}

void write_start(const Bytes& to, const void* from, u64 size) {
  OpenDevice& device = *to.allocation->device;
  device.wait(device.queue().submit("writing", [&](cubist_queue* queue, const cubist_sink* error) {
    return device.calls().write(queue, to.allocation->memory.handle, to.offset, from, size, error);
  }));
}

}  // namespace

Bytes Bytes::slice(u64 first, u64 length) const {
  if (first > count || length > count - first) {
    fail(ErrorCode::invalid_argument,
         "slice({}, {}): the buffer has {} elements; pass an offset and a count that fit", first,
         length, count);
  }
  return {allocation, offset + first * width * lane_size, length, lane_size, width};
}

Bytes Bytes::vectorized(u32 new_width) const {
  if (!std::has_single_bit(new_width) || new_width > max_vector_width) {
    fail(ErrorCode::invalid_argument,
         "vectorized({}): the width must be a power of two from 1 to {}", new_width,
         max_vector_width);
  }
  if (const u64 widest = ir::align_after(new_width, scalars()); widest != new_width) {
    fail(ErrorCode::invalid_argument,
         "vectorized({}): length {} is not a multiple of {}; use width {}{}", new_width, scalars(),
         new_width, widest, widest > 1 ? " or 1" : "");
  }
  return {allocation, offset, scalars() / new_width, lane_size, new_width};
}

void Bytes::read(void* to, u64 scalar_count) const {
  require_length(*this, "read", scalar_count);
  if (count == 0) return;
  OpenDevice& device = *allocation->device;
  device.wait(device.queue().submit("reading", [&](cubist_queue* queue, const cubist_sink* error) {
    return device.calls().read(queue, allocation->memory.handle, offset, to, size(), error);
  }));
}

void Bytes::write(const void* from, u64 scalar_count) const {
  require_length(*this, "write", scalar_count);
  if (count != 0) write_start(*this, from, size());
}

void Bytes::copy_from(const Bytes& source) const {
  require_length(*this, "copy_from", source.scalars());
  if (count == 0) return;
  const bool overlaps = allocation == source.allocation && offset < source.offset + size() &&
                        source.offset < offset + size();
  if (allocation->device == source.allocation->device && !overlaps) {
    return copy_on_device(*this, 0, source, size());
  }
  std::vector<std::byte> staged(size());
  source.read(staged.data(), scalars());
  write(staged.data(), scalars());
}

void Bytes::fill(const void* lane) const {
  if (count == 0) return;
  std::vector<std::byte> seed(std::min(size(), ir::round_up(fill_seed_bytes, lane_size)));
  for (u64 at = 0; at < seed.size(); at += lane_size) std::memcpy(&seed[at], lane, lane_size);
  write_start(*this, seed.data(), seed.size());
  for (u64 filled = seed.size(); filled < size(); filled *= 2) {
    copy_on_device(*this, filled, *this, std::min(filled, size() - filled));
  }
}

void Bytes::clear() const { fill(std::vector<std::byte>(lane_size).data()); }

std::unique_ptr<bool[]> unpack(const std::vector<bool>& values) {
  auto unpacked = std::make_unique<bool[]>(values.size());
  std::ranges::copy(values, unpacked.get());
  return unpacked;
}

}  // namespace cubist::detail

void cubist::AnyBuffer::require(ElementType type) const {
  if (type == type_) return;
  fail(ErrorCode::invalid_argument, "{} is needed, and the buffer holds {}; ask its type() first",
       ir::to_string(type), ir::to_string(type_));
}
