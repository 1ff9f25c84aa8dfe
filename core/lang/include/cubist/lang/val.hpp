// Device values.
#pragma once

#include <cubist/lang/element_type.hpp>

#include <utility>

namespace cubist::lang {

template <class T>
class Val;

namespace detail {

template <class T>
class Adaptable;

/// A base of Val, to which a Val converts a little worse than to itself.
template <class T>
struct OfType {};

template <class T>
T type_in(const Val<T>&);

template <class V>
concept AnyVal = requires(V value) { type_in(value); };

/// T for a Val<T>, or for a class derived from one.
template <class V>
using TypeIn = decltype(type_in(std::declval<V>()));

template <class V>
inline constexpr bool is_adaptable = false;
template <class T>
inline constexpr bool is_adaptable<Adaptable<T>> = true;

template <class T, class N>
Handle literal_of(N number, Fit fit, Where where) {
  static_assert(PackedType<T> == PackedType<N>, "a packed type takes a host value of that type");
  static_assert(!(IntegerType<T> && HostFloat<N>),
                "a float cannot stand beside an integer; cast the integer, as in F32(x) * 0.5f");
  static_assert(!BoolType<T> || std::is_same_v<N, bool>, "a Bool takes true or false");
  const Handle scalar = literal(scalar_of<T>(where), Literal(number), fit, where);
  return is_vec<T> ? broadcast(scalar, 0, where) : scalar;
}

/// Broadcasts what came from a scalar of type From, if To is a vector.
template <class To, class From>
Handle shaped(Handle value, Where where) {
  constexpr bool is_unpacked = PackedType<From> && !PackedType<To>;
  static_assert(is_vec<To> || !is_unpacked, "a packed value holds two; cast it to a Vec");
  return is_vec<To> && !is_vec<From> && !is_unpacked ? broadcast(value, 0, where) : value;
}

template <class T, class U>
Handle adapted(const Adaptable<U>& value, Fit fit, Where where) {
  static_assert(NumberType<T> == NumberType<U> && !(IntegerType<T> && FloatType<U>),
                "these host numbers do not suit the type; a float needs a float type");
  return shaped<T, U>(remake(value.handle(), scalar_of<T>(where), fit, where), where);
}

/// The right side of an operator: a value, or whatever converts to one, with its place.
template <class T, Fit fit = Fit::exact>
struct Operand {
  Operand(const Val<T>& value, Where at = Where::current()) : handle(value.handle()), where(at) {}

  template <HostNumber N>
  Operand(N number, Where at = Where::current())
      : handle(literal_of<T>(number, fit, at)), where(at) {}

  template <class V>
    requires AnyVal<V> && (!std::is_same_v<TypeIn<V>, T>) && std::is_convertible_v<V, Val<T>>
  Operand(V&& other, Where at = Where::current())
      : handle(convert(std::forward<V>(other), at)), where(at) {}

  Handle handle;
  Where where;

 private:
  template <class V>
  static Handle convert(V&& other, Where at) {
    if constexpr (is_adaptable<V>) {
      return adapted<T>(other, fit, at);
    } else if constexpr (std::is_same_v<Vec<TypeIn<V>>, T>) {
      return Val<T>(std::forward<V>(other), at).handle();
    } else if constexpr (fit == Fit::count && IntegerType<TypeIn<V>>) {
      return Val<T>(other, at).handle();
    } else {
      static_assert(never<V>,
                    "device types never convert implicitly; cast one side, as in F32(x) or "
                    "cast<f32>(x), or compare to get a Bool");
      return {};
    }
  }
};

}  // namespace detail

/// A variable on the device, of which each unit has its own. A copy is a new variable, and
/// assignment changes the variable. `F32`, `U32`, `Bool` and the like are aliases of it.
///
/// The arithmetic, bitwise, comparison and logical operators of C++ work on it. Both operands must
/// have the same type, which a host number adopts; convert with `F32(x)` or `cast<f32>(x)`.
///
/// A `Val<Vec<T>>` works lane by lane, and broadcasts a scalar operand of type `T`. For vectors
/// there are also `dot(a, b)`, `magnitude(v)` and `normalize(v)`, which you call without a
/// namespace.
template <class T>
class Val : public detail::OfType<T> {
 public:
  /// Starts as zero.
  Val(Where where = Where::current())
      : handle_(detail::shaped<T, Lane<T>>(
            detail::literal(detail::scalar_of<T>(where), {}, detail::Fit::exact, where), where)) {}

