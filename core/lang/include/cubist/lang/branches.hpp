// Control flow that takes its branches as lambdas.
#pragma once

#include <cubist/lang/control.hpp>
#include <cubist/lang/functions.hpp>

namespace cubist::lang {
namespace detail {

/// An `if` whose branches may be empty.
class Branches : Block {
 public:
  Branches(Handle condition, Where where) : Block(where) { open_if(condition); }
  using Block::close;
  using Block::open_else;
};

/// A stretch of code that can be left early.
class Scope : Block {
 public:
  explicit Scope(Where where);
  void finish();
  Handle handle() const { return has_left_; }

 private:
  Handle has_left_;
};

void leave(Handle scope, Where where);

/// The cases of a switch so far.
class Cases {
 public:
  Cases(Handle value, Where where);
  Handle matches(std::span<const Literal> labels, Where where);
  Handle matches_none(Where where) const;

 private:
  Handle value_, has_matched_;
  std::vector<u64> labels_;
};

/// The variable that holds what either branch gives.
template <class A, class B>
auto either() {
  if constexpr (Arguments<A, B>) {
    return Val<TypeIn<std::conditional_t<(precedence<A>() >= precedence<B>()), A, B>>>();
  } else {
    return A{};
  }
}

}  // namespace detail

/// `then()` where the condition holds, else `otherwise()`; only that one runs. They give a value, a
/// struct, tuple or array of values, or nothing.
template <class Then, class Otherwise>
auto cond(detail::Operand<bool> condition, Then&& then, Otherwise&& otherwise) {
  using A = std::remove_cvref_t<decltype(then())>;
  using B = std::remove_cvref_t<decltype(otherwise())>;
  static_assert(!detail::HostNumber<A> || !detail::HostNumber<B>,
                "to choose between host numbers, write select(c, a, b)");
  if constexpr (std::is_void_v<A>) {
    detail::Branches branches(condition.handle, condition.where);
    then();
    branches.open_else();
    otherwise();
    branches.close();
  } else {
    auto result = detail::either<A, B>();
    cond(condition, [&] { result = then(); }, [&] { result = otherwise(); });
    return result;
  }
}

/// `Switch(x).Case(0, f).Case({1, 2}, g).Default(h)` runs the one lambda whose label is x. Nothing
/// falls through, and Break() is that of the loop around it.
template <IntegerType T>
class Switch {
  static_assert(!is_vec<T>, "a switch takes a scalar");

  struct Label : detail::Literal {
    template <class N>
      requires std::is_integral_v<N>
    Label(N number, Where at = Where::current()) : Literal(number), where(at) {}
    template <class E>
      requires std::is_enum_v<E>
    Label(E name, Where at = Where::current())
        : Label(static_cast<std::underlying_type_t<E>>(name), at) {}
    Where where;
  };

 public:
  explicit Switch(const Val<T>& value, Where where = Where::current())
      : cases_(value.handle(), where) {}

  Switch& Case(Label label, const auto& body) { return Case({label}, body, label.where); }

  Switch& Case(std::initializer_list<Label> labels, const auto& body,
               Where where = Where::current()) {
    const std::vector<detail::Literal> numbers(labels.begin(), labels.end());
    cond({Bool(cases_.matches(numbers, where)), where}, [&] { body(); }, [] {});
    return *this;
  }

  void Default(const auto& body, Where where = Where::current()) {
    cond({Bool(cases_.matches_none(where)), where}, [&] { body(); }, [] {});
  }

 private:
  detail::Cases cases_;
};

/// What `with_return` hands to its body. Calling it leaves the body, from any depth.
template <class Result>
class Return {
 public:
  Return(detail::Handle scope, Result& result) : scope_(scope), result_(result) {}

  void operator()(Result value, Where where = Where::current()) const {
    result_ = value;
    detail::leave(scope_, where);
  }

 private:
  detail::Handle scope_;
  Result& result_;
};

template <>
class Return<void> {
 public:
  explicit Return(detail::Handle scope) : scope_(scope) {}
  void operator()(Where where = Where::current()) const { detail::leave(scope_, where); }

 private:
  detail::Handle scope_;
};

/// Runs `body(leave)`, and gives what that passed to `leave`, or else what it returns.
template <class Result = void, class Body>
Result with_return(Body&& body, Where where = Where::current()) {
  if constexpr (std::is_void_v<Result>) {
    static_assert(std::is_void_v<decltype(body(std::declval<Return<void>>()))>,
                  "name the result's type, as in with_return<F32>(...)");
    detail::Scope scope(where);
    body(Return<void>(scope.handle()));
    scope.finish();
  } else {
    static_assert(!detail::HostNumber<Result>, "the result is a device type, such as F32");
    Result result{};
    detail::Scope scope(where);
    result = body(Return<Result>(scope.handle(), result));
    scope.finish();
    return result;
  }
}

}  // namespace cubist::lang
