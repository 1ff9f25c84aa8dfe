#include "opt/passes.hpp"

#include <algorithm>
#include <unordered_set>

namespace cubist::opt {
namespace {

using namespace ir;

class DeadCode {
 public:
  explicit DeadCode(Kernel& kernel)
      : kernel_(kernel), is_live_(kernel.types.size()), is_observed_(kernel.roots.size()) {}

  void run() {
    // A loop's last ops may feed its first, so one walk backwards is not always enough.
    do {
      has_changed_ = false;
      mark(kernel_.body, nullptr);
    } while (has_changed_);
    sweep(kernel_.body, {});
  }

 private:
  using Flags = std::vector<bool>;

  void set(Flags::reference flag) {
    has_changed_ |= !flag;
    flag = true;
  }

  /// Marks the values that stand for live ones.
  void pass_on(const Values& live_if, const Values& values, std::size_t first = 0) {
    for (std::size_t i = 0; i < live_if.size(); ++i) {
      if (is_live_[live_if[i]]) set(is_live_[values[first + i]]);
    }
  }

  bool has_effect(const Op& op) const {
    if (op.effect() < CUBIST_EFFECT_WRITE || !op.regions.empty()) return false;
    if (!is_access(op.code)) return op.code != Opcode::note_bounds;
    return kernel_.roots[op.root()].space == Space::global || is_observed_[op.root()];
  }

  /// Says whether anything in the region is needed, its breaks aside.
  bool mark(const Region& region, const Op* parent) {
    bool is_needed = false;
    for (auto op = region.ops.rbegin(); op != region.ops.rend(); ++op) {
      if (op->code != Opcode::break_if) {
        is_needed |= mark(*op);
      } else if (live_ops_.contains(parent)) {
        live_ops_.insert(&*op);
        set(is_live_[op->operands[0]]);
        pass_on(parent->results, op->operands, 1);
      }
    }
    return is_needed;
  }

  bool mark(const Op& op) {
    bool is_needed = has_effect(op) || std::ranges::any_of(op.results, [&](Value result) {
                       return static_cast<bool>(is_live_[result]);
                     });
    // Ahead of its body, or a row of loops would take a walk over the kernel for each.
    if (is_needed && op.code == Opcode::loop) live_ops_.insert(&op);
    for (const Region& region : op.regions) {
      pass_on(op.code == Opcode::loop ? region.parameters : op.results, region.yields);
      is_needed |= mark(region, &op);
    }
    if (!is_needed) return false;

    has_changed_ |= live_ops_.insert(&op).second && op.code == Opcode::loop;
    if (op.code == Opcode::loop) {
      pass_on(op.regions[0].parameters, op.operands);
    } else {
      for (Value operand : op.operands) set(is_live_[operand]);
    }
    const bool only_stores = is_access(op.code) && op.results.empty();
    if (!only_stores) for_each_root(op, [&](u64 root) { set(is_observed_[root]); });
    return true;
  }

  /// Keeps the values that stand for live ones.
  void filter(Values& values, const Values& keep_if, std::size_t first = 0) const {
    Values kept(values.begin(), values.begin() + static_cast<std::ptrdiff_t>(first));
    for (std::size_t i = 0; i < keep_if.size(); ++i) {
      if (is_live_[keep_if[i]]) kept.push_back(values[first + i]);
    }
    values = std::move(kept);
  }

  void sweep(Region& region, const Values& parent_results) {
    std::vector<Op> kept;
    for (Op& op : region.ops) {
      if (!live_ops_.contains(&op)) continue;
      if (op.code == Opcode::break_if) filter(op.operands, parent_results, 1);
      if (op.code == Opcode::loop) filter(op.operands, op.regions[0].parameters);
      for (Region& inner : op.regions) {
        sweep(inner, op.results);
        filter(inner.yields, op.code == Opcode::loop ? inner.parameters : op.results);
        filter(inner.parameters, inner.parameters);
      }
      if (!op.regions.empty()) filter(op.results, op.results);
      kept.push_back(std::move(op));
    }
    region.ops = std::move(kept);
  }

  Kernel& kernel_;
  Flags is_live_;
  /// For each root, whether a live op reads it.
  Flags is_observed_;
  std::unordered_set<const Op*> live_ops_;
  bool has_changed_ = false;
};

}  // namespace

void remove_dead_code(Kernel& kernel) { DeadCode(kernel).run(); }

}  // namespace cubist::opt
