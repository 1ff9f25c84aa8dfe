// Which bytes a piece of work names.
#pragma once

#include "runtime/memory/tensor_runs.hpp"

namespace cubist::runtime {

/// Where the elements of a tensor with gaps lie.
struct Spacing {
  Runs runs;
  u64 element_bytes;
};

inline Spacing spacing_of(const detail::TensorBytes& tensor) {
  return {runs_of(tensor), u64{tensor.bytes.width} * tensor.bytes.lane_size};
}

class Footprint {
 public:
  /// Without a spacing, all the bytes.
  Footprint(u64 address, u64 bytes, const Spacing* spacing = nullptr);

  u64 first() const { return first_; }
  u64 end() const { return end_; }
  bool has_gaps() const { return axes_.size() > 1; }
  /// Where the strides make this too hard to decide, it says that they do.
  bool overlaps(const Footprint& other) const;
  bool operator==(const Footprint&) const = default;

 private:
  /// Each has a stride in bytes, and the last index along it.
  using Axes = std::vector<std::pair<u64, u64>>;

  u64 first_, end_;
  Axes axes_;
};

}  // namespace cubist::runtime
