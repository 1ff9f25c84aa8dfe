#include "schedule/memory/edges.hpp"

#include <algorithm>
#include <ranges>

namespace cubist::schedule::memory {

using namespace ir;

namespace {

/// A conjunction of more parts than this is not taken apart.
constexpr u32 most_parts = 64;

/// The map's values that come of some of its ops' results, or of the given ones.
std::set<Value> spread_from(std::set<Value> values, const Op& map, const auto& is_source) {
  for (const Op& op : map.regions[0].ops) {
    const auto is_reached = [&](Value input) { return values.contains(input); };
    if (is_source(op) || std::ranges::any_of(inputs_of(op), is_reached))
      values.insert(op.results.begin(), op.results.end());
  }
  return values;
}

bool is_element(const Op& op) { return op.code == CoreOp::block_at; }

/// Whether it does no harm to give the map other elements than the program says.
bool takes_any_elements(const Op& map) {
  const std::set<Value> read = spread_from({}, map, is_element);
  return std::ranges::none_of(map.regions[0].ops, [&](const Op& op) {
    const auto is_read = [&](Value value) { return read.contains(value); };
    if (is_store(op)) return is_read(op.operands[0]);
    return !op.regions.empty() ||
           (op.effect() != CUBIST_EFFECT_PURE && std::ranges::any_of(op.operands, is_read));
  });
}

}  // namespace

Value Edge::least(Writer& out, const Values& scalars, u32 extent) const {
  const Value end = scalars[limit], start = first ? scalars[*first] : out.number(0);
  const Value room = out.apply(Opcode::sub, {end, out.apply(Opcode::min, {start, end})});
  return out.with(Opcode::min, room, extent);
}

// A block that starts before a view comes into it as the sum wraps round.
Value Edge::most(Writer& out, const Values& scalars, u32 extent) const {
  const Value count = least(out, scalars, extent);
  if (!first) return count;
  return out.select(out.is_below(scalars[*first], 0U - extent), count, out.number(extent));
}

Guard::Guard(const Program& program, const Op& map, const Op& access) {
  const Values& position = map.regions[0].parameters;
  const std::set<Value> outside = inputs_of(map);
  const std::set<Value> varying = spread_from({position.begin(), position.end()}, map, is_element);
  const auto as_edge = [&](Value condition, u32 axis) -> std::optional<Edge> {
    const Op* check = program.made_by(condition, Opcode::lt);
    if (check == nullptr || !outside.contains(check->operands[1])) return std::nullopt;
    if (check->operands[0] == position[axis]) return Edge{std::nullopt, check->operands[1]};
    const Op* sum = program.made_by(check->operands[0], Opcode::add);
    for (u32 side = 0; side < 2 && sum != nullptr; ++side) {
      if (sum->operands[side] == position[axis] && outside.contains(sum->operands[1 - side]))
        return Edge{sum->operands[1 - side], check->operands[1]};
    }
    return std::nullopt;
  };
  Values open{access.operands.back()};
  for (u32 steps = 0; !open.empty(); ++steps) {
    const Value part = open.back();
    open.pop_back();
    const Op* both = steps < most_parts ? program.made_by(part, Opcode::and_) : nullptr;
    if (!varying.contains(part)) continue;
    if (both != nullptr) {
      open.insert(open.end(), both->operands.begin(), both->operands.end());
      continue;
    }
    const u32 axis = as_edge(part, 0) ? 0 : 1;
    const std::optional<Edge> edge = as_edge(part, axis);
    if (!edges.at(axis)) edges.at(axis) = edge;
    is_box &= edge && edge == edges.at(axis);
  }
}

const Op* load_of(const Program& program, const Op& map) {
  const Op* op = program.maker(map.regions[0].yields[0]);
  const auto has_zero = [&] { return program.type(op->result()) != Scalar::ue8m0; };
  while (op != nullptr && op->code == Opcode::convert && has_zero())
    op = program.maker(op->operands[0]);
  const std::vector<Op>& own = map.regions[0].ops;
  const bool is_own = std::ranges::any_of(own, [&](const Op& one) { return &one == op; });
  return is_own && op->code == Opcode::load_if && has_zero() ? op : nullptr;
}

Rows rows_of(const Op& map, const Op& access) {
  const Values& position = map.regions[0].parameters;
  const std::set<Value> by_row = spread_from({position[0]}, map, is_element),
                        by_column = spread_from({position[1]}, map, is_element);
  std::map<Value, Rows> known{{position[1], Rows::plain}};
  const auto of = [&](Value value) {
    if (const auto found = known.find(value); found != known.end()) return found->second;
    return by_row.contains(value) && by_column.contains(value) ? Rows::unlike : Rows::alike;
  };
  for (const Op& op : map.regions[0].ops) {
    if (is_element(op)) return Rows::unlike;
    if (op.code != Opcode::add && op.code != Opcode::sub && op.code != Opcode::mul) continue;
    const auto [a, b] = std::pair(op.operands[0], op.operands[1]);
    const auto is_fixed = [&](Value value) {
      return !by_row.contains(value) && !by_column.contains(value);
    };
    if (op.code == Opcode::mul && !is_fixed(a) && !is_fixed(b)) continue;
    const bool only_moves =
        op.code == Opcode::add && by_column.contains(a) != by_column.contains(b);
    known[op.result()] = std::max({of(a), of(b), Rows::alike});
    if (only_moves && of(by_column.contains(a) ? a : b) == Rows::plain)
      known[op.result()] = Rows::plain;
  }
  return of(access.operands[0]);
}

Needs::Needs(const Program& program)
    : program_(program), value_places_(program.kernel.types.size()) {
  std::vector<const Op*> statements;
  const auto number = [&](const Region& region, const auto& self) -> void {
    for (const Op& op : region.ops) {
      statements.push_back(&op);
      const u32 place = op_places_[&op] = static_cast<u32>(statements.size());
      for (const Region& inner : op.regions) {
        for (const Value parameter : inner.parameters) value_places_[parameter] = place;
        if (!is_map(op)) self(inner, self);
      }
      for (const Value result : op.results)
        value_places_[result] = static_cast<u32>(statements.size());
    }
  };
  number(program.kernel.body, number);
  while (std::exchange(has_changed_, false)) {
    for (const Op* op : std::views::reverse(statements)) visit(*op);
  }
}

Needs::Edges Needs::known_before(Edges edges, const Op& op) const {
  const auto is_late = [&](Value value) { return value_places_[value] >= op_places_.at(&op); };
  for (std::optional<Edge>& edge : edges) {
    if (edge && (is_late(edge->limit) || is_late(edge->first.value_or(edge->limit)))) edge.reset();
  }
  return edges;
}

std::optional<Edge> Needs::of(Value block, u32 axis) const {
  const auto found = edges_.find(block);
  return found != edges_.end() ? known_before(found->second, *program_.maker(block)).at(axis)
                               : std::nullopt;
}

std::optional<Edge> Needs::of(const Op& map, u32 axis) const {
  return map.results.empty() ? of_effects(map).at(axis) : of(map.result(), axis);
}

Needs::Edges Needs::of_effects(const Op& map) const {
  std::vector<const Op*> effects;
  walk(map.regions[0], [&](const Op& op) {
    if (op.effect() > CUBIST_EFFECT_READ) effects.push_back(&op);
  });
  std::optional<Edges> common;
  for (const Op* effect : effects) {
    if (effect->code != Opcode::store_if) return {};
    const Edges own = Guard(program_, map, *effect).edges;
    if (!common) common = own;
    for (u32 axis = 0; axis < 2; ++axis) {
      if (common->at(axis) != own.at(axis)) common->at(axis).reset();
    }
  }
  return common.value_or(Edges());
}

void Needs::add(Value block, Edges edges) {
  if (!program_.type(block).is_block()) return;
  const auto [entry, is_new] = edges_.try_emplace(block, edges);
  has_changed_ |= is_new;
  for (u32 axis = 0; axis < 2; ++axis) {
    std::optional<Edge>& own = entry->second.at(axis);
    if (!own || own == edges.at(axis)) continue;
    own.reset();
    has_changed_ = true;
  }
}

void Needs::pass_back(const Values& results, std::span<const Value> sources) {
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (edges_.contains(results[i])) add(sources[i], edges_[results[i]]);
  }
}

