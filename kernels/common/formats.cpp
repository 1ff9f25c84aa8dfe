#include "common/formats.hpp"

#include <bit>
#include <cmath>

namespace cubist::kernels {
namespace {

f64 value_of(ElementType type, u64 bits) {
  return type == ElementType::f64 ? std::bit_cast<f64>(bits)
                                  : sdk::SmallFormat(type).decode(static_cast<u32>(bits));
}

}  // namespace

u64 bits_in(ElementType type, f64 number) {
  if (type == ElementType::f64) return std::bit_cast<u64>(number);
  const sdk::SmallFormat format(type);
  const bool has_lost_infinity =
      std::isinf(number) && format.saturates && format.specials == CUBIST_SPECIALS_IEEE;
  return format.encode(number) + (has_lost_infinity ? 1 : 0);
}

f64 rounded_to(ElementType type, f64 number) { return value_of(type, bits_in(type, number)); }

f64 rounded_up_to(ElementType type, f64 number) {
  const f64 nearest = rounded_to(type, number);
  if (nearest >= number) return nearest;
  const u64 bits = bits_in(type, number), step = u64{1} << sdk::SmallFormat(type).unused_low_bits;
  return value_of(type, number < 0 ? bits - step : bits + step);
}

f64 largest_finite(ElementType type) {
  if (type == ElementType::f64) return std::numeric_limits<f64>::max();
  const sdk::SmallFormat format(type);
  return format.decode(format.largest() << format.unused_low_bits);
}

bool is_in_range(ElementType type, f64 number) {
  if (type == ElementType::f64) return true;
  const f64 rounded = rounded_to(type, number);
  if (std::isnan(number)) return std::isnan(rounded);
  if (std::isinf(number)) return rounded == number;
  const sdk::SmallFormat format(type);
  if (format.is_scale() && number < 0) return false;
  return format.saturates ? std::abs(number) <= largest_finite(type) : std::isfinite(rounded);
}

}  // namespace cubist::kernels
