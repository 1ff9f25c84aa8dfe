#include "ir/levels.hpp"

#include "ir/dependents.hpp"

namespace cubist::ir {
namespace {

void add_control(Dependents& graph, const Op& op, bool follows_conditions) {
  const auto pass_on = [&](const Values& from, const Values& to, std::size_t first = 0) {
    for (std::size_t i = 0; i < to.size(); ++i) graph.add(from[first + i], to[i]);
  };
  const u32 choice = graph.add_node();
  if (follows_conditions) {
    for (const Value result : op.results) graph.add(choice, result);
  }
  if (op.code == Opcode::if_) {
    graph.add(op.operands[0], choice);
    for (const Region& branch : op.regions) pass_on(branch.yields, op.results);
    return;
  }
  const Region& body = op.regions[0];
  pass_on(op.operands, body.parameters);
  pass_on(body.yields, body.parameters);
  for (const Op& exit : body.ops) {
    if (exit.code != Opcode::break_if) continue;
    graph.add(exit.operands[0], choice);
    pass_on(exit.operands, op.results, 1);
  }
}

}  // namespace

// Everything starts as the highest and only ever falls, so the search ends.
Levels find_levels(const Kernel& kernel, const LevelRules& rules) {
  Levels levels(kernel.types.size(), rules.highest);
  const auto lower = [&](u32 node, u64 level) {
    if (level >= levels[node]) return false;
    levels[node] = static_cast<u8>(level);
    return true;
  };

  Dependents graph(levels.size());
  std::vector<const Op*> makers(levels.size());
  std::vector<u32> lowered;
  walk(kernel.body, [&](const Op& op) {
    if (op.code == CoreOp::block_map) {
      for (const Value position : op.regions[0].parameters) {
        lower(position, rules.lowest);
      }
      return;
    }
    if (!op.regions.empty()) return add_control(graph, op, rules.follows_conditions);
    for (const Value result : op.results) {
      if (lower(result, rules.of_plain_op(op, levels))) lowered.push_back(result);
      if (levels[result] == rules.lowest) continue;
      makers[result] = &op;
      for (const Value operand : op.operands) graph.add(operand, result);
    }
  });

  levels.resize(graph.node_count(), rules.highest);
  makers.resize(graph.node_count());
  graph.spread(std::move(lowered), [&](u32 from, u32 to) {
    return lower(to, makers[to] != nullptr ? rules.of_plain_op(*makers[to], levels) : levels[from]);
  });
  levels.resize(kernel.types.size());
  return levels;
}

}  // namespace cubist::ir
