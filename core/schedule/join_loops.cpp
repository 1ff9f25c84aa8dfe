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

  /// Whether the loop only finds positions for one of products, which writes nothing and is equally
  /// long each time.
  bool is_nest(const Op& outer) const {
    const Op* outer_exit = exit_after_test(outer);
    if (outer_exit == nullptr) return false;
    const Region& body = outer.regions[0];
    const Op &inner = body.ops.back(), *exit = exit_after_test(inner);
    const auto only_reads = [](const Op& op) { return is_scalar_work(op, CUBIST_EFFECT_READ); };
    if (exit == nullptr || !std::all_of(outer_exit + 1, &inner, only_reads)) return false;
    bool writes = false;
    walk_op(inner,
            [&](const Op& op) { writes |= op.effect() == CUBIST_EFFECT_WRITE && !is_map(op); });

    const Values& own = inner.regions[0].parameters;
    std::set<Value> fixed = inputs_of(outer);
    const auto is_fixed = [&](Value value) {
      return type(value).is_block() || fixed.contains(value);
    };
    bool is_even = std::ranges::all_of(inner.operands, is_fixed);
    fixed.insert(own.begin(), own.end());
    for (const Op& op : std::span(inner.regions[0].ops.data(), exit)) {
      is_even &= std::ranges::all_of(op.operands, is_fixed);
      fixed.insert(op.results.begin(), op.results.end());
    }
    // The blocks go round both loops in the same order, and only the inner one uses them.
    const Values carried = blocks_in(body.parameters);
    const auto is_carried = [&](Value value) { return std::ranges::count(carried, value) != 0; };
    Op reader = inner;
    reader.operands.clear();
    return !writes && is_even && is_fixed(exit->operands[0]) &&
           contains(inner, opcode(CoreOp::block_dot)) && blocks_in(inner.operands) == carried &&
           Values(exit->operands.begin() + 1, exit->operands.end()) == blocks_in(own) &&
           inner.results == blocks_in(body.yields) &&
           std::ranges::all_of(outer.results, [&](Value v) { return type(v).is_block(); }) &&
           std::ranges::none_of(inputs_of(reader), is_carried);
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
