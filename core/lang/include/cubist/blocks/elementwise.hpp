// The operators and functions of values, for each element of blocks. An operand may also be a value
// or a host number, and an axis of size 1 is broadcast.
#pragma once

#include <cubist/blocks/block.hpp>
#include <cubist/lang/math.hpp>

namespace cubist::blocks {
namespace detail {

/// A block, a value or a host number, with its place.
template <class T, Fit fit>
struct Any : Operand<T, fit> {
  using Operand<T, fit>::Operand;

  template <class U>
  Any(const blocks::Block<U>& block, Where at = Where::current())
      : Operand<T, fit>(lang::Val<T>(block.handle()), at) {
    static_assert(std::is_same_v<U, T>,
                  "device types never convert implicitly; cast one block, as in cast<f32>(x)");
  }
};

template <class T, Fit fit = Fit::exact>
using Side = std::type_identity_t<Any<T, fit>>;
template <class T, Fit fit = Fit::exact>
using ScalarSide = std::type_identity_t<Operand<T, fit>>;

template <class T>
blocks::Block<T> each(Opcode code, Operands operands, Where where) {
  return blocks::Block<T>(apply_to_blocks(code, operands, where));
}

template <class T, class Function>
blocks::Block<T> each(Handle a, Handle b, Where where, const Function& function) {
  const auto code = [&](std::span<const Handle> x, Handle /*row*/, Handle /*column*/) {
    return function(lang::Val<T>(x[0]), lang::Val<T>(x[1])).handle();
  };
  return blocks::Block<T>(combine_blocks({a, b}, code, where));
}

}  // namespace detail

#define CUBIST_BLOCK_OPERATOR(sign, Kind, Result, code, fit, left, right)                      \
  template <Kind T>                                                                            \
  Block<Result> operator sign(const Block<T>& a, detail::Side<T, detail::Fit::fit> b) {        \
    const detail::Handle first = a.handle(), second = b.handle;                                \
    return detail::each<Result>(detail::Opcode::code, detail::Operands{left, right}, b.where); \
  }                                                                                            \
  template <Kind T>                                                                            \
  Block<Result> operator sign(detail::ScalarSide<T, detail::Fit::fit> a, const Block<T>& b) {  \
    const detail::Handle first = a.handle, second = b.handle();                                \
    return detail::each<Result>(detail::Opcode::code, detail::Operands{left, right}, a.where); \
  }

#define CUBIST_BLOCK_ARITHMETIC(sign, Kind, code, fit)                           \
  CUBIST_BLOCK_OPERATOR(sign, Kind, T, code, fit, first, second)                 \
  template <Kind T>                                                              \
  Block<T>& operator sign##=(Block<T>& a, detail::Side<T, detail::Fit::fit> b) { \
    return a = a sign b;                                                         \
  }

CUBIST_BLOCK_ARITHMETIC(+, NumberType, add, addend)
CUBIST_BLOCK_ARITHMETIC(-, NumberType, sub, addend)
CUBIST_BLOCK_ARITHMETIC(*, NumberType, mul, exact)
CUBIST_BLOCK_ARITHMETIC(/, NumberType, div, exact)
CUBIST_BLOCK_ARITHMETIC(%, NumberType, rem, exact)
CUBIST_BLOCK_ARITHMETIC(&, detail::BitsType, and_, exact)
CUBIST_BLOCK_ARITHMETIC(|, detail::BitsType, or_, exact)
CUBIST_BLOCK_ARITHMETIC(^, detail::BitsType, xor_, exact)
CUBIST_BLOCK_ARITHMETIC(<<, IntegerType, shl, count)
CUBIST_BLOCK_ARITHMETIC(>>, IntegerType, shr, count)
CUBIST_BLOCK_OPERATOR(<, NumberType, bool, lt, exact, first, second)
CUBIST_BLOCK_OPERATOR(<=, NumberType, bool, le, exact, first, second)
CUBIST_BLOCK_OPERATOR(>, NumberType, bool, lt, exact, second, first)
CUBIST_BLOCK_OPERATOR(>=, NumberType, bool, le, exact, second, first)
CUBIST_BLOCK_OPERATOR(==, class, bool, eq, exact, first, second)
CUBIST_BLOCK_OPERATOR(!=, class, bool, ne, exact, first, second)
// These always evaluate both sides.
CUBIST_BLOCK_OPERATOR(&&, BoolType, T, and_, exact, first, second)
CUBIST_BLOCK_OPERATOR(||, BoolType, T, or_, exact, first, second)

