#include "shadow.hpp"

namespace cubist::reference {

template <class Entry>
Entry* Shadow::Table<Entry>::find(u64 index, bool may_add) {
  const u64 number = index / page_size;
  if (number != last_number_) {
    const auto found = pages_.find(number);
    last_ = found != pages_.end() ? &found->second : nullptr;
    last_number_ = number;
  }
  if (last_ == nullptr && may_add) last_ = &pages_[number];
  return last_ != nullptr ? &(*last_)[index % page_size] : nullptr;
}

void Shadow::clear() {
  writes_ = {};
  reads_ = atomic_reads_ = atomic_writes_ = {};
}

// What follows an access also follows those before it, so they need not be kept. Of three with no
// order, the two that are furthest apart are the hardest for a later access to follow.
void Shadow::keep(Pair& kept, const Event& event) const {
  const auto& [first, second] = kept;
  if (order_.precedes(first, event.unit)) {
    kept[0] = event;
  } else if (order_.precedes(second, event.unit) || second.cube != event.cube ||
             (first.cube == second.cube && (first.unit ^ second.unit) < plane_dim_)) {
    kept[1] = event;
  }
}

std::optional<Race> Shadow::note_grain(u64 index, Use use, const Event& event) {
  std::optional<Race> race;
  const auto compare = [&](const Event& earlier, Use earlier_use) {
    if (!race && !order_.precedes(earlier, event.unit)) race = Race{earlier, earlier_use};
  };
  const auto visit = [&](Table<Pair>& table, Use table_use, bool conflicts) {
    if (use == table_use) return keep(*table.find(index, true), event);
    if (const Pair* pair = conflicts ? table.find(index, false) : nullptr) {
      for (const Event& earlier : *pair) compare(earlier, table_use);
    }
  };
  if (Event* write = writes_.find(index, use == Use::write)) {
    compare(*write, Use::write);
    if (use == Use::write) *write = event;
  }
  visit(reads_, Use::read, use == Use::write || use == Use::atomic_write);
  visit(atomic_reads_, Use::atomic_read, use == Use::write);
  visit(atomic_writes_, Use::atomic_write, use == Use::write || use == Use::read);
  return race;
}

std::optional<Race> Shadow::note(u64 offset, u32 bytes, Use use, const Event& event) {
  std::optional<Race> race;
  for (u64 index = offset >> grain_shift_; index << grain_shift_ < offset + bytes; ++index) {
    if (const auto found = note_grain(index, use, event)) race = found;
  }
  return race;
}

}  // namespace cubist::reference
