// The untyped calls under the language's templates. They act on the kernel that this thread is
// tracing, and are not for users.
#pragma once

#include <cubist/error.hpp>
#include <cubist/types.hpp>

#include <cstddef>
#include <initializer_list>
#include <source_location>
#include <type_traits>

namespace cubist::lang {

/// The place in the user's source, which default arguments fill in.
using Where = std::source_location;

namespace detail {

using cubist::detail::never;
using cubist::detail::scalar_of;
using sdk::Opcode;
using sdk::Scalar;

/// Names a value, a slice or a cell in one trace.
struct Handle {
  u32 trace = 0;
  u32 slot = 0;
};

/// Numbers, and enums that convert to them.
template <class N>
concept HostNumber =
    std::is_arithmetic_v<N> || (std::is_enum_v<N> && std::is_convertible_v<N, int>);

template <class N>
concept HostInteger = HostNumber<N> && !std::is_floating_point_v<N>;

/// A host number on its way to a device type.
struct Literal {
  u64 bits = 0;  ///< an integer, modulo 2^64
  double real = 0;
  bool is_negative = false;
  bool is_float = false;

  Literal() = default;
  template <HostNumber N>
  explicit Literal(N number) : real(static_cast<double>(number)), is_negative(real < 0) {
    if constexpr (std::is_floating_point_v<N>) {
      is_float = true;
    } else {
      bits = static_cast<u64>(number);
    }
  }
};

/// Which integers a literal may be, beyond those that fit.
enum class Fit {
  exact,
  addend,  ///< negative ones beside an unsigned type
  count,   ///< any: a shift count is taken modulo the width
};

// Values
Handle literal(Scalar type, Literal number, Fit fit, Where where);
Handle copy(Handle value, Where where);
/// With a width of 0, the vector takes the width of the first vector that it meets.
Handle broadcast(Handle value, u32 width, Where where);
void assign(Handle variable, Handle value);
/// Assigns to the temporary that indexing gave, and so to memory.
void store(Handle element, Handle value);
/// `div`, `rem`, `neg`, `eq` and `ne` stand for their like on every type.
Handle apply(Opcode code, std::initializer_list<Handle> operands, Where where);
/// As `apply`, for a compound assignment, which does not count as reading its target.
Handle update(Opcode code, Handle target, Handle operand, Where where);
/// As `copy`, for a postfix increment, which does not count as reading either.
Handle value_before_update(Handle target);
Handle clamp(Handle value, Handle low, Handle high, Where where);
Handle cast(Handle value, Scalar type, Where where);
Handle bitcast(Handle value, Scalar type, Where where);
u32 width(Handle vector, Where where);
Handle extract(Handle vector, u32 lane, Where where);
Handle insert(Handle vector, u32 lane, Handle value, Where where);

// Values that are made of host numbers alone, and so can be made again in another type
Handle adaptable(Literal number, Where where);
Handle adaptable_choice(Handle condition, Handle a, Handle b, Scalar type, Where where);
Handle remake(Handle value, Scalar type, Where where);

// Slices and cells, whose copies name the same thing
Handle refer(Handle target, Where where);
void rebind(Handle reference, Handle to);
Handle new_cell(Handle value, Where where);
Handle cell_variable(Handle cell, Where where);

// Memory
enum class Storage { shared, local };
Handle new_array(Storage storage, Scalar type, u64 count, Where where);
Handle new_constant(Scalar type, const void* data, u64 count, Where where);
void fill_local(Handle array, Handle value, Where where);
void fill_shared(Handle array, Literal value, Where where);
Handle subslice(Handle slice, Handle offset, Handle count, Where where);
Handle vectorized(Handle slice, u32 width, Where where);
Handle unchecked(Handle slice, Where where);
u32 slice_width(Handle slice, Where where);
/// Of the kernel's vector parameters.
u32 default_width(Where where);
Handle length(Handle slice, Scalar type, Where where);
Handle index(Literal number, Where where);
Handle element(Handle slice, Handle index, Where where);
Handle atomic(Opcode code, Handle slice, Handle index, std::initializer_list<Handle> operands,
              Where where);

/// The kernel's next device parameter.
Handle next_parameter();

}  // namespace detail
}  // namespace cubist::lang
