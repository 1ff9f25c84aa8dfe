#include "lower/expand.hpp"
#include "lower/stages.hpp"

namespace cubist::lower {
namespace {

using namespace ir;

/// Ones in the low half of each group of `2 * width` bits.
u64 low_halves(u32 width) { return ~u64{0} / ((u64{1} << width) + 1); }

Value count_ones(Builder& out, Value x) {
  const u32 bits = out.type(x).bits();
  for (u32 width = 1; width < 8; width *= 2) {
    const Value high = out.with(Opcode::and_, out.with(Opcode::shr, x, width), low_halves(width));
    x = out.apply(Opcode::add, {high, out.with(Opcode::and_, x, low_halves(width))});
  }
  return out.with(Opcode::shr, out.with(Opcode::mul, x, ~u64{0} / 255), bits - 8);
}

Value reverse_bits(Builder& out, Value x) {
  for (u32 width = 1; width < out.type(x).bits(); width *= 2) {
    const Value high = out.with(Opcode::and_, out.with(Opcode::shr, x, width), low_halves(width));
    const Value low = out.with(Opcode::and_, x, low_halves(width));
    x = out.apply(Opcode::or_, {high, out.with(Opcode::shl, low, width)});
  }
  return x;
}

/// For an op on bits, with the operands zero-extended from `bits` to at least 32.
Value on_bits(Builder& out, Opcode code, u32 bits, Value x, Value count) {
  const u32 spare = out.type(x).bits() - bits;
  switch (code) {
    case Opcode::count_ones: return spare != 0 ? out.apply(code, {x}) : count_ones(out, x);
    case Opcode::reverse_bits:
      return spare != 0 ? out.with(Opcode::shr, out.apply(code, {x}), spare) : reverse_bits(out, x);
    case Opcode::leading_zeros:
      if (spare != 0) return out.with(Opcode::sub, out.apply(code, {x}), spare);
      for (u32 width = 1; width < bits; width *= 2) {
        x = out.apply(Opcode::or_, {x, out.with(Opcode::shr, x, width)});
      }
      return out.apply(Opcode::count_ones, {out.apply(Opcode::not_, {x})});
    case Opcode::trailing_zeros: {
      if (spare != 0) return out.apply(code, {out.with(Opcode::or_, x, u64{1} << bits)});
      const Value below = out.with(Opcode::sub, x, 1);
      return out.apply(Opcode::count_ones,
                       {out.apply(Opcode::and_, {below, out.apply(Opcode::not_, {x})})});
    }
    default: {
      const Value left = out.with(Opcode::and_, count, bits - 1);
      const Value right = out.apply(Opcode::sub, {out.constant(out.type(x), bits), left});
      const Value high = out.apply(Opcode::shl, {x, left});
      return out.apply(Opcode::or_, {high, out.apply(Opcode::shr, {x, right})});
    }
  }
}

/// From four products of halves. Only the high halves have a sign.
Value mul_hi_64(Builder& out, Value a, Value b) {
  const auto low = [&](Value x) { return out.with(Opcode::and_, x, UINT32_MAX); };
  const auto high = [&](Value x) { return out.with(Opcode::shr, x, 32); };
  const auto product_plus = [&](const Values& parts) {
    return out.apply(Opcode::add, {out.apply(Opcode::mul, {parts[0], parts[1]}), parts[2]});
  };
  const Value carry = low(high(out.apply(Opcode::mul, {low(a), low(b)})));
  const Value first = product_plus({high(a), low(b), carry});
  const Value second = product_plus({low(a), high(b), low(first)});
  return product_plus({high(a), high(b), out.apply(Opcode::add, {high(first), high(second)})});
}

Value mul_hi(Builder& out, Value a, Value b) {
  const Type type = out.type(a);
  if (type.bits() == 64) return mul_hi_64(out, a, b);
  const Scalar doubled = integer(std::max(2 * type.bits(), 32U), type.is_signed());
  const Value product = out.apply(Opcode::mul, {out.convert(a, doubled), out.convert(b, doubled)});
  return out.convert(out.with(Opcode::shr, product, type.bits()), type.scalar);
}

Value saturate(Builder& out, Opcode code, Value a, Value b) {
  const Type type = out.type(a);
  if (!type.is_signed()) {
    const Value room = code == Opcode::add ? out.apply(Opcode::not_, {a}) : a;
    return out.apply(code, {a, out.apply(Opcode::min, {b, room})});
  }
  const Value wrapped = out.apply(code, {a, b});
  const Value falls =
      out.apply(Opcode::lt, code == Opcode::add ? Values{wrapped, a} : Values{a, wrapped});
  const Value overflows = out.apply(Opcode::xor_, {falls, out.with(Opcode::lt, b, 0)});
  const Value limit =
      out.with(Opcode::xor_, out.with(Opcode::shr, a, type.bits() - 1), type.mask() >> 1);
  return out.select(overflows, limit, wrapped);
}

Value dot4(Builder& out, const Op& op) {
  Value sum = op.operands[2];
  for (u32 byte = 0; byte < 4; ++byte) {
    const auto factor = [&](u32 side) {
      const bool is_signed = ((op.attribute("signs") >> side) & 1) != 0;
      const Value on_top = out.with(Opcode::shl, op.operands[side], 24 - 8 * byte);
      const Value extended = out.with(Opcode::shr, out.convert(on_top, integer(32, is_signed)), 24);
      return out.convert(extended, out.type(sum).scalar);
    };
    sum = out.apply(Opcode::add, {sum, out.apply(Opcode::mul, {factor(0), factor(1)})});
  }
  return sum;
}

Value expand(Builder& out, const Op& op) {
  const Value a = op.operands.front(), b = op.operands.back();
  switch (op.code) {
    case Opcode::mul_hi: return mul_hi(out, a, b);
    case Opcode::saturating_add: return saturate(out, Opcode::add, a, b);
    case Opcode::saturating_sub: return saturate(out, Opcode::sub, a, b);
    case Opcode::dot4: return dot4(out, op);
    default: break;
  }
  const Type type = out.type(a), plain = integer(type.bits(), false);
  const auto extended = [&](Value x) {
    return out.convert(out.convert(x, plain.scalar), wide(plain));
  };
  const Values operands{extended(a), extended(b)};
  return out.convert(on_bits(out, op.code, type.bits(), operands[0], operands[1]), type.scalar);
}

}  // namespace

void lower_integers(Kernel& kernel, const Target& target) {
  const auto selects = [](const Op& op) { return op.family() == Family::integer_function; };
  expand_lanes(kernel, target, selects, expand);
}

}  // namespace cubist::lower
