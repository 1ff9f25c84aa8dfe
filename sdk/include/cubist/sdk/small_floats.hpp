// The bits of the small floats of scalars.def, to and from double.
#pragma once

#include <cubist/sdk/types.hpp>

#include <bit>
#include <cstdint>

namespace cubist::sdk {

/// For e2m1x2, this is about one of its halves.
class SmallFormat {
 public:
  constexpr explicit SmallFormat(Scalar scalar)
      : fraction_bits(static_cast<int>(info(scalar).fraction_bits)),
        magnitude_bits(static_cast<int>(info(scalar).exponent_bits) + fraction_bits),
        bias((1 << (info(scalar).exponent_bits - 1)) - 1),
        unused_low_bits(scalar == Scalar::tf32 ? 13 : 0),
        specials(info(scalar).specials),
        saturates(info(scalar).bits == 8) {}

  int fraction_bits;
  int magnitude_bits;
  int bias;
  int unused_low_bits;
  cubist_specials specials;
  bool saturates;

  /// ue8m0, which has no sign and no zero.
  constexpr bool is_scale() const { return fraction_bits == 0; }

  // Magnitudes, without the unused bits.
  constexpr std::uint32_t all_ones() const { return (1U << magnitude_bits) - 1; }
  constexpr std::uint32_t largest() const {
    if (specials == CUBIST_SPECIALS_NONE) return all_ones();
    return all_ones() - (specials == CUBIST_SPECIALS_IEEE ? 1U << fraction_bits : 1);
  }
  /// What the values past the largest become.
  constexpr std::uint32_t overflow() const { return saturates ? largest() : largest() + 1; }

  constexpr double decode(std::uint32_t bits) const {
    bits >>= unused_low_bits;
    const std::uint32_t magnitude = bits & all_ones();
    const bool is_negative = ((bits >> magnitude_bits) & 1) != 0 && !is_scale();
    // As bits, which -ffast-math leaves alone.
    const auto with_sign = [&](std::uint64_t size) {
      return std::bit_cast<double>((is_negative ? std::uint64_t{1} << 63 : 0) | size);
    };
    if (specials == CUBIST_SPECIALS_IEEE && magnitude == largest() + 1) {
      return with_sign(std::uint64_t{0x7ff} << 52);
    }
    if (magnitude > largest()) return std::bit_cast<double>(std::uint64_t{0xfff} << 51);
    const int field = static_cast<int>(magnitude >> fraction_bits);
    const int exponent = field == 0 && !is_scale() ? 1 : field;
    const int significand = static_cast<int>(magnitude) - (exponent - 1) * (1 << fraction_bits);
    return with_sign(
        std::bit_cast<std::uint64_t>(significand * power_of_two(exponent - bias - fraction_bits)));
  }

  /// Rounds as the op `convert` does. It reads only bits, so no float mode affects it.
  constexpr std::uint32_t encode(double value) const {
    const auto bits = std::bit_cast<std::uint64_t>(value);
    const std::uint64_t size = bits << 1 >> 1;
    const auto is_negative = static_cast<std::uint32_t>(bits >> 63);
    if (size > std::uint64_t{0x7ff} << 52) return all_ones() << unused_low_bits;
    if (is_scale() && is_negative != 0) return 0;
    const std::uint64_t magnitude = rounded(size);
    const auto kept = magnitude > largest() ? overflow() : static_cast<std::uint32_t>(magnitude);
    return (is_negative << magnitude_bits | kept) << unused_low_bits;
  }

 private:
  static constexpr double power_of_two(int exponent) {
    return std::bit_cast<double>(static_cast<std::uint64_t>(exponent + 1023) << 52);
  }

  /// The magnitude for a double's, as if the exponent had no upper limit.
  constexpr std::uint64_t rounded(std::uint64_t size) const {
    const int exponent = static_cast<int>(size >> 52) - 1023 + bias;
    const std::uint64_t fraction = size << 12 >> 12;
    if (is_scale()) {
      return exponent < 0 ? 0 : static_cast<std::uint64_t>(exponent) + (fraction != 0 ? 1 : 0);
    }
    const int dropped = 52 - fraction_bits + (exponent < 1 ? 1 - exponent : 0);
    if (dropped > 53) return 0;
    const auto whole = static_cast<std::uint64_t>(exponent < 1 ? 1 : exponent) << 52 | fraction;
    return (whole + (std::uint64_t{1} << (dropped - 1)) - 1 + ((whole >> dropped) & 1)) >> dropped;
  }
};

/// As a cast does in the default float environment. In another, it is the same, and never traps.
constexpr double to_double(float value) {
  const std::uint64_t bits = std::bit_cast<std::uint32_t>(value);
  const std::uint64_t sign = bits >> 31 << 63, field = bits >> 23 & 0xff,
                      fraction = bits & 0x7fffff;
  if (field == 0) return SmallFormat(Scalar::f32).decode(static_cast<std::uint32_t>(bits));
  const std::uint64_t quiet = field == 0xff && fraction != 0 ? 1 << 22 : 0;
  const std::uint64_t exponent = field == 0xff ? 0x7ff : field + (1023 - 127);
  return std::bit_cast<double>(sign | exponent << 52 | (fraction | quiet) << 29);
}

/// Likewise.
constexpr float to_float(double value) {
  const auto bits = std::bit_cast<std::uint64_t>(value);
  if (bits << 1 >> 1 <= std::uint64_t{0x7ff} << 52) {
    constexpr SmallFormat single(Scalar::f32);
    return std::bit_cast<float>(single.encode(value));
  }
  return std::bit_cast<float>(
      static_cast<std::uint32_t>(bits >> 63 << 31 | 0x7fc00000 | (bits >> 29 & 0x7fffff)));
}

/// A double that every small float rounds as it would the integer: where that has too many bits,
/// the lowest that is kept notes whether any were lost.
constexpr double to_odd_double(std::uint64_t magnitude, bool is_negative) {
  constexpr std::uint64_t spare = (1U << 11) - 1;
  if (magnitude >> 53 != 0) magnitude = (magnitude | ((magnitude & spare) + spare)) & ~spare;
  return is_negative ? -static_cast<double>(magnitude) : static_cast<double>(magnitude);
}

}  // namespace cubist::sdk