  Val(const Val& other, Where where = Where::current())
      : detail::OfType<T>(), handle_(detail::copy(other.handle_, where)) {}
  // NOLINTNEXTLINE(performance-noexcept-move-constructor): it traces, and so may refuse
  Val(Val&& other, Where where = Where::current())
      : detail::OfType<T>(), handle_(detail::take(other.handle_, where)) {}

  /// Starts as a host number. An integer must fit `T`.
  template <detail::HostNumber N>
  Val(N number, Where where = Where::current())
      : handle_(detail::literal_of<T>(number, detail::Fit::exact, where)) {}

  template <class U>
    requires(is_vec<T> || !is_vec<U>)
  Val(detail::Adaptable<U>&& value, Where where = Where::current())
      : handle_(detail::adapted<T>(value, detail::Fit::exact, where)) {}

  /// Converts from another type, as in `F32(i)`. The only implicit conversion is from a scalar to a
  /// vector of the same type.
  template <class U>
    requires(!std::is_same_v<U, T> && (is_vec<T> || !is_vec<U>))
  explicit(!std::is_same_v<Vec<U>, T>) Val(const Val<U>& other, Where where = Where::current())
      : handle_(detail::shaped<T, U>(
            detail::cast(other.handle(), detail::scalar_of<T>(where), where), where)) {}

  // Takes the implicit conversions that the cast declines, to say what is wrong.
  template <class U>
    requires(!std::is_same_v<U, T> && !std::is_same_v<U, Vec<T>>)
  Val(const detail::OfType<U>& /*other*/) {
    static_assert(detail::never<U>,
                  "device types never convert implicitly; write a cast, as in F32(x) or "
                  "cast<f32>(x)");
  }

  explicit Val(detail::Handle handle) : handle_(handle) {}

  Val& operator=(Val value) & {
    detail::assign(handle_, value.handle_);
    return *this;
  }

  /// Stores to memory, as in `slice[i] = value`.
  const Val& operator=(Val value) && {
    detail::store(handle_, value.handle_);
    return *this;
  }

  void operator=(Val /*value*/) const&& {
    static_assert(detail::never<T>,
                  "cannot store through a Slice<const T>; declare the parameter as Slice<T>");
  }

  // Were this viable for a temporary, the built-in && would tie with that of control.hpp. GCC still
  // gives its message for one, and Clang gives that of the next function.
  explicit operator bool() & {
    static_assert(detail::never<T>,
                  "a device value is not known while the kernel is traced; write If, While or "
                  "select(c, a, b) in place of the native if, while or ?:");
    return false;
  }
#ifdef __clang__
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wgcc-compat"
  operator bool() const& __attribute__((enable_if(
      false, "write If, While or select(c, a, b) in place of the native if, while or ?:")));
#pragma clang diagnostic pop
#endif

  /// Returns the number of lanes, which is 1 for a scalar.
  u32 width(Where where = Where::current()) const { return detail::width(handle_, where); }

  /// Returns one lane of a vector. The lane must exist.
  Val<Lane<T>> extract(u32 lane, Where where = Where::current()) const {
    return Val<Lane<T>>(detail::extract(handle_, lane, where));
  }

  /// Replaces one lane of a vector. The lane must exist.
  void insert(u32 lane, detail::Operand<Lane<T>> value) & {
    detail::assign(handle_, detail::insert(handle_, lane, value.handle, value.where));
  }

  /// Returns the lane that a device integer names, or 0 if there is no such lane.
  template <IntegerType I>
    requires(!is_vec<I>)
  Val<Lane<T>> extract(const Val<I>& lane, Where where = Where::current()) const {
    return Val<Lane<T>>(detail::extract(handle_, lane.handle(), where));
  }

