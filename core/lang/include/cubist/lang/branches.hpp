// Control flow that takes its branches as lambdas.
#pragma once

#include <cubist/lang/control.hpp>
#include <cubist/lang/functions.hpp>
#include <cubist/lang/struct.hpp>

namespace cubist::lang {
namespace detail {

/// Host data would keep what the last branch gave it while tracing.
template <class R>
constexpr bool is_on_device() {
  if constexpr (AnyVal<R> || requires(R array) { array.as_slice(); }) {
    return true;
  } else if constexpr (cubist::detail::TupleLike<R> ||
                       (std::is_aggregate_v<R> && !std::is_trivially_copyable_v<R>)) {
    return []<class... Fields>(std::type_identity<std::tuple<const Fields&...>>) {
      return (is_on_device<Fields>() && ...);
    }(std::type_identity<decltype(cubist::detail::fields_of(std::declval<R>()))>());
  }
  return false;
}

template <class R>
R variable_for() {
  static_assert(is_on_device<R>(),
                "the result must hold device values alone; write F32 for float, and Val<S> for a "
                "plain struct");
  return R{};
}

/// The variable that holds what either branch gives.
template <class A, class B>
auto either() {
  if constexpr (Arguments<A, B>) {
    return Val<TypeIn<std::conditional_t<(precedence<A>() >= precedence<B>()), A, B>>>();
  } else if constexpr (StructType<A>) {
    return Val<A>();
  } else if constexpr (AnyVal<A>) {
    return Val<TypeIn<A>>();
  } else {
    return variable_for<A>();
  }
}

}  // namespace detail

/// Returns `then()` where the condition holds, and `otherwise()` elsewhere. Unlike `select`, it
/// runs only the chosen side on the device. The two functions may return a device value, a struct,
/// tuple or array of device values, or nothing.
template <class Then, class Otherwise>
auto cond(detail::Operand<bool> condition, Then&& then, Otherwise&& otherwise) {
  using A = std::remove_cvref_t<decltype(then())>;
  using B = std::remove_cvref_t<decltype(otherwise())>;
  static_assert(!detail::HostNumber<A> || !detail::HostNumber<B>,
                "to choose between host numbers, write select(c, a, b)");
  if constexpr (std::is_void_v<A>) {
    detail::branch(condition.handle, condition.where, then, otherwise);
  } else if constexpr (detail::HostNumber<A> && !detail::HostNumber<B>) {
    // The other side goes first, since a vector must learn its width from that.
    condition.handle = detail::apply(detail::Opcode::not_, {condition.handle}, condition.where);
    return cond(condition, otherwise, then);
  } else {
    auto result = detail::either<A, B>();
    cond(condition, [&] { result = then(); }, [&] { result = otherwise(); });
    return result;
  }
}

/// A `switch` on the device: `Switch(x).Case(0, f).Case({1, 2}, g).Default(h)` runs the function
/// whose label equals `x`. No case falls through, and `Break()` in a case leaves the loop around
/// the switch.
template <IntegerType T>
class Switch {
  static_assert(!is_vec<T>, "a switch takes a scalar");

  struct Number : detail::Literal {
    template <detail::HostInteger N>
    Number(N number) : Literal(number) {}
  };

  // A list cannot hold these, since GCC 16 then leaves the call to `current` for the linker.
  struct Label : Number {
    template <detail::HostInteger N>
    Label(N number, Where at = Where::current()) : Number(number), where(at) {}
    Where where;
  };

 public:
  explicit Switch(const Val<T>& value, Where where = Where::current())
      : cases_(value.handle(), where) {}

  /// Runs `body()` where the value equals `label`, which is a host integer or an enum.
  Switch& Case(Label label, const auto& body) { return Case({label}, body, label.where); }

  /// Runs `body()` where the value equals any of `labels`.
  Switch& Case(std::initializer_list<Number> labels, const auto& body,
               Where where = Where::current()) {
    const std::vector<detail::Literal> numbers(labels.begin(), labels.end());
    cond({Bool(cases_.matches(numbers, where)), where}, [&] { body(); }, [] {});
    return *this;
  }

  /// Runs `body()` where no case has matched. It must come last.
  void Default(const auto& body, Where where = Where::current()) {
    cond({Bool(cases_.matches_none(where)), where}, [&] { body(); }, [] {});
  }

 private:
  detail::Cases cases_;
};

/// The function that `with_return` passes to its body. Calling it leaves the body, from any depth
/// of device branches and loops.
template <class Result>
class Return {
 public:
  Return(detail::Handle scope, Result& result) : scope_(scope), result_(result) {}

  /// Leaves the body, and makes `value` the result of `with_return`.
  void operator()(Result value, Where where = Where::current()) const {
    result_ = value;
    detail::leave(scope_, where);
  }

 private:
  detail::Handle scope_;
  Result& result_;
};

/// The form of `Return` for a body without a result.
template <>
class Return<void> {
 public:
  explicit Return(detail::Handle scope) : scope_(scope) {}
  void operator()(Where where = Where::current()) const { detail::leave(scope_, where); }

 private:
  detail::Handle scope_;
};

/// Gives device code an early return. It calls `body(leave)`, and returns the value that the body
/// passes to `leave`, or else the value that the body returns. Name the result's type, as in
/// `with_return<F32>(...)`, unless there is none.
template <class Result = void, class Body>
Result with_return(Body&& body, Where where = Where::current()) {
  if constexpr (std::is_void_v<Result>) {
    static_assert(std::is_void_v<decltype(body(std::declval<Return<void>>()))>,
                  "name the result's type, as in with_return<F32>(...)");
    detail::Scope scope(where);
    detail::run_body(scope, [&] { body(Return<void>(scope.handle())); });
    scope.finish();
  } else {
    auto result = detail::variable_for<Result>();
    detail::Scope scope(where);
    detail::run_body(scope, [&] { result = body(Return<Result>(scope.handle(), result)); });
    scope.finish();
    return result;
  }
}

}  // namespace cubist::lang
