// The memory that a launch may touch, for the plugin and for the order of work.
#pragma once

#include "runtime/launch/arguments.hpp"
#include "runtime/queues/work.hpp"

#include <forward_list>

namespace cubist::runtime {

/// Its three lists have an item for each buffer that is not empty.
class Accesses {
 public:
  /// `address_offset` is where the argument block holds the memory's address.
  [[gnu::always_inline]] void add(const ir::Parameter& parameter, const Given& given,
                                  u32 address_offset, const Refusals& refusals) {
    const detail::Bytes& bytes = *given.bytes;
    const u32 own = count_++;
    const u64 size = bytes.size();
    const bool is_written = !parameter.is_read_only;
    ranges_[own] = range_of(bytes, is_written);
    uses_[own] = use_of(bytes, is_written);
    touches_[own] = {&bytes.allocation,
                     bytes.offset,
                     size,
                     nullptr,
                     parameter.scalar,
                     static_cast<u16>(address_offset),
                     true,
                     is_written,
                     false};
    starts_[own] = given.bits;
    if (given.tensor != nullptr && !parameter.tensor.is_contiguous) space_out(*given.tensor);
    if ((given.bits | size) % 4 != 0) reach_whole_words(given, refusals);
    is_large_ |= size > ir::max_small_size;
    for (u32 other = 0; other < own; ++other) is_unaliased_ &= !collide(own, other);
  }

  /// Notes which buffers the kernel only writes.
  void fit_to(const CompiledKernel& kernel) {
    for (Touch& touch : std::span(touches_.data(), count_))
      touch.is_read = kernel.reads(touch.argument);
  }

  /// Whether no buffer that is written overlaps another.
  bool is_unaliased() const { return is_unaliased_; }
  /// Whether one is past ir::max_small_size.
  bool is_large() const { return is_large_; }

  std::span<const cubist_range> ranges() const { return {ranges_.data(), count_}; }
  std::span<const Use> uses() const { return {uses_.data(), count_}; }
  std::span<const Touch> touches() const { return {touches_.data(), count_}; }

 private:
  // These are about the last one.
  void space_out(const detail::TensorBytes& tensor);
  void reach_whole_words(const Given& given, const Refusals& refusals);

  // By address, since the same foreign memory may be wrapped twice.
  bool collide(u32 a, u32 b) const {
    return starts_[a] < starts_[b] + ranges_[b].bytes &&
           starts_[b] < starts_[a] + ranges_[a].bytes &&
           (ranges_[a].is_written | ranges_[b].is_written) != 0;
  }

  // These are not cleared, which would take longer than all the rest of a launch.
  std::array<cubist_range, ir::max_parameters> ranges_;
  std::array<Use, ir::max_parameters> uses_;
  std::array<Touch, ir::max_parameters> touches_;
  /// The address of each range.
  std::array<u64, ir::max_parameters> starts_;
  u32 count_ = 0;
  bool is_unaliased_ = true;
  bool is_large_ = false;
  std::forward_list<Spacing> spacings_;
};

}  // namespace cubist::runtime