  /// Replaces the lane that a device integer names, and does nothing if there is no such lane.
  template <IntegerType I>
    requires(!is_vec<I>)
  void insert(const Val<I>& lane, detail::Operand<Lane<T>> value) & {
    detail::assign(handle_, detail::insert(handle_, lane.handle(), value.handle, value.where));
  }

  /// Returns the sum of the lanes. They are added as a tree, neighbours first.
  Val<Lane<T>> sum(Where where = Where::current()) const
    requires NumberType<T>
  {
    return Val<Lane<T>>(detail::reduce(detail::Opcode::add, handle_, where));
  }

  /// Returns whether every lane is true.
  Val<bool> all(Where where = Where::current()) const
    requires BoolType<T>
  {
    return Val<Lane<T>>(detail::reduce(detail::Opcode::and_, handle_, where));
  }

  /// Returns whether at least one lane is true.
  Val<bool> any(Where where = Where::current()) const
    requires BoolType<T>
  {
    return Val<Lane<T>>(detail::reduce(detail::Opcode::or_, handle_, where));
  }

  // As friends, these can take an Operand, and so learn where they stand.
  friend Val operator+(detail::Operand<T> a) { return Val(detail::copy(a.handle, a.where)); }

  friend Val operator-(detail::Operand<T> a)
    requires NumberType<T>
  {
    return Val(detail::apply(detail::Opcode::neg, detail::Operands{a.handle}, a.where));
  }

  friend Val operator~(detail::Operand<T> a)
    requires IntegerType<T>
  {
    return Val(detail::apply(detail::Opcode::not_, detail::Operands{a.handle}, a.where));
  }

  // An Operand would tie with the built-in `!`; the copy learns the place instead.
  friend Val operator!(Val a)
    requires BoolType<T>
  {
    return Val(detail::apply(detail::Opcode::not_, {a.handle_}, Where()));
  }

  detail::Handle handle() const { return handle_; }

 private:
  detail::Handle handle_;
};

using Bool = Val<bool>;
using I8 = Val<i8>;
using I16 = Val<i16>;
using I32 = Val<i32>;
using I64 = Val<i64>;
using U8 = Val<u8>;
using U16 = Val<u16>;
using U32 = Val<u32>;
using U64 = Val<u64>;
using F32 = Val<f32>;
using F64 = Val<f64>;
using F16 = Val<f16>;
using BF16 = Val<bf16>;

namespace detail {

/// What `select(c, 1, 0)` and `range(8)` give: a Val<T> that, like the host numbers it came from,
/// takes whichever type it meets while it is a temporary.
template <class T>
class Adaptable : public Val<T> {
 public:
  explicit Adaptable(Handle handle) : Val<T>(handle) {}
  using Val<T>::operator=;
};

/// How strongly an argument decides the type of a call: vectors, scalars, adaptables, numbers.
template <class A>
constexpr int precedence() {
  if constexpr (AnyVal<A>) {
    return is_adaptable<A> ? 1 : is_vec<TypeIn<A>> ? 3 : 2;
  } else {
    return 0;
  }
}

template <class A, class... Rest>
auto common_type() {
  if constexpr (((precedence<A>() >= precedence<Rest>()) && ...)) {
    return TypeIn<A>();
  } else {
    return common_type<Rest...>();
  }
}

template <class V>
concept ScalarOrVector = AnyVal<V> && !StructType<TypeIn<V>>;

/// Values and host numbers, with at least one value.
template <class... Args>
concept Arguments = (AnyVal<Args> || ...) &&
                    ((ScalarOrVector<Args> || HostNumber<std::remove_cvref_t<Args>>) && ...);

template <class... Args>
using Common = decltype(common_type<Args...>());

/// Applies an op to arguments that all take the type T.
template <class T, class... Args>
Val<T> call(Opcode code, Where where, Args&&... args) {
  return Val<T>(apply(code, {Operand<T>(std::forward<Args>(args), where).handle...}, where));
}

template <class... Args>
auto call_common(Opcode code, Where where, Args&&... args) {
  return call<Common<Args...>>(code, where, std::forward<Args>(args)...);
}

}  // namespace detail
}  // namespace cubist::lang
