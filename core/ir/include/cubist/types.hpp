// Element types, shared by host code and kernels.
#pragma once

#include <cubist/sdk/ops.hpp>

#include <cstdint>
#include <type_traits>

namespace cubist {

using i8 = std::int8_t;
using i16 = std::int16_t;
using i32 = std::int32_t;
using i64 = std::int64_t;
using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using f32 = float;
using f64 = double;

/// Several lanes of T inside one unit. How many is chosen at launch.
template <class T>
struct Vec {};

inline constexpr u32 max_vector_width = 64;

template <class T>
inline constexpr bool is_vec = false;
template <class T>
inline constexpr bool is_vec<Vec<T>> = true;

namespace detail {

template <class T>
struct Lanes {
  using Lane = T;
  template <class U>
  using Like = U;
};

template <class T>
struct Lanes<Vec<T>> {
  using Lane = T;
  template <class U>
  using Like = Vec<U>;
};

}  // namespace detail

/// The type of one lane: f32 for both f32 and Vec<f32>.
template <class T>
using Lane = typename detail::Lanes<std::remove_const_t<T>>::Lane;

/// Lanes of U in the shape of T: Like<Vec<f32>, bool> is Vec<bool>.
template <class T, class U>
using Like = typename detail::Lanes<T>::template Like<U>;

template <class T>
concept BoolType = std::is_same_v<Lane<T>, bool>;
template <class T>
concept IntegerType = std::is_integral_v<Lane<T>> && !BoolType<T>;
template <class T>
concept FloatType = std::is_floating_point_v<Lane<T>>;
template <class T>
concept NumberType = IntegerType<T> || FloatType<T>;

namespace detail {

using sdk::Scalar;

template <class T>
constexpr Scalar scalar_of() {
  using L = Lane<T>;
  static_assert(std::is_arithmetic_v<L> && sizeof(L) <= 8,
                "a device type is bool, an integer of 8 to 64 bits, f32, f64, or a Vec of one");
  constexpr bool is_signed = std::is_signed_v<L>;
  if (BoolType<T>) return Scalar::bool_;
  if (FloatType<T>) return sizeof(L) == 4 ? Scalar::f32 : Scalar::f64;
  if (sizeof(L) == 1) return is_signed ? Scalar::i8 : Scalar::u8;
  if (sizeof(L) == 2) return is_signed ? Scalar::i16 : Scalar::u16;
  if (sizeof(L) == 4) return is_signed ? Scalar::i32 : Scalar::u32;
  return is_signed ? Scalar::i64 : Scalar::u64;
}

/// False, but not before the template around it is used.
template <class...>
inline constexpr bool never = false;

}  // namespace detail

/// A size on three axes. Those left out are 1.
struct Dim3 {
  u32 x = 1;
  u32 y = 1;
  u32 z = 1;

  constexpr Dim3() = default;
  template <class X, class Y = u32, class Z = u32>
    requires std::is_integral_v<X> && std::is_integral_v<Y> && std::is_integral_v<Z>
  constexpr Dim3(X size_x, Y size_y = 1, Z size_z = 1)
      : x(checked(size_x)), y(checked(size_y)), z(checked(size_z)) {}

  constexpr bool operator==(const Dim3&) const = default;
  constexpr u32 operator[](u32 axis) const { return axis == 0 ? x : axis == 1 ? y : z; }

 private:
  [[noreturn]] static void refuse(u64 size, bool is_signed);

  template <class N>
  static constexpr u32 checked(N size) {
    if (static_cast<u64>(size) > UINT32_MAX) refuse(static_cast<u64>(size), std::is_signed_v<N>);
    return static_cast<u32>(size);
  }
};

/// What a device may lack, and Cubist cannot make up for.
enum class Feature : u64 { float64 = 1 };

/// The limits and features of the code that a device runs.
struct Capabilities {
  u32 plane_dim = 1;
  u32 preferred_cube_dim = 1;  ///< the cubes of `units(n)`
  u32 max_cube_dim = 1;
  u32 max_shared_bytes = 0;
  u32 max_local_bytes = 0;
  u32 max_argument_bytes = 0;
  u64 features = 0;

  constexpr bool has(Feature feature) const { return (features & static_cast<u64>(feature)) != 0; }
};

}  // namespace cubist
