// Casts, selection, and the functions that are exact. Each works lane by lane on vectors.
#pragma once

#include <cubist/lang/integers.hpp>
#include <cubist/lang/vector.hpp>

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

template <class... Args>
auto compose(Handle (*function)(Operands, Site), Where where, Args&&... args) {
  using T = Common<Args...>;
  return Val<T>(function(Operands{Operand<T>(std::forward<Args>(args), where).handle...}, where));
}

template <class... Args>
concept FloatArguments = Arguments<Args...> && FloatType<Common<Args...>>;

template <class A>
Handle plain(const A& value, Where where) {
  if constexpr (AnyVal<A>) {
    return value.handle();
  } else {
    return adaptable(Literal(value), where);
  }
}

}  // namespace detail

/// Converts a value, or each lane of a vector, to the lane type of `To`. A scalar that is cast to a
/// `Vec` is broadcast. One lane of `e2m1x2` converts to or from two lanes of another type. From a
/// float to an integer, it truncates and saturates, and a NaN gives 0.
template <class To, class From>
auto cast(const Val<From>& value, Where where = Where::current()) {
  using Result =
      std::conditional_t<is_vec<From> || (PackedType<From> && !PackedType<To>), Vec<Lane<To>>, To>;
  return Val<Result>(value, where);
}

/// Returns the same bits as another type of the same total size. A `Vec` result gets as many lanes
/// as the bits fill, with the lowest bits in lane 0.
template <class To, class From>
Val<To> reinterpret(const Val<From>& value, Where where = Where::current()) {
  static_assert(!BoolType<To> && !BoolType<From>, "a bool has no bits; cast it");
  return Val<To>(
      detail::reinterpret(value.handle(), detail::scalar_of<To>(where), is_vec<To>, where));
}

/// Returns `a` where the condition holds, and `b` elsewhere. Both are evaluated; to run only one
/// side, use `cond`.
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

/// Chooses between two host numbers. Like a host number, the result adopts the type of the value
/// that it is combined with or assigned to.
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

// Each of `min`, `max` and `clamp` also has a form for values of one type and one for host numbers,
// so that it wins over the standard library's under `using namespace std`.

/// Returns the smaller operand. If one is a NaN, it returns the other; see also `minimum`.
template <class A, class B>
  requires detail::Arguments<A, B>
auto min(A&& a, B&& b, Where where = Where::current()) {
  return detail::call_common(detail::Opcode::min, where, std::forward<A>(a), std::forward<B>(b));
}

/// Returns the larger operand. If one is a NaN, it returns the other; see also `maximum`.
template <class A, class B>
  requires detail::Arguments<A, B>
auto max(A&& a, B&& b, Where where = Where::current()) {
  return detail::call_common(detail::Opcode::max, where, std::forward<A>(a), std::forward<B>(b));
}

/// Limits `x` to the range from `low` to `high`. A NaN stays a NaN.
template <class X, class Low, class High>
  requires detail::Arguments<X, Low, High>
auto clamp(X&& x, Low&& low, High&& high, Where where = Where::current()) {
  return detail::compose(detail::clamp, where, std::forward<X>(x), std::forward<Low>(low),
                         std::forward<High>(high));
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
  return detail::compose(detail::clamp, where, x, low, high);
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

/// Swaps two variables or elements, as in `swap(a[i], a[j])`.
template <detail::AnyVal A, detail::AnyVal B>
void swap(A&& a, B&& b, Where where = Where::current()) {
  const Val<detail::TypeIn<A>> first(a, where);
  const Val<detail::TypeIn<B>> second(b, where);
  std::forward<A>(a) = second;
  std::forward<B>(b) = first;
}

/// Returns `a * b + c`, rounded once.
template <class A, class B, class C>
  requires detail::Arguments<A, B, C> && FloatType<detail::Common<A, B, C>>
auto fma(A&& a, B&& b, C&& c, Where where = Where::current()) {
  return detail::call_common(detail::Opcode::fma, where, std::forward<A>(a), std::forward<B>(b),
                             std::forward<C>(c));
}

/// Returns `sum` plus the dot product of two `bf16` vectors, whose width must be even. The products
/// are added a pair at a time, the higher lane first. Any device may flush subnormals here.
inline F32 dot2(const Val<Vec<bf16>>& a, const Val<Vec<bf16>>& b, detail::Addend<f32> sum) {
  return F32(detail::dot2(a.handle(), b.handle(), sum.handle, sum.where));
}

/// Returns the absolute value. The lowest value of a signed integer type stays as it is.
template <NumberType T>
Val<T> abs(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::abs, where, x);
}

