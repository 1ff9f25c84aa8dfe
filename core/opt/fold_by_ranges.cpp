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

// How many ops a search looks through, which keeps the pass linear.
constexpr u32 max_condition_depth = 64, max_update_depth = 8, max_order_depth = 3;
/// How many of a value's known upper bounds a search tries.
constexpr u32 max_bounds = 4;

class RangeFolder : public Rewriter {
 public:
  explicit RangeFolder(Kernel& target) : Rewriter(target) {}

 private:
  struct Definition {
    Opcode code{};
    Value a = 0, b = 0;
    /// Whether the ranges of `a` and `b` alone give its own.
    bool is_arithmetic = false;
  };
  /// `a < b` if the bool is set, else `a <= b`.
  using Order = std::tuple<Value, Value, bool>;

  void visit(Op op) override {
    for (Value& operand : op.operands) {
      if (!type(operand).is_bool()) continue;
      // It may have been merged with one from before the condition that decides it.
      update_range(operand, max_update_depth);
      operand = known_constant(operand).value_or(operand);
    }
    if (!op.regions.empty()) return nested(std::move(op));
    if (op.effect() == CUBIST_EFFECT_CONTROL) assume(op.operands[0], false);
    if (op.results.size() != 1 || !is_tracked(op.result())) return append(std::move(op));

    if (const auto operand = unchanged_operand(op)) return replace(op.result(), *operand);
    if (op.code == Opcode::lt && is_remainder_by(op.operands[0], op.operands[1])) {
      // Only a divisor of 0 fails, and that test is the same for all dividends.
      op.code = Opcode::ne;
      op.operands = {op.operands[1], number(type(op.operands[1]), 0)};
    }
    const Value result = op.result();
    const Definition made = definition_of(op);
    facts(result) = {made.is_arithmetic ? range_of(made, type(result)) : range_of(op), made};
    append(std::move(op));
    if (const auto value = known_constant(result)) replace(result, *value);
  }