void Needs::visit_map(const Op& map) {
  if (!map.results.empty() && !edges_.contains(map.result())) return;
  Edges own = map.results.empty() ? of_effects(map) : edges_[map.result()];
  if (!takes_any_elements(map)) own = {};
  walk(map.regions[0], [&](const Op& op) {
    if (!is_element(op)) return;
    const Type read = program_.type(op.operands[0]);
    const bool is_aligned = program_.is_aligned(op, map);
    add(op.operands[0], {is_aligned && read.rows > 1 ? own[0] : std::nullopt,
                         is_aligned && read.columns > 1 ? own[1] : std::nullopt});
  });
}

void Needs::visit_loop(const Op& loop) {
  const Region& body = loop.regions[0];
  // What the loop computes is another value in the next iteration.
  for (const Value parameter : body.parameters) {
    if (edges_.contains(parameter)) add(parameter, known_before(edges_[parameter], loop));
  }
  pass_back(body.parameters, body.yields);
  pass_back(body.parameters, loop.operands);
}

void Needs::visit(const Op& op) {
  if (is_map(op)) return visit_map(op);
  if (op.code == Opcode::loop) return visit_loop(op);
  if (op.code == Opcode::break_if)
    return pass_back(program_.parent(op)->results, std::span(op.operands).subspan(1));
  for (const Region& side : op.regions) pass_back(op.results, side.yields);
  if (is_element(op)) return add(op.operands[0], {});
  if (op.family() != Family::block || op.results.empty() || !edges_.contains(op.result())) return;
  const Edges own = edges_[op.result()];
  if (op.code == CoreOp::block_reduce) {
    const bool keeps_rows = program_.type(op.result()).rows > 1;
    return add(op.operands[0], {keeps_rows ? own[0] : std::nullopt, std::nullopt});
  }
  add(op.operands[0], {own[0], std::nullopt});
  add(op.operands[1], {std::nullopt, own[1]});
  if (op.operands.size() == 3) add(op.operands[2], own);
}

}  // namespace cubist::schedule::memory
