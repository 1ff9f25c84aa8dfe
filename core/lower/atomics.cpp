#include "lower/expand.hpp"
#include "lower/stages.hpp"

namespace cubist::lower {
namespace {

using namespace ir;

Values between_fences(Builder& out, const Op& op) {
  const bool is_shared = out.kernel.roots[op.root()].space == Space::shared;
  const auto fence = [&](u64 order) {
    if ((op.order() & order) == 0) return;
    out.emit_effect(Opcode::fence, {},
                    {order, is_shared ? CUBIST_SCOPE_CUBE : CUBIST_SCOPE_DEVICE});
  };
  Op relaxed = op;
  relaxed.attribute("order") = CUBIST_ORDER_RELAXED;
  for (Value& result : relaxed.results) result = out.kernel.add_value(out.type(result));
  fence(CUBIST_ORDER_RELEASE);
  out.append(relaxed);
  fence(CUBIST_ORDER_ACQUIRE);
  return relaxed.results;
}

Values expand(Builder& out, const Op& op) {
  if (op.order() != CUBIST_ORDER_RELAXED) return between_fences(out, op);
  const Value operand = op.operands[1];
  const Type type = out.type(operand);
  if (op.code == Opcode::atomic_store) {
    out.emit(Opcode::atomic_exchange, type, op.operands, op.attributes);
    return {};
  }
  // Compared as integers, since a NaN would never equal itself.
  const Scalar bits = integer(type.bits(), type.is_signed());
  const Value old = update_atomically(out, bits, op.operands[0], op.attributes, [&](Value seen) {
    if (op.code == Opcode::atomic_exchange) return operand;
    const Value before = out.bitcast(seen, type.scalar);
    return out.bitcast(out.apply(sdk::applied_by(op.code), {before, operand}), bits);
  });
  return {out.bitcast(old, type.scalar)};
}

}  // namespace

void lower_atomics(Kernel& kernel, const Target& target) {
  expand_ops(kernel, target, [](const Op& op) { return is_atomic(op.code); }, expand);
}

}  // namespace cubist::lower
