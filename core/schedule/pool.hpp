#pragma once

#include "ir/kernel.hpp"

#include <algorithm>

namespace cubist::schedule {

/// Makes the roots that hold blocks, and uses each again once its block is dead.
class Pool {
 public:
  Pool(ir::Kernel& kernel, ir::Space space) : kernel_(kernel), space_(space) {}

  /// One that nothing else will ever use.
  u32 add(u64 bytes, u32 align) {
    return kernel_.add_root({.space = space_, .size = bytes, .align = align});
  }

  u32 take(u64 bytes, u32 align) {
    // The smallest that is large enough, or else the largest, which then grows.
    const auto best = std::ranges::min_element(free_, {}, [&](u32 root) {
      const u64 size = kernel_.roots[root].size;
      return std::pair(bytes - std::min(bytes, size), size);
    });
    if (best == free_.end()) return add(bytes, align);
    const u32 number = *best;
    free_.erase(best);
    ir::Root& root = kernel_.roots[number];
    root.size = std::max(root.size, bytes);
    root.align = std::max(root.align, align);
    return number;
  }

  void give_back(u64 root) { free_.push_back(static_cast<u32>(root)); }

 private:
  ir::Kernel& kernel_;
  ir::Space space_;
  std::vector<u32> free_;
};

/// What all of a kernel's roots in that space take, if none overlap.
inline u64 bytes_of(const ir::Kernel& kernel, ir::Space space) {
  u64 end = 0;
  for (const ir::Root& root : kernel.roots) {
    if (root.space == space) end = ir::round_up(end, root.align) + root.size;
  }
  return end;
}

}  // namespace cubist::schedule
