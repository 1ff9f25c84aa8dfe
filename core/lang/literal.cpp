#include "lang/literal.hpp"

#include "ir/builder.hpp"

#include <bit>

namespace cubist::lang::detail {

using ir::Type;

bool fits(Type type, Literal number, Fit fit) {
  if (type.is_float() || fit == Fit::count) return true;
  if (!number.is_negative)
    return number.bits <= (type.is_signed() ? type.mask() >> 1 : type.mask());
  const u64 magnitude = 0 - number.bits;
  if (type.is_signed()) return magnitude <= (type.mask() >> 1) + 1;
  return fit == Fit::addend && magnitude <= type.mask();
}

u64 bits_of(Type type, Literal number) {
  if (!type.is_float()) return number.bits;
  if (number.is_float || type.bits() == 64) return ir::float_bits(type, number.real);
  // Through double, a 64-bit integer would be rounded twice.
  return std::bit_cast<u32>(number.is_negative ? static_cast<float>(static_cast<i64>(number.bits))
                                               : static_cast<float>(number.bits));
}

std::string to_string(Literal integer) {
  return integer.is_negative ? std::to_string(static_cast<i64>(integer.bits))
                             : std::to_string(integer.bits);
}

}  // namespace cubist::lang::detail
