#pragma once

#include "ir/builder.hpp"

#include <utility>

namespace cubist::schedule {

/// A builder with shorthands for the arithmetic and the control flow of schedules.
class Writer : public ir::Builder {
 public:
  using Builder::Builder;
  using Value = ir::Value;
  using Opcode = ir::Opcode;

  Value number(u64 value) { return constant(ir::Scalar::u32, value); }
  Value truth(bool holds) { return constant(ir::Scalar::bool_, holds ? 1 : 0); }
  Value input(Opcode code) { return emit(code, ir::Scalar::u32); }

  Value add(Value a, Value b) { return apply(Opcode::add, {a, b}); }
  Value both(Value a, Value b) { return apply(Opcode::and_, {a, b}); }
  Value negated(Value holds) { return apply(Opcode::not_, {holds}); }
  // These have a constant on the right.
  Value plus(Value a, u64 term) { return term == 0 ? a : with(Opcode::add, a, term); }
  Value times(Value a, u64 factor) { return with(Opcode::mul, a, factor); }
  Value over(Value a, u64 divisor) { return with(Opcode::div, a, divisor); }
  Value modulo(Value a, u64 divisor) { return with(Opcode::rem, a, divisor); }
  Value is_below(Value a, u64 limit) { return with(Opcode::lt, a, limit); }
  Value is_zero(Value a) { return with(Opcode::eq, a, 0); }

  u32 variable(Value first) {
    const u32 made = kernel.add_variable(type(first));
    set(made, first);
    return made;
  }

  /// Without a condition, it always runs.
  template <class Build>
  void when(std::optional<Value> condition, const Build& build) {
    if (!condition) return build();
    emit_if(*condition, region(build));
  }

  /// Calls `body` with each u32 below a count. `unroll` is the loop's attribute.
  template <class Body>
  void count_to(u32 count, u64 unroll, const Body& body) {
    if (count == 0) return;
    if (count == 1) return body(number(0));
    count_to_value(number(count), unroll, body);
  }

  template <class Body>
  void count_to_value(Value count, u64 unroll, const Body& body) {
    const u32 counter = variable(number(0));
    emit_loop(region([&] {
                const Value now = get(counter);
                emit_effect(Opcode::break_if, {negated(apply(Opcode::lt, {now, count}))});
                body(now);
                set(counter, plus(now, 1));
              }),
              unroll);
  }

  /// Appends an op with so many results of one type.
  ir::Values emit_many(Opcode code, std::size_t count, ir::Type each, ir::Values operands,
                       ir::Attributes attributes) {
    ir::Values results(count);
    for (Value& result : results) result = kernel.add_value(each);
    append({code, std::move(operands), results, attributes, {}, location});
    return results;
  }

  // In memory, a bool is a byte.
  static ir::Scalar stored_type(ir::Scalar scalar) {
    return scalar == ir::Scalar::bool_ ? ir::Scalar::u8 : scalar;
  }
  Value to_stored(Value value) {
    if (!type(value).is_bool()) return value;
    return select(value, constant(ir::Scalar::u8, 1), constant(ir::Scalar::u8, 0));
  }
  Value from_stored(Value value, ir::Scalar scalar) {
    return scalar == ir::Scalar::bool_ ? with(Opcode::ne, value, 0) : value;
  }

  /// Combines values as a tree, neighbours first.
  Value combined(Opcode code, ir::Values values) {
    for (std::size_t step = 1; step < values.size(); step *= 2) {
      for (std::size_t i = 0; i + step < values.size(); i += 2 * step)
        values[i] = apply(code, {values[i], values[i + step]});
    }
    return values[0];
  }

  /// Combines the values of two lanes that differ in one bit. Both get the very same result.
  Value combined_across(Opcode code, Value value, u32 lane_bit) {
    const Value partner = with(Opcode::xor_, input(Opcode::lane_id), lane_bit);
    const ir::Precision outer = std::exchange(precision, ir::Precision::strict);
    const Value result = apply(code, {value, apply(Opcode::shuffle_unchecked, {value, partner})});
    precision = outer;
    return result;
  }
};

/// Appends a `block_map` of that size, whose elements are `element(position)`.
template <class Element>
ir::Value block_of(ir::Builder& out, ir::Type size, const Element& element) {
  const ir::Values position{out.kernel.add_value(ir::Scalar::u32),
                            out.kernel.add_value(ir::Scalar::u32)};
  out.open();
  ir::Region body = out.close({element(position)});
  body.parameters = position;
  const ir::Value result = out.kernel.add_value(
      ir::Type::block(out.type(body.yields[0]).scalar, size.rows, size.columns));
  out.append({opcode(ir::CoreOp::block_map),
              {},
              {result},
              {size.rows, size.columns},
              {std::move(body)},
              out.location});
  return result;
}

}  // namespace cubist::schedule
