#include "ir/copier.hpp"
#include "ir/rewriter.hpp"
#include "schedule/passes.hpp"
#include "schedule/program.hpp"

#include <algorithm>

namespace cubist::schedule {
namespace {

using namespace ir;

bool is_scalar_work(const Op& op, cubist_effect most) {
  return op.effect() <= most && op.family() != Family::block;
}

/// The exit of a loop that has just one, if only a test of scalars comes before it.
const Op* exit_after_test(const Op& loop) {
  const Op* exit = is_ordered_loop(loop) ? only_exit(loop) : nullptr;
  const auto is_pure = [](const Op& op) { return is_scalar_work(op, CUBIST_EFFECT_PURE); };
  return exit != nullptr && std::all_of(loop.regions[0].ops.data(), exit, is_pure) ? exit : nullptr;
}

class Joiner : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void visit(Op op) override {
    if (is_map(op)) return append(std::move(op));
    for (Region& region : op.regions) rewrite(region);
    append(is_nest(op) ? joined(op) : std::move(op));
  }

  Values blocks_in(Values values) const {
    std::erase_if(values, [&](Value value) { return !type(value).is_block(); });
    return values;
  }

  /// Whether the loop only finds positions for a loop of products that writes nothing.
  bool is_nest(const Op& outer) const {
    const Op* exit = exit_after_test(outer);
    if (exit == nullptr) return false;
    const Op& inner = outer.regions[0].ops.back();
    const auto only_reads = [](const Op& op) { return is_scalar_work(op, CUBIST_EFFECT_READ); };
    if (exit_after_test(inner) == nullptr || !std::all_of(exit + 1, &inner, only_reads))
      return false;
    bool writes = false;
    walk_op(inner,
            [&](const Op& op) { writes |= op.effect() == CUBIST_EFFECT_WRITE && !is_map(op); });
    return !writes && contains(inner, opcode(CoreOp::block_dot)) && is_equally_long(outer, inner) &&
           only_passes_blocks(outer, inner);
  }

  /// Whether the inner loop's first state and its test depend on nothing that the outer one makes.
  bool is_equally_long(const Op& outer, const Op& inner) const {
    std::set<Value> fixed = inputs_of(outer);
    const auto is_fixed = [&](Value value) {
      return type(value).is_block() || fixed.contains(value);
    };
    const Region& body = inner.regions[0];
    fixed.insert(body.parameters.begin(), body.parameters.end());
    for (const Op& op : std::span(body.ops.data(), only_exit(inner) + 1)) {
      if (!std::ranges::all_of(op.operands, is_fixed)) return false;
      fixed.insert(op.results.begin(), op.results.end());
    }
    return std::ranges::all_of(inner.operands, is_fixed);
  }

  /// Whether both loops give only blocks, which go round both in the same order.
  bool only_passes_blocks(const Op& outer, const Op& inner) const {
    const Region& around = outer.regions[0];
    const Values carried = blocks_in(around.parameters), &leaving = only_exit(inner)->operands;
    const std::set<Value> read = inputs_of({.regions = inner.regions});
    return blocks_in(outer.results) == outer.results && blocks_in(inner.operands) == carried &&
           Values(leaving.begin() + 1, leaving.end()) == blocks_in(inner.regions[0].parameters) &&
           inner.results == blocks_in(around.yields) &&
           std::ranges::none_of(carried, [&](Value block) { return read.contains(block); });
  }

  /// Each iteration is one of the inner loop's, and the last of those also steps the outer one.
  Op joined(const Op& outer) {
    const Region& around = outer.regions[0];
    const Op& inner = around.ops.back();
    const Region& steps = inner.regions[0];
    const Op *outer_exit = only_exit(outer), *exit = only_exit(inner);
    const auto ends_at = [&](const Values& state) {
      Copier test(kernel);
      test.bind(steps.parameters, state);
      for (const Op& op : std::span(steps.ops.data(), exit)) append(test.copy(op));
      return test.of(exit->operands[0]);
    };
    Copier copier(kernel);
    copier.bind(blocks_in(steps.parameters), blocks_in(around.parameters));
    Op loop{Opcode::loop, outer.operands, outer.results, outer.attributes, {}, outer.location};
    open();
    for (const Op& op : std::span(around.ops.data(), &inner)) {
      Op own = op;
      if (&op == outer_exit)
        own.operands[0] = apply(Opcode::or_, {op.operands[0], ends_at(inner.operands)});
      append(std::move(own));
    }
    for (const Op& op : steps.ops) {
      if (&op != exit) append(copier.copy(op));
    }
    const Values next = copier.of(steps.yields), blocks = blocks_in(next);
    const Value is_last = ends_at(next);
    Values parameters = around.parameters, yields;
    auto block = blocks.begin();
    for (std::size_t i = 0; i < parameters.size(); ++i) {
      yields.push_back(type(parameters[i]).is_block()
                           ? *block++
                           : select(is_last, around.yields[i], parameters[i]));
    }
    for (std::size_t i = 0; i < next.size(); ++i) {
      if (type(next[i]).is_block()) continue;
      loop.operands.push_back(inner.operands[i]);
      parameters.push_back(steps.parameters[i]);
      yields.push_back(select(is_last, inner.operands[i], next[i]));
    }
    loop.regions.push_back(close(yields));
    loop.regions[0].parameters = parameters;
    return loop;
  }
};

}  // namespace

void join_loops(Kernel& kernel) { Joiner(kernel).run(); }

}  // namespace cubist::schedule
