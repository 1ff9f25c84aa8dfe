#include "ir/rewriter.hpp"
#include "opt/algebra.hpp"
#include "opt/passes.hpp"

#include <algorithm>
#include <map>

namespace cubist::opt {
namespace {

using namespace ir;

class Simplifier : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void visit(Op op) override {
    switch (op.code) {
      case Opcode::if_: return branch(std::move(op));
      case Opcode::loop: return loop(std::move(op));
      case Opcode::break_if:
      case Opcode::terminate_if:
        if (algebra_.constant(op.operands[0]) == 0) return;
        break;
      case Opcode::load_if:
      case Opcode::store_if: return guarded_access(std::move(op));
      default:
        if (op.effect() > CUBIST_EFFECT_PARTIAL || op.family() == Family::block) break;
        const Value result = op.result();
        return replace(result, algebra_.append(std::move(op)));
    }
    keep(std::move(op));
  }

  void guarded_access(Op op) {
    const bool is_load = op.code == Opcode::load_if;
    const auto guard = algebra_.constant(op.operands.back());
    if (guard == 0) {
      if (!is_load) return;
      Region zero;
      zero.ops = region([&] { zero.yields = {constant(type(op.result()), 0)}; }).ops;
      return replace(op.results, splice(zero));
    }
    if (guard) {
      op.code = is_load ? Opcode::load : Opcode::store;
      op.operands.pop_back();
    }
    append(std::move(op));
  }

  /// Results or parameters, by the two values that each is chosen from.
  using Twins = std::map<std::pair<Value, Value>, Value>;

  void merge_with_twin(Twins& twins, Value first, Value second, Value chosen) {
    const auto [twin, is_new] = twins.try_emplace({first, second}, chosen);
    if (!is_new) replace(chosen, twin->second);
  }

  void branch(Op op) {
    const Value condition = op.operands[0];
    if (const auto holds = algebra_.constant(condition)) {
      return replace(op.results, splice(op.regions[*holds != 0 ? 0 : 1]));
    }
    for (Region& region : op.regions) rewrite(region);
    Twins twins;
    for (std::size_t i = 0; i < op.results.size(); ++i) {
      const Value a = op.regions[0].yields[i], b = op.regions[1].yields[i];
      const auto k = algebra_.constant(a), l = algebra_.constant(b);
      if (a == b) {
        replace(op.results[i], a);
      } else if (type(a).is_bool() && k && l && k != l) {
        replace(op.results[i],
                k == 1 ? condition : algebra_.build(Opcode::not_, type(a), {condition}));
      } else {
        merge_with_twin(twins, a, b, op.results[i]);
      }
    }
    append(std::move(op));
  }

  /// Whether the condition is always true, or asks if a counter has reached where it starts.
  bool holds_at_first(const Op& loop, Value condition) const {
    if (algebra_.constant(condition) == 1) return true;
    const Region& body = loop.regions[0];
    const auto test = std::ranges::find(body.ops, Values{condition}, &Op::results);
    if (test == body.ops.end() || test->code != Opcode::le) return false;
    const Value bound = test->operands[0];
    const auto counter = std::ranges::find(body.parameters, test->operands[1]);
    if (counter == body.parameters.end() || !type(bound).is_integer()) return false;
    const Value start = loop.operands[static_cast<std::size_t>(counter - body.parameters.begin())];
    const auto bits = algebra_.constant(bound);
    return start == bound || (bits && bits == algebra_.constant(start));
  }

  void loop(Op op) {
    Region& body = op.regions[0];
    Twins twins;
    for (std::size_t i = 0; i < op.operands.size(); ++i) {
      const Value next = current(body.yields[i]);
      if (next == body.parameters[i] || next == op.operands[i]) {
        replace(body.parameters[i], op.operands[i]);
      } else {
        merge_with_twin(twins, op.operands[i], next, body.parameters[i]);
      }
    }
    rewrite(body);

    // A loop whose first exit is taken at once is straight code.
    const auto exit = std::ranges::find(body.ops, Opcode::break_if, &Op::code);
    if (exit == body.ops.end() || !holds_at_first(op, exit->operands[0])) {
      return append(std::move(op));
    }
    body.yields.assign(exit->operands.begin() + 1, exit->operands.end());
    body.ops.erase(exit, body.ops.end());
    replace(body.parameters, op.operands);
    replace(op.results, splice(body));
  }

  Algebra algebra_{*this};
};

}  // namespace

void simplify(Kernel& kernel) { Simplifier(kernel).run(); }

}  // namespace cubist::opt
