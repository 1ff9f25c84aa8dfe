#include "trace/literal.hpp"

#include "ir/builder.hpp"

#include <fmt/format.h>

#include <cstring>

namespace cubist::detail::trace {

using ir::Type;

Literal::Literal(Scalar type, const void* data) : format(type) {
  std::memcpy(&bits, data, Type(type).bytes());
}

bool fits(Type type, Literal number, Fit fit) {
  if (type.is_float() || number.format == type.scalar) return true;
  if (number.is_float) return false;
  if (fit == Fit::count) return true;
  if (!number.is_negative)
    return number.bits <= (type.is_signed() ? type.mask() >> 1 : type.mask());
  const u64 magnitude = 0 - number.bits;
  if (type.is_signed()) return magnitude <= (type.mask() >> 1) + 1;
  return fit == Fit::addend && magnitude <= type.mask();
}

u64 bits_of(Type type, Literal number) {
  if (!type.is_float() || number.format == type.scalar) return number.bits;
  if (number.is_float || type.bits() == 64) return ir::float_bits(type, number.real);
  // Through the nearest double, a 64-bit integer would be rounded twice.
  const u64 size = number.is_negative ? 0 - number.bits : number.bits;
  return ir::float_bits(type, sdk::to_odd_double(size, number.is_negative));
}

std::string to_string(Literal number) {
  if (number.is_float) return fmt::to_string(number.real);
  return number.is_negative ? fmt::to_string(static_cast<i64>(number.bits))
                            : fmt::to_string(number.bits);
}

}  // namespace cubist::detail::trace
