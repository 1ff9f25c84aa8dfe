// The opcodes of ops.def, and the types of scalars.def. Every user's program includes this header,
// so the tables of ops are in ops.hpp.
#pragma once

#include <cubist/abi/ir.h>

#include <array>
#include <cstdint>
#include <string_view>

namespace cubist::sdk {

enum class Opcode : std::uint16_t {
#define CUBIST_OP(number, NAME, name, ...) name = (number),
#include <cubist/abi/ops.def>
};

enum class Scalar : std::uint16_t {
#define CUBIST_SCALAR(number, NAME, name, ...) name = (number),
#include <cubist/abi/scalars.def>
};

struct ScalarInfo {
  Scalar scalar;
  std::string_view name;
  std::uint32_t bits;
  cubist_type_class type_class;
  bool is_signed;
  std::uint32_t exponent_bits;
  std::uint32_t fraction_bits;
  cubist_specials specials;
};

constexpr std::string_view text_name(std::string_view identifier) {
  return identifier.ends_with('_') ? identifier.substr(0, identifier.size() - 1) : identifier;
}

inline constexpr std::array all_scalars{
#define CUBIST_SCALAR(number, NAME, name, bits, type_class, is_signed, exponent, fraction, \
                      specials)                                                            \
  ScalarInfo{Scalar::name,     text_name(#name), bits,     CUBIST_CLASS_##type_class,      \
             (is_signed) != 0, exponent,         fraction, CUBIST_SPECIALS_##specials},
#include <cubist/abi/scalars.def>
};

constexpr const ScalarInfo& info(Scalar scalar) {
  return all_scalars[static_cast<std::size_t>(scalar) - 1];
}

struct Type {
  Scalar scalar = Scalar::bool_;
  std::uint16_t lanes = 1;

  constexpr Type() = default;
  constexpr Type(Scalar element, std::uint32_t lane_count = 1)
      : scalar(element), lanes(static_cast<std::uint16_t>(lane_count)) {}
  constexpr Type(cubist_type type) : scalar(static_cast<Scalar>(type.scalar)), lanes(type.lanes) {}

  constexpr bool operator==(const Type&) const = default;

  constexpr Type element() const { return scalar; }
  constexpr Type with(Scalar other) const { return {other, lanes}; }
  /// Of one lane.
  constexpr std::uint32_t bits() const { return info(scalar).bits; }
  /// Of all lanes, in memory.
  constexpr std::uint32_t bytes() const { return (bits() + 7) / 8 * lanes; }

  constexpr bool is_bool() const { return scalar == Scalar::bool_; }
  constexpr bool is_integer() const { return info(scalar).type_class == CUBIST_CLASS_INTEGER; }
  constexpr bool is_float() const { return info(scalar).type_class == CUBIST_CLASS_FLOAT; }
  constexpr bool is_signed() const { return info(scalar).is_signed; }
  constexpr bool is_vector() const { return lanes > 1; }
  /// Whether a lane is a number of less than 32 bits.
  constexpr bool is_narrow() const { return !is_bool() && bits() < 32; }

  /// See scalars.def.
  constexpr bool is_small_float() const {
    return scalar >= Scalar::f16 && scalar <= Scalar::e2m1x2;
  }
  constexpr bool is_packed() const { return info(scalar).type_class == CUBIST_CLASS_PACKED; }

  /// Whether base ops take it.
  constexpr bool is_base() const { return !is_vector() && !is_narrow() && !is_small_float(); }

  /// Ones in every bit of a lane.
  constexpr std::uint64_t mask() const { return ~std::uint64_t{0} >> (64 - bits()); }
  /// The number that an integer constant's bits stand for, modulo 2^64.
  constexpr std::int64_t extend(std::uint64_t constant) const {
    const bool negative = is_signed() && ((constant >> (bits() - 1)) & 1) != 0;
    return static_cast<std::int64_t>(negative ? constant | ~mask() : constant);
  }
};

}  // namespace cubist::sdk