// Without these, Clang finds `a == b` ambiguous with its reverse.
template <class T>
Block<bool> operator==(const Block<T>& a, const Block<T>& b) {
  return a == detail::Side<T>(b, Where());
}
template <class T>
Block<bool> operator!=(const Block<T>& a, const Block<T>& b) {
  return a != detail::Side<T>(b, Where());
}

template <NumberType T>
Block<T> operator-(const Block<T>& x) {
  return detail::each<T>(detail::Opcode::neg, detail::Operands{x.handle()}, Where());
}
template <IntegerType T>
Block<T> operator~(const Block<T>& x) {
  return detail::each<T>(detail::Opcode::not_, detail::Operands{x.handle()}, Where());
}
inline Block<bool> operator!(const Block<bool>& x) {
  return detail::each<bool>(detail::Opcode::not_, detail::Operands{x.handle()}, Where());
}

#define CUBIST_BLOCK_FUNCTION(name)                                                       \
  template <class T>                                                                      \
  auto name(const Block<T>& x, Where where = Where::current()) {                          \
    return x.map([&](const lang::Val<T>& own) { return lang::name(own, where); }, where); \
  }

// The form for two blocks wins over the standard library's `min` and `max`.
#define CUBIST_BLOCK_FUNCTION_OF_TWO(name)                                              \
  template <class T>                                                                    \
  Block<T> name(const Block<T>& a, detail::Side<T> b) {                                 \
    return detail::each<T>(a.handle(), b.handle, b.where,                               \
                           [&](auto x, auto y) { return lang::name(x, y, b.where); });  \
  }                                                                                     \
  template <class T>                                                                    \
  Block<T> name(detail::ScalarSide<T> a, const Block<T>& b) {                           \
    return detail::each<T>(a.handle, b.handle(), a.where,                               \
                           [&](auto x, auto y) { return lang::name(x, y, a.where); });  \
  }                                                                                     \
  template <class T>                                                                    \
  Block<T> name(const Block<T>& a, const Block<T>& b, Where where = Where::current()) { \
    return name(a, detail::Side<T>(b, where));                                          \
  }

