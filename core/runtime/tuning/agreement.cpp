#include "runtime/tuning/agreement.hpp"

#include <cubist/sdk/small_floats.hpp>

#include <fmt/format.h>

#include <bit>
#include <cmath>
#include <cstring>

namespace cubist::runtime {
namespace {

u64 bits_at(ir::Type type, std::string_view bytes, std::size_t index) {
  u64 bits = 0;
  std::memcpy(&bits, &bytes[index * type.bytes()], type.bytes());
  return bits;
}

double value_of(ir::Type type, u64 bits) {
  if (type.scalar == ir::Scalar::f64) return std::bit_cast<double>(bits);
  if (type.scalar == ir::Scalar::f32) return std::bit_cast<float>(static_cast<u32>(bits));
  return sdk::SmallFormat(type.scalar).decode(static_cast<u32>(bits));
}

}  // namespace

std::string disagreement(ir::Scalar scalar, std::string_view first, std::string_view second) {
  const ir::Type type = scalar == ir::Scalar{} ? ir::Scalar::u8 : scalar;
  const std::size_t count = first.size() / type.bytes();
  // Sums may cancel, so the error goes by the size of the largest element, and by half the bits.
  double largest = 0;
  for (std::size_t i = 0; type.is_float() && i < count; ++i) {
    const double size = std::abs(value_of(type, bits_at(type, first, i)));
    if (std::isfinite(size)) largest = std::max(largest, size);
  }
  const double allowed = largest * std::exp2(-0.5 * (sdk::info(type.scalar).fraction_bits + 1));
  for (std::size_t i = 0; i < count; ++i) {
    const u64 a = bits_at(type, first, i), b = bits_at(type, second, i);
    if (a == b) continue;
    if (!type.is_float()) return fmt::format("element {} has the bits {:#x} and {:#x}", i, a, b);
    const double x = value_of(type, a), y = value_of(type, b);
    if (std::abs(x - y) <= allowed || (std::isnan(x) && std::isnan(y))) continue;
    return fmt::format("element {} is {} and {}", i, x, y);
  }
  return "";
}

}  // namespace cubist::runtime
