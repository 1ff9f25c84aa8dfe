#pragma once

#include "ir/kernel.hpp"

namespace cubist::opt {

/// Bounds on the bits of a bool or an integer, read as unsigned whatever its type.
struct Interval {
  u64 low = 0;
  u64 high = 0;

  static Interval all(ir::Type type) { return {0, type.mask()}; }

  bool is_single() const { return low == high; }
  /// Whether signed and unsigned readings agree.
  bool is_natural(ir::Type type) const { return !type.is_signed() || high <= type.mask() >> 1; }
};

Interval hull(Interval a, Interval b);

/// Of a scalar integer op whose operands, both of `type`, are in `a` and `b`.
Interval interval_of(ir::Opcode code, ir::Type type, Interval a, Interval b);

}  // namespace cubist::opt
