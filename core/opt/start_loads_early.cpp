#include "opt/passes.hpp"
#include "opt/weight.hpp"

#include <algorithm>
#include <span>

namespace cubist::opt {
namespace {

using namespace ir;

/// Each load that moves holds registers for longer.
constexpr u64 max_moved_bytes = 256;
/// Bounds the work for each load.
constexpr std::size_t max_passed_stores = 16;
/// A longer branch needs the registers more than the load needs its head start.
constexpr u64 max_passed_weight = 64;

class Mover {
 public:
  explicit Mover(const Kernel& kernel) : kernel_(kernel), is_late_(kernel.types.size()) {}

  void reorder(Region& region) {
    for (Op& op : region.ops) {
      for (Region& inner : op.regions) reorder(inner);
    }
    for (std::span<Op> rest = region.ops; !rest.empty();) rest = rest.subspan(reorder_start(rest));
  }

 private:
  /// Whether a device may branch within the op, as it does to deal with rare operands.
  bool may_branch(const Op& op) const {
    const bool divides = op.code == Opcode::div || op.code == Opcode::rem;
    return op.code == Opcode::if_ || op.code == Opcode::fdiv || op.code == Opcode::sqrt ||
           op.family() == Family::math || (divides && kernel_.types[op.result()].bits() == 64);
  }

  /// Whoever writes vector accesses, or a pipeline through shared memory, has chosen their order.
  bool is_placed_by_hand(const Op& access) const {
    return type_of(kernel_, access).value_or(Type()).is_vector() ||
           (access.results.empty() && kernel_.roots[access.root()].space != Space::global);
  }

  /// Whether no load may move above the op, whatever it reads.
  bool is_fence(const Op& op) const {
    if (op.family() == Family::memory) return is_placed_by_hand(op);
    if (op.code != Opcode::if_) return op.effect() > CUBIST_EFFECT_PARTIAL;
    return std::ranges::any_of(op.regions, [&](const Region& side) {
      return std::ranges::any_of(side.ops, [&](const Op& inner) { return is_fence(inner); }) ||
             weight_of(side) > max_passed_weight;
    });
  }

  void note_stores(const Op& op, std::vector<const Root*>& stored) const {
    if (op.family() == Family::memory && op.results.empty())
      stored.push_back(&kernel_.roots[op.root()]);
    for (const Region& side : op.regions) {
      for (const Op& inner : side.ops) note_stores(inner, stored);
    }
  }

  bool is_late(const Op& op) const { return op.results.empty() || is_late_[op.result()]; }

  void put_late_ones_last(std::span<Op> ops) const {
    std::vector<Op> early, late;
    for (Op& op : ops) (is_late(op) ? late : early).push_back(std::move(op));
    std::ranges::move(late, std::ranges::move(early, ops.begin()).out);
  }

  /// Gives the number of ops that it has dealt with, which is at least 1.
  std::size_t reorder_start(std::span<Op> ops) {
    std::vector<const Root*> stored;
    std::size_t seen = 0, end = 0;
    u64 moved_bytes = 0;
    bool has_late = false;
    for (; seen < ops.size() && stored.size() < max_passed_stores; ++seen) {
      const Op& op = ops[seen];
      if (is_fence(op)) break;
      note_stores(op, stored);
      const bool is_memory = op.family() == Family::memory;
      const Root* root = is_memory ? &kernel_.roots[op.root()] : nullptr;
      const auto is_in_the_way = [&](const Root* other) { return may_overlap(*root, *other); };
      if (op.results.empty() || may_branch(op) ||
          (is_memory && std::ranges::any_of(stored, is_in_the_way)) ||
          std::ranges::any_of(op.operands, [&](Value operand) { return is_late_[operand]; })) {
        has_late = true;
        for (const Value result : op.results) is_late_[result] = true;
      } else if (is_memory && has_late && root->space == Space::global) {
        moved_bytes += std::max(kernel_.types[op.result()].bytes(), 4U);
        if (moved_bytes > max_moved_bytes) break;
        end = seen + 1;
      }
    }
    put_late_ones_last(ops.first(end));
    for (const Op& op : ops.first(seen)) {
      for (const Value result : op.results) is_late_[result] = false;
    }
    return std::max<std::size_t>(seen, 1);
  }

  const Kernel& kernel_;
  /// By value: whether it is made after the loads that move.
  std::vector<bool> is_late_;
};

}  // namespace

void start_loads_early(Kernel& kernel) {
  if (!is_scheduled_by_hand(kernel.body)) Mover(kernel).reorder(kernel.body);
}

}  // namespace cubist::opt
