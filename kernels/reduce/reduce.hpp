// What other kernels use of the reductions.
#pragma once

#include "common/team.hpp"

namespace cubist::kernels {

struct Reduction {
  Combine combine;
  /// What the values are combined in.
  ElementType type;
  bool takes_sizes = false;

  bool operator==(const Reduction&) const = default;
};

/// How the values of `x` are combined for an output of that type.
Reduction reduction_for(Combine combine, const AnyTensorBuffer& x, ElementType out);

/// `out` has the shape of `x`, but for a last extent of 1.
void reduce_last_axis(const AnyTensorBuffer& x, Reduction reduction, const AnyTensorBuffer& out);

/// Gives one result for each part of each line, in `Lines::alloc_results`.
AnyTensorBuffer reduce_parts(const Machine& machine, const Lines& lines, Teams teams,
                             u64 part_length, const AnyTensorBuffer& x, Reduction reduction);

}  // namespace cubist::kernels
