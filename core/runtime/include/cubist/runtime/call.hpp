// Matches a launch's arguments to a kernel's parameters. Not for users.
#pragma once

#include <cubist/lang/trace.hpp>
#include <cubist/runtime/buffer.hpp>

#include <concepts>
#include <cstring>
#include <string_view>
#include <tuple>

namespace cubist {

namespace lang {
template <class T>
class Val;
template <class T>
class Slice;
}  // namespace lang

namespace runtime {
class Arguments;
}

namespace detail {

/// Lets the kernel cache keep a struct that specialises a kernel.
struct KeyType {
  bool (*equal)(const void* a, const void* b);
  std::shared_ptr<const void> (*copy)(const void* value);
};

template <class T>
inline constexpr KeyType key_type{[](const void* a, const void* b) -> bool {
                                    return *static_cast<const T*>(a) == *static_cast<const T*>(b);
                                  },
                                  [](const void* value) -> std::shared_ptr<const void> {
                                    return std::make_shared<T>(*static_cast<const T*>(value));
                                  }};

void add_slice(runtime::Arguments& to, const Bytes& bytes, Scalar type, bool is_vector,
               bool is_read_only);
void add_scalar(runtime::Arguments& to, Scalar type, lang::detail::Literal value);
void add_plain_number(runtime::Arguments& to, u64 bits);
/// The value must outlive the launch.
void add_struct(runtime::Arguments& to, const void* value, const KeyType& type);

/// What a launch takes for a parameter of type P: `Host` holds it, `bind` adds it to the launch,
/// and `declare` makes the parameter while the kernel is traced. This one is for plain C++ types,
/// which specialise the kernel.
template <class P>
struct Parameter {
  static constexpr bool is_number = (std::is_arithmetic_v<P> && sizeof(P) <= 8) ||
                                    std::is_enum_v<P> ||
                                    std::is_function_v<std::remove_pointer_t<P>>;
  static_assert(is_number || !(std::is_pointer_v<P> || std::is_same_v<P, std::string_view>),
                "a kernel cannot take a pointer or a view of host memory; pass a Buffer to a "
                "Slice, or take the value itself");
  static_assert(std::is_empty_v<P> || std::equality_comparable<P>,
                "a plain parameter specialises the kernel, so it needs operator==; a lambda "
                "passed here must not capture");

  using Host = P;

  template <class Arg>
  static P take(const Arg& argument) {
    static_assert(std::is_convertible_v<const Arg&, P>,
                  "this argument does not convert to the kernel's parameter");
    return static_cast<P>(argument);
  }

  static void bind(runtime::Arguments& to, const P& value) {
    if constexpr (is_number) {
      u64 bits = 0;
      std::memcpy(&bits, static_cast<const void*>(&value), sizeof value);
      add_plain_number(to, bits);
    } else if constexpr (!std::is_empty_v<P>) {
      add_struct(to, &value, key_type<P>);
    }
  }

  static P declare(const P& value) { return value; }
};

template <class T>
struct Parameter<lang::Val<T>> {
  static_assert(!is_vec<T>, "a vector cannot be a parameter; pass a scalar, and broadcast it");

  using Host = lang::detail::Literal;

  template <class Arg>
  static Host take(const Arg& argument) {
    static_assert(lang::detail::HostNumber<Arg>, "a device scalar takes a host number");
    static_assert(FloatType<T> || !std::is_floating_point_v<Arg>,
                  "an integer parameter cannot take a float; round it first");
    return Host(argument);
  }

  static void bind(runtime::Arguments& to, Host value) { add_scalar(to, scalar_of<T>(), value); }
  static lang::Val<T> declare(Host /*value*/) {
    return lang::Val<T>(lang::detail::next_parameter());
  }
};

template <class T>
struct Parameter<lang::Slice<T>> {
  using Host = const Bytes*;

  template <class Arg>
  static Host take(const Arg& buffer) {
    static_assert(std::is_same_v<Arg, Buffer<std::remove_const_t<T>>>,
                  "a Slice<T> takes a Buffer<T>; for a Slice<Vec<T>>, pass "
                  "buffer.vectorized(width)");
    return &buffer.bytes();
  }

  static void bind(runtime::Arguments& to, Host bytes) {
    add_slice(to, *bytes, scalar_of<T>(), is_vec<std::remove_const_t<T>>, std::is_const_v<T>);
  }
  static lang::Slice<T> declare(Host /*bytes*/) {
    return lang::Slice<T>(lang::detail::next_parameter());
  }
};

/// A kernel with its arguments, without their types.
class Call {
 public:
  /// The same address for every call of one kernel, and for no other.
  virtual const void* identity() const = 0;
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

template <auto Kernel, class... Ps>
class TypedCall final : public Call {
 public:
  template <class... Args>
  explicit TypedCall(const Args&... args) : arguments_(Parameter<Ps>::take(args)...) {}

  const void* identity() const override {
    static char unique;
    return &unique;
  }

  const char* description() const override { return describe<Kernel>(); }

  void bind([[maybe_unused]] runtime::Arguments& to) const override {
    std::apply([&](const auto&... held) { (Parameter<Ps>::bind(to, held), ...); }, arguments_);
  }

  void trace() const override {
    const auto declare = [](const auto&... held) {
      return std::tuple<Ps...>{Parameter<Ps>::declare(held)...};  // braces keep the order
    };
    auto parameters = std::apply(declare, arguments_);
    std::apply(Kernel, parameters);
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

}  // namespace detail
}  // namespace cubist
