#include "schedule/program.hpp"

#include "lower/multiples.hpp"

#include <algorithm>

namespace cubist::schedule {

using namespace ir;

Type size_of_map(const Op& map) {
  return Type::block(Scalar::bool_, map.attribute("rows"), map.attribute("columns"));
}

bool is_ordered_loop(const Op& op) {
  return op.code == Opcode::loop &&
         std::ranges::count(op.regions[0].ops, opcode(CoreOp::any_order), &Op::code) == 0;
}

const Op* only_exit(const Op& loop) {
  const std::vector<Op>& ops = loop.regions[0].ops;
  if (std::ranges::count(ops, Opcode::break_if, &Op::code) != 1) return nullptr;
  return &*std::ranges::find(ops, Opcode::break_if, &Op::code);
}

std::set<Value> inputs_of(const Op& op) {
  std::set<Value> inputs, own;
  walk_op(op, [&](const Op& inner) {
    inputs.insert(inner.operands.begin(), inner.operands.end());
    own.insert(inner.results.begin(), inner.results.end());
    for (const Region& region : inner.regions) {
      inputs.insert(region.yields.begin(), region.yields.end());
      own.insert(region.parameters.begin(), region.parameters.end());
    }
  });
  std::erase_if(inputs, [&](Value value) { return own.contains(value); });
  return inputs;
}

Program::Program(const Kernel& analysed)
    : kernel(analysed),
      makers_(kernel.types.size()),
      constants_(find_constants(kernel)),
      multiples_(lower::find_multiples(kernel)) {
  walk(kernel.body, [&](const Op& op) {
    for (const Value result : op.results) makers_[result] = &op;
  });
  add_statements(kernel.body, nullptr);
  for (const auto& [value, block] : blocks_) {
    endings_.emplace(
        block.last_user != nullptr ? static_cast<const void*>(block.last_user) : block.region,
        value);
  }
  Touched all;
  find_conflicts(kernel.body, all);
  find_early_values(all.writes);
}

const Op* Program::made_by(Value value, Opcode code) const {
  return makers_[value] != nullptr && makers_[value]->code == code ? makers_[value] : nullptr;
}

const Op* Program::standing_in(const Region& region, const Op& statement) const {
  const Op* op = &statement;
  while (op != nullptr && &region_of(*op) != &region) op = parent(*op);
  return op;
}

Values Program::ending_at(const void* statement_or_region) const {
  Values values;
  const auto [first, last] = endings_.equal_range(statement_or_region);
  for (auto entry = first; entry != last; ++entry) values.push_back(entry->second);
  return values;
}

std::vector<const Op*> Program::sharing_first_factor(const Op& dot) const {
  std::vector<const Op*> products;
  for (const auto& [other, kind] : uses(dot.operands[0])) {
    if (kind == Use::Kind::left_factor && &region_of(*other) == &region_of(dot) &&
        is_transposed(*other, 0) == is_transposed(dot, 0)) {
      products.push_back(other);
    }
  }
  return products;
}

bool Program::is_aligned(const Op& element, const Op& map) const {
  const Type block = type(element.operands[0]), own = size_of_map(map);
  const auto follows = [&](u32 axis, u32 extent, u32 own_extent) {
    return extent == 1 ||
           (extent == own_extent && element.operands[1 + axis] == map.regions[0].parameters[axis]);
  };
  return follows(0, block.rows, own.rows) && follows(1, block.columns, own.columns);
}

std::optional<std::array<u32, 2>> Program::part_start(const Op& element, const Op& map) const {
  const Type block = type(element.operands[0]), own = size_of_map(map);
  std::array<u32, 2> start{};
  for (u32 axis = 0; axis < 2; ++axis) {
    const u32 whole = axis == 0 ? block.rows : block.columns,
              extent = axis == 0 ? own.rows : own.columns;
    Value position = element.operands[1 + axis];
    if (const Op* sum = made_by(position, Opcode::add); sum && constant(sum->operands[1])) {
      start.at(axis) = static_cast<u32>(constant(sum->operands[1]).value_or(0));
      position = sum->operands[0];
    }
    if (whole == 1) {
      start.at(axis) = 0;
    } else if (position != map.regions[0].parameters[axis] || start.at(axis) % extent != 0 ||
               u64{start.at(axis)} + extent > whole) {
      return std::nullopt;
    }
  }
  return start;
}

void Program::add_use(Value value, const Op& statement, Use::Kind kind) {
  if (!type(value).is_block()) return;
  Block& block = blocks_.at(value);
  block.uses.push_back({&statement, kind});
  block.last_user = standing_in(*block.region, statement);
}

void Program::add_statements(const Region& region, const Op* parent) {
  const auto define = [&](const Values& values, const Op* maker) {
    for (const Value value : values) {
      if (type(value).is_block()) blocks_[value] = {&region, {}, maker};
    }
  };
  define(region.parameters, nullptr);
  for (const Op& op : region.ops) {
    statements_[&op] = {.parent = parent, .region = &region};
    if (op.family() == Family::block) block_ops_.push_back(&op);
    for (std::size_t i = 0; i < op.operands.size(); ++i) {
      using enum Use::Kind;
      const Use::Kind of_dot = i == 0 ? left_factor : i == 1 ? right_factor : whole;
      add_use(op.operands[i], op,
              is_dot(op)                    ? of_dot
              : op.code == CoreOp::block_at ? gathered
                                            : whole);
    }
    if (is_map(op)) {
      walk(op.regions[0], [&](const Op& inner) {
        if (inner.code != CoreOp::block_at) return;
        add_use(inner.operands[0], op,
                is_aligned(inner, op) ? Use::Kind::aligned : Use::Kind::gathered);
      });
    } else {
      for (const Region& inner : op.regions) add_statements(inner, &op);
    }
    define(op.results, &op);
  }
  for (const Value yielded : region.yields) add_use(yielded, *parent, Use::Kind::whole);
}

Program::Touched Program::touched_by(const Op& op) const {
  Touched touched;
  walk_op(op, [&](const Op& inner) {
    // What orders memory, or is unknown, counts as writing all that can change.
    if (inner.code == Opcode::fence || inner.code == Opcode::ptx ||
        (is_atomic(inner.code) && inner.order() != CUBIST_ORDER_RELAXED)) {
      for (u64 root = 0; root < kernel.roots.size(); ++root) {
        if (!kernel.roots[root].is_invariant()) touched.writes.insert(root);
      }
    }
    if (!is_access(inner.code)) return;
    const std::optional<Field> address = kernel.roots[inner.root()].address;
    if (address && address->is_of_log()) return;
    (is_load(inner) ? touched.reads : touched.writes).insert(inner.root());
  });
  return touched;
}

bool Program::overlap(const Roots& a, const Roots& b) const {
  return std::ranges::any_of(a, [&](u64 one) {
    return std::ranges::any_of(
        b, [&](u64 other) { return may_overlap(kernel.roots[one], kernel.roots[other]); });
  });
}

void Program::find_conflicts(const Region& region, Touched& before) {
  for (const Op& op : region.ops) {
    Statement& statement = statements_.at(&op);
    Touched own = touched_by(op);
    statement.own = own;
    if (op.code == Opcode::loop && !is_ordered_loop(op)) {
      const auto is_global = [&](u64 root) { return kernel.roots[root].space == Space::global; };
      std::erase_if(own.reads, is_global);
      std::erase_if(own.writes, is_global);
    }
    const bool has_statements = !op.regions.empty() && !is_map(op);
    statement.conflicts = !has_statements &&
                          (overlap(own.reads, before.writes) ||
                           overlap(own.writes, before.writes) || overlap(own.writes, before.reads));
    // An iteration comes after all of the last one.
    if (op.code != Opcode::if_) {
      before.reads.merge(own.reads);
      before.writes.merge(own.writes);
    }
    for (const Region& inner : op.regions) {
      if (has_statements) find_conflicts(inner, before);
    }
    if (op.family() == Family::block || has_statements) statement.written_by_end = before.writes;
  }
}

bool Program::writes_alone(const Op& statement) const {
  const auto& [read, written] = statements_.at(&statement).own;
  return !follows_conflict(statement) && !overlap(read, written) &&
         std::ranges::none_of(statements_, [&](const auto& entry) {
           const auto& [op, other] = entry;
           return op != &statement && (op->regions.empty() || is_map(*op)) &&
                  (overlap(written, other.own.reads) || overlap(written, other.own.writes));
         });
}

bool Program::can_read_at(const Op& map, const Op& statement) const {
  return !overlap(statements_.at(&map).own.reads, statements_.at(&statement).written_by_end);
}

bool Program::is_stream(const Op& map) const {
  const Op* loop = parent(map);
  if (loop == nullptr || !is_ordered_loop(*loop) || map.results.empty() ||
      statements_.at(&map).own.reads.empty()) {
    return false;
  }
  const Op* exit = only_exit(*loop);
  return exit != nullptr && exit < &map && is_early(exit->operands[0]) &&
         last_user(map.result()) != nullptr && can_read_at(map, *loop) &&
         std::ranges::all_of(
             inputs_of(map), [&](Value value) { return is_early(value); }) &&
         std::ranges::any_of(block_ops_, [](const Op* op) { return is_dot(*op); });
}

void Program::find_early_values(const Roots& written) {
  const auto of_plain_op = [&](const Op& op, const Levels& early) -> u64 {
    if (op.family() == Family::block || op.effect() > CUBIST_EFFECT_READ) return 0;
    if (is_load(op) && overlap({op.root()}, written)) return 0;
    return std::ranges::all_of(op.operands, [&](Value value) { return early[value] != 0; }) ? 1 : 0;
  };
  early_ = find_levels(
      kernel, {.lowest = 0, .highest = 1, .follows_conditions = true, .of_plain_op = of_plain_op});
}

std::optional<Value> source_of(const Program& program, const Op& map, Value element,
                               bool is_transposed) {
  const Op* read = program.made_by(element, opcode(CoreOp::block_at));
  if (read == nullptr) return std::nullopt;
  const Type own = size_of_map(map), block = program.type(read->operands[0]);
  const auto follows = [&](u32 axis, u32 extent) {
    const u32 own_axis = is_transposed ? 1 - axis : axis;
    return extent == (own_axis == 0 ? own.rows : own.columns) &&
           (extent == 1 || read->operands[1 + axis] == map.regions[0].parameters[own_axis]);
  };
  if (!follows(0, block.rows) || !follows(1, block.columns)) return std::nullopt;
  return read->operands[0];
}

std::optional<Value> copied_by(const Program& program, const Op* map, bool is_transposed) {
  if (map == nullptr || !is_map(*map) || map->results.empty() || map->regions[0].ops.size() != 1)
    return std::nullopt;
  return source_of(program, *map, map->regions[0].yields[0], is_transposed);
}

}  // namespace cubist::schedule
