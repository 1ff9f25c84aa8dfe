#include "schedule/translator.hpp"

namespace cubist::schedule {

using namespace ir;

void Translator::write_ops(std::span<const Op> ops) {
  for (const Op& op : ops) write(op);
}

void Translator::write(const Op& statement) {
  out.location = statement.location;
  if (program.follows_conflict(statement)) sync();
  if (statement.code == Opcode::if_) {
    write_if(statement);
  } else if (statement.code == Opcode::loop) {
    write_loop(statement);
  } else if (statement.code == Opcode::break_if) {
    write_break(statement);
  } else if (statement.family() == Family::block) {
    if (statement.code != CoreOp::any_order) write_block_op(statement);
  } else {
    // Each unit has a copy of its own of a local array.
    const bool is_own =
        statement.effect() < CUBIST_EFFECT_WRITE || statement.code == Opcode::fence ||
        statement.code == Opcode::note_bounds ||
        (is_store(statement) && out.kernel.roots[statement.root()].space == Space::local);
    is_own ? copy(statement) : write_effect(statement);
  }
  retire_all(&statement);
}

void Translator::retire_all(const void* statement_or_region) {
  for (const Value block : program.ending_at(statement_or_region)) retire(block);
}

void Translator::copy(const Op& op) {
  Op copied = op;
  for (Value& operand : copied.operands) operand = scalars[operand];
  for (Value& result : copied.results)
    result = scalars[result] = out.kernel.add_value(program.type(result));
  out.append(std::move(copied));
}

void Translator::write_effect(const Op& op) {
  const std::optional<Value> is_first = is_first_unit();
  if (!is_first) return copy(op);
  for (const Value result : op.results)
    out.set(variable_of(result), out.constant(program.type(result), 0));
  out.when(is_first, [&] {
    copy(op);
    pass(op.results, op.results);
  });
  receive(op.results);
  for (const Value result : op.results) scalars[result] = from_first_unit(scalars[result]);
}

void Translator::write_if(const Op& branch) {
  const auto side = [&](const Region& region) {
    return out.region([&] {
      write_region(region);
      pass(branch.results, region.yields);
      retire_all(&region);
    });
  };
  Region then = side(branch.regions[0]), otherwise = side(branch.regions[1]);
  out.location = branch.location;
  out.emit_if(scalars[branch.operands[0]], std::move(then), std::move(otherwise));
  receive(branch.results);
}

void Translator::write_loop(const Op& loop) {
  const Region& body = loop.regions[0];
  pass(body.parameters, loop.operands);
  Region repeated = out.region([&] {
    receive(body.parameters);
    write_region(body);
    pass(body.parameters, body.yields);
    retire_all(&body);
  });
  bool has_blocks = false;
  walk(body, [&](const Op& op) { has_blocks |= op.family() == Family::block; });
  out.location = loop.location;
  out.emit_loop(std::move(repeated), has_blocks ? 1 : loop.attribute("unroll"));
  receive(loop.results);
}

void Translator::write_break(const Op& exit) {
  pass(program.parent(exit)->results, {exit.operands.begin() + 1, exit.operands.end()});
  out.emit_effect(Opcode::break_if, {scalars[exit.operands[0]]});
}

u32 Translator::variable_of(Value value) {
  const auto [home, is_new] = variables_.try_emplace(value);
  if (is_new) home->second = out.kernel.add_variable(program.type(value));
  return home->second;
}

void Translator::pass(const Values& to, const Values& from) {
  Values blocks_to, blocks_from;
  for (std::size_t i = 0; i < to.size(); ++i) {
    if (program.type(to[i]).is_block()) {
      blocks_to.push_back(to[i]);
      blocks_from.push_back(from[i]);
    } else {
      out.set(variable_of(to[i]), scalars[from[i]]);
    }
  }
  pass_blocks(blocks_to, blocks_from);
}

void Translator::receive(const Values& values) {
  for (const Value value : values) {
    if (program.type(value).is_block()) {
      receive_block(value);
    } else {
      scalars[value] = out.get(variable_of(value));
    }
  }
}

}  // namespace cubist::schedule
