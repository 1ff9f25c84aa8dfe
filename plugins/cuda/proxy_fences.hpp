#pragma once

#include "frame.hpp"

namespace cubist::cuda {

/// Tensor maps and `wgmma` go to memory by a path of their own. They see a unit's ordinary writes
/// only once that unit has fenced, which it does before it tells others of them.
class ProxyFences {
 public:
  explicit ProxyFences(Frame& frame);

  /// Whether a write since the last fence may need one.
  bool is_due = false;

  /// For each op without regions.
  void before(const sdk::Op& op);
  /// Keeps the fence out of a loop that writes nothing.
  void before_loop(const sdk::Op& loop);

 private:
  bool writes(const sdk::Op& op) const;
  void fence();

  Frame& frame_;
  /// Those that the other path touches.
  std::set<std::uint64_t> roots_;
  bool reads_written_tensor_ = false;
  /// A `copy_async` writes to such a root, at any time up to a wait.
  bool has_late_writes_ = false;
  /// The barrier objects by which a unit can wait for a `copy_async`.
  std::set<std::uint64_t> copy_barriers_;
};

}  // namespace cubist::cuda
