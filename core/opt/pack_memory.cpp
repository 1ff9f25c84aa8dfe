#include "opt/passes.hpp"

#include <algorithm>
#include <map>

namespace cubist::opt {
namespace {

using namespace ir;

/// In phases: the stretches between the barriers that stand directly in the kernel's body.
struct Lifetime {
  u32 first = 0;
  u32 last = 0;
};

bool is_synchronous(Opcode code) {
  return is_access(code) || code == Opcode::fragment_load || code == Opcode::fragment_store ||
         code == Opcode::load_blocks || code == Opcode::store_blocks;
}

std::map<u64, Lifetime> find_lifetimes(const Kernel& kernel) {
  std::map<u64, Lifetime> lifetimes;
  u32 phase = 0;
  const auto note = [&](const Op& op) {
    for_each_root(op, [&](u64 root) {
      Lifetime& lifetime = lifetimes.emplace(root, Lifetime{phase}).first->second;
      lifetime.last = std::max(lifetime.last, phase);
      // What is asynchronous runs on past a barrier, and another cube may start it early.
      if (!is_synchronous(op.code)) lifetime = {0, UINT32_MAX};
    });
  };
  for (const Op& op : kernel.body.ops) {
    if (op.code == Opcode::sync_cube) ++phase;
    note(op);
    for (const Region& region : op.regions) walk(region, note);
  }
  return lifetimes;
}

/// The lowest offset at which the root meets none of the others.
u32 first_fit(const Root& root, std::vector<const Root*> others) {
  std::ranges::sort(others, {}, &Root::offset);
  u64 offset = 0;
  for (const Root* other : others) {
    if (offset + root.size <= other->offset) break;
    offset = std::max(offset, round_up(other->offset + other->size, root.align));
  }
  return static_cast<u32>(std::min<u64>(offset, UINT32_MAX));  // past every device's limit
}

}  // namespace

void pack_memory(Kernel& kernel) {
  std::vector<Root> kept;
  std::vector<Lifetime> kept_lifetimes;
  std::vector<u64> new_indices(kernel.roots.size());
  for (const auto& [index, lifetime] : find_lifetimes(kernel)) {
    Root root = std::move(kernel.roots[index]);
    if (root.space == Space::shared || root.space == Space::local) {
      std::vector<const Root*> others;
      for (std::size_t i = 0; i < kept.size(); ++i) {
        const Lifetime other = kept_lifetimes[i];
        const bool are_apart = other.last < lifetime.first || lifetime.last < other.first;
        // Local roots never overlap: a plugin may lay them out by the size of their scalars.
        if (kept[i].space == root.space && !(are_apart && root.space == Space::shared)) {
          others.push_back(&kept[i]);
        }
      }
      root.offset = first_fit(root, std::move(others));
    }
    new_indices[index] = kept.size();
    kept.push_back(std::move(root));
    kept_lifetimes.push_back(lifetime);
  }
  kernel.roots = std::move(kept);
  walk(kernel.body,
       [&](Op& op) { for_each_root(op, [&](u64& root) { root = new_indices[root]; }); });
}

}  // namespace cubist::opt
