// Functions of integers. Each works lane by lane on vectors, but for dot4.
#pragma once

#include <cubist/lang/operators.hpp>

namespace cubist::lang {

/// The high half of the product in twice the width.
template <class A, class B>
  requires detail::Arguments<A, B> && IntegerType<detail::Common<A, B>>
auto mul_hi(A&& a, B&& b, Where where = Where::current()) {
  return detail::call_common(detail::Opcode::mul_hi, where, std::forward<A>(a), std::forward<B>(b));
}

template <class A, class B>
  requires detail::Arguments<A, B> && IntegerType<detail::Common<A, B>>
auto saturating_add(A&& a, B&& b, Where where = Where::current()) {
  return detail::call_common(detail::Opcode::saturating_add, where, std::forward<A>(a),
                             std::forward<B>(b));
}

template <class A, class B>
  requires detail::Arguments<A, B> && IntegerType<detail::Common<A, B>>
auto saturating_sub(A&& a, B&& b, Where where = Where::current()) {
  return detail::call_common(detail::Opcode::saturating_sub, where, std::forward<A>(a),
                             std::forward<B>(b));
}

template <IntegerType T>
Val<T> count_ones(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::count_ones, where, x);
}

template <IntegerType T>
Val<T> count_zeros(const Val<T>& x, Where where = Where::current()) {
  return count_ones(~x, where);
}

/// The number of zeros above the highest set bit; the width for 0.
template <IntegerType T>
Val<T> leading_zeros(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::leading_zeros, where, x);
}

/// The number of zeros below the lowest set bit; the width for 0.
template <IntegerType T>
Val<T> trailing_zeros(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::trailing_zeros, where, x);
}

template <IntegerType T>
Val<T> reverse_bits(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::reverse_bits, where, x);
}

// As in a shift, the count may be any integer, and is taken modulo the width.
template <IntegerType T>
Val<T> rotate_left(const Val<T>& x, detail::Count<T> count) {
  return Val<T>(
      detail::apply(detail::Opcode::rotate_left, {x.handle(), count.handle}, count.where));
}

template <IntegerType T>
Val<T> rotate_right(const Val<T>& x, detail::Count<T> count) {
  count.handle = detail::apply(detail::Opcode::neg, {count.handle}, count.where);
  return rotate_left(x, count);
}

namespace detail {

Handle dot4(Handle a, Handle b, Handle sum, Where where);

template <class T>
concept Byte = std::is_same_v<T, i8> || std::is_same_v<T, u8>;

template <class A, class B>
using ByteSum = std::conditional_t<std::is_signed_v<A> || std::is_signed_v<B>, i32, u32>;

}  // namespace detail

/// Adds the products of the lanes to `sum`, four at a time and in 32 bits: a U32 if both sides are
/// unsigned, else an I32. The width must be a multiple of 4.
template <detail::Byte A, detail::Byte B>
auto dot4(const Val<Vec<A>>& a, const Val<Vec<B>>& b, detail::Addend<detail::ByteSum<A, B>> sum) {
  return Val<detail::ByteSum<A, B>>(detail::dot4(a.handle(), b.handle(), sum.handle, sum.where));
}

}  // namespace cubist::lang
