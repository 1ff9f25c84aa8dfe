#include "ir/rewriter.hpp"
#include "opt/forecast.hpp"
#include "opt/passes.hpp"
#include "opt/weight.hpp"

#include <algorithm>

namespace cubist::opt {
namespace {

using namespace ir;

/// A longer loop repays `version_loops` for finding its count.
constexpr u64 max_turns = 8;
constexpr u64 max_weight = 100;

/// A counter that rises from `first` while it is below `end`.
struct Counter {
  Value value, first, end;
  u64 step;
};

class Versioner : public Rewriter {
 public:
  explicit Versioner(Kernel& target) : Rewriter(target), source_(target) {}

  bool has_changed = false;

 private:
  void visit(Op op) override {
    if (op.code != Opcode::loop || !is_wanted(op) || !version(op)) keep(std::move(op));
  }

  /// Loads of global memory gain from unrolling, since several are then under way.
  bool is_wanted(const Op& loop) const {
    const Region& body = loop.regions[0];
    const auto is_in_the_way = [&](const Op& op) {
      return op.code == Opcode::loop || (is_access(op.code) && !op.results.empty() &&
                                         kernel.roots[op.root()].space == Space::global);
    };
    return loop.attribute("unroll") == 0 && !has_op(body, is_in_the_way) && !cooperates(body) &&
           !is_scheduled_by_hand(body) && weight_of(body) <= max_weight &&
           source_.uniformity().of_exits(body) == CUBIST_VARYING;
  }

  std::optional<Counter> counter_in(const Scope& scope, Value condition, bool holds) {
    const Op* op = scope.inner.contains(condition) ? source_.maker(condition) : nullptr;
    if (op == nullptr) return std::nullopt;
    if (op->code == Opcode::not_) return counter_in(scope, op->operands[0], !holds);
    if (op->code == (holds ? Opcode::and_ : Opcode::or_)) {
      const auto first = counter_in(scope, op->operands[0], holds);
      return first ? first : counter_in(scope, op->operands[1], holds);
    }
    if (op->code != (holds ? Opcode::lt : Opcode::le)) return std::nullopt;
    const Value value = op->operands[holds ? 0 : 1], end = op->operands[holds ? 1 : 0];
    const auto induction = Spans(*this, scope).induction_of(value);
    if (!induction || induction->falls || scope.inner.contains(end) || type(value).bits() != 32)
      return std::nullopt;
    const u64 step = source_.constant(induction->step).value_or(0);
    if (step == 0 || step > INT32_MAX) return std::nullopt;
    return Counter{value, induction->first, end, step};
  }

  bool rises_with(Value index, Value counter, u32 depth = 3) const {
    const Op* op = depth > 0 ? source_.maker(index) : nullptr;
    if (op == nullptr) return index == counter;
    return (op->code == Opcode::add || op->code == Opcode::convert) &&
           std::ranges::any_of(op->operands,
                               [&](Value term) { return rises_with(term, counter, depth - 1); });
  }

  /// Whether the op would leave its shared array after a few iterations.
  bool ends_soon(const Op& op, const Counter& counter) const {
    if (!is_access(op.code)) return false;
    const Root& root = kernel.roots[op.root()];
    return root.space == Space::shared && root.size <= max_turns * counter.step * op.stride() &&
           rises_with(op.operands[0], counter.value);
  }

  /// Says whether it did. If not, it has added only dead code.
  bool version(Op& loop) {
    Scope scope = scope_of(loop, source_, Party::cube);
    const Region& body = loop.regions[0];
    // The ops before the exit also see the counter's last value, so nothing is expected of them.
    auto exit = body.ops.begin();
    for (; exit != body.ops.end() && exit->effect() == CUBIST_EFFECT_PURE; ++exit) {
      if (!type(exit->result()).is_bool() || exit->code == Opcode::select) return false;
      if (!exit->operands.empty() && !type(exit->operands[0]).is_bool())
        scope.counters_exits.insert(exit->result());
    }
    if (exit == body.ops.end() || exit->code != Opcode::break_if) return false;
    const auto counter = counter_in(scope, exit->operands[0], false);
    if (!counter || !has_op(body, [&](const Op& op) { return ends_soon(op, *counter); }))
      return false;

    Spans bounds(*this, scope);
    const auto first = bounds.of(counter->first), end = bounds.of(counter->end);
    if (!first || !end) return false;
    Span all{.moves = true};
    all.low = bounds.ends_of(*first, all.premises).low;
    const Value last = with(Opcode::sub, bounds.ends_of(*end, all.premises).high, 1);
    const u64 greatest = type(last).is_signed() ? INT32_MAX : UINT32_MAX;
    all.premises.insert(with(Opcode::le, last, greatest - counter->step));
    // This wraps only if no unit enters the loop.
    all.width = convert(apply(Opcode::sub, {last, all.low}), Scalar::u32);

    Forecast forecast(*this, scope,
                      {.low = constant(Scalar::u32, 0),
                       .width = with(Opcode::div, *all.width, counter->step),
                       .premises = all.premises,
                       .moves = true});
    forecast.bound(counter->value, all);
    forecast.rule_out(exit->operands[0]);
    forecast.cover(body);

    loop.attribute("unroll") = 1;
    const auto side = [&](const StandIns& stand_ins) {
      Op copy = Copier(kernel, stand_ins).copy(loop);
      Region region{.yields = copy.results};
      region.ops.push_back(std::move(copy));
      return region;
    };
    append({.code = Opcode::if_,
            .operands = {forecast.test()},
            .results = loop.results,
            .regions = {side(forecast.outlook().stand_ins), side({})},
            .location = loop.location});
    return has_changed = true;
  }

  Snapshot source_;
};

}  // namespace

void version_short_loops(Kernel& kernel) {
  const auto is_shared = [](const Root& root) { return root.space == Space::shared; };
  if (std::ranges::none_of(kernel.roots, is_shared)) return;
  Versioner versioner(kernel);
  versioner.run();
  versioner.has_changed ? optimize(kernel) : remove_dead_code(kernel);
}

}  // namespace cubist::opt
