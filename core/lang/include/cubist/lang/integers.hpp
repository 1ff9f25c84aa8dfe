// Functions of integers. Each works lane by lane on vectors, but for dot4.
#pragma once

#include <cubist/lang/operators.hpp>

namespace cubist::lang {

/// Returns the high half of the double-width product, as CUDA's `__umulhi` does.
template <class A, class B>
  requires detail::Arguments<A, B> && IntegerType<detail::Common<A, B>>
auto mul_hi(A&& a, B&& b, Where where = Where::current()) {
  return detail::call_common(detail::Opcode::mul_hi, where, std::forward<A>(a), std::forward<B>(b));
}

/// Returns `a + b`, clamped to the range of the type rather than wrapped.
template <class A, class B>
  requires detail::Arguments<A, B> && IntegerType<detail::Common<A, B>>
auto saturating_add(A&& a, B&& b, Where where = Where::current()) {
  return detail::call_common(detail::Opcode::saturating_add, where, std::forward<A>(a),
                             std::forward<B>(b));
}

/// Returns `a - b`, clamped to the range of the type rather than wrapped.
template <class A, class B>
  requires detail::Arguments<A, B> && IntegerType<detail::Common<A, B>>
auto saturating_sub(A&& a, B&& b, Where where = Where::current()) {
  return detail::call_common(detail::Opcode::saturating_sub, where, std::forward<A>(a),
                             std::forward<B>(b));
}

/// Returns the number of bits that are set (the population count).
template <IntegerType T>
Val<T> count_ones(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::count_ones, where, x);
}

/// Returns the number of bits that are clear.
template <IntegerType T>
Val<T> count_zeros(const Val<T>& x, Where where = Where::current()) {
  return count_ones(~x, where);
}

/// Returns the number of zeros above the highest set bit. For 0, that is all the type's bits.
template <IntegerType T>
Val<T> leading_zeros(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::leading_zeros, where, x);
}

/// Returns the number of zeros below the lowest set bit. For 0, that is all the type's bits.
template <IntegerType T>
Val<T> trailing_zeros(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::trailing_zeros, where, x);
}

template <IntegerType T>
Val<T> reverse_bits(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::reverse_bits, where, x);
}

/// Rotates the bits left. The count may be any integer, and is taken modulo the number of bits.
template <IntegerType T>
Val<T> rotate_left(const Val<T>& x, detail::Count<T> count) {
  return Val<T>(
      detail::apply(detail::Opcode::rotate_left, {x.handle(), count.handle}, count.where));
}

/// Rotates the bits right. The count may be any integer, and is taken modulo the number of bits.
template <IntegerType T>
Val<T> rotate_right(const Val<T>& x, detail::Count<T> count) {
  count.handle = detail::apply(detail::Opcode::neg, {count.handle}, count.where);
  return rotate_left(x, count);
}

namespace detail {

template <class T>
concept Byte = std::is_same_v<T, i8> || std::is_same_v<T, u8>;

template <class A, class B>
using ByteSum = std::conditional_t<std::is_signed_v<A> || std::is_signed_v<B>, i32, u32>;

}  // namespace detail

/// Returns `sum` plus the dot product of two vectors of bytes, like CUDA's `__dp4a`. Their width
/// must be a multiple of 4. The sum is a `U32` if both vectors are unsigned, and else an `I32`.
template <detail::Byte A, detail::Byte B>
auto dot4(const Val<Vec<A>>& a, const Val<Vec<B>>& b, detail::Addend<detail::ByteSum<A, B>> sum) {
  return Val<detail::ByteSum<A, B>>(detail::dot4(a.handle(), b.handle(), sum.handle, sum.where));
}

}  // namespace cubist::lang
