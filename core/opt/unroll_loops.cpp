#include "ir/rewriter.hpp"
#include "opt/evaluate.hpp"
#include "opt/passes.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <utility>

namespace cubist::opt {
namespace {

using namespace ir;

constexpr u64 max_copies = 64;

/// Copies ops, with new values for all that they define.
class Copier {
 public:
  explicit Copier(Kernel& kernel) : kernel_(kernel) {}

  void bind(const Values& old, const Values& values) {
    for (std::size_t i = 0; i < old.size(); ++i) copies_[old[i]] = values[i];
  }

  Values of(Values values) const {
    for (Value& value : values) {
      if (const auto found = copies_.find(value); found != copies_.end()) value = found->second;
    }
    return values;
  }

  Values fresh(Values values) {
    for (Value& value : values) value = copies_[value] = kernel_.add_value(kernel_.types[value]);
    return values;
  }

  Op copy(Op op) {
    op.operands = of(op.operands);
    for (Region& region : op.regions) {
      region.parameters = fresh(region.parameters);
      for (Op& inner : region.ops) inner = copy(std::move(inner));
      region.yields = of(region.yields);
    }
    op.results = fresh(op.results);
    return op;
  }

 private:
  Kernel& kernel_;
  std::map<Value, Value> copies_;
};

/// The values that the exits depend on, if pure ops alone make them.
std::optional<std::set<Value>> find_exit_inputs(const Region& body) {
  std::set<Value> inputs;
  const auto is_input = [&](Value value) { return inputs.contains(value); };
  for (std::size_t known = ~std::size_t{0}; known != inputs.size();) {
    known = inputs.size();
    for (std::size_t i = 0; i < body.parameters.size(); ++i) {
      if (is_input(body.parameters[i])) inputs.insert(body.yields[i]);
    }
    for (auto op = body.ops.rbegin(); op != body.ops.rend(); ++op) {
      if (op->code == Opcode::break_if) inputs.insert(op->operands[0]);
      if (std::ranges::none_of(op->results, is_input)) continue;
      if (op->effect() != CUBIST_EFFECT_PURE) return std::nullopt;
      inputs.insert(op->operands.begin(), op->operands.end());
    }
  }
  return inputs;
}

/// Whether it matters which units run the body together.
bool cooperates(const Region& body) {
  bool found = false;
  walk(body, [&](const Op& op) {
    found |= op.effect() == CUBIST_EFFECT_PLANE || op.code == Opcode::sync_cube ||
             op.code == Opcode::sync_plane || op.code == Opcode::ptx;
  });
  return found;
}

using Constants = std::map<Value, u64>;

/// How often the loop's body runs to its end, if that follows from constants and is at most `most`.
std::optional<u64> count_trips(const Kernel& kernel, const Op& loop, const Constants& outer,
                               u64 most) {
  const Region& body = loop.regions[0];
  if (std::ranges::count(body.ops, Opcode::break_if, &Op::code) != 1) return std::nullopt;
  Constants inner;
  const auto bits_of = [&](Value value) -> std::optional<u64> {
    if (const auto found = inner.find(value); found != inner.end()) return found->second;
    const auto found = outer.find(value);
    return found != outer.end() ? std::optional(found->second) : std::nullopt;
  };
  for (u64 trips = 0; trips <= most; ++trips) {
    Constants carried;
    for (std::size_t i = 0; i < body.parameters.size(); ++i) {
      const auto bits = bits_of(trips == 0 ? loop.operands[i] : body.yields[i]);
      if (bits) carried[body.parameters[i]] = *bits;
    }
    inner = std::move(carried);
    for (const Op& op : body.ops) {
      std::vector<u64> operands;
      for (const Value operand : op.operands) {
        if (const auto bits = bits_of(operand)) operands.push_back(*bits);
      }
      if (op.code == Opcode::break_if) {
        if (!bits_of(op.operands[0])) return std::nullopt;
        if (operands[0] != 0) return trips;
      }
      if (op.effect() != CUBIST_EFFECT_PURE || operands.size() != op.operands.size()) continue;
      if (operands.empty() || !kernel.types[op.operands[0]].is_base()) continue;
      const auto bits =
          evaluate(op.code, kernel.types[op.operands[0]], kernel.types[op.result()], operands);
      if (bits) inner[op.result()] = *bits;
    }
  }
  return std::nullopt;
}

bool is_exit(const Op& op) { return op.code == Opcode::break_if; }

class Unroller : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void visit(Op op) override {
    for (Region& region : op.regions) rewrite(region);
    if (op.code == Opcode::constant) constants_[op.result()] = op.attribute("bits");
    if (op.code != Opcode::loop || op.attribute("unroll") <= 1) return append(std::move(op));
    const u64 count = std::min(std::exchange(op.attribute("unroll"), 1), max_copies);
    Region& body = op.regions[0];
    if (const auto trips = count_trips(kernel, op, constants_, count)) return flatten(op, *trips);
    if (const auto inputs = find_exit_inputs(body); inputs && !cooperates(body)) {
      op.operands = run_in_groups(op, count, *inputs);
    } else {
      open();
      const Values yields = repeat(body, body.parameters, count, [](const Op&) { return true; });
      body.ops = close().ops;
      body.yields = yields;
    }
    append(std::move(op));
  }

