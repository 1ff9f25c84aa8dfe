// ops.def and scalars.def as C++ enums and tables.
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

struct OpInfo {
  Opcode code;
  std::string_view name;
  std::string_view signature;
  cubist_type_class types;
  std::string_view attributes;
  cubist_effect effect;
  cubist_op_set set;
  std::string_view meaning;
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

inline constexpr std::array all_ops{
#define CUBIST_OP(number, NAME, name, signature, types, attributes, effect, set, meaning) \
  OpInfo{Opcode::name, text_name(#name),       signature,        CUBIST_CLASS_##types,    \
         attributes,   CUBIST_EFFECT_##effect, CUBIST_SET_##set, meaning},
#include <cubist/abi/ops.def>
};

inline constexpr std::array all_scalars{
#define CUBIST_SCALAR(number, NAME, name, bits, type_class, is_signed, exponent, fraction, \
                      specials)                                                            \
  ScalarInfo{Scalar::name,     text_name(#name), bits,     CUBIST_CLASS_##type_class,      \
             (is_signed) != 0, exponent,         fraction, CUBIST_SPECIALS_##specials},
#include <cubist/abi/scalars.def>
};

inline constexpr auto op_rows = [] {
  std::array<std::uint16_t, static_cast<std::size_t>(all_ops.back().code) + 1> rows{};
  for (std::size_t row = 0; row < all_ops.size(); ++row) {
    rows[static_cast<std::size_t>(all_ops[row].code)] = static_cast<std::uint16_t>(row);
  }
  return rows;
}();

constexpr const OpInfo& info(Opcode code) {
  return all_ops[op_rows[static_cast<std::size_t>(code)]];
}

/// A newer host may ask about ops that came after this header.
constexpr bool is_known(Opcode code) {
  return code <= all_ops.back().code && info(code).code == code;
}

constexpr const ScalarInfo& info(Scalar scalar) {
  return all_scalars[static_cast<std::size_t>(scalar) - 1];
}

/// Whether the op touches memory, and so has the attributes of cubist_access_attribute.
constexpr bool is_access(Opcode code) { return info(code).attributes.starts_with("root "); }

constexpr bool is_atomic(Opcode code) { return info(code).name.starts_with("atomic"); }

/// Whether the op is one of the math functions, which are not exact.
constexpr bool is_math(Opcode code) { return code >= Opcode::exp && code < Opcode::ptx; }

/// The op that an atomic update, or a plane's reduction or scan, applies to two values.
constexpr Opcode applied_by(Opcode code) {
  switch (code) {
    case Opcode::atomic_add:
    case Opcode::plane_sum:
    case Opcode::plane_scan_sum: return Opcode::add;
    case Opcode::plane_product:
    case Opcode::plane_scan_product: return Opcode::mul;
    case Opcode::atomic_min:
    case Opcode::plane_min: return Opcode::min;
    case Opcode::atomic_max:
    case Opcode::plane_max: return Opcode::max;
    case Opcode::atomic_and: return Opcode::and_;
    case Opcode::atomic_or: return Opcode::or_;
    case Opcode::atomic_xor: return Opcode::xor_;
    default: return code;
  }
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
