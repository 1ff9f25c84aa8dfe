// Casts, selection and math. Each works lane by lane on vectors.
#pragma once

#include <cubist/lang/operators.hpp>

namespace cubist::lang {

namespace detail {

/// A host number, or a temporary that is made of them.
template <class A>
concept Plain = HostNumber<std::remove_cvref_t<A>> || is_adaptable<A>;

template <Plain A>
auto plain_type() {
  if constexpr (is_adaptable<A>) {
    return TypeIn<A>();
  } else {
    return std::conditional_t<std::is_enum_v<std::remove_cvref_t<A>>, int,
                              std::remove_cvref_t<A>>();
  }
}

template <Plain A>
using PlainType = decltype(plain_type<A>());

template <class A>
Handle plain(const A& value, Where where) {
  if constexpr (AnyVal<A>) {
    return value.handle();
  } else {
    return adaptable(Literal(value), where);
  }
}

}  // namespace detail

/// Converts each lane to the lane type of `To`. A scalar cast to a Vec is broadcast.
template <class To, class From>
auto cast(const Val<From>& value, Where where = Where::current()) {
  using Result = std::conditional_t<is_vec<From>, Vec<Lane<To>>, To>;
  return Val<Result>(value, where);
}

/// Keeps the bits of each lane.
template <NumberType To, NumberType From>
Val<To> reinterpret(const Val<From>& value, Where where = Where::current()) {
  static_assert(sizeof(Lane<To>) == sizeof(Lane<From>) && is_vec<To> == is_vec<From>,
                "reinterpret needs two scalars or two vectors whose lanes have the same size");
  return Val<To>(detail::bitcast(value.handle(), detail::scalar_of<To>(), where));
}

/// A vector with `value` in each of `width` lanes.
template <class T>
  requires(!is_vec<T>)
Val<Vec<T>> broadcast(const Val<T>& value, u32 width, Where where = Where::current()) {
  return Val<Vec<T>>(detail::broadcast(value.handle(), width == 0 ? ~0U : width, where));
}

/// `a` where the condition holds, else `b`. Both are evaluated.
template <BoolType C, class A, class B>
  requires detail::Arguments<A, B> && (!detail::Plain<A> || !detail::Plain<B>)
auto select(const Val<C>& condition, A&& a, B&& b, Where where = Where::current()) {
  using Choice = detail::Common<A, B>;
  using T = std::conditional_t<is_vec<C>, Vec<Lane<Choice>>, Choice>;
  return Val<T>(detail::apply(detail::Opcode::select,
                              {detail::Operand<Like<T, bool>>(condition, where).handle,
                               detail::Operand<T>(std::forward<A>(a), where).handle,
                               detail::Operand<T>(std::forward<B>(b), where).handle},
                              where));
}

/// Of host numbers alone, the result takes whichever type it meets, as they would.
template <BoolType C, detail::Plain A, detail::Plain B>
auto select(const Val<C>& condition, A&& a, B&& b, Where where = Where::current()) {
  using X = detail::PlainType<A>;
  using Y = detail::PlainType<B>;
  using Number = std::common_type_t<Lane<X>, Lane<Y>>;
  using T = std::conditional_t<is_vec<C> || is_vec<X> || is_vec<Y>, Vec<Number>, Number>;
  return detail::Adaptable<T>(detail::adaptable_choice(condition.handle(), detail::plain(a, where),
                                                       detail::plain(b, where),
                                                       detail::scalar_of<T>(), where));
}

// min and max ignore a NaN, and clamp keeps it. Each has a form for values of one type and one for
// host numbers, so that it wins over the standard library's under `using namespace std`.

template <class A, class B>
  requires detail::Arguments<A, B>
auto min(A&& a, B&& b, Where where = Where::current()) {
  return detail::call<detail::Common<A, B>>(detail::Opcode::min, where, std::forward<A>(a),
                                            std::forward<B>(b));
}

template <class A, class B>
  requires detail::Arguments<A, B>
auto max(A&& a, B&& b, Where where = Where::current()) {
  return detail::call<detail::Common<A, B>>(detail::Opcode::max, where, std::forward<A>(a),
                                            std::forward<B>(b));
}

template <class X, class Low, class High>
  requires detail::Arguments<X, Low, High>
auto clamp(X&& x, Low&& low, High&& high, Where where = Where::current()) {
  using Operand = detail::Operand<detail::Common<X, Low, High>>;
  return Val<detail::Common<X, Low, High>>(detail::clamp(
      Operand(std::forward<X>(x), where).handle, Operand(std::forward<Low>(low), where).handle,
      Operand(std::forward<High>(high), where).handle, where));
}

template <class T>
Val<T> min(const Val<T>& a, const Val<T>& b, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::min, where, a, b);
}

