// The memory that a launch may touch, for the plugin and for the order of work.
#pragma once

#include "runtime/launch/argument_block.hpp"
#include "runtime/queues/work.hpp"

#include <forward_list>

namespace cubist::runtime {

/// Its three lists have an item for each buffer that is not empty.
class Accesses {
 public:
  void collect(const Arguments& arguments, const ArgumentBlock& block, const Refusals& refusals);
  /// Notes which buffers the kernel only writes.
  void fit_to(const CompiledKernel& kernel);

  /// Whether no buffer that is written overlaps another.
  bool is_unaliased() const;
  /// Whether one is past ir::max_small_size.
  bool is_large() const { return is_large_; }

  std::span<const cubist_range> ranges() const { return {ranges_.data(), count_}; }
  std::span<const Use> uses() const { return {uses_.data(), count_}; }
  std::span<const Touch> touches() const { return {touches_.data(), count_}; }

 private:
  // These are not cleared, which would take longer than all the rest of a launch.
  std::array<cubist_range, ir::max_parameters> ranges_;
  std::array<Use, ir::max_parameters> uses_;
  std::array<Touch, ir::max_parameters> touches_;
  u32 count_ = 0;
  bool is_large_ = false;
  std::forward_list<Spacing> spacings_;
};

}  // namespace cubist::runtime
