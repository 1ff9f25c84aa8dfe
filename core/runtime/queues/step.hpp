#pragma once

#include "runtime/queues/work.hpp"

namespace cubist::runtime {

/// A copy of a piece of work. Whoever keeps it keeps its allocations too, and names them by `move`.
class Step {
 public:
  explicit Step(const Work& work);

  /// Null for a copy.
  const CompiledKernel* kernel() const { return kernel_.get(); }
  std::span<const Touch> touches() const { return touches_; }
  std::span<const Use> uses() const { return uses_; }
  /// It points into this.
  cubist_launch launch() const;

  /// Its argument block, without the addresses.
  std::vector<u64> numbers() const;

  /// Makes one of its ranges start at that offset of that allocation.
  void move(std::size_t range, const std::shared_ptr<Allocation>& to, u64 offset);
  void add_to(OpenDevice& device, const Destination& destination) const;

 private:
  std::shared_ptr<const CompiledKernel> kernel_;
  cubist_launch launch_;
  std::vector<u64> arguments_;
  std::vector<cubist_range> ranges_;
  std::vector<Use> uses_;
  std::vector<Touch> touches_;
  std::vector<std::shared_ptr<const Spacing>> spacings_;
};

}  // namespace cubist::runtime
