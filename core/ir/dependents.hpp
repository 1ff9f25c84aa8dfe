#pragma once

#include <cubist/types.hpp>

#include <vector>

namespace cubist::ir {

/// A directed graph along which a fact spreads. Walking a kernel until nothing changes would take
/// a walk for each loop in a row of them; this takes time in step with the edges.
class Dependents {
 public:
  /// The first nodes are numbered from 0, so that values can be among them.
  explicit Dependents(std::size_t node_count) : first_(node_count, none) {}

  u32 node_count() const { return static_cast<u32>(first_.size()); }

  u32 add_node() {
    first_.push_back(none);
    return node_count() - 1;
  }

  void add(u32 from, u32 to) {
    edges_.push_back({to, first_[from]});
    first_[from] = static_cast<u32>(edges_.size() - 1);
  }

  /// Calls `changes(from, to)` for the edges out of these nodes, and of each that it changes.
  template <class Changes>
  void spread(std::vector<u32> changed, const Changes& changes) const {
    while (!changed.empty()) {
      const u32 from = changed.back();
      changed.pop_back();
      for (u32 edge = first_[from]; edge != none; edge = edges_[edge].next) {
        if (changes(from, edges_[edge].to)) changed.push_back(edges_[edge].to);
      }
    }
  }

 private:
  static constexpr u32 none = ~u32{0};
  struct Edge {
    u32 to, next;
  };

  std::vector<u32> first_;
  std::vector<Edge> edges_;
};

}  // namespace cubist::ir
