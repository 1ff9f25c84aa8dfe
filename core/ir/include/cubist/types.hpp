// Element types, shared by host code and kernels.
#pragma once

#include <cubist/small_floats.hpp>

#include <cstdint>
#include <source_location>
#include <type_traits>
#include <vector>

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

/// An element type as a run-time value, such as `ElementType::f32`.
using ElementType = sdk::Scalar;

/// Returns how many bytes one element of this type takes in memory.
constexpr u32 size_of(ElementType type) { return sdk::Type(type).bytes(); }

/// Stands for an element type that is chosen when the kernel is launched, so that one C++ function
/// serves many types. Use it through `AnyInteger`, `AnyFloat` or `AnyNumber`. A slice parameter
/// binds it to the type of its argument; otherwise, call `bind_type`.
///
/// Each number gives another placeholder. So does each struct that derives from one, as in
/// `struct Weight : AnyFloat<> {};`, and no other code can be using that.
template <cubist_type_class Kinds, u32 N>
struct Placeholder {
  static constexpr cubist_type_class kinds = Kinds;
  static constexpr u32 number = N;
  using Numbered = Placeholder;
};

/// A placeholder for an integer type.
template <u32 N = 0>
using AnyInteger = Placeholder<CUBIST_CLASS_INTEGER, N>;
/// A placeholder for a float type.
template <u32 N = 0>
using AnyFloat = Placeholder<CUBIST_CLASS_FLOAT, N>;
/// A placeholder for an integer or float type.
template <u32 N = 0>
using AnyNumber = Placeholder<CUBIST_CLASS_NUMBER, N>;

/// Whether `T` is a `Placeholder`, or derives from one.
template <class T>
inline constexpr bool is_placeholder =
    requires { requires std::is_same_v<typename T::Numbered, Placeholder<T::kinds, T::number>>; };

/// The element type of a short vector that one unit holds, like CUDA's `float4`. Its width, the
/// number of lanes, is not part of the type: a launch picks it with `buffer.vectorized(width)`.
template <class T>
struct Vec {};

/// The most lanes that a `Vec` can have. Every width is a power of two.
inline constexpr u32 max_vector_width = 64;

/// Whether `T` is a `Vec`.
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

/// The type of one lane of `T`: `f32` for both `f32` and `Vec<f32>`.
template <class T>
using Lane = typename detail::Lanes<std::remove_const_t<T>>::Lane;

/// `Vec<U>` if `T` is a vector, and `U` otherwise: `Like<Vec<f32>, bool>` is `Vec<bool>`.
template <class T, class U>
using Like = typename detail::Lanes<T>::template Like<U>;

namespace detail {

using sdk::Scalar;

struct PlaceholderId {
  cubist_type_class kinds;
  u32 number;
  /// For one with a name of its own, a text that holds the name.
  const char* (*describe)();
  /// Each program and shared library has its own id for a placeholder, and its own of these.
  const char* module;
};

[[gnu::visibility("hidden")]] inline char this_module;

template <class Named>
const char* describe_type() {
  return std::source_location::current().function_name();
}

/// Hidden, since a symbol that is unique in the process would keep a shared library loaded.
template <class P>
[[gnu::visibility("hidden")]] inline constexpr PlaceholderId placeholder_id{
    P::kinds, P::number, std::is_same_v<P, typename P::Numbered> ? nullptr : describe_type<P>,
    &this_module};

/// The cubist_type_class of a lane; 0 if it is no scalar type.
template <class L>
constexpr u32 kinds_of() {
  if constexpr (is_placeholder<L>) return L::kinds;
  if (std::is_same_v<L, bool>) return CUBIST_CLASS_BOOL;
  if (std::is_same_v<L, e2m1x2>) return CUBIST_CLASS_PACKED;
  if (std::is_integral_v<L>) return CUBIST_CLASS_INTEGER;
  return std::is_floating_point_v<L> || is_small_float<L> ? CUBIST_CLASS_FLOAT : 0;
}

template <class T, u32 Kinds>
concept OfKinds = kinds_of<Lane<T>>() != 0 && (kinds_of<Lane<T>>() & ~Kinds) == 0;

}  // namespace detail

