#include "ir/rewriter.hpp"

#include <utility>

namespace cubist::ir {

void Rewriter::replace(Value old, Value replacement) {
  while (replacements_.size() <= old) {
    replacements_.push_back(static_cast<Value>(replacements_.size()));
  }
  replacements_[old] = current(replacement);
}

void Rewriter::replace(const Values& old, const Values& replacements) {
  for (std::size_t i = 0; i < old.size(); ++i) replace(old[i], replacements[i]);
}

Value Rewriter::current(Value value) const {
  return value < replacements_.size() ? replacements_[value] : value;
}

void Rewriter::keep(Op op) {
  for (Region& inner : op.regions) rewrite(inner);
  append(std::move(op));
}

void Rewriter::rewrite(Region& region) {
  open(region.ops.size() + region.ops.size() / 4);  // so that a few new ops do not move all
  Region rebuilt = close(splice(region));
  region.ops = std::move(rebuilt.ops);
  region.yields = std::move(rebuilt.yields);
}

Values Rewriter::splice(Region& region) {
  const Location outer = location;
  for (Op& op : std::exchange(region.ops, {})) {
    for (Value& operand : op.operands) operand = current(operand);
    location = op.location;
    precision = op.precision;
    visit(std::move(op));
  }
  location = outer;
  Values yields = region.yields;
  for (Value& yielded : yields) yielded = current(yielded);
  return yields;
}

}  // namespace cubist::ir
