#include "ir/rewriter.hpp"
#include "opt/passes.hpp"

#include <set>
#include <utility>

namespace cubist::opt {
namespace {

using namespace ir;

using Variables = std::set<u64>;

Variables variables_set_in(const Op& op) {
  Variables variables;
  for (const Region& region : op.regions) {
    walk(region, [&](const Op& inner) {
      if (inner.code == Opcode::set) variables.insert(inner.attribute("variable"));
    });
  }
  return variables;
}

class Promoter : public Rewriter {
 public:
  explicit Promoter(Kernel& target) : Rewriter(target), values_(target.variables.size()) {}

 private:
  void visit(Op op) override {
    switch (op.code) {
      case Opcode::get: return replace(op.result(), value_of(op.attribute("variable")));
      case Opcode::set: values_[op.attribute("variable")] = op.operands[0]; return;
      case Opcode::if_: return branch(std::move(op));
      case Opcode::loop: return loop(std::move(op));
      case Opcode::break_if: add_values(op.operands, carried_); [[fallthrough]];
      default: append(std::move(op));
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
    open();
    region.yields = splice(region);
    add_values(region.yields, variables);
    region.ops = close().ops;
  }

  void branch(Op op) {
    const Variables changed = variables_set_in(op);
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
    const Variables outer = std::exchange(carried_, variables_set_in(op));
    add_values(op.operands, carried_);
    define(op.regions[0].parameters, carried_);
    rewrite_yielding(op.regions[0], carried_);
    define(op.results, carried_);
    carried_ = outer;
    append(std::move(op));
  }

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
