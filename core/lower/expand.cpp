#include "lower/expand.hpp"

#include "ir/rewriter.hpp"

#include <algorithm>

namespace cubist::lower {

using namespace ir;

namespace {

class Expander : public Rewriter {
 public:
  Expander(Kernel& rewritten, std::function<bool(const Op&)> needs_expanding,
           const Expansion& expansion)
      : Rewriter(rewritten), needs_expanding_(std::move(needs_expanding)), expansion_(expansion) {}

 private:
  void visit(Op op) override {
    if (!needs_expanding_(op)) return keep(std::move(op));
    precision = Precision::strict;  // an expansion's error bound counts on each rounding
    open();
    Region expanded = close(expansion_(*this, op));
    replace(op.results, splice(expanded));
  }

  std::function<bool(const Op&)> needs_expanding_;
  const Expansion& expansion_;
};

Value split_lanes(Builder& out, const Op& op) {
  const Type type = out.type(op.result());
  if (op.precision == Precision::fast) out.precision = Precision::fast;
  Values lanes;
  for (u32 lane = 0; lane < type.lanes; ++lane) {
    Values operands;
    for (Value operand : op.operands) operands.push_back(out.extract(operand, lane));
    lanes.push_back(out.emit(op.code, type.element(), operands, op.attributes));
  }
  return out.emit(Opcode::construct, type, lanes);
}

}  // namespace

void expand_ops(Kernel& kernel, const Target& target, const std::function<bool(const Op&)>& selects,
                const Expansion& expansion) {
  const auto needs_expanding = [&](const Op& op) {
    return selects(op) && !target.takes(kernel, op);
  };
  // Most kernels need few of the stages, and a look costs far less than a rewrite.
  bool is_needed = false;
  walk(kernel.body, [&](const Op& op) { is_needed = is_needed || needs_expanding(op); });
  if (is_needed) Expander(kernel, needs_expanding, expansion).run();
}

void expand_lanes(Kernel& kernel, const Target& target,
                  const std::function<bool(const Op&)>& selects,
                  const std::function<Value(Builder&, const Op&)>& expansion) {
  expand_ops(kernel, target, selects, [&](Builder& out, const Op& op) -> Values {
    return {out.type(op.result()).is_vector() ? split_lanes(out, op) : expansion(out, op)};
  });
}

void expand_scalar_ops(Kernel& kernel, const Target& target,
                       const std::function<bool(const Op&)>& selects,
                       Value (*expansion)(Builder&, const Op&)) {
  expand_lanes(kernel, target, selects, [&](Builder& out, const Op& op) {
    return has_narrow_type(kernel, op) ? widen(out, op) : expansion(out, op);
  });
}

bool has_narrow_type(const Kernel& kernel, const Op& op) {
  const auto is_narrow = [&](Value value) { return kernel.types[value].is_narrow(); };
  return std::ranges::any_of(op.operands, is_narrow) || std::ranges::any_of(op.results, is_narrow);
}

Value widen(Builder& out, const Op& op) {
  const Type result = out.type(op.result()), wide_result = wide(result);
  Values operands;
  for (Value operand : op.operands) {
    operands.push_back(out.convert(operand, wide(out.type(operand))));
  }
  const auto combine = [&](Opcode code, Value value, u64 bits) {
    return out.apply(code, {value, out.constant(wide_result, bits)});
  };
  if (op.code == Opcode::shl || op.code == Opcode::shr) {
    operands[1] = combine(Opcode::and_, operands[1], result.bits() - 1);
  }
  Value value = out.emit(op.code, wide_result, operands, op.attributes);
  if (op.code == Opcode::to_int) {
    const u64 highest = result.is_signed() ? result.mask() >> 1 : result.mask();
    value = combine(Opcode::min, value, highest);
    if (result.is_signed()) value = combine(Opcode::max, value, ~highest);
  }
  return out.convert(value, result.scalar);
}

void repeat(Builder& out, u32 count, const std::function<void(Value)>& body, u64 unroll) {
  const Value zero = out.constant(Scalar::u32, 0);
  if (count == 1) return body(zero);
  const u32 counter = out.kernel.add_variable(Scalar::u32);
  out.set(counter, zero);
  out.emit_loop(out.region([&] {
    const Value now = out.get(counter), next = out.with(Opcode::add, now, 1);
    body(now);
    out.set(counter, next);
    out.emit_effect(Opcode::break_if, {out.with(Opcode::eq, next, count)});
  }),
                unroll);
}

Value update_atomically(Builder& out, Type type, Value index, const Attributes& place,
                        const std::function<Value(Value)>& update) {
  const u32 seen = out.kernel.add_variable(type);
  out.set(seen, out.emit(Opcode::atomic_load, type, {index}, place));
  out.emit_loop(out.region([&] {
    const Value expected = out.get(seen);
    const Value found =
        out.emit(Opcode::atomic_compare_exchange, type, {index, expected, update(expected)}, place);
    out.set(seen, found);
    out.emit_effect(Opcode::break_if, {out.apply(Opcode::eq, {found, expected})});
  }));
  return out.get(seen);
}

}  // namespace cubist::lower
