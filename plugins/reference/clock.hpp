#pragma once

#include "program.hpp"

#include <memory>

namespace cubist::reference {

/// A vector clock: for each key a time, which is 0 unless it is set. Clocks share the parts in
/// which they agree, so one that is handed through a million units is cheap to copy and to join.
class Clock {
 public:
  Clock() = default;
  Clock(u64 key, u32 time);

  bool is_empty() const { return !root_; }
  u32 at(u64 key) const;
  /// Takes the later time for each key.
  void join(const Clock& other) {
    if (other.root_ && other.root_ != root_) root_ = joined(root_, other.root_, 0);
  }

 private:
  struct Node;
  using Link = std::shared_ptr<const Node>;

  static Link joined(const Link& a, const Link& b, u32 depth);

  Link root_;
};

}  // namespace cubist::reference
