#pragma once

#include "order.hpp"

#include <optional>

namespace cubist::reference {

enum class Use : u8 { read, write, atomic_read, atomic_write };

struct Race {
  Event event;
  Use use;
};

/// Remembers enough of a launch's accesses to one piece of memory to find races: for each grain the
/// last write, and two of each other use.
class Shadow {
 public:
  Shadow(const Order& order, u32 plane_dim) : order_(order), plane_dim_(plane_dim) {}

  /// Before the first access: some will move so few bytes.
  void refine(u32 grain) { grain_shift_ = std::min(grain_shift_, first_of(grain)); }

  /// Returns an earlier access that this one races with.
  std::optional<Race> note(u64 offset, u32 bytes, Use use, const Event& event);

  void clear();

 private:
  using Pair = std::array<Event, 2>;

  /// Has room only for the pages that are used.
  template <class Entry>
  class Table {
   public:
    Entry* find(u64 index, bool may_add);

   private:
    static constexpr u64 page_size = 256;
    using Page = std::array<Entry, page_size>;

    std::unordered_map<u64, Page> pages_;
    u64 last_number_ = ~u64{0};
    Page* last_ = nullptr;
  };

  std::optional<Race> note_grain(u64 index, Use use, const Event& event);
  void keep(Pair& kept, const Event& event) const;

  const Order& order_;
  u32 plane_dim_;
  u32 grain_shift_ = 3;
  Table<Event> writes_;
  Table<Pair> reads_, atomic_reads_, atomic_writes_;
};

}  // namespace cubist::reference
