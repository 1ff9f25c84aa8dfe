#include "ir/dependents.hpp"
#include "opt/passes.hpp"

#include <utility>

namespace cubist::opt {
namespace {

using namespace ir;

/// Its graph says what each thing needs. The nodes are the values, the contents of each root, the
/// outside world, and then the ops in program order.
class DeadCode {
 public:
  explicit DeadCode(Kernel& kernel) : kernel_(kernel), needs_(world() + 1), next_op_(world() + 1) {}

  void run() {
    for (const Op& op : kernel_.body.ops) add(op, nullptr, world());
    is_live_.resize(needs_.node_count());
    needs_.spread({world()}, [&](u32 /*from*/, u32 to) {
      if (is_live_[to]) return false;
      is_live_[to] = true;
      return true;
    });
    sweep(kernel_.body, {});
  }

 private:
  u32 contents(u64 root) const { return static_cast<u32>(kernel_.types.size() + root); }
  u32 world() const { return contents(kernel_.roots.size()); }

  void pass_on(const Values& takers, const Values& values, std::size_t first = 0) {
    for (std::size_t i = 0; i < takers.size(); ++i) needs_.add(takers[i], values[first + i]);
  }

  void add(const Op& op, const Op* parent, u32 parent_node) {
    const u32 node = needs_.add_node();
    if (op.code == Opcode::break_if) {  // it is no reason to keep its loop
      needs_.add(parent_node, node);
      needs_.add(node, op.operands[0]);
      return pass_on(parent->results, op.operands, 1);
    }

    if (parent != nullptr) needs_.add(node, parent_node);
    for (const Value result : op.results) needs_.add(result, node);
    if (op.code == Opcode::loop) {
      pass_on(op.regions[0].parameters, op.operands);
    } else {
      for (const Value operand : op.operands) needs_.add(node, operand);
    }
    for (const Region& region : op.regions) {
      pass_on(op.code == Opcode::loop ? region.parameters : op.results, region.yields);
      for (const Op& inner : region.ops) add(inner, &op, node);
    }

    const bool only_stores = is_access(op.code) && op.results.empty();
    if (!only_stores) for_each_root(op, [&](u64 root) { needs_.add(node, contents(root)); });
    if (op.effect() >= CUBIST_EFFECT_WRITE && op.regions.empty() &&
        op.code != Opcode::note_bounds) {
      const bool is_private = is_access(op.code) && kernel_.roots[op.root()].space != Space::global;
      needs_.add(is_private ? contents(op.root()) : world(), node);
    }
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
    auto kept_end = region.ops.begin();
    for (Op& op : region.ops) {
      const bool is_live = is_live_[next_op_++];
      if (op.code == Opcode::break_if) filter(op.operands, parent_results, 1);
      if (op.code == Opcode::loop) filter(op.operands, op.regions[0].parameters);
      for (Region& inner : op.regions) {
        sweep(inner, op.results);
        filter(inner.yields, op.code == Opcode::loop ? inner.parameters : op.results);
        if (op.code == Opcode::loop) filter(inner.parameters, inner.parameters);
      }
      if (!op.regions.empty()) filter(op.results, op.results);
      if (!is_live) continue;
      if (&op != &*kept_end) *kept_end = std::move(op);
      ++kept_end;
    }
    region.ops.erase(kept_end, region.ops.end());
  }

  Kernel& kernel_;
  Dependents needs_;
  std::vector<bool> is_live_;
  /// The node of the next op that the sweep meets.
  u32 next_op_;
};

}  // namespace

void remove_dead_code(Kernel& kernel) { DeadCode(kernel).run(); }

}  // namespace cubist::opt
