#include "runtime/memory/footprint.hpp"

#include <algorithm>
#include <map>

namespace cubist::runtime {
namespace {

using Axis = std::pair<u64, u64>;

/// Whether some index on each axis gives this sum, of which they can reach `most`.
bool can_reach(std::span<const Axis> axes, u64 sum, u64 most, u32& steps_left) {
  if (axes.empty()) return sum == 0;
  const auto [stride, last] = axes.front();
  const u64 rest = most - stride * last;
  const u64 least = sum > rest ? (sum - rest - 1) / stride + 1 : 0;
  for (u64 index = least; index <= std::min(last, sum / stride); ++index) {
    if (steps_left == 0) return true;
    --steps_left;
    if (can_reach(axes.subspan(1), sum - index * stride, rest, steps_left)) return true;
  }
  return false;
}

}  // namespace

Footprint::Footprint(u64 address, u64 bytes, const Spacing* spacing)
    : first_(address), end_(address + bytes) {
  axes_.emplace_back(1, (spacing != nullptr ? spacing->element_bytes : bytes) - 1);
  for (u32 run = 0; spacing != nullptr && run < spacing->runs.lengths.size(); ++run) {
    const u64 stride = spacing->runs.strides[run] * spacing->element_bytes;
    if (stride != 0) axes_.emplace_back(stride, spacing->runs.lengths[run] - 1);
  }
}

// Counting the other's indices down from its last byte makes every term of the sum positive.
bool Footprint::overlaps(const Footprint& other) const {
  if (first_ >= other.end_ || other.first_ >= end_) return false;
  if (!has_gaps() && !other.has_gaps()) return true;
  std::map<u64, u64, std::greater<>> merged;
  for (const Axes* axes : {&axes_, &other.axes_}) {
    for (const auto& [stride, last] : *axes) merged[stride] += last;
  }
  const u64 most = (end_ - first_ - 1) + (other.end_ - other.first_ - 1);
  u32 steps_left = 1 << 16;
  return can_reach(Axes(merged.begin(), merged.end()), other.end_ - 1 - first_, most, steps_left);
}

}  // namespace cubist::runtime
