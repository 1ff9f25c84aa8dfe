#include "schedule/units/scout.hpp"

#include <algorithm>

namespace cubist::schedule::units {

void Scout::write(const Op& statement) {
  const auto is_early = [&](Value value) { return program.is_early(value); };
  const auto is_late_exit = [&](const Op& op) {
    return op.code == Opcode::break_if && !is_early(op.operands[0]);
  };
  out.location = statement.location;
  if (statement.code == Opcode::break_if) return write_break(statement);
  if (statement.code == Opcode::if_ && is_early(statement.operands[0])) return write_if(statement);
  if (statement.code == Opcode::loop &&
      std::ranges::none_of(statement.regions[0].ops, is_late_exit))
    return write_loop(statement);
  if (statement.family() == ir::Family::block) write_block_op(statement);
  if (statement.effect() <= CUBIST_EFFECT_READ && statement.family() != ir::Family::block &&
      std::ranges::all_of(statement.results, is_early)) {
    return copy(statement);
  }
  // Nothing that matters depends on the others.
  for (const Value result : statement.results) {
    if (!program.type(result).is_block()) scalars[result] = out.constant(program.type(result), 0);
  }
}

LoopScout::LoopScout(const Translator& outer, const Op& loop)
    : Scout(outer.out, outer.program), loop_(loop) {
  scalars = outer.scalars;
  pass(loop.regions[0].parameters, loop.operands);
}

void LoopScout::step(const std::function<void(const Values&)>& visit) {
  const Region& body = loop_.regions[0];
  const Op* exit = only_exit(loop_);
  // After the last iteration its state stays as it is, and so the exit is taken again.
  receive(body.parameters);
  write_ops({body.ops.data(), exit});
  out.when(out.negated(scalars[exit->operands[0]]), [&] {
    write_ops({exit + 1, body.ops.data() + body.ops.size()});
    visit(scalars);
    pass(body.parameters, body.yields);
  });
}

void LoopScout::step(const std::function<void(const Values&, std::optional<Value>)>& visit) {
  const Region& body = loop_.regions[0];
  const Op* exit = only_exit(loop_);
  const auto is_harmless = [&](const Op& op) {
    return op.family() == ir::Family::block || op.effect() == CUBIST_EFFECT_PURE ||
           op.code == Opcode::load_if || &op == exit ||
           (op.code == Opcode::if_ && std::ranges::all_of(op.results, [&](Value value) {
              return program.type(value).is_block();
            }));
  };
  if (!std::ranges::all_of(body.ops, is_harmless))
    return step([&](const Values& ahead) { visit(ahead, std::nullopt); });
  receive(body.parameters);
  write_ops({body.ops.data(), exit});
  const Value is_due = out.negated(scalars[exit->operands[0]]);
  for (const Op& op : std::span(exit + 1, body.ops.data() + body.ops.size())) {
    if (op.code != Opcode::if_) write(op);
  }
  visit(scalars, is_due);
  out.when(is_due, [&] { pass(body.parameters, body.yields); });
}

}  // namespace cubist::schedule::units
