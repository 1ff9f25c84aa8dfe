// Matches a launch's arguments to a kernel's parameters. Not for users.
#pragma once

#include <cubist/runtime/parameters.hpp>

namespace cubist::detail {

/// A kernel with its arguments, without their types.
class Call {
 public:
  /// The same for every call of one kernel, and for no other.
  virtual u64 identity() const = 0;
  /// Holds the kernel's name, as the compiler spells a template argument.
  virtual const char* description() const = 0;
  virtual void bind(runtime::Arguments& to) const = 0;
  virtual void trace() const = 0;

 protected:
  ~Call() = default;
};

template <auto Kernel>
const char* describe() {
  return std::source_location::current().function_name();
}

/// Clang gives the lambdas of different files one symbol, if anything refers to Kernel at run time.
template <auto Kernel>
consteval auto function_of() {
  return +Kernel;
}

/// Hidden, so that another shared library's kernel of the same name never stands in for this one.
template <auto Kernel, class... Ps>
class [[gnu::visibility("hidden")]] TypedCall final : public Call {
 public:
  template <class... Args>
  explicit TypedCall(const Args&... args) : arguments_(Parameter<Ps>::take(args)...) {}

  u64 identity() const override { return identity_of<TypedCall>(); }

  const char* description() const override { return describe<Kernel>(); }

  void bind([[maybe_unused]] runtime::Arguments& to) const override {
    std::apply(
        [&](const auto&... held) { ((next_argument(to), Parameter<Ps>::bind(to, held)), ...); },
        arguments_);
  }

  void trace() const override {
    const auto declare = [](const auto&... held) {
      return std::tuple<Ps...>{Parameter<Ps>::declare(held)...};  // braces keep the order
    };
    auto parameters = std::apply(declare, arguments_);
    std::apply(function_of<Kernel>(), parameters);
  }

 private:
  std::tuple<typename Parameter<Ps>::Host...> arguments_;
};

template <auto Kernel, class Result, class... Ps, class... Args>
auto call_of(Result (* /*function*/)(Ps...), const Args&... args) {
  static_assert(std::is_void_v<Result>, "a kernel returns nothing; write results to a Slice");
  static_assert(sizeof...(Ps) == sizeof...(Args),
                "a launch takes a grid, and then one argument for each of the kernel's parameters");
  return TypedCall<Kernel, std::remove_cvref_t<Ps>...>(args...);
}

}  // namespace cubist::detail
