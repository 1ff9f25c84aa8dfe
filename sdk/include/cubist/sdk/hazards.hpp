// For a driver that lets commands overlap: says where a queue needs a barrier to stay in order.
#pragma once

#include <cubist/abi/plugin.h>

#include <algorithm>
#include <array>
#include <span>

namespace cubist::sdk {

/// Remembers what the commands since the last barrier touch. It allocates nothing.
class Hazards {
 public:
  /// Notes the next command, and says whether a barrier must come before it.
  bool needs_barrier(std::span<const cubist_range> ranges) {
    const bool is_needed =
        !are_known_ || std::ranges::any_of(ranges, [&](const cubist_range& next) {
          return std::ranges::any_of(noted(), [&](const auto& old) { return collide(old, next); });
        });
    if (is_needed) count_ = 0;
    are_known_ = true;
    for (const cubist_range& range : ranges) note(range);
    return is_needed;
  }

  /// Makes the next command wait, whatever it touches.
  void forget() { are_known_ = false; }

 private:
  static bool collide(const cubist_range& a, const cubist_range& b) {
    return a.memory == b.memory && (a.is_written | b.is_written) != 0 &&
           std::max(a.offset, b.offset) < std::min(a.offset + a.bytes, b.offset + b.bytes);
  }

  std::span<const cubist_range> noted() const { return std::span(ranges_).first(count_); }

  void note(const cubist_range& range) {
    const auto is_same = [&](const cubist_range& old) {
      return old.memory == range.memory && old.offset == range.offset && old.bytes == range.bytes &&
             old.is_written == range.is_written;
    };
    if (std::ranges::any_of(noted(), is_same)) return;
    if (count_ == ranges_.size()) return forget();
    ranges_[count_++] = range;
  }

  std::array<cubist_range, 64> ranges_{};
  std::size_t count_ = 0;
  bool are_known_ = true;
};

}  // namespace cubist::sdk
