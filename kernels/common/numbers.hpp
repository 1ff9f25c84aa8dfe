// Element types that are known at run time, and the sizes of things.
#pragma once

#include <cubist/cubist.hpp>

#include <algorithm>
#include <bit>
#include <initializer_list>
#include <optional>

namespace cubist::kernels {

constexpr bool is_float(ElementType type) { return sdk::Type(type).is_float(); }
constexpr bool is_integer(ElementType type) { return sdk::Type(type).is_integer(); }

/// The unsigned integer of its size.
constexpr ElementType bits_type(ElementType type) {
  using E = ElementType;
  const u32 size = size_of(type);
  return size == 1 ? E::u8 : size == 2 ? E::u16 : size == 4 ? E::u32 : E::u64;
}

/// What values of these types are combined in: at least 32 bits.
constexpr ElementType sum_type(std::initializer_list<ElementType> types) {
  using E = ElementType;
  if (std::ranges::any_of(types, is_float))
    return std::ranges::count(types, E::f64) ? E::f64 : E::f32;
  const bool is_signed = sdk::Type(*types.begin()).is_signed();
  if (std::ranges::none_of(types, [](E type) { return size_of(type) == 8; })) {
    return is_signed ? E::i32 : E::u32;
  }
  return is_signed ? E::i64 : E::u64;
}

constexpr u64 ceil_div(u64 count, u64 size) { return (count + size - 1) / size; }
constexpr u64 round_up(u64 count, u64 size) { return ceil_div(count, size) * size; }

/// The power of two that a count rounds up to, within limits that are such powers.
constexpr u32 power_within(u64 count, u32 least, u32 most) {
  return static_cast<u32>(std::bit_ceil(std::clamp<u64>(count, least, most)));
}

inline std::optional<FastMath> fast_math_if(bool is_wanted) {
  return is_wanted ? std::optional<FastMath>(std::in_place) : std::nullopt;
}

}  // namespace cubist::kernels