/// Matches `bool` and `Vec<bool>`.
template <class T>
concept BoolType = detail::OfKinds<T, CUBIST_CLASS_BOOL>;
/// Matches an integer type or `AnyInteger`, or a `Vec` of one.
template <class T>
concept IntegerType = detail::OfKinds<T, CUBIST_CLASS_INTEGER>;
/// Matches a float type of any size or `AnyFloat`, or a `Vec` of one.
template <class T>
concept FloatType = detail::OfKinds<T, CUBIST_CLASS_FLOAT>;
/// Matches an integer type, a float type or a placeholder, or a `Vec` of one.
template <class T>
concept NumberType = detail::OfKinds<T, CUBIST_CLASS_NUMBER>;
/// Matches `e2m1x2` or a `Vec` of it. It has no arithmetic, and casts to and from twice as many
/// lanes.
template <class T>
concept PackedType = detail::OfKinds<T, CUBIST_CLASS_PACKED>;

/// Matches a plain struct: one made of numbers, enums, arrays and other such structs.
template <class T>
concept StructType = std::is_class_v<T> && std::is_aggregate_v<T> && !std::is_empty_v<T> &&
                     std::is_trivially_copyable_v<T>;

namespace detail {

template <class T>
constexpr Scalar scalar_of() {
  using L = Lane<T>;
  static_assert(OfKinds<L, CUBIST_CLASS_ANY> && !is_placeholder<L> && sizeof(L) <= 8,
                "a device type is bool, an integer of 8 to 64 bits, a float, or a Vec of one");
  constexpr bool is_signed = std::is_signed_v<L>;
  if constexpr (is_small_float<L> || PackedType<L>) return L::scalar;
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

/// A size on three axes, like CUDA's `dim3`. Axes that are left out are 1.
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
  /// Returns `x`, `y` or `z` for axis 0, 1 or 2.
  constexpr u32 operator[](u32 axis) const { return axis == 0 ? x : axis == 1 ? y : z; }

 private:
  [[noreturn]] static void refuse(u64 size, bool is_signed);

  template <class N>
  static constexpr u32 checked(N size) {
    if (static_cast<u64>(size) > UINT32_MAX) refuse(static_cast<u64>(size), std::is_signed_v<N>);
    return static_cast<u32>(size);
  }
};

/// An ability that some devices lack and that Cubist cannot emulate.
enum class Feature : u64 {
  float64 = 1,           ///< Kernels can use `f64`.
  cube_progress = 2,     ///< A cube that has started keeps running, so another may wait for it.
  ptx = 4,               ///< Kernels can use `inline_ptx`.
  global_atomic64 = 8,   ///< Atomics work on 64-bit values in buffers.
  shared_atomic64 = 16,  ///< Atomics work on 64-bit values in shared memory.
  clusters = 32,         ///< Up to 8 cubes can run together as a cluster.
};

/// One product that a device's matrix hardware computes in a single step: a matrix of `rows` by
/// `depth` times one of `depth` by `columns` (M x K times K x N).
struct MatrixShape {
  ElementType a, b, accumulator;
  u32 rows, columns, depth;
  /// Whether the shape is for `group_mma`, which may use any multiple of `columns` up to 256.
  bool is_group;
  /// Whether only products of blocks can use it, and those of fragments cannot.
  bool is_opaque = false;
};

/// The limits and features of a device that matter to a kernel's code.
struct Capabilities {
  /// The number of units in a plane (CUDA's warp size).
  u32 plane_dim = 1;
  /// The cube size that a launch with `units(n)` uses.
  u32 preferred_cube_dim = 1;
  /// The most units that a cube can have.
  u32 max_cube_dim = 1;
  /// The most shared memory that one cube can use.
  u32 max_shared_bytes = 0;
  /// The most local memory that one unit can use.
  u32 max_local_bytes = 0;
  /// The most bytes that the arguments of a launch can take.
  u32 max_argument_bytes = 0;
  /// A mask of `Feature` values; see `has`.
  u64 features = 0;
  /// If this is false, `f32` arithmetic may flush subnormal operands and results to zero.
  bool keeps_f32_subnormals = true;
  /// If this is false, `f64` arithmetic may flush subnormal operands and results to zero.
  bool keeps_f64_subnormals = true;
  /// Whether shared memory has banks, so that a swizzle makes it faster.
  bool has_shared_banks = true;
  /// The products that the matrix hardware has, best first. Other types and sizes work too, by
  /// ordinary arithmetic.
  std::vector<MatrixShape> matrix_shapes{};
  /// How many 32-bit registers a unit can have before its values spill to memory, in a cube of
  /// `preferred_cube_dim`. It is 0 where the device does not say.
  u32 max_registers = 0;

  bool has(Feature feature) const;
};

}  // namespace cubist
