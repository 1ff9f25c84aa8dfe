// Reading and writing a tensor that is not contiguous.
#include <cubist/host.hpp>
#include <cubist/lang.hpp>

#include "ir/fail.hpp"
#include "runtime/queues/work.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <cstring>

namespace cubist::detail {
namespace {

using runtime::part_of;

/// Up to so many stretches are copied one by one, which spares compiling a kernel.
constexpr u64 most_copies = 64;

/// The bytes of each stretch without gaps.
u64 stretch_bytes(const runtime::Spacing& spacing) {
  const auto& [lengths, strides] = spacing.runs;
  const u32 last = lengths.size() - 1;
  return spacing.element_bytes * (strides[last] == 1 ? lengths[last] : 1);
}

/// Calls `copy(in_order, in_memory, size)`, all in bytes, for each of those.
template <class Copy>
void for_each_stretch(const TensorBytes& tensor, const Copy& copy) {
  const runtime::Spacing spacing = runtime::spacing_of(tensor);
  const auto& [lengths, strides] = spacing.runs;
  const u64 element = spacing.element_bytes, size = stretch_bytes(spacing);
  for (u64 first = 0, count = tensor.count(); first < count; first += size / element) {
    u64 position = 0, rest = first;
    for (u32 run = lengths.size(); run-- > 0; rest /= lengths[run]) {
      position += rest % lengths[run] * strides[run];
    }
    copy(first * element, position * element, size);
  }
}

void require_length(const TensorBytes& tensor, std::string_view operation, u64 scalars) {
  if (scalars == tensor.count() * tensor.bytes.width) return;
  fail(ErrorCode::invalid_argument,
       "{}: the tensor of shape {{{}}} has {} values and the other side {}; make them equal",
       operation, fmt::join(tensor.shape, ", "), tensor.count() * tensor.bytes.width, scalars);
}

/// Whether each stride passes all that the smaller ones reach, so that no two elements meet.
bool has_distinct_elements(const runtime::Runs& runs) {
  std::vector<std::pair<u64, u64>> axes;
  for (u32 run = 0; run < runs.lengths.size(); ++run) {
    axes.emplace_back(runs.strides[run], runs.lengths[run]);
  }
  std::ranges::sort(axes);
  u64 reach = 1;
  for (const auto& [stride, length] : axes) {
    if (stride < reach) return false;
    reach += stride * (length - 1);
  }
  return true;
}

using Word = AnyInteger<0>;

void scatter(lang::Slice<const Word> from, lang::Tensor<Word> to) {
  const lang::U64 i = lang::absolute_pos64();
  to.linear().write(i, from[i]);
}

/// Each element goes as words of at most 32 bits, along one more axis.
void launch_scatter(const TensorBytes& tensor, const runtime::Spacing& spacing,
                    const Bytes& packed) {
  const u32 size = std::min(tensor.bytes.lane_size, 4U);
  const u64 words = spacing.element_bytes / size;
  auto [shape, strides] = spacing.runs;
  for (u32 run = 0; run < strides.size(); ++run) strides[run] *= words;
  shape.push_back(words);
  strides.push_back(1);
  const ElementType type = ir::integer(8 * size, false);
  const AnyBuffer from(type, packed.reinterpreted(size)),
      to(type, tensor.bytes.reinterpreted(size));
  tensor.bytes.device().launch<scatter>(units(from.size()), from, to.tensor(shape, strides));
}

}  // namespace

void TensorBytes::read(void* to, u64 scalar_count) const {
  require_length(*this, "read", scalar_count);
  if (is_contiguous()) return bytes.read(to, scalar_count);
  runtime::OpenDevice& device = *bytes.allocation->device;
  runtime::Queue& queue = runtime::Scope::queue_for(device, "reading a buffer");
  const runtime::Spacing spacing = runtime::spacing_of(*this);
  std::vector<std::byte> staged(bytes.size());
  device.wait(
      {&queue, runtime::start_read(runtime::Scope::of(device), bytes, staged.data(), &spacing)},
      runtime::Waiting::for_download);
  for_each_stretch(*this, [&](u64 in_order, u64 in_memory, u64 size) {
    std::memcpy(static_cast<std::byte*>(to) + in_order, &staged[in_memory], size);
  });
}

// The gaps may be another thread's, so they are never written, not even with what they held.
void TensorBytes::write(const void* from, u64 scalar_count) const {
  require_length(*this, "write", scalar_count);
  if (is_contiguous()) return bytes.write(from, scalar_count);
  const runtime::Spacing spacing = runtime::spacing_of(*this);
  const u64 total = scalar_count * bytes.lane_size;
  const bool are_distinct = has_distinct_elements(spacing.runs);
  if (are_distinct && total == bytes.size()) {
    std::vector<std::byte> staged(total);
    for_each_stretch(*this, [&](u64 in_order, u64 in_memory, u64 size) {
      std::memcpy(&staged[in_memory], static_cast<const std::byte*>(from) + in_order, size);
    });
    return bytes.write(staged.data(), bytes.scalars());
  }

  const Bytes packed = bytes.device().alloc<u8>(total).bytes();
  packed.write(from, total);
  if (are_distinct && total / stretch_bytes(spacing) > most_copies &&
      spacing.runs.lengths.size() < max_rank) {
    launch_scatter(*this, spacing, packed);
  } else {
    for_each_stretch(*this, [&](u64 in_order, u64 in_memory, u64 size) {
      part_of(bytes, in_memory, size).copy_from(part_of(packed, in_order, size));
    });
  }
  runtime::OpenDevice& device = *bytes.allocation->device;
  const runtime::Destination destination = runtime::Scope::of(device);
  if (destination.recording != nullptr) return;
  device.wait({destination.queue, destination.queue->last_ticket()},
              runtime::Waiting::for_own_work);
}

}  // namespace cubist::detail