/// Returns the starting value for a maximum: minus infinity, or the lowest value of a type that has
/// no infinities.
template <NumberType T>
Val<T> lowest_value(Where where = Where::current()) {
  return Val<T>(Val<Lane<T>>(detail::extreme(detail::scalar_of<T>(where), false, where)), where);
}

/// Returns the starting value for a minimum: infinity, or the highest value of a type that has no
/// infinities.
template <NumberType T>
Val<T> highest_value(Where where = Where::current()) {
  return Val<T>(Val<Lane<T>>(detail::extreme(detail::scalar_of<T>(where), true, where)), where);
}

/// Returns -1, 0 or 1 by the sign of `x`. A zero or a NaN is returned as it is.
template <NumberType T>
Val<T> sign(const Val<T>& x, Where where = Where::current()) {
  return detail::compose(detail::sign, where, x);
}

/// Returns the magnitude of `size` with the sign of `sign`.
template <class A, class B>
  requires detail::FloatArguments<A, B>
auto copysign(A&& size, B&& sign, Where where = Where::current()) {
  return detail::compose(detail::copysign, where, std::forward<A>(size), std::forward<B>(sign));
}

/// Returns the remainder of a division that rounds down, which has the sign of `b`.
template <class A, class B>
  requires detail::Arguments<A, B> && NumberType<detail::Common<A, B>>
auto mod_floor(A&& a, B&& b, Where where = Where::current()) {
  return detail::compose(detail::mod_floor, where, std::forward<A>(a), std::forward<B>(b));
}

/// Returns the smaller float. Unlike `min`, it returns a NaN if either operand is one.
template <class A, class B>
  requires detail::FloatArguments<A, B>
auto minimum(A&& a, B&& b, Where where = Where::current()) {
  return detail::call_common(detail::Opcode::minimum, where, std::forward<A>(a),
                             std::forward<B>(b));
}

/// Returns the larger float. Unlike `max`, it returns a NaN if either operand is one.
template <class A, class B>
  requires detail::FloatArguments<A, B>
auto maximum(A&& a, B&& b, Where where = Where::current()) {
  return detail::call_common(detail::Opcode::maximum, where, std::forward<A>(a),
                             std::forward<B>(b));
}

template <FloatType T>
Val<T> floor(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::floor, where, x);
}

template <FloatType T>
Val<T> ceil(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::ceil, where, x);
}

/// Rounds to the nearest whole number. Ties go to the even one, unlike in `std::round`.
template <FloatType T>
Val<T> round(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::round, where, x);
}

template <FloatType T>
Val<T> trunc(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::trunc, where, x);
}

template <FloatType T>
detail::Truth<T> is_nan(const Val<T>& x, Where where = Where::current()) {
  return x != detail::Operand<T>(x, where);
}

template <FloatType T>
detail::Truth<T> is_inf(const Val<T>& x, Where where = Where::current()) {
  return detail::Truth<T>(detail::is_inf({x.handle()}, where));
}

/// Returns the square root, correctly rounded unless `FastMath` is in force.
template <FloatType T>
Val<T> sqrt(const Val<T>& x, Where where = Where::current()) {
  return detail::call<T>(detail::Opcode::sqrt, where, x);
}

/// While this object lives, `f32` division, `sqrt` and the math functions may trade accuracy for
/// speed. It applies to the code that is traced meanwhile, helpers included. The innermost
/// `FastMath` or `StrictMath` wins.
class FastMath {
 public:
  explicit FastMath(Where where = Where::current()) : scope_(true, where) {}

 private:
  detail::PrecisionScope scope_;
};

/// While this object lives, `a * b + c` is not fused, so it rounds twice on every device. The
/// innermost `FastMath` or `StrictMath` wins.
class StrictMath {
 public:
  explicit StrictMath(Where where = Where::current()) : scope_(false, where) {}

 private:
  detail::PrecisionScope scope_;
};

}  // namespace cubist::lang