  void nested(Op op) {
    std::vector<Interval> yielded;
    for (Region& region : op.regions) {
      const Mark outside = mark();
      if (op.code == Opcode::if_) assume(op.operands[0], &region == op.regions.data());
      rewrite(region);
      for (Value value : region.yields) yielded.push_back(range(value));
      forget_since(outside);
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
    return number(type(value), bounds.low);
  }

  Value number(Type own, u64 bits) {
    const Value result = constant(own, bits);
    facts(result) = {{bits, bits}, {Opcode::constant}};
    return result;
  }

  Definition definition_of(const Op& op) const {
    if (op.operands.empty()) return {op.code};
    return {op.code, op.operands.front(), op.operands.back(),
            op.effect() <= CUBIST_EFFECT_PARTIAL && op.code != Opcode::select &&
                is_tracked(op.operands[0])};
  }

  bool is_unsigned(Value value) const {
    return type(value).is_integer() && !type(value).is_signed();
  }

  bool is_remainder_by(Value value, Value divisor) {
    const Definition made = facts(value).made;
    return made.code == Opcode::rem && made.b == divisor && is_unsigned(value) &&
           type(value).is_base();
  }

  /// The operand that the op hands on as it is, because of its range.
  std::optional<Value> unchanged_operand(const Op& op) {
    if (op.operands.size() != 2) return std::nullopt;
    const Value a = op.operands[0], b = op.operands[1];
    const bool is_low_mask = range(b).is_single() && std::has_single_bit(range(b).low + 1);
    if (op.code == Opcode::and_ && is_low_mask && range(a).high <= range(b).low) return a;
    if (op.code == Opcode::and_ && type(a).is_bool()) {
      if (implies(a, b)) return a;
      if (implies(b, a)) return b;
    }
    if (op.code == Opcode::rem && range(a).is_natural(type(a)) && is_less(a, b, true)) return a;
    if (op.code != Opcode::min && op.code != Opcode::max) return std::nullopt;
    if (is_less(a, b, false)) return op.code == Opcode::min ? a : b;
    if (is_less(b, a, false)) return op.code == Opcode::min ? b : a;
    return std::nullopt;
  }

  Interval range_of(const Op& op) {
    const Type result = type(op.result());
    const u64 last_unit = kernel.unit_count() - 1;
    switch (op.code) {
      case Opcode::constant: return {op.attribute("bits"), op.attribute("bits")};
      case Opcode::argument:
        if (op.attribute("max") == 0 || result.is_signed()) break;
        return {0, std::min(op.attribute("max"), result.mask())};
      case Opcode::unit_pos:
        return {0, kernel.cube_dim[static_cast<u32>(op.attribute("axis"))] - 1};
      case Opcode::unit_id: return {0, last_unit};
      case Opcode::plane_id: return {0, last_unit / std::max(kernel.plane_dim, 1U)};
      case Opcode::lane_id: return {0, kernel.plane_dim == 0 ? 63 : kernel.plane_dim - 1};
      case Opcode::select: return hull(range(op.operands[1]), range(op.operands[2]));
      default: break;
    }
    return Interval::all(result);
  }

  Interval range_of(const Definition& made, Type result) {
    const Value a = made.a, b = made.b;
    const auto truth = [](bool holds, bool fails) {
      return Interval{holds ? 1U : 0, fails ? 0 : 1U};
    };
    const auto differ = [&] {
      return range(a).high < range(b).low || range(b).high < range(a).low || is_less(a, b, true) ||
             is_less(b, a, true);
    };
    const bool are_same =
        range(a).is_single() && range(b).is_single() && range(a).low == range(b).low;
    switch (made.code) {
      case Opcode::lt: return truth(is_less(a, b, true), is_less(b, a, false));
      case Opcode::le: return truth(is_less(a, b, false), is_less(b, a, true));
      case Opcode::eq: return truth(are_same, differ());
      case Opcode::ne: return truth(differ(), are_same);
      case Opcode::convert:
      case Opcode::bitcast: {
        const bool fits = range(a).is_natural(type(a)) && range(a).high <= result.mask();
        return fits ? range(a) : Interval::all(result);
      }
      default: return interval_of(made.code, type(a), range(a), range(b));
    }
  }

  bool is_less(Value a, Value b, bool strictly, u32 depth = max_order_depth) {
    if (a == b) return !strictly;
    if (orders_.contains({a, b, true}) || orders_.contains({a, b, strictly})) return true;
    if (range(a).is_natural(type(a)) && range(b).is_natural(type(b)) &&
        (strictly ? range(a).high < range(b).low : range(a).high <= range(b).low)) {
      return true;
    }
    return depth > 0 && is_less_by_steps(a, b, strictly, depth - 1);
  }

  /// By way of a value between the two. Unsigned ones may have different widths.
  bool is_less_by_steps(Value a, Value b, bool strictly, u32 depth) {
    const auto reaches_b = [&](Value above_a) { return is_less(above_a, b, strictly, depth); };
    const auto is_within_b = [&](Value bound, bool is_strict) {
      return is_less(bound, b, strictly && !is_strict, depth);
    };
    if (has_bound(a, is_within_b)) return true;
    const Definition low = facts(a).made, high = facts(b).made;
    if (low.code == Opcode::min) return reaches_b(low.a) || reaches_b(low.b);
    if (!is_unsigned(a)) return false;
    if (low.code == Opcode::convert && is_unsigned(low.a) && reaches_b(low.a)) return true;
    if (high.code == Opcode::convert && is_unsigned(high.a) &&
        type(high.a).bits() <= type(b).bits()) {
      return is_less(a, high.a, strictly, depth);
    }
    // From `x < b * d` follows `x / d < b`, even if the product has wrapped.
    return low.code == Opcode::div && has_bound(low.a, [&](Value bound, bool is_strict) {
             const Definition product = facts(bound).made;
             return is_strict && product.code == Opcode::mul &&
                    std::minmax(product.a, product.b) == std::minmax(b, low.b);
           });
  }

  /// Whether the open regions have assumed an upper bound that passes the test.
  template <class Test>
  bool has_bound(Value value, const Test& test) const {
    auto order = orders_.lower_bound({value, 0, false});
    for (u32 tried = 0; tried < max_bounds && order != orders_.end(); ++tried, ++order) {
      const auto [lower, bound, is_strict] = *order;
      if (lower != value) break;
      if (test(bound, is_strict)) return true;
    }
    return false;
  }

  /// Whether the bool `b` holds wherever `a` does, as a storage's check may where a view's has.
  bool implies(Value a, Value b) {
    const Mark before = mark();
    assume(a, true, max_update_depth);
    update_range(b, max_update_depth);
    const bool holds = range(b).low == 1;
    forget_since(before);
    return holds;
  }

  /// Narrows a value by what has been assumed since it was made.
  void update_range(Value value, u32 depth) {
    const auto [known, made] = facts(value);
    if (depth == 0 || known.is_single() || !made.is_arithmetic) return;
    update_range(made.a, depth - 1);
    if (made.b != made.a) update_range(made.b, depth - 1);
    narrow(value, range_of(made, type(value)));
  }

  struct Mark {
    std::size_t narrowed, ordered;
  };
  Mark mark() const { return {narrowed_.size(), ordered_.size()}; }

  void forget_since(Mark then) {
    for (; narrowed_.size() > then.narrowed; narrowed_.pop_back()) {
      facts(narrowed_.back().first).range = narrowed_.back().second;
    }
    for (; ordered_.size() > then.ordered; ordered_.pop_back()) orders_.erase(ordered_.back());
  }

  /// Holds to the end of the open region. What contradicts it is in code that never runs.
  void narrow(Value value, Interval to) {
    const Interval before = range(value);
    const Interval after{std::max(before.low, to.low), std::min(before.high, to.high)};
    if (after.low > after.high || (after.low == before.low && after.high == before.high)) return;
    narrowed_.emplace_back(value, before);
    facts(value).range = after;
  }

  void assume(Value condition, bool holds, u32 depth = max_condition_depth) {
    if (depth == 0 || range(condition).is_single()) return;
    narrow(condition, holds ? Interval{1, 1} : Interval{0, 0});
    const auto [code, a, b, is_arithmetic] = facts(condition).made;
    if (code == Opcode::not_) assume(a, !holds, depth - 1);
    if (code == (holds ? Opcode::and_ : Opcode::or_)) {
      assume(a, holds, depth - 1);
      assume(b, holds, depth - 1);
    }
    if (!is_arithmetic) return;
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
    if (const Definition made = facts(b).made; strictly && made.code == Opcode::mul) {
      for (const Value factor : {made.a, made.b}) narrow(factor, {1, both.mask()});
    }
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
