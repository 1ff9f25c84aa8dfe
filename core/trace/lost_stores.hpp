// Finds a snapshot of an element that is assigned and never read, which was meant as a store.
#pragma once

#include "ir/kernel.hpp"

#include <deque>

namespace cubist::detail::trace {

/// It knows slots by their numbers.
class LostStores {
 public:
  struct Found {
    u32 snapshot;
    ir::Location assigned_at;
  };

  void note_read(u32 slot) { ++uses_of(slot).read_count; }
  /// One read of `from` went to `to`, and nowhere else.
  void note_flow(u32 from, u32 to) { uses_of(from).readers.push_back(to); }
  /// A reference has become a snapshot.
  void forget_reads(u32 slot) { uses_of(slot).read_count = 0; }
  /// It is no use of what it was made from, unless it is read.
  void note_droppable(u32 slot) { uses_of(slot).may_be_dropped = true; }
  /// The slot is a leaf of a struct, whose leaves are `count` slots from `first` on.
  void note_leaf(u32 slot, u32 first, u32 count);
  void note_assignment(u32 snapshot, ir::Location location) {
    uses_of(snapshot).assigned_at = location;
  }

  std::optional<Found> find();

 private:
  struct Uses {
    std::optional<ir::Location> assigned_at;
    u32 read_count = 0;
    std::vector<u32> readers;
    bool may_be_dropped = false;
    u32 first_leaf = 0, leaf_count = 0;
  };

  Uses& uses_of(u32 slot);
  bool is_used(u32 snapshot);

  std::deque<Uses> uses_;
};

}  // namespace cubist::detail::trace
