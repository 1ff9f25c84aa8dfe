#include "trace/lost_stores.hpp"

#include <algorithm>
#include <ranges>

namespace cubist::detail::trace {

LostStores::Uses& LostStores::uses_of(u32 slot) {
  if (slot >= uses_.size()) uses_.resize(slot + 1);
  return uses_[slot];
}

void LostStores::note_leaf(u32 slot, u32 first, u32 count) {
  uses_of(slot).first_leaf = first;
  uses_of(slot).leaf_count = count;
}

// A read that only leads back to the snapshot, as in `r = r + 1`, is no use of it.
bool LostStores::is_used(u32 snapshot) {
  std::set<u32> seen{snapshot};
  for (std::vector<u32> open{snapshot}; !open.empty();) {
    const Uses& next = uses_of(open.back());
    const bool is_end = open.back() != snapshot && next.read_count == 0 && !next.may_be_dropped;
    if (is_end || next.read_count != next.readers.size()) return true;
    open.pop_back();
    for (const u32 reader : next.readers) {
      if (seen.insert(reader).second) open.push_back(reader);
    }
  }
  return false;
}

std::optional<LostStores::Found> LostStores::find() {
  for (u32 slot = 0; slot < uses_.size(); ++slot) {
    const Uses& uses = uses_[slot];
    if (!uses.assigned_at || is_used(slot)) continue;
    // It is no mistake to read only some fields.
    const auto leaves = std::views::iota(uses.first_leaf, uses.first_leaf + uses.leaf_count);
    if (std::ranges::none_of(leaves, [&](u32 leaf) { return is_used(leaf); })) {
      return Found{slot, *uses.assigned_at};
    }
  }
  return std::nullopt;
}

}  // namespace cubist::detail::trace
