#include "lower/expand.hpp"
#include "lower/stages.hpp"

namespace cubist::lower {

using namespace ir;

void lower_bounds_checks(Kernel& kernel, const Target& target) {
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
