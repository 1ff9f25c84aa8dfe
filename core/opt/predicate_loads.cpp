#include "ir/rewriter.hpp"
#include "opt/passes.hpp"
#include "opt/weight.hpp"

#include <algorithm>
#include <set>

namespace cubist::opt {
namespace {

using namespace ir;

/// Beyond this, a branch that a whole plane skips saves more than the wait for a load costs.
constexpr u64 max_weight = 24;
/// Likewise for a processor, where the cost is that of a mispredicted branch.
constexpr u64 max_serial_weight = 10;

class Predicator : public Rewriter {
 public:
  Predicator(Kernel& target, Planes planes) : Rewriter(target), planes_(planes) {
    if (planes == Planes::parallel) return;
    walk(target.body, [&](const Op& op) {
      const auto is_data = [&](Value operand) { return data_.contains(operand); };
      if (is_access(op.code) || std::ranges::any_of(op.operands, is_data))
        data_.insert(op.results.begin(), op.results.end());
    });
  }

 private:
  void visit(Op op) override {
    // A branch at the kernel's end holds nothing up.
    const bool is_last = depth() == 1 && --ops_left_ == 0;
    const u64 stores_before = guarded_stores_;
    for (Region& region : op.regions) rewrite(region);
    // Whole planes skip the branch around a step of a sort or a tree, so that one stays.
    if (op.code != Opcode::if_ || is_last || guarded_stores_ != stores_before || !is_worth_it(op))
      return append(std::move(op));
    guarded_stores_ += only_stores(op) ? 1U : 0U;
    const Value condition = op.operands[0];
    append_where(op.regions[0], condition);
    append_where(op.regions[1], apply(Opcode::not_, {condition}));
    for (std::size_t i = 0; i < op.results.size(); ++i) {
      const Value picks = broadcast(condition, type(op.results[i]).lanes);
      replace(op.results[i], select(picks, op.regions[0].yields[i], op.regions[1].yields[i]));
      if (planes_ == Planes::serial) data_.insert(current(op.results[i]));
    }
  }

  /// Whether the branch has a checked store to shared memory, and loads nothing.
  bool only_stores(const Op& branch) const {
    const auto is_checked_store = [&](const Op& op) {
      return op.code == Opcode::store_if && kernel.roots[op.root()].space == Space::shared;
    };
    const auto loads = [](const Op& op) { return is_access(op.code) && !op.results.empty(); };
    return has_op(branch.regions[0], is_checked_store) && !has_op(branch.regions[0], loads) &&
           branch.regions[1].ops.empty();
  }

  bool is_worth_it(const Op& branch) const {
    const bool is_serial = planes_ == Planes::serial;
    // A processor pays for a gather even if no lane takes part.
    const auto can_run_anywhere = [&](const Op& op) {
      if (op.family() != Family::memory) return op.effect() == CUBIST_EFFECT_PURE;
      return !is_serial || (!op.results.empty() && !data_.contains(op.operands[0]));
    };
    const auto is_wanted_load = [&](const Op& op) {
      return (op.code == Opcode::load_if || (is_serial && op.code == Opcode::load)) &&
             kernel.roots[op.root()].space != Space::local;
    };
    u64 weight = 0;
    bool loads = false;
    for (const Region& side : branch.regions) {
      if (!std::ranges::all_of(side.ops, can_run_anywhere)) return false;
      weight += weight_of(side);
      loads |= std::ranges::any_of(side.ops, is_wanted_load);
    }
    if (is_serial)
      return loads && weight <= max_serial_weight && data_.contains(branch.operands[0]);
    return (loads || only_stores(branch)) && weight <= max_weight;
  }

  void append_where(Region& side, Value condition) {
    for (Op& op : side.ops) {
      location = op.location;
      if (op.code == Opcode::load || op.code == Opcode::store) {
        op.code = op.code == Opcode::load ? Opcode::load_if : Opcode::store_if;
        op.operands.push_back(condition);
      } else if (op.family() == Family::memory) {
        op.operands.back() = apply(Opcode::and_, {condition, op.operands.back()});
      }
      append(std::move(op));
    }
  }

  Planes planes_;
  /// For serial planes, the values that depend on a load.
  std::set<Value> data_;
  /// How many branches that only store have become guards.
  u64 guarded_stores_ = 0;
  std::size_t ops_left_ = kernel.body.ops.size();
};

}  // namespace

void predicate_loads(Kernel& kernel, Planes planes) { Predicator(kernel, planes).run(); }

}  // namespace cubist::opt
