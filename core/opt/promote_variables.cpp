#include "ir/rewriter.hpp"
#include "opt/passes.hpp"

#include <deque>
#include <set>
#include <utility>

namespace cubist::opt {
namespace {

using namespace ir;

using Variables = std::set<u64>;

/// Finds the variables that each `if` and loop must hand on. These are the ones that it sets, but
/// for any whose life starts with a `set` inside it and ends there too. Carrying those through
/// every outer op and every exit would take time with the square of a kernel's size.
class Changes {
 public:
  explicit Changes(const Kernel& kernel)
      : uses_left_(kernel.variables.size()), is_seen_(kernel.variables.size()) {
    walk(kernel.body, [&](const Op& op) {
      if (op.family() == Family::variable) ++uses_left_[op.attribute("variable")];
    });
    changed_in(kernel.body);
  }

  /// Of the next op with regions, in program order.
  Variables take() { return std::move(by_op_[taken_++]); }

 private:
  Variables changed_in(const Region& region) {
    Variables changed;
    std::vector<u64> started;
    for (const Op& op : region.ops) {
      if (op.family() == Family::variable) {
        const u64 variable = op.attribute("variable");
        if (op.code == Opcode::set) changed.insert(variable);
        if (op.code == Opcode::set && !is_seen_[variable]) started.push_back(variable);
        is_seen_[variable] = true;
        --uses_left_[variable];
      } else if (!op.regions.empty()) {
        Variables& own = by_op_.emplace_back();
        for (const Region& inner : op.regions) own.merge(changed_in(inner));
        changed.insert(own.begin(), own.end());
      }
    }
    for (const u64 variable : started) {
      if (uses_left_[variable] == 0) changed.erase(variable);
    }
    return changed;
  }

  std::vector<u32> uses_left_;
  std::vector<bool> is_seen_;
  std::deque<Variables> by_op_;
  std::size_t taken_ = 0;
};

class Promoter : public Rewriter {
 public:
  explicit Promoter(Kernel& target)
      : Rewriter(target), changes_(target), values_(target.variables.size()) {}

 private:
  void visit(Op op) override {
    switch (op.code) {
      case Opcode::get: return replace(op.result(), value_of(op.attribute("variable")));
      case Opcode::set: values_[op.attribute("variable")] = op.operands[0]; return;
      case Opcode::if_: return branch(std::move(op));
      case Opcode::loop: return loop(std::move(op));
      case Opcode::break_if: add_values(op.operands, carried_); [[fallthrough]];
      default:
        // The region of a `block_map` may read the variables around it, and sets only its own.
        if (!op.regions.empty()) changes_.take();
        keep(std::move(op));
    }
  }

  Value value_of(u64 variable) {
    const auto value = values_[variable];
    return value ? *value : constant(kernel.variables[variable], 0);
  }

  void add_values(Values& list, const Variables& variables) {
    for (u64 variable : variables) list.push_back(value_of(variable));
  }

  void define(Values& list, const Variables& variables) {
    for (u64 variable : variables) {
      list.push_back(kernel.add_value(kernel.variables[variable]));
      values_[variable] = list.back();
    }
  }

  void rewrite_yielding(Region& region, const Variables& variables) {
    open(region.ops.size());
    region.yields = splice(region);
    add_values(region.yields, variables);
    region.ops = close().ops;
  }

  void branch(Op op) {
    const Variables changed = changes_.take();
    std::vector<std::pair<u64, std::optional<Value>>> before;
    for (u64 variable : changed) before.emplace_back(variable, values_[variable]);
    for (Region& region : op.regions) {
      rewrite_yielding(region, changed);
      for (const auto& [variable, value] : before) values_[variable] = value;
    }
    define(op.results, changed);
    append(std::move(op));
  }

  void loop(Op op) {
    Variables outer = std::exchange(carried_, changes_.take());
    add_values(op.operands, carried_);
    define(op.regions[0].parameters, carried_);
    rewrite_yielding(op.regions[0], carried_);
    define(op.results, carried_);
    carried_ = std::move(outer);
    append(std::move(op));
  }

  Changes changes_;
  std::vector<std::optional<Value>> values_;
  Variables carried_;
};

}  // namespace

void promote_variables(Kernel& kernel) {
  if (kernel.variables.empty()) return;
  Promoter(kernel).run();
  kernel.variables.clear();
}

}  // namespace cubist::opt
