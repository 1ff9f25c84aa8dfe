#include "lower/expand.hpp"
#include "lower/stages.hpp"

namespace cubist::lower {

using namespace ir;

void lower_atomics(Kernel& kernel, const Target& target) {
  const auto selects = [](const Op& op) { return is_atomic(op.code); };
  expand_scalar_ops(kernel, target, selects, [](Builder& out, const Op& op) {
    const Type type = out.type(op.result());
    // Compared as integers, since a NaN would never equal itself.
    const Scalar bits = integer(type.bits(), type.is_signed());
    const Value operand = op.operands[1];
    const Value old = update_atomically(out, bits, op.operands[0], op.attributes, [&](Value seen) {
      if (op.code == Opcode::atomic_exchange) return operand;
      const Value before = out.bitcast(seen, type.scalar);
      return out.bitcast(out.apply(sdk::applied_by(op.code), {before, operand}), bits);
    });
    return out.bitcast(old, type.scalar);
  });
}

}  // namespace cubist::lower