  /// Appends all the iterations, and the start of the one that leaves.
  void flatten(const Op& loop, u64 trips) {
    const Region& body = loop.regions[0];
    Copier copier(kernel);
    copier.bind(body.parameters, repeat(body, loop.operands, trips, std::not_fn(is_exit)));
    const auto exit = std::ranges::find_if(body.ops, is_exit);
    for (const Op& op : std::span(body.ops.begin(), exit)) append(copier.copy(op));
    replace(loop.results, copier.of({exit->operands.begin() + 1, exit->operands.end()}));
  }

  /// Appends the wanted ops of `count` iterations, and gives what the last yields.
  Values repeat(const Region& body, Values carried, u64 count, const auto& is_wanted) {
    for (u64 i = 0; i < count; ++i) {
      Copier copier(kernel);
      copier.bind(body.parameters, carried);
      for (const Op& op : body.ops) {
        if (is_wanted(op)) append(copier.copy(op));
      }
      carried = copier.of(body.yields);
    }
    return carried;
  }

  /// Appends a loop of `count` iterations at a time, and gives the values to go on with.
  Values run_in_groups(const Op& loop, u64 count, const std::set<Value>& exit_inputs) {
    const Region& body = loop.regions[0];
    const Values parameters = Copier(kernel).fresh(body.parameters);
    Region foresight = region([&] {
      repeat(body, parameters, count, [&](const Op& op) {
        return is_exit(op) || (!op.results.empty() && exit_inputs.contains(op.result()));
      });
    });

    open();
    Values exit{constant(Scalar::bool_, 0)};
    for (Op& op : foresight.ops) {
      if (is_exit(op)) {
        exit[0] = apply(Opcode::or_, {exit[0], op.operands[0]});
      } else {
        append(std::move(op));
      }
    }
    exit.insert(exit.end(), parameters.begin(), parameters.end());
    emit_effect(Opcode::break_if, exit);
    Region group = close(repeat(body, parameters, count, std::not_fn(is_exit)));
    group.parameters = parameters;
    Values results = Copier(kernel).fresh(parameters);
    append({.code = Opcode::loop,
            .operands = loop.operands,
            .results = results,
            .attributes = loop.attributes,
            .regions = {std::move(group)},
            .location = loop.location});
    return results;
  }

  Constants constants_;
};

}  // namespace

void unroll_loops(Kernel& kernel) { Unroller(kernel).run(); }

}  // namespace cubist::opt
