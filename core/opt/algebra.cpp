#include "opt/algebra.hpp"

#include "opt/evaluate.hpp"

#include <algorithm>
#include <bit>
#include <cmath>

namespace cubist::opt {

using namespace ir;

namespace {

bool commutes(Opcode code) {
  switch (code) {
    case Opcode::add:
    case Opcode::mul:
    case Opcode::and_:
    case Opcode::or_:
    case Opcode::xor_:
    case Opcode::eq:
    case Opcode::ne: return true;
    default: return false;
  }
}

}  // namespace

Value Algebra::append(Op op) {
  // With constants on the right, each rule needs one form.
  if (commutes(op.code) && constant(op.operands[0])) std::swap(op.operands[0], op.operands[1]);
  if (const Simpler value = simpler(op)) return *value;

  const Value result = op.result();
  definitions_.resize(out_.kernel.types.size());
  const std::size_t count = op.operands.size();
  Value* operands = std::pmr::polymorphic_allocator<Value>(&arena_).allocate(count);
  std::ranges::copy(op.operands, operands);
  definitions_[result] = {
      .code = op.code,
      .lane = op.code == Opcode::extract ? static_cast<u32>(op.attribute("lane")) : 0,
      .bits = op.code == Opcode::constant ? op.attribute("bits") : 0,
      .operands = {operands, count}};
  out_.append(std::move(op));
  return result;
}

Value Algebra::build(Opcode code, Type type, Values operands) {
  return append(
      {.code = code,
       .operands = std::move(operands),
       .results = {out_.kernel.add_value(type)},
       .location = out_.location,
       .precision = can_have(out_.precision, code, type) ? out_.precision : Precision::standard});
}

Value Algebra::number(Type type, u64 bits) {
  return append({.code = Opcode::constant,
                 .results = {out_.kernel.add_value(type)},
                 .attributes = {bits & type.mask()},
                 .location = out_.location});
}

const Algebra::Definition* Algebra::made_by(Value value, Opcode code) const {
  return value < definitions_.size() && definitions_[value].code == code ? &definitions_[value]
                                                                         : nullptr;
}

std::optional<u64> Algebra::constant(Value value) const {
  const Definition* definition = made_by(value, Opcode::constant);
  return definition != nullptr ? std::optional(definition->bits) : std::nullopt;
}

Algebra::Simpler Algebra::simpler(const Op& op) {
  if (op.operands.empty()) return std::nullopt;
  if (const Simpler value = folded(op)) return value;
  const bool only_moves = op.code == Opcode::construct || op.code == Opcode::extract ||
                          op.code == Opcode::convert || op.code == Opcode::bitcast ||
                          op.code == Opcode::select;
  if (!only_moves && !out_.type(op.operands[0]).is_base()) return std::nullopt;
  switch (op.code) {
    case Opcode::and_:
    case Opcode::or_:
    case Opcode::xor_: return bitwise(op);
    case Opcode::not_: return negation(op.operands[0]);
    case Opcode::select: return selection(op);
    case Opcode::convert:
    case Opcode::bitcast: return conversion(op);
    case Opcode::construct: return construction(op);
    case Opcode::extract: {
      const Definition* vector = made_by(op.operands[0], Opcode::construct);
      return vector != nullptr ? Simpler(vector->operands[op.attribute("lane")]) : std::nullopt;
    }
    default:
      return out_.type(op.operands[0]).is_float() ? float_arithmetic(op) : integer_arithmetic(op);
  }
}

Algebra::Simpler Algebra::folded(const Op& op) {
  std::vector<u64> operands;
  for (Value operand : op.operands) {
    const auto bits = constant(operand);
    if (!bits) return std::nullopt;
    operands.push_back(*bits);
  }
  const Type result = out_.type(op.result());
  const auto bits = evaluate(op.code, out_.type(op.operands[0]), result, operands);
  return bits ? Simpler(number(result, *bits)) : std::nullopt;
}

Algebra::Simpler Algebra::integer_arithmetic(const Op& op) {
  if (op.operands.size() != 2) return std::nullopt;
  const Value a = op.operands[0], b = op.operands[1];
  const Type type = out_.type(a), result = out_.type(op.result());
  const auto k = constant(b);
  const auto is_power = k && !type.is_signed() && std::has_single_bit(*k);
  if (op.code == Opcode::add) {
    if (const Simpler position = rejoined(a, b)) return position;
    if (const Simpler position = rejoined(b, a)) return position;
  }
  switch (op.code) {
    case Opcode::add:
    case Opcode::mul: {
      if (k == (op.code == Opcode::add ? 0 : 1)) return a;
      if (k == 0) return b;
      const Definition* inner = made_by(a, op.code);
      if (!k || inner == nullptr || !constant(inner->operands[1])) break;
      const std::span parts = inner->operands;
      return build(op.code, type, {parts[0], build(op.code, type, {parts[1], b})});
    }
    case Opcode::sub:
      if (k == 0) return a;
      if (a == b) return number(type, 0);
      if (const Definition* sum = made_by(a, Opcode::add)) {
        if (sum->operands[0] == b) return sum->operands[1];
        if (sum->operands[1] == b) return sum->operands[0];
      }
      break;
    case Opcode::div:
    case Opcode::div_unchecked:
      if (k == 1) return a;
      if (!is_power) break;
      return build(Opcode::shr_unchecked, type,
                   {a, number(type, static_cast<u64>(std::countr_zero(*k)))});
    case Opcode::rem:
      if (is_power) return build(Opcode::and_, type, {a, number(type, *k - 1)});
      break;
    case Opcode::shl:
    case Opcode::shr:
    case Opcode::shl_unchecked:
    case Opcode::shr_unchecked:
      if (k == 0) return a;
      break;
    case Opcode::min:
    case Opcode::max:
      if (a == b || (op.code == Opcode::min && !type.is_signed() && k == type.mask())) return a;
      break;
    case Opcode::eq:
    case Opcode::le:
    case Opcode::ne:
    case Opcode::lt:
      if (a == b) return number(result, op.code == Opcode::eq || op.code == Opcode::le ? 1 : 0);
      break;
    default: break;
  }
  return std::nullopt;
}

Algebra::Simpler Algebra::rejoined(Value start, Value column) {
  const Definition *product = made_by(start, Opcode::mul),
                   *remainder = made_by(column, Opcode::rem);
  if (product == nullptr || remainder == nullptr) return std::nullopt;
  const std::span factors = product->operands, divided = remainder->operands;
  const auto is_row = [&](Value value) {
    const Definition* quotient = made_by(value, Opcode::div);
    return quotient != nullptr && std::ranges::equal(quotient->operands, divided);
  };
  if (factors[0] != divided[1] && factors[1] != divided[1]) return std::nullopt;
  const Value row = factors[factors[1] == divided[1] ? 0 : 1];
  if (is_row(row)) return divided[0];
  const Type type = out_.type(row);
  for (const Opcode move : {Opcode::add, Opcode::sub}) {
    const Definition* moved = made_by(row, move);
    if (moved != nullptr && is_row(moved->operands[0]))
      return build(move, type,
                   {divided[0], build(Opcode::mul, type, {moved->operands[1], divided[1]})});
  }
  return std::nullopt;
}

// Only what holds for every operand: x + 0 is not x for -0, nor is x * 0 zero for a NaN.
Algebra::Simpler Algebra::float_arithmetic(const Op& op) {
  const Value a = op.operands[0];
  const Type type = out_.type(a);
  if (op.code == Opcode::neg) {
    const Definition* inner = made_by(a, Opcode::neg);
    return inner != nullptr ? Simpler(inner->operands[0]) : std::nullopt;
  }
  const auto k = constant(op.operands.back());
  if (!k) return std::nullopt;
  if (op.code == Opcode::add && *k == float_bits(type, -0.0)) return a;
  if (op.code == Opcode::sub && *k == 0) return a;
  if (op.code == Opcode::mul && *k == float_bits(type, 1.0)) return a;

  int exponent = 0;
  const double divisor = float_value(type, *k);
  const bool is_power = std::abs(std::frexp(divisor, &exponent)) == 0.5 && std::abs(exponent) < 100;
  if (op.code == Opcode::fdiv && is_power) {
    out_.precision = Precision::strict;  // the quotient was rounded by itself
    return build(Opcode::mul, type, {a, number(type, float_bits(type, 1 / divisor))});
  }
  return std::nullopt;
}

Algebra::Simpler Algebra::bitwise(const Op& op) {
  const Value a = op.operands[0], b = op.operands[1];
  const Type type = out_.type(a);
  const auto k = constant(b);
  if (a == b) return op.code == Opcode::xor_ ? number(type, 0) : a;
  if (k == 0) return op.code == Opcode::and_ ? b : a;
  if (op.code == Opcode::or_ && type == Type(Scalar::u32)) {
    constexpr u32 depth = 10;  // enough for a word that was taken apart into bytes
    const auto whole = joined(field_of(a, depth), field_of(b, depth));
    if (whole && whole->shift == 0 && whole->mask == type.mask() &&
        out_.type(whole->source) == type)
      return whole->source;
  }
  if (k != type.mask()) return std::nullopt;
  if (op.code == Opcode::xor_) return build(Opcode::not_, type, {a});
  return op.code == Opcode::and_ ? a : b;
}

Algebra::Field Algebra::field_of(Value value, u32 depth) const {
  const Type type = out_.type(value);
  const Field itself{value, 0, type.mask()};
  if (depth == 0 || value >= definitions_.size()) return itself;
  const std::span parts = definitions_[value].operands;
  if (parts.empty()) return itself;
  const Type from = out_.type(parts[0]);
  if (!from.is_integer() || from.is_signed() || from.is_vector() || from.bits() > 32) return itself;
  const auto first = [&] { return field_of(parts[0], depth - 1); };
  const auto k = constant(parts.back());
  const auto changed = [&](int shift, u64 kept) {
    const Field inner = first();
    const u64 mask = shift >= 0 ? inner.mask << shift : inner.mask >> -shift;
    return Field{inner.source, inner.shift + shift, mask & kept & type.mask()};
  };
  const bool is_amount = k && *k < from.bits();
  switch (definitions_[value].code) {
    case Opcode::convert: return changed(0, type.mask());
    case Opcode::and_: return k ? changed(0, *k) : itself;
    case Opcode::or_: return joined(first(), field_of(parts[1], depth - 1)).value_or(itself);
    case Opcode::shl:
    case Opcode::shl_unchecked: return is_amount ? changed(static_cast<int>(*k), ~u64{0}) : itself;
    case Opcode::shr:
    case Opcode::shr_unchecked: return is_amount ? changed(-static_cast<int>(*k), ~u64{0}) : itself;
    default: return itself;
  }
}

std::optional<Algebra::Field> Algebra::joined(const Field& a, const Field& b) {
  if (a.source != b.source || a.shift != b.shift) return std::nullopt;
  return Field{a.source, a.shift, a.mask | b.mask};
}

Algebra::Simpler Algebra::negation(Value value) {
  if (value >= definitions_.size()) return std::nullopt;
  const auto [code, lane, bits, parts] = definitions_[value];
  const Type type = out_.type(value);
  if (parts.empty() || !out_.type(parts[0]).is_base()) return std::nullopt;
  switch (code) {
    case Opcode::not_: return parts[0];
    case Opcode::eq: return build(Opcode::ne, type, {parts[0], parts[1]});
    case Opcode::ne: return build(Opcode::eq, type, {parts[0], parts[1]});
    case Opcode::lt:
    case Opcode::le:
      if (out_.type(parts[0]).is_float()) return std::nullopt;
      return build(code == Opcode::lt ? Opcode::le : Opcode::lt, type, {parts[1], parts[0]});
    default: return std::nullopt;
  }
}

bool Algebra::are_opposite(Value a, Value b) const {
  const auto negates = [&](Value one, Value other) {
    if (const Definition* inverse = made_by(one, Opcode::not_))
      return inverse->operands[0] == other;
    if (const Definition *equal = made_by(one, Opcode::eq), *unequal = made_by(other, Opcode::ne);
        equal != nullptr && unequal != nullptr) {
      return std::ranges::equal(equal->operands, unequal->operands);
    }
    const Definition *less = made_by(one, Opcode::lt), *rest = made_by(other, Opcode::le);
    return less != nullptr && rest != nullptr && !out_.type(less->operands[0]).is_float() &&
           less->operands[0] == rest->operands[1] && less->operands[1] == rest->operands[0];
  };
  return negates(a, b) || negates(b, a);
}

Algebra::Simpler Algebra::selection(const Op& op) {
  const Value condition = op.operands[0], a = op.operands[1], b = op.operands[2];
  const Type type = out_.type(a);
  if (const auto holds = constant(condition)) return *holds != 0 ? a : b;
  if (a == b || (constant(a) && constant(a) == constant(b))) return a;
  if (const Definition* inner = made_by(condition, Opcode::not_)) {
    return build(Opcode::select, type, {inner->operands[0], b, a});
  }
  if (type != Type(Scalar::bool_)) return std::nullopt;
  const auto inverse = [&] { return build(Opcode::not_, type, {condition}); };
  // `&&` and `||` come as a choice between their two sides.
  if (constant(a) == 1 || a == condition) return build(Opcode::or_, type, {condition, b});
  if (constant(b) == 0 || b == condition) return build(Opcode::and_, type, {condition, a});
  if (constant(a) == 0 || are_opposite(a, condition))
    return build(Opcode::and_, type, {inverse(), b});
  if (constant(b) == 1) return build(Opcode::or_, type, {inverse(), a});
  if (are_opposite(b, condition)) return build(Opcode::or_, type, {b, a});
  return std::nullopt;
}

Algebra::Simpler Algebra::conversion(const Op& op) {
  const Type from = out_.type(op.operands[0]), to = out_.type(op.result());
  if (from == to) return op.operands[0];
  const Definition* inner = made_by(op.operands[0], op.code);
  if (inner == nullptr) return std::nullopt;
  // The step between does not matter if it keeps at least the bits that end up in the result.
  const bool can_skip = op.code == Opcode::bitcast ||
                        (from.is_integer() && to.is_integer() && to.bits() <= from.bits());
  const Type source = out_.type(inner->operands[0]);
  const bool is_allowed = source == to || (source.is_base() && to.is_base());
  return can_skip && is_allowed ? Simpler(build(op.code, to, {inner->operands[0]})) : std::nullopt;
}

Algebra::Simpler Algebra::construction(const Op& op) const {
  Simpler source;
  for (std::size_t lane = 0; lane < op.operands.size(); ++lane) {
    const Definition* part = made_by(op.operands[lane], Opcode::extract);
    if (part == nullptr || part->lane != lane) return std::nullopt;
    if (source && source != part->operands[0]) return std::nullopt;
    source = part->operands[0];
  }
  return source && out_.type(*source) == out_.type(op.result()) ? source : std::nullopt;
}

}  // namespace cubist::opt
