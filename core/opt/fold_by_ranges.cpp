#include "ir/rewriter.hpp"
#include "opt/interval.hpp"
#include "opt/passes.hpp"

#include <algorithm>
#include <bit>
#include <set>
#include <tuple>

namespace cubist::opt {
namespace {

using namespace ir;

class RangeFolder : public Rewriter {
 public:
  explicit RangeFolder(Kernel& target) : Rewriter(target) {}

 private:
  struct Definition {
    Opcode code{};
    Value a = 0, b = 0;
  };
  /// `a < b` if the bool is set, else `a <= b`.
  using Order = std::tuple<Value, Value, bool>;

  void visit(Op op) override {
    for (Value& operand : op.operands) {
      if (type(operand).is_bool()) operand = known_constant(operand).value_or(operand);
    }
    if (!op.regions.empty()) return nested(std::move(op));
    if (op.effect() == CUBIST_EFFECT_CONTROL) assume(op.operands[0], false);
    if (op.results.size() != 1 || !is_tracked(op.result())) return append(std::move(op));

    if (const auto operand = unchanged_operand(op)) return replace(op.result(), *operand);
    const Value result = op.result();
    facts(result) = {range_of(op), {op.code}};
    if (!op.operands.empty())
      facts(result).made = {op.code, op.operands.front(), op.operands.back()};
    append(std::move(op));
    if (const auto value = known_constant(result)) replace(result, *value);
  }

  void nested(Op op) {
    std::vector<Interval> yielded;
    for (Region& region : op.regions) {
      const std::size_t narrowed = narrowed_.size(), ordered = ordered_.size();
      if (op.code == Opcode::if_) assume(op.operands[0], &region == op.regions.data());
      rewrite(region);
      for (Value value : region.yields) yielded.push_back(range(value));
      for (; narrowed_.size() > narrowed; narrowed_.pop_back()) {
        facts(narrowed_.back().first).range = narrowed_.back().second;
      }
      for (; ordered_.size() > ordered; ordered_.pop_back()) orders_.erase(ordered_.back());
    }
    for (std::size_t i = 0; op.code == Opcode::if_ && i < op.results.size(); ++i) {
      facts(op.results[i]).range = hull(yielded[i], yielded[i + op.results.size()]);
    }
    append(std::move(op));
  }

  struct Facts {
    Interval range;
    Definition made;
  };

  Facts& facts(Value value) {
    while (facts_.size() <= value) facts_.push_back({Interval::all(kernel.types[facts_.size()])});
    return facts_[value];
  }
  Interval range(Value value) { return facts(value).range; }
  bool is_tracked(Value value) const {
    return (type(value).is_bool() || type(value).is_integer()) && !type(value).is_vector();
  }

  std::optional<Value> known_constant(Value value) {
    const auto [bounds, made] = facts(value);
    if (!bounds.is_single() || made.code == Opcode::constant) return std::nullopt;
    const Value result = constant(type(value), bounds.low);
    facts(result) = {bounds, {Opcode::constant}};
    return result;
  }

  /// The operand that the op hands on as it is, because of its range.
  std::optional<Value> unchanged_operand(const Op& op) {
    if (op.operands.size() != 2) return std::nullopt;
    const Value a = op.operands[0], b = op.operands[1];
    const bool is_low_mask = range(b).is_single() && std::has_single_bit(range(b).low + 1);
    if (op.code == Opcode::and_ && is_low_mask && range(a).high <= range(b).low) return a;
    if (op.code == Opcode::rem && range(a).is_natural(type(a)) && is_less(a, b, true)) return a;
    if (op.code != Opcode::min && op.code != Opcode::max) return std::nullopt;
    if (is_less(a, b, false)) return op.code == Opcode::min ? a : b;
    if (is_less(b, a, false)) return op.code == Opcode::min ? b : a;
    return std::nullopt;
  }

