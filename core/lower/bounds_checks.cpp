#include "lower/expand.hpp"
#include "lower/stages.hpp"
#include "opt/passes.hpp"
#include "opt/weight.hpp"

#include <algorithm>
#include <map>
#include <set>

namespace cubist::lower {

using namespace ir;

namespace {

/// Fewer loads are as quick with a branch each. More would take too many registers.
constexpr std::size_t min_loads = 9, max_loads = 32;

/// Puts a run of checked loads, such as a stencil's, under one test. A driver can then start them
/// together, and find neighbours from one address.
class Grouper {
 public:
  Grouper(Kernel& kernel, const Target& target) : out_(kernel), target_(target) {
    walk(kernel.body, [&](const Op& op) {
      if (op.code == Opcode::lt && out_.type(op.operands[0]) == Scalar::u32)
        checks_[op.result()] = {op.operands[0], op.operands[1]};
    });
  }

  void regroup(Region& region) {
    for (Op& op : region.ops) {
      for (Region& inner : op.regions) regroup(inner);
    }
    out_.open(region.ops.size());
    for (std::span<Op> rest = region.ops; !rest.empty();) rest = rest.subspan(take_run(rest));
    region.ops = out_.close().ops;
  }

  bool has_changed = false;

 private:
  struct Check {
    Value index, length;
  };

  bool is_checked_load(const Op& op) const {
    return op.code == Opcode::load_if && checks_.contains(op.operands[1]) &&
           out_.kernel.roots[op.root()].space == Space::global && !target_.takes(out_.kernel, op);
  }

  /// Gives the number of ops that it has appended, which is at least 1.
  std::size_t take_run(std::span<Op> ops) {
    std::vector<const Op*> loads;
    std::set<Value> late;
    for (const Op& op : ops.first(is_checked_load(ops[0]) ? ops.size() : 0)) {
      const bool reads = op.family() == Family::memory && !op.results.empty();
      const bool waits =
          std::ranges::any_of(op.operands, [&](Value operand) { return late.contains(operand); });
      const bool joins = is_checked_load(op);
      if (loads.size() == max_loads || (!reads && op.effect() > CUBIST_EFFECT_PARTIAL) ||
          (waits && joins))
        break;
      if (joins) loads.push_back(&op);
      if (joins || waits) late.insert(op.result());
    }
    ops = ops.first(loads.empty() ? 1 : static_cast<std::size_t>(loads.back() - ops.data()) + 1);
    if (loads.size() < min_loads) {
      for (Op& op : ops) out_.append(std::move(op));
      return ops.size();
    }

    std::vector<Op> after;
    for (Op& op : ops) {
      if (!late.contains(op.result())) {
        out_.append(std::move(op));
      } else if (!is_checked_load(op)) {
        after.push_back(std::move(op));
      }
    }
    append_together(loads);
    for (Op& op : after) out_.append(std::move(op));
    return ops.size();
  }

  Value all_in_range(const std::vector<const Op*>& loads) {
    std::map<Value, Value> greatest_by_length;
    for (const Op* load : loads) {
      const auto [index, length] = checks_.at(load->operands[1]);
      const auto [greatest, is_first] = greatest_by_length.emplace(length, index);
      if (!is_first) greatest->second = out_.apply(Opcode::max, {greatest->second, index});
    }
    Value all = out_.constant(Scalar::bool_, 1);
    for (const auto& [length, index] : greatest_by_length)
      all = out_.apply(Opcode::and_, {all, out_.apply(Opcode::lt, {index, length})});
    return all;
  }

  // The checks are made anew, so that only the rare side computes them.
  Region loading(const std::vector<const Op*>& loads, Opcode code) {
    Values loaded;
    out_.open();
    for (const Op* load : loads) {
      const auto [index, length] = checks_.at(load->operands[1]);
      Values operands{load->operands[0]};
      out_.location = load->location;
      if (code == Opcode::load_if) operands.push_back(out_.apply(Opcode::lt, {index, length}));
      loaded.push_back(out_.emit(code, out_.type(load->result()), operands, load->attributes));
    }
    return out_.close(loaded);
  }

  void append_together(const std::vector<const Op*>& loads) {
    out_.location = loads[0]->location;
    Op choice{.code = Opcode::if_, .operands = {all_in_range(loads)}, .location = out_.location};
    choice.regions = {loading(loads, Opcode::load), loading(loads, Opcode::load_if)};
    for (const Op* load : loads) choice.results.push_back(load->result());
    out_.append(std::move(choice));
    has_changed = true;
  }

  Builder out_;
  const Target& target_;
  std::map<Value, Check> checks_;
};

}  // namespace

void lower_bounds_checks(Kernel& kernel, const Target& target) {
  if (!opt::is_scheduled_by_hand(kernel.body)) {
    Grouper grouper(kernel, target);
    grouper.regroup(kernel.body);
    if (grouper.has_changed) opt::remove_dead_code(kernel);
  }

  const auto selects = [](const Op& op) {
    return op.code == Opcode::load_if || op.code == Opcode::store_if;
  };
  expand_ops(kernel, target, selects, [](Builder& out, const Op& op) -> Values {
    const Value guard = op.operands.back();
    const Values operands(op.operands.begin(), op.operands.end() - 1);
    if (op.code == Opcode::store_if) {
      return out.emit_if(
          guard, out.region([&] { out.emit_effect(Opcode::store, operands, op.attributes); }));
    }
    const Type type = out.type(op.result());
    return {choose(
        out, guard, [&] { return out.emit(Opcode::load, type, operands, op.attributes); },
        [&] { return out.constant(type, 0); })};
  });
}

}  // namespace cubist::lower