template <class T>
Val<T> max(const Val<T>& a, const Val<T>& b, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::max, where, a, b);
}

template <class T>
Val<T> clamp(const Val<T>& x, const Val<T>& low, const Val<T>& high,
             Where where = Where::current()) {
  return Val<T>(detail::clamp(x.handle(), low.handle(), high.handle(), where));
}

template <class N>
  requires std::is_arithmetic_v<N>
constexpr N min(const N& a, const N& b) {
  return b < a || a != a ? b : a;
}

template <class N>
  requires std::is_arithmetic_v<N>
constexpr N max(const N& a, const N& b) {
  return a < b || a != a ? b : a;
}

template <class N>
  requires std::is_arithmetic_v<N>
constexpr N clamp(const N& x, const N& low, const N& high) {
  const N raised = x < low || low != low ? low : x;
  return high < raised || high != high ? high : raised;
}

namespace detail {

/// A type that holds host numbers of several types: min(cube_dim(), -1) is -1.
template <class... N>
using Widest =
    std::conditional_t<(std::is_signed_v<N> || ...) && std::is_unsigned_v<std::common_type_t<N...>>,
                       i64, std::common_type_t<N...>>;

template <class... N>
concept MixedNumbers = (std::is_arithmetic_v<N> && ...);

}  // namespace detail

template <class A, class B, class N = detail::Widest<A, B>>
  requires detail::MixedNumbers<A, B> && (!std::is_same_v<A, B>)
constexpr N min(A a, B b) {
  return min(static_cast<N>(a), static_cast<N>(b));
}

template <class A, class B, class N = detail::Widest<A, B>>
  requires detail::MixedNumbers<A, B> && (!std::is_same_v<A, B>)
constexpr N max(A a, B b) {
  return max(static_cast<N>(a), static_cast<N>(b));
}

template <class X, class A, class B, class N = detail::Widest<X, A, B>>
  requires detail::MixedNumbers<X, A, B> && (!std::is_same_v<X, A> || !std::is_same_v<X, B>)
constexpr N clamp(X x, A low, B high) {
  return clamp(static_cast<N>(x), static_cast<N>(low), static_cast<N>(high));
}

/// Swaps variables or elements: `swap(a[i], a[j])`.
template <detail::AnyVal A, detail::AnyVal B>
void swap(A&& a, B&& b, Where where = Where::current()) {
  const Val<detail::TypeIn<A>> first(a, where);
  const Val<detail::TypeIn<B>> second(b, where);
  std::forward<A>(a) = second;
  std::forward<B>(b) = first;
}

/// `a * b + c`, rounded once.
template <class A, class B, class C>
  requires detail::Arguments<A, B, C> && FloatType<detail::Common<A, B, C>>
auto fma(A&& a, B&& b, C&& c, Where where = Where::current()) {
  return detail::call<detail::Common<A, B, C>>(detail::Opcode::fma, where, std::forward<A>(a),
                                               std::forward<B>(b), std::forward<C>(c));
}

template <NumberType T>
Val<T> abs(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::abs, where, x);
}

/// The number of zeros below the lowest set bit; the width for 0.
template <IntegerType T>
Val<T> trailing_zeros(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::trailing_zeros, where, x);
}

template <FloatType T>
Val<T> sqrt(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::sqrt, where, x);
}

}  // namespace cubist::lang
