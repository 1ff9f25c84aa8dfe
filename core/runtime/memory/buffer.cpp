#include <cubist/runtime/device.hpp>

#include "ir/fail.hpp"
#include "runtime/launch/precompiler.hpp"
#include "runtime/queues/recording.hpp"

#include <algorithm>
#include <bit>

namespace cubist::detail {
namespace {

using runtime::OpenDevice;
using runtime::part_of;
using runtime::Scope;
using runtime::Waiting;

/// `fill` writes this much from the host, and doubles it on the device.
constexpr u64 fill_seed_bytes = u64{64} << 10;

void require_length(const Bytes& buffer, std::string_view operation, u64 scalars) {
  if (scalars == buffer.scalars()) return;
  fail(ErrorCode::invalid_argument,
       "{}: the buffer has {} values and the other side {}; make them equal, say with "
       "slice(offset, count)",
       operation, buffer.scalars(), scalars);
}

// These give nothing if there is nothing to wait for.

std::optional<runtime::Mark> start_read(const Bytes& from, void* to, u64 scalar_count) {
  require_length(from, "read", scalar_count);
  if (from.count == 0) return std::nullopt;
  OpenDevice& device = *from.allocation->device;
  runtime::Queue& queue = Scope::queue_for(device, "reading a buffer");
  return {{&queue, runtime::start_read(Scope::of(device), from, to)}};
}

std::optional<runtime::Mark> start_write(const Bytes& to, const void* from, u64 scalar_count) {
  require_length(to, "write", scalar_count);
  if (to.count == 0) return std::nullopt;
  const runtime::Destination destination = Scope::of(*to.allocation->device);
  runtime::Queue& queue = *destination.queue;
  runtime::Precompiler* const precompiler = destination.precompiler;
  if (precompiler != nullptr && !precompiler->admits(std::array{runtime::replacing(to)})) {
    return std::nullopt;
  }
  if (destination.recording == nullptr)
    return {{&queue, runtime::start_write(destination, to, from)}};
  // The values of now are kept, and each replay copies them. An error of earlier work is left for a
  // real wait, since here it would be taken for a candidate's own.
  const Bytes kept = runtime::new_bytes(to.allocation->device, to.size());
  queue.has_finished(runtime::start_write(destination, kept, from), CUBIST_WAIT_FOREVER);
  queue.require_alive();
  destination.recording->note_values(kept.allocation);
  runtime::copy(destination, to, kept);
  return std::nullopt;
}

std::shared_ptr<const runtime::Awaited> awaited(const Bytes& bytes,
                                                std::optional<runtime::Mark> mark,
                                                Waiting waiting) {
  if (!mark) return nullptr;
  return std::make_shared<runtime::Awaited>(bytes.allocation->device, *mark, waiting);
}

/// Null unless the host can reach them.
std::byte* on_host(const Bytes& bytes) {
  const OpenDevice& device = *bytes.allocation->device;
  const cubist_range range = runtime::range_of(bytes, false);
  void* start = device.host_memory().find ? device.host_memory().find(device.handle(), range.memory)
                                          : nullptr;
  return start != nullptr ? static_cast<std::byte*>(start) + range.offset : nullptr;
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

Bytes Bytes::reinterpreted(u32 new_lane_size) const {
  if (count == 0) return {allocation, offset, 0, new_lane_size, 1};
  if (size() % new_lane_size != 0 || runtime::address_of(*this) % new_lane_size != 0) {
    fail(ErrorCode::invalid_argument,
         "reinterpret: {} bytes, {} bytes into their memory, are no whole and aligned elements of "
         "{} bytes; slice the buffer at multiples of that",
         size(), offset, new_lane_size);
  }
  return {allocation, offset, size() / new_lane_size, new_lane_size, 1};
}

void Bytes::read(void* to, u64 scalar_count) const {
  if (const auto mark = start_read(*this, to, scalar_count))
    allocation->device->wait(*mark, Waiting::for_download);
}

void Bytes::write(const void* from, u64 scalar_count) const {
  if (const auto mark = start_write(*this, from, scalar_count))
    allocation->device->wait(*mark, Waiting::for_own_work);
}

Event Bytes::read_async(void* to, u64 scalar_count) const {
  return Event(awaited(*this, start_read(*this, to, scalar_count), Waiting::for_download));
}

Event Bytes::write_async(const void* from, u64 scalar_count) const {
  return Event(awaited(*this, start_write(*this, from, scalar_count), Waiting::for_own_work));
}

void Bytes::map(Action<void*> use) const {
  if (count == 0) return use(nullptr);
  OpenDevice& device = *allocation->device;
  runtime::Queue& queue = Scope::queue_for(device, "mapping a buffer");
  const std::array update{runtime::reading(*this), runtime::replacing(*this)};
  runtime::require_set_up(update);
  runtime::note_writes(update);
  std::byte* const first = on_host(*this);
  if (first == nullptr) {
    std::vector<std::byte> staged(size());
    read(staged.data(), scalars());
    use(staged.data());
    return write(staged.data(), scalars());
  }
  const std::array uses{runtime::use_of(*this, true)};
  if (const auto& publish = device.host_memory().publish) {
    device.queues().submit(queue, "mapping a buffer", uses, publish);
  } else {
    device.queues().prepare(queue, uses);
  }
  std::array touches{runtime::reading(*this)};
  runtime::require_filled(touches);
  const runtime::Mark mark{&queue, queue.last_ticket()};
  if (device.failures().is_watching()) device.failures().note(touches, mark);
  device.wait(mark, Waiting::for_own_work);
  use(first);
  if (device.failures().is_watching())
    device.failures().note(std::array{runtime::replacing(*this)}, mark);
}

u64 Bytes::position() const { return count == 0 ? 0 : runtime::address_of(*this); }

void* Bytes::address() const {
  if (count == 0) return nullptr;
  OpenDevice& device = *allocation->device;
  if (!allocation->is_exposed && !Scope::of(device).is_native) {
    device.queues().finish(allocation->usage(), allocation->block().given_back_at);
  }
  allocation->is_exposed = true;
  allocation->unfilled.clear();
  allocation->first_writes.note_all();
  // NOLINTNEXTLINE(performance-no-int-to-ptr): other libraries take a device's address as a pointer
  return reinterpret_cast<void*>(position());
}

Device Bytes::device() const {
  if (allocation) return Device(allocation->device);
  fail(ErrorCode::invalid_argument, "a default buffer is on no device; allocate one of length 0");
}

void Bytes::copy_from(const Bytes& source) const {
  require_length(*this, "copy_from", source.scalars());
  if (count == 0) return;
  if (allocation->device != source.allocation->device) {
    Scope::queue_for(*allocation->device, "copying from another device");
    const auto staged = std::make_unique_for_overwrite<std::byte[]>(size());
    source.read(staged.get(), scalars());
    return write(staged.get(), scalars());
  }
  const runtime::Destination destination = Scope::of(*allocation->device);
  const u64 to = runtime::address_of(*this), from = runtime::address_of(source);
  if (to >= from + size() || from >= to + size()) return runtime::copy(destination, *this, source);
  const Bytes staged = device().alloc<u8>(size()).bytes();
  runtime::copy(destination, staged, source);
  runtime::copy(destination, *this, staged);
}

void Bytes::fill(const void* lane) const {
  if (count == 0) return;
  std::vector<std::byte> seed(std::min(size(), ir::round_up(fill_seed_bytes, lane_size)));
  for (u64 at = 0; at < seed.size(); at += lane_size) std::memcpy(&seed[at], lane, lane_size);
  part_of(*this, 0, seed.size()).write(seed.data(), seed.size());
  for (u64 filled = seed.size(); filled < size(); filled *= 2) {
    const u64 length = std::min(filled, size() - filled);
    part_of(*this, filled, length).copy_from(part_of(*this, 0, length));
  }
}

void Bytes::clear() const {
  if (count == 0) return;
  const bool is_new =
      !allocation->first_writes.has_any() && Scope::of(*allocation->device).recording == nullptr;
  fill(std::vector<std::byte>(lane_size).data());
  if (is_new) allocation->first_writes.note_zeros();
}

std::unique_ptr<bool[]> unpack(const std::vector<bool>& values) {
  auto unpacked = std::make_unique<bool[]>(values.size());
  std::ranges::copy(values, unpacked.get());
  return unpacked;
}

}  // namespace cubist::detail

bool cubist::AnyBuffer::is_read_only() const {
  return bytes_.allocation != nullptr && bytes_.allocation->is_read_only;
}

void cubist::AnyBuffer::require(ElementType type) const {
  if (type == type_) return;
  fail(ErrorCode::invalid_argument, "{} is needed, and the buffer holds {}; ask its type() first",
       ir::to_string(type), ir::to_string(type_));
}