  Interval range_of(const Op& op) {
    const Type result = type(op.result());
    const u64 first = op.attributes[0], last_unit = kernel.unit_count() - 1;
    switch (op.code) {
      case Opcode::constant: return {first, first};
      case Opcode::argument:
        if (op.attributes[1] == 0 || result.is_signed()) break;
        return {0, std::min(op.attributes[1], result.mask())};
      case Opcode::unit_pos: return {0, kernel.cube_dim[static_cast<u32>(first)] - 1};
      case Opcode::unit_id: return {0, last_unit};
      case Opcode::plane_id: return {0, last_unit / std::max(kernel.plane_dim, 1U)};
      case Opcode::lane_id: return {0, kernel.plane_dim == 0 ? 63 : kernel.plane_dim - 1};
      case Opcode::select: return hull(range(op.operands[1]), range(op.operands[2]));
      default:
        if (op.effect() > CUBIST_EFFECT_PARTIAL || op.operands.empty()) break;
        if (is_tracked(op.operands[0])) return range_of_arithmetic(op);
    }
    return Interval::all(result);
  }

  Interval range_of_arithmetic(const Op& op) {
    const Value a = op.operands.front(), b = op.operands.back();
    const auto truth = [](bool holds, bool fails) {
      return Interval{holds ? 1U : 0, fails ? 0 : 1U};
    };
    const auto differ = [&] {
      return range(a).high < range(b).low || range(b).high < range(a).low || is_less(a, b, true) ||
             is_less(b, a, true);
    };
    switch (op.code) {
      case Opcode::lt: return truth(is_less(a, b, true), is_less(b, a, false));
      case Opcode::le: return truth(is_less(a, b, false), is_less(b, a, true));
      case Opcode::eq: return truth(false, differ());
      case Opcode::ne: return truth(differ(), false);
      case Opcode::convert:
      case Opcode::bitcast: {
        const Type result = type(op.result());
        const bool fits = range(a).is_natural(type(a)) && range(a).high <= result.mask();
        return fits ? range(a) : Interval::all(result);
      }
      default: return interval_of(op.code, type(a), range(a), range(b));
    }
  }

  bool is_less(Value a, Value b, bool strictly) {
    if (orders_.contains({a, b, true}) || orders_.contains({a, b, strictly})) return true;
    if (!range(a).is_natural(type(a)) || !range(b).is_natural(type(b))) return false;
    return strictly ? range(a).high < range(b).low : range(a).high <= range(b).low;
  }

  /// Holds to the end of the open region. What contradicts it is in code that never runs.
  void narrow(Value value, Interval to) {
    const Interval before = range(value);
    const Interval after{std::max(before.low, to.low), std::min(before.high, to.high)};
    if (after.low > after.high) return;
    narrowed_.emplace_back(value, before);
    facts(value).range = after;
  }

  void assume(Value condition, bool holds) {
    if (range(condition).is_single()) return;
    narrow(condition, holds ? Interval{1, 1} : Interval{0, 0});
    const auto [code, a, b] = facts(condition).made;
    if (code == Opcode::not_) assume(a, !holds);
    if (code == (holds ? Opcode::and_ : Opcode::or_)) {
      assume(a, holds);
      assume(b, holds);
    }
    if (!is_tracked(a)) return;
    if (code == Opcode::lt || code == Opcode::le) {
      assume_less(holds ? a : b, holds ? b : a, holds == (code == Opcode::lt));
    } else if (code == (holds ? Opcode::eq : Opcode::ne)) {
      narrow(a, range(b));
    } else if (code == (holds ? Opcode::ne : Opcode::eq) && range(b).high == 0) {
      narrow(a, {1, type(a).mask()});
    }
  }

  void assume_less(Value a, Value b, bool strictly) {
    if (const auto [order, is_new] = orders_.emplace(a, b, strictly); is_new) {
      ordered_.push_back(order);
    }
    const Type both = type(a);
    if (!range(a).is_natural(both)) return;
    const u64 gap = strictly ? 1 : 0, top = both.is_signed() ? both.mask() >> 1 : both.mask();
    narrow(b, {range(a).low + gap, top});
    narrow(a, {0, range(b).high - gap});
  }

  std::vector<Facts> facts_;
  std::set<Order> orders_;
  // What the open regions have assumed, to be undone at their ends.
  std::vector<std::pair<Value, Interval>> narrowed_;
  std::vector<std::set<Order>::iterator> ordered_;
};

}  // namespace

void fold_by_ranges(Kernel& kernel) { RangeFolder(kernel).run(); }

}  // namespace cubist::opt
