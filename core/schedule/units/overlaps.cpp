#include "schedule/units/overlaps.hpp"

#include <algorithm>

namespace cubist::schedule::units {
namespace {

using namespace ir;

/// The products of a loop with one exit, which only scalars come before. It is empty unless they
/// all stand directly in the body, and their tiles are those of rings, or stay as they are.
std::vector<const Op*> products_of(const Plan& plan, const Op& loop) {
  const Program& program = plan.program;
  const Region& body = loop.regions[0];
  const Op* exit = only_exit(loop);
  if (exit == nullptr || !is_ordered_loop(loop) ||
      !std::all_of(body.ops.data(), exit,
                   [](const Op& op) { return op.effect() == CUBIST_EFFECT_PURE; })) {
    return {};
  }
  const std::set<Value> outside = inputs_of(loop);
  std::vector<const Op*> products;
  bool is_plain = true;
  walk(body, [&](const Op& op) {
    if (!is_dot(op)) return;
    products.push_back(&op);
    is_plain &= program.parent(op) == &loop && !plan.tiles.contains(op.result());
    for (u32 side = plan.holds_factor(op) ? 1 : 0; side < 2; ++side)
      is_plain &= outside.contains(op.operands[side]) ||
                  plan.ring_of(program.maker(op.operands[side])) != nullptr;
  });
  return is_plain ? products : std::vector<const Op*>();
}

/// The parameter that takes a value in the next iteration, if that is the value's only use.
std::optional<Value> carrier_of(const Program& program, const Op& loop, Value value) {
  const Region& body = loop.regions[0];
  const auto place = std::ranges::find(body.yields, value);
  if (place == body.yields.end() || program.uses(value).size() != 1) return std::nullopt;
  return body.parameters[static_cast<std::size_t>(place - body.yields.begin())];
}

/// Whether nothing but that product, and the loop's exit, uses the block.
bool is_only_added_to(const Program& program, Value block, const Op& dot) {
  return std::ranges::all_of(program.uses(block), [&](const Use& use) {
    return use.kind == Use::Kind::whole &&
           (use.statement == &dot || use.statement == only_exit(*program.parent(dot)));
  });
}

}  // namespace

bool only_accumulates(const Plan& plan, const Op& loop) {
  const Program& program = plan.program;
  const std::vector<const Op*> products = products_of(plan, loop);
  const std::set<Value> outside = inputs_of(loop);
  // For each sum under way, the parameter that it started as.
  std::map<Value, Value> origins;
  for (const Value parameter : loop.regions[0].parameters) origins[parameter] = parameter;
  for (const Op* dot : products) {
    if (dot->operands.size() != 3 ||
        (plan.holds_factor(*dot) && !outside.contains(dot->operands[0])))
      return false;
    auto origin = origins.extract(dot->operands[2]);
    if (origin.empty() || !is_only_added_to(program, origin.key(), *dot)) return false;
    origins[dot->result()] = origin.mapped();
  }
  return !products.empty() && std::ranges::all_of(origins, [&](const auto& entry) {
    return entry.first == entry.second || carrier_of(program, loop, entry.first) == entry.second;
  });
}

Values totals_of(const Program& program, const Op& dot) {
  const Op* loop = program.parent(dot);
  const Op* exit = loop != nullptr && loop->code == Opcode::loop ? only_exit(*loop) : nullptr;
  if (exit == nullptr || exit > &dot || dot.operands.size() != 3 ||
      carrier_of(program, *loop, dot.result()) != dot.operands[2] ||
      !is_only_added_to(program, dot.operands[2], dot)) {
    return {};
  }
  Values totals;
  for (std::size_t i = 0; i < loop->results.size(); ++i) {
    if (exit->operands[i + 1] == dot.operands[2]) totals.push_back(loop->results[i]);
  }
  return totals;
}

std::optional<Sandwich> as_sandwich(const Plan& plan, const Op& loop) {
  const Program& program = plan.program;
  const Region& body = loop.regions[0];
  const std::vector<const Op*> products = products_of(plan, loop);
  if (products.size() != 2) return std::nullopt;
  const Op &first = *products[0], &second = *products[1];
  const std::optional<Value> sums = carrier_of(program, loop, second.result());
  const auto has_one_user = [&](const Ring& ring) {
    return program.standing_in(body, *ring.first_user) == nullptr ||
           (ring.first_user == ring.last_user && program.parent(*ring.first_user) == &loop);
  };
  if (!sums || first.operands.size() != 2 || second.operands.size() != 3 ||
      !plan.holds_factor(second) ||
      (plan.holds_factor(first) && !inputs_of(loop).contains(first.operands[0])) ||
      !std::ranges::all_of(plan.rings, has_one_user) ||
      std::ranges::any_of(body.parameters,
                          [&](Value value) { return plan.tiles.contains(value); })) {
    return std::nullopt;
  }

  Sandwich found{&first, &second, program.maker(second.operands[0]), *sums};
  const bool is_cast =
      found.cast != nullptr && is_map(*found.cast) && program.parent(*found.cast) == &loop &&
      program.uses(second.operands[0]).size() == 1 && found.cast->regions[0].ops.size() == 2 &&
      found.cast->regions[0].ops[1].code == Opcode::convert && inputs_of(*found.cast).size() == 1;
  if (!is_cast) found.cast = nullptr;
  std::set<Value> later{*sums};
  for (const Op& op : std::span(only_exit(loop) + 1, body.ops.data() + body.ops.size())) {
    if (&op == &first || &op == &second || &op == found.cast || plan.ring_of(&op) != nullptr)
      continue;
    bool can_move = true;
    walk_op(op, [&](const Op& inner) {
      can_move &= inner.effect() != CUBIST_EFFECT_WRITE || is_map(inner);
      for (const Value result : inner.results) can_move &= !plan.tiles.contains(result);
    });
    if (!can_move) return std::nullopt;
    const bool is_later =
        std::ranges::any_of(inputs_of(op), [&](Value value) { return later.contains(value); });
    if (is_later) later.insert(op.results.begin(), op.results.end());
    (is_later ? found.later_work : found.free_work).push_back(&op);
  }
  return found;
}

}  // namespace cubist::schedule::units
