#include "opt/interval.hpp"

#include <algorithm>
#include <bit>

namespace cubist::opt {

using namespace ir;

namespace {

u64 ones_through(u64 value) { return value == 0 ? 0 : ~u64{0} >> std::countl_zero(value); }

/// The ops that give the same bits for signed and unsigned operands.
Interval of_signless(Opcode code, Type type, Interval a, Interval b) {
  const u64 top = type.mask();
  switch (code) {
    case Opcode::add:
      if (a.high <= top - b.high) return {a.low + b.low, a.high + b.high};
      if (a.low > top - b.low) return {(a.low + b.low) & top, (a.high + b.high) & top};
      break;
    case Opcode::sub:
      if (a.low >= b.high) return {a.low - b.high, a.high - b.low};
      break;
    case Opcode::mul:
      if (b.high == 0 || a.high <= top / b.high) return {a.low * b.low, a.high * b.high};
      break;
    case Opcode::shl:
    case Opcode::shl_unchecked:
      if (b.high < type.bits() && a.high <= top >> b.high)
        return {a.low << b.low, a.high << b.high};
      break;
    case Opcode::and_: return {type.is_bool() ? a.low & b.low : 0, std::min(a.high, b.high)};
    case Opcode::or_: return {std::max(a.low, b.low), ones_through(a.high | b.high)};
    case Opcode::xor_:  // the smaller operand leaves the bits above its own alone
      return {0, std::max(a.high, b.high) | ones_through(std::min(a.high, b.high))};
    case Opcode::not_: return {top - a.high, top - a.low};
    case Opcode::trailing_zeros: return {0, type.bits()};
    default: break;
  }
  return Interval::all(type);
}

}  // namespace

Interval hull(Interval a, Interval b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

Interval interval_of(Opcode code, Type type, Interval a, Interval b) {
  if (!a.is_natural(type) || !b.is_natural(type)) return of_signless(code, type, a, b);
  switch (code) {
    case Opcode::div:
    case Opcode::div_unchecked:
      return b.low == 0 ? Interval{0, a.high} : Interval{a.low / b.high, a.high / b.low};
    case Opcode::mul_hi:
      return b.high == 0 || a.high <= (type.is_signed() ? type.mask() >> 1 : type.mask()) / b.high
                 ? Interval{0, 0}
                 : Interval::all(type);
    case Opcode::rem: return {0, b.low == 0 ? a.high : std::min(a.high, b.high - 1)};
    case Opcode::shr:
    case Opcode::shr_unchecked:
      if (b.high < type.bits()) return {a.low >> b.high, a.high >> b.low};
      return code == Opcode::shr ? Interval{0, a.high} : Interval::all(type);
    case Opcode::min: return {std::min(a.low, b.low), std::min(a.high, b.high)};
    case Opcode::max: return {std::max(a.low, b.low), std::max(a.high, b.high)};
    default: return of_signless(code, type, a, b);
  }
}

}  // namespace cubist::opt
