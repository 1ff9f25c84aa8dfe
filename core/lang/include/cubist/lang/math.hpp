// The math functions, which are within 4 ULP and have C's special values. Each works lane by lane
// on vectors. Either operand of a function of two may be a host number.
#pragma once

#include <cubist/lang/functions.hpp>

#include <numbers>

namespace cubist::lang {

namespace detail {

/// The type of a value, or that of a host number.
template <class A>
auto own_type() {
  if constexpr (AnyVal<A>) {
    return TypeIn<A>();
  } else {
    return std::remove_cvref_t<A>();
  }
}

}  // namespace detail

// Exponentials and logarithms

/// Returns e to the power of `x`. Like every math function, it is within 4 ULP unless `FastMath` is
/// in force, has the special values of C, and works on each lane of a vector.
template <FloatType T>
Val<T> exp(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::exp, where, x);
}

template <FloatType T>
Val<T> exp2(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::exp2, where, x);
}

/// Returns `exp(x) - 1`, and stays accurate for `x` near 0.
template <FloatType T>
Val<T> expm1(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::expm1, where, x);
}

/// Returns the natural logarithm.
template <FloatType T>
Val<T> log(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::log, where, x);
}

template <FloatType T>
Val<T> log2(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::log2, where, x);
}

/// Returns `log(1 + x)`, and stays accurate for `x` near 0.
template <FloatType T>
Val<T> log1p(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::log1p, where, x);
}

/// Returns the error function of `x`.
template <FloatType T>
Val<T> erf(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::erf, where, x);
}

// Powers and roots

/// Returns `x` to the power of `y`. Either may be a host number.
template <class X, class Y>
  requires detail::FloatArguments<X, Y>
auto pow(X&& x, Y&& y, Where where = Where::current()) {
  return detail::call<detail::Common<X, Y>>(detail::Opcode::pow, where, std::forward<X>(x),
                                            std::forward<Y>(y));
}

/// Returns `x` to the power of the `i32` `n`. A host `x` keeps its own type, so `powi(2.0f, n)` is
/// an `F32`.
template <class X, class N>
  requires detail::Arguments<X, N>
auto powi(X&& x, N&& n, Where where = Where::current()) {
  using Base = decltype(detail::own_type<X>());
  static_assert(FloatType<Base>, "powi needs a float as its base; write 2.0f or F32(x)");
  using T = std::conditional_t<is_vec<decltype(detail::own_type<N>())>, Vec<Lane<Base>>, Base>;
  return Val<T>(detail::apply(detail::Opcode::powi,
                              {detail::Operand<T>(std::forward<X>(x), where).handle,
                               detail::Operand<Like<T, i32>>(std::forward<N>(n), where).handle},
                              where));
}

/// Returns `1 / x`.
template <FloatType T>
Val<T> recip(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::fdiv, where, 1, x);
}

/// Returns `1 / sqrt(x)`.
template <FloatType T>
Val<T> rsqrt(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::rsqrt, where, x);
}

/// Returns `sqrt(x * x + y * y)`, without overflow in the squares.
template <class X, class Y>
  requires detail::FloatArguments<X, Y>
auto hypot(X&& x, Y&& y, Where where = Where::current()) {
  return detail::call<detail::Common<X, Y>>(detail::Opcode::hypot, where, std::forward<X>(x),
                                            std::forward<Y>(y));
}

// Trigonometry, in radians

/// Returns the sine. In all the trigonometric functions, angles are in radians and of any size.
template <FloatType T>
Val<T> sin(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::sin, where, x);
}

template <FloatType T>
Val<T> cos(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::cos, where, x);
}

template <FloatType T>
Val<T> tan(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::tan, where, x);
}

template <FloatType T>
Val<T> asin(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::asin, where, x);
}

template <FloatType T>
Val<T> acos(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::acos, where, x);
}

template <FloatType T>
Val<T> atan(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::atan, where, x);
}

/// Returns the angle of the point (x, y), from -pi to pi.
template <class Y, class X>
  requires detail::FloatArguments<Y, X>
auto atan2(Y&& y, X&& x, Where where = Where::current()) {
  return detail::call<detail::Common<Y, X>>(detail::Opcode::atan2, where, std::forward<Y>(y),
                                            std::forward<X>(x));
}

/// Converts radians to degrees.
template <FloatType T>
Val<T> degrees(const Val<T>& x, Where where = Where::current()) {
  return Val<T>(detail::scale(x.handle(), 180 / std::numbers::pi, where));
}

/// Converts degrees to radians.
template <FloatType T>
Val<T> radians(const Val<T>& x, Where where = Where::current()) {
  return Val<T>(detail::scale(x.handle(), std::numbers::pi / 180, where));
}

// Hyperbolic functions

template <FloatType T>
Val<T> sinh(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::sinh, where, x);
}

template <FloatType T>
Val<T> cosh(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::cosh, where, x);
}

template <FloatType T>
Val<T> tanh(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::tanh, where, x);
}

template <FloatType T>
Val<T> asinh(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::asinh, where, x);
}

template <FloatType T>
Val<T> acosh(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::acosh, where, x);
}

template <FloatType T>
Val<T> atanh(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::atanh, where, x);
}

}  // namespace cubist::lang
