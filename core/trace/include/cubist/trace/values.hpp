// Scalars and vectors, and the functions on them.
#pragma once

#include <cubist/error.hpp>
#include <cubist/trace/site.hpp>

#include <cstddef>
#include <initializer_list>
#include <span>
#include <string_view>
#include <type_traits>

namespace cubist::detail::trace {

using sdk::Opcode;
using sdk::Scalar;

/// Names a value, a slice or a cell in one trace.
struct Handle {
  u32 trace = 0;
  u32 slot = 0;
};

/// Some calls spell this out, because nvcc 13.0 garbles a bare list in them.
using Operands = std::initializer_list<Handle>;

template <class N>
concept HostNumber =
    std::is_arithmetic_v<N> || is_small_float<N> || std::is_same_v<N, e2m1x2> || std::is_enum_v<N>;

template <class N>
concept HostInteger = HostNumber<N> && (std::is_integral_v<N> || std::is_enum_v<N>);

template <class N>
concept HostFloat = HostNumber<N> && !HostInteger<N>;

/// A host number on its way to a device type.
struct Literal {
  u64 bits = 0;  ///< an integer, modulo 2^64
  double real = 0;
  bool is_negative = false;
  bool is_float = false;
  /// The type whose very bits `bits` are, if any.
  Scalar format{};

  Literal() = default;
  template <HostNumber N>
  explicit Literal(N number) : is_float(HostFloat<N>) {
    if constexpr (std::is_same_v<N, float> || is_small_float<N>) {
      real = sdk::to_double(number);  // the thread may flush subnormals
    } else if constexpr (!PackedType<N>) {
      real = static_cast<double>(number);
    }
    if constexpr (HostInteger<N>) {
      bits = static_cast<u64>(number);
      is_negative = real < 0;
    }
    if constexpr (std::is_class_v<N>) {
      bits = number.bits();
      format = N::scalar;
    }
  }
  /// The scalar that lies in memory there.
  Literal(Scalar type, const void* data);
};

/// Which integers a literal may be, beyond those that fit.
enum class Fit {
  exact,
  addend,  ///< negative ones beside an unsigned type
  count,   ///< any: a shift count is taken modulo the width
};

// Types that are picked at run time
Scalar bound_type(const PlaceholderId& placeholder, Site where);
void bind_type(const PlaceholderId& placeholder, Scalar type, Site where);

// Values
Handle literal(Scalar type, Literal number, Fit fit, Site where);
Handle copy(Handle value, Site where);
/// As `copy`, but the copy of an element can still be stored back.
Handle take(Handle value, Site where);
/// With a width of 0, the vector takes the width of the first vector that it meets.
Handle broadcast(Handle value, u32 width, Site where);
void assign(Handle variable, Handle value);
/// Assigns to the temporary that indexing gave, and so to memory.
void store(Handle element, Handle value);
/// `div`, `rem`, `neg`, `eq` and `ne` stand for their like on every type.
Handle apply(Opcode code, Operands operands, Site where);
/// As `copy`, for a postfix increment, whose result is often dropped.
Handle value_before_update(Handle target);
Handle cast(Handle value, Scalar type, Site where);
Handle reinterpret(Handle value, Scalar type, bool is_vector, Site where);
Handle extreme(Scalar type, bool is_highest, Site where);

// Vectors
u32 width(Handle vector, Site where);
Handle construct(std::span<const Handle> lanes, Site where);
Handle extract(Handle vector, u32 lane, Site where);
Handle extract(Handle vector, Handle lane, Site where);
Handle insert(Handle vector, u32 lane, Handle value, Site where);
Handle insert(Handle vector, Handle lane, Handle value, Site where);
/// Combines the lanes as a tree, neighbours first.
Handle reduce(Opcode code, Handle vector, Site where);
Handle dot(Handle a, Handle b, Site where);
Handle magnitude(Handle vector, Site where);
Handle normalize(Handle vector, Site where);

// Values that are made of host numbers alone, and so can be made again in another type
Handle adaptable(Literal number, Site where);
Handle adaptable_choice(Handle condition, Handle a, Handle b, Scalar type, Site where);
Handle remake(Handle value, Scalar type, Fit fit, Site where);

// Functions that are made of several ops. Their operands have one type.
Handle clamp(Operands operands, Site where);
Handle sign(Operands operands, Site where);
Handle copysign(Operands operands, Site where);
Handle mod_floor(Operands operands, Site where);
Handle is_inf(Operands operands, Site where);
/// For a small float this is done in f32, where the factor keeps its digits.
Handle scale(Handle x, double factor, Site where);

// These add the products of bytes, or of bf16 values, to `sum`.
Handle dot4(Handle a, Handle b, Handle sum, Site where);
Handle dot2(Handle a, Handle b, Handle sum, Site where);

std::vector<Handle> assembly(std::string_view code, std::span<const Scalar> results,
                             Operands operands, Site where);

/// While it lives, float ops are fast, or else strict.
class PrecisionScope {
 public:
  PrecisionScope(bool is_fast, Site where);
  ~PrecisionScope();
  PrecisionScope(const PrecisionScope&) = delete;
  PrecisionScope& operator=(const PrecisionScope&) = delete;

 private:
  u8 outer_;
};

// Messages

/// A device value, or a host number or string, which is fixed while tracing.
struct Printed {
  enum class Kind { scalar, vector, number, truth, single, text };

  Kind kind;
  Handle value{};
  Literal number{};
  std::string_view text{};
};

void print_message(std::string_view format, std::span<const Printed> arguments, bool ends_line,
                   Site where);
void assert_that(Handle condition, std::string_view format, std::span<const Printed> arguments,
                 Site where);

}  // namespace cubist::detail::trace