CUBIST_BLOCK_FUNCTION(abs)
CUBIST_BLOCK_FUNCTION(sign)
CUBIST_BLOCK_FUNCTION(floor)
CUBIST_BLOCK_FUNCTION(ceil)
CUBIST_BLOCK_FUNCTION(round)
CUBIST_BLOCK_FUNCTION(trunc)
CUBIST_BLOCK_FUNCTION(is_nan)
CUBIST_BLOCK_FUNCTION(is_inf)
CUBIST_BLOCK_FUNCTION(sqrt)
CUBIST_BLOCK_FUNCTION(rsqrt)
CUBIST_BLOCK_FUNCTION(recip)
CUBIST_BLOCK_FUNCTION(exp)
CUBIST_BLOCK_FUNCTION(exp2)
CUBIST_BLOCK_FUNCTION(expm1)
CUBIST_BLOCK_FUNCTION(log)
CUBIST_BLOCK_FUNCTION(log2)
CUBIST_BLOCK_FUNCTION(log1p)
CUBIST_BLOCK_FUNCTION(erf)
CUBIST_BLOCK_FUNCTION(sin)
CUBIST_BLOCK_FUNCTION(cos)
CUBIST_BLOCK_FUNCTION(tan)
CUBIST_BLOCK_FUNCTION(asin)
CUBIST_BLOCK_FUNCTION(acos)
CUBIST_BLOCK_FUNCTION(atan)
CUBIST_BLOCK_FUNCTION(sinh)
CUBIST_BLOCK_FUNCTION(cosh)
CUBIST_BLOCK_FUNCTION(tanh)
CUBIST_BLOCK_FUNCTION(asinh)
CUBIST_BLOCK_FUNCTION(acosh)
CUBIST_BLOCK_FUNCTION(atanh)
CUBIST_BLOCK_FUNCTION(degrees)
CUBIST_BLOCK_FUNCTION(radians)
CUBIST_BLOCK_FUNCTION(count_ones)
CUBIST_BLOCK_FUNCTION(count_zeros)
CUBIST_BLOCK_FUNCTION(leading_zeros)
CUBIST_BLOCK_FUNCTION(trailing_zeros)
CUBIST_BLOCK_FUNCTION(reverse_bits)
CUBIST_BLOCK_FUNCTION_OF_TWO(min)
CUBIST_BLOCK_FUNCTION_OF_TWO(max)
CUBIST_BLOCK_FUNCTION_OF_TWO(minimum)
CUBIST_BLOCK_FUNCTION_OF_TWO(maximum)
CUBIST_BLOCK_FUNCTION_OF_TWO(pow)
CUBIST_BLOCK_FUNCTION_OF_TWO(hypot)
CUBIST_BLOCK_FUNCTION_OF_TWO(atan2)
CUBIST_BLOCK_FUNCTION_OF_TWO(copysign)
CUBIST_BLOCK_FUNCTION_OF_TWO(mod_floor)
CUBIST_BLOCK_FUNCTION_OF_TWO(mul_hi)
CUBIST_BLOCK_FUNCTION_OF_TWO(saturating_add)
CUBIST_BLOCK_FUNCTION_OF_TWO(saturating_sub)

#undef CUBIST_BLOCK_OPERATOR
#undef CUBIST_BLOCK_ARITHMETIC
#undef CUBIST_BLOCK_FUNCTION
#undef CUBIST_BLOCK_FUNCTION_OF_TWO

template <FloatType T>
Block<T> fma(const Block<T>& a, detail::Side<T> b, detail::Side<T> c) {
  return detail::each<T>(detail::Opcode::fma, detail::Operands{a.handle(), b.handle, c.handle},
                         c.where);
}

template <NumberType T>
Block<T> clamp(const Block<T>& x, detail::Side<T> low, detail::Side<T> high) {
  const auto code = [&](std::span<const detail::Handle> own, detail::Handle, detail::Handle) {
    return detail::clamp(detail::Operands{own[0], own[1], own[2]}, high.where);
  };
  return Block<T>(detail::combine_blocks({x.handle(), low.handle, high.handle}, code, high.where));
}

/// Converts each element, as `cast` converts a value.
template <class To, class From>
Block<To> cast(const Block<From>& x, Where where = Where::current()) {
  return x.map([&](const lang::Val<From>& own) { return lang::Val<To>(own, where); }, where);
}

/// Gives each element's bits another type of the same size.
template <class To, class From>
Block<To> reinterpret(const Block<From>& x, Where where = Where::current()) {
  return x.map([&](const lang::Val<From>& own) { return lang::reinterpret<To>(own, where); },
               where);
}

/// Returns `a` where the condition holds, and `b` elsewhere. For a choice between two scalars, use
/// `condition.map`.
template <class T>
Block<T> select(detail::Side<bool> condition, const Block<T>& a, detail::Side<T> b) {
  return detail::each<T>(detail::Opcode::select,
                         detail::Operands{condition.handle, a.handle(), b.handle}, b.where);
}
template <class T>
Block<T> select(detail::Side<bool> condition, detail::ScalarSide<T> a, const Block<T>& b) {
  return detail::each<T>(detail::Opcode::select,
                         detail::Operands{condition.handle, a.handle, b.handle()}, a.where);
}

}  // namespace cubist::blocks
