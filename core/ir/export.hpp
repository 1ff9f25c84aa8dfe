#pragma once

#include "ir/kernel.hpp"

#include <cubist/abi/ir.h>

#include <deque>

namespace cubist::ir {

/// A kernel in the arrays of ir.h. It points into the kernel, which must outlive it.
class Export {
 public:
  /// It is either lowered, or as it was traced but with its plane size set. Throws
  /// `unsupported` if it has one of the core's own ops.
  Export(const Kernel& kernel, bool is_as_traced);

  Export(const Export&) = delete;
  Export& operator=(const Export&) = delete;

  const cubist_kernel* get() const { return &exported_; }

 private:
  cubist_region region(const Region& region);
  cubist_op op(const Op& op);
  const cubist_value* renumber(const Values& values);

  // Passes leave gaps among the numbers of values, and plugins size tables by them.
  Values numbers_;
  Values originals_;

  std::deque<std::vector<cubist_value>> value_lists_;
  std::deque<std::vector<cubist_op>> op_lists_;
  std::deque<std::vector<cubist_region>> region_lists_;
  std::vector<cubist_value_info> values_;
  std::vector<cubist_root> roots_;
  cubist_region body_{};
  cubist_kernel exported_{};
};

inline u64 flags_of(const Op& op) {
  return op.precision == Precision::fast ? CUBIST_OP_FLAG_FAST : 0;
}

inline cubist_type to_abi(Type type) { return {static_cast<u16>(type.scalar), type.lanes}; }

}  // namespace cubist::ir
