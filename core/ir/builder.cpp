#include "ir/builder.hpp"

#include "ir/verify.hpp"

#include <bit>

namespace cubist::ir {

Region Builder::close(Values yields) {
  Region closed = std::move(open_.back());
  open_.pop_back();
  closed.yields = std::move(yields);
  return closed;
}

void Builder::append(Op op) {
  if (++op_count_ > max_ops) refuse_op_count(op.location);
  if (depth() > max_depth) refuse_depth(op.location);
  open_.back().ops.push_back(std::move(op));
}

Op Builder::make(Opcode code, Values operands, Attributes attributes) const {
  return {.code = code,
          .operands = std::move(operands),
          .attributes = attributes,
          .location = location};
}

Value Builder::emit(Opcode code, Type result, Values operands, Attributes attributes) {
  Op op = make(code, std::move(operands), attributes);
  const Value value = kernel.add_value(result);
  op.results = {value};
  if (can_have(precision, code, result)) op.precision = precision;
  append(std::move(op));
  return value;
}

void Builder::emit_effect(Opcode code, Values operands, Attributes attributes) {
  append(make(code, std::move(operands), attributes));
}

Values Builder::emit_if(Value condition, Region then, Region otherwise) {
  Op op = make(Opcode::if_, {condition});
  for (Value yielded : then.yields) op.results.push_back(kernel.add_value(type(yielded)));
  op.regions.push_back(std::move(then));
  op.regions.push_back(std::move(otherwise));
  Values results = op.results;
  append(std::move(op));
  return results;
}

void Builder::emit_loop(Region body, u64 unroll) {
  Op op = make(Opcode::loop, {}, {unroll});
  op.regions.push_back(std::move(body));
  append(std::move(op));
}

Values Builder::emit_map(u64 rows, u64 columns, Region body) {
  Op op = make(opcode(CoreOp::block_map), {}, {rows, columns});
  for (const Value element : body.yields)
    op.results.push_back(kernel.add_value(Type::block(type(element).scalar, rows, columns)));
  op.regions.push_back(std::move(body));
  Values results = op.results;
  append(std::move(op));
  return results;
}

Values Builder::emit_map(u64 rows, u64 columns, const std::function<Values(Value, Value)>& build) {
  const Values position{kernel.add_value(Scalar::u32), kernel.add_value(Scalar::u32)};
  open();
  Region body = close(build(position[0], position[1]));
  body.parameters = position;
  return emit_map(rows, columns, std::move(body));
}

Value Builder::element(Value block, Value row, Value column) {
  return emit(opcode(CoreOp::block_at), type(block).element(), {block, row, column});
}

Value Builder::apply(Opcode code, Values operands) {
  const std::string_view signature = info(code).signature;
  const Type own = type(operands[signature.find('T')]);
  return emit(code, signature.ends_with('B') ? own.with(Scalar::bool_) : own, std::move(operands));
}

Value Builder::with(Opcode code, Value value, u64 bits) {
  return apply(code, {value, constant(type(value), bits)});
}

Value Builder::constant(Type type, u64 bits) {
  if (type.is_block()) {
    return emit_map(type.rows, type.columns, [&](Value /*row*/, Value /*column*/) {
      return Values{constant(type.element(), bits)};
    })[0];
  }
  return broadcast(emit(Opcode::constant, type.element(), {}, {bits & type.mask()}), type.lanes);
}

Value Builder::real(Type type, double value) { return constant(type, float_bits(type, value)); }

Value Builder::select(Value condition, Value a, Value b) {
  return apply(Opcode::select, {condition, a, b});
}

Value Builder::construct(const Values& lanes) {
  if (lanes.size() == 1) return lanes[0];
  return emit(Opcode::construct, {type(lanes[0]).scalar, static_cast<u32>(lanes.size())}, lanes);
}

Value Builder::broadcast(Value scalar, u32 lanes) { return construct(Values(lanes, scalar)); }

Value Builder::extract(Value vector, u32 lane) {
  if (!type(vector).is_vector()) return vector;
  return emit(Opcode::extract, type(vector).element(), {vector}, {lane});
}

Value Builder::convert(Value value, Scalar to) {
  return type(value).scalar == to ? value : emit(Opcode::convert, type(value).with(to), {value});
}

Value Builder::bitcast(Value value, Scalar to) {
  return type(value).scalar == to ? value : emit(Opcode::bitcast, type(value).with(to), {value});
}

Value Builder::get(u32 variable) {
  return emit(Opcode::get, kernel.variables[variable], {}, {variable});
}

void Builder::set(u32 variable, Value value) { emit_effect(Opcode::set, {value}, {variable}); }

u64 float_bits(Type type, double value) {
  if (type.is_small_float()) return sdk::SmallFormat(type.scalar).encode(value);
  if (type.scalar == Scalar::f64) return std::bit_cast<u64>(value);
  return std::bit_cast<u32>(sdk::to_float(value));
}

double float_value(Type type, u64 bits) {
  if (type.is_small_float()) return sdk::SmallFormat(type.scalar).decode(static_cast<u32>(bits));
  if (type.scalar == Scalar::f64) return std::bit_cast<double>(bits);
  return std::bit_cast<float>(static_cast<u32>(bits));
}

}  // namespace cubist::ir
