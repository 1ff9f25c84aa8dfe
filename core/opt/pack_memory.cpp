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

constexpr Lifetime whole_kernel{0, UINT32_MAX};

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
      if (!is_synchronous(op.code)) lifetime = whole_kernel;
    });
  };
  for (const Op& op : kernel.body.ops) {
    if (op.code == Opcode::sync_cube) ++phase;
    note(op);
    for (const Region& region : op.regions) walk(region, note);
  }
  return lifetimes;
}

/// Gives the roots of one space their offsets.
class Packer {
 public:
  /// The lowest offset at which the root meets none that is live at the same time.
  u32 place(const Root& root, Lifetime lifetime) {
    u64 offset = 0;
    for (const Placed& other : placed_) {
      if (other.lifetime.last < lifetime.first || lifetime.last < other.lifetime.first) continue;
      if (offset + root.size <= other.offset) break;
      offset = std::max(offset, round_up(other.end, root.align));
    }
    offset = std::min<u64>(offset, UINT32_MAX);  // past every device's limit
    const auto later = std::ranges::upper_bound(placed_, offset, {}, &Placed::offset);
    placed_.insert(later, {offset, offset + root.size, lifetime});
    return static_cast<u32>(offset);
  }

 private:
  struct Placed {
    u64 offset, end;
    Lifetime lifetime;
  };
  /// In the order of their offsets.
  std::vector<Placed> placed_;
};

}  // namespace

void pack_memory(Kernel& kernel) {
  std::vector<Root> kept;
  Packer shared, local;
  std::vector<u64> new_indices(kernel.roots.size());
  for (const auto& [index, lifetime] : find_lifetimes(kernel)) {
    Root root = std::move(kernel.roots[index]);
    if (root.space == Space::shared) root.offset = shared.place(root, lifetime);
    // Local roots never overlap: a plugin may lay them out by the size of their scalars.
    if (root.space == Space::local) root.offset = local.place(root, whole_kernel);
    new_indices[index] = kept.size();
    kept.push_back(std::move(root));
  }
  kernel.roots = std::move(kept);
  walk(kernel.body,
       [&](Op& op) { for_each_root(op, [&](u64& root) { root = new_indices[root]; }); });
}

}  // namespace cubist::opt
