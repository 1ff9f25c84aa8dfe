// What a launch takes for each kind of kernel parameter. Not for users.
#pragma once

#include <cubist/runtime/buffer.hpp>
#include <cubist/runtime/plain_values.hpp>
#include <cubist/trace/parameters.hpp>

#include <concepts>
#include <cstring>
#include <forward_list>
#include <optional>
#include <string_view>

namespace cubist {

namespace lang {
template <class T>
class Val;
template <class T>
class Slice;
template <class T>
class Divisor;
}  // namespace lang

namespace detail {

using trace::Literal;

/// What a parameter's type says about its memory.
struct MemoryForm {
  Scalar type;
  bool is_vector;
  bool is_read_only;
  /// If the elements are structs.
  u32 struct_align = 0;
};

/// Starts one of the launch's own arguments, which may have several parts.
void next_argument(runtime::Arguments& to);
void add_slice(runtime::Arguments& to, const Bytes& bytes, MemoryForm form);
void add_scalar(runtime::Arguments& to, Scalar type, const Literal& value);
void add_divisor(runtime::Arguments& to, Scalar type, const Literal& value);
void add_plain_number(runtime::Arguments& to, u64 bits);

// For types that are picked at run time
[[noreturn]] void refuse_type(runtime::Arguments& to, Scalar wanted, Scalar given);
void bind_placeholder(runtime::Arguments& to, const PlaceholderId& placeholder, Scalar given);
void add_placeholder_scalar(runtime::Arguments& to, const PlaceholderId& placeholder,
                            const Literal& value);

[[noreturn]] void refuse_narrowing(const Literal& value);

/// `Host` holds what a launch takes for a parameter of type P, `bind` adds it to the launch, and
/// `declare` makes the parameter while the kernel is traced. A type that is one parameter of the IR
/// also has `at`, which takes its index. This one is for plain C++ types, which specialise the
/// kernel.
template <class P>
struct Parameter {
  static constexpr bool is_plain = true;
  static constexpr bool is_number =
      (std::is_arithmetic_v<P> || std::is_enum_v<P>) && sizeof(P) <= sizeof(u64);
  static_assert(std::is_function_v<std::remove_pointer_t<P>> ||
                    !(std::is_pointer_v<P> || std::is_same_v<P, std::string_view>),
                "a kernel cannot take a pointer or a view of host memory; pass a Buffer to a "
                "Slice, or take the value itself");
  static_assert(std::is_empty_v<P> || std::equality_comparable<P>,
                "a plain parameter specialises the kernel, so it needs operator==; for a run-time "
                "struct take Val<S>, and a lambda passed here must not capture");

  using Host = P;

  template <class Arg>
  static P take(const Arg& argument) {
    static_assert(std::is_convertible_v<const Arg&, P>,
                  "this argument does not convert to the kernel's parameter");
    static_assert(!(std::is_integral_v<P> && std::is_floating_point_v<Arg>),
                  "an integer parameter cannot take a float; round it first");
    const auto value = static_cast<P>(argument);
    if constexpr (std::is_integral_v<P> && std::is_integral_v<Arg> && !std::is_same_v<P, Arg>) {
      const Literal given(argument), taken(value);
      if (given.bits != taken.bits || given.is_negative != taken.is_negative)
        refuse_narrowing(given);
    }
    return value;
  }

  static void bind(runtime::Arguments& to, const P& value) {
    if constexpr (is_number) {
      u64 bits = 0;
      std::memcpy(&bits, static_cast<const void*>(&value), sizeof value);
      add_plain_number(to, bits);
    } else if constexpr (!std::is_empty_v<P>) {
      spell(to, value);
      end_plain_value(to);
    }
  }

  static P declare(const P& value) { return value; }
};

template <class P>
concept PlainParameter = Parameter<P>::is_plain;

/// Gives the index back.
template <class T>
u32 binding_placeholder(u32 index) {
  if constexpr (is_placeholder<Lane<T>>) {
    trace::bind_type(placeholder_id<Lane<T>>, trace::parameter_type(index), {});
  }
  return index;
}

/// Refuses memory of another type than T stands for.
template <class T>
MemoryForm memory_form([[maybe_unused]] runtime::Arguments& to, Scalar given) {
  using Element = std::remove_const_t<T>;
  MemoryForm form{given, is_vec<Element>, std::is_const_v<T>};
  if constexpr (is_placeholder<Lane<T>>) {
    bind_placeholder(to, placeholder_id<Lane<T>>, given);
  } else if constexpr (StructType<Element>) {
    form.struct_align = alignof(Element);
  } else if (given != scalar_of<T>()) {
    refuse_type(to, scalar_of<T>(), given);
  }
  return form;
}

template <class T>
struct Parameter<lang::Val<T>> {
  static_assert(!is_vec<T>, "a vector cannot be a parameter; pass a scalar, and broadcast it");

  using Host = Literal;

  template <class Arg>
  static Host take(const Arg& argument) {
    static_assert(trace::HostNumber<Arg> && PackedType<T> == PackedType<Arg>,
                  "a device scalar takes a host number");
    static_assert(!(IntegerType<T> || BoolType<T>) || !trace::HostFloat<Arg>,
                  "an integer parameter cannot take a float; round it first");
    return Host(argument);
  }

  static void bind(runtime::Arguments& to, const Host& value) {
    if constexpr (is_placeholder<T>) {
      add_placeholder_scalar(to, placeholder_id<T>, value);
    } else {
      add_scalar(to, scalar_of<T>(), value);
    }
  }

  static lang::Val<T> at(u32 index) {
    return lang::Val<T>(trace::scalar_parameter(binding_placeholder<T>(index)));
  }
  static lang::Val<T> declare(const Host& /*value*/) { return at(trace::next_parameter()); }
};

template <StructType S>
struct Parameter<lang::Val<S>> {
  using Host = S;

  static S take(const S& argument) { return argument; }

  static void bind(runtime::Arguments& to, const S& value) {
    for (const auto& [offset, type] : layout_of<S>()) {
      add_scalar(to, type, Literal(type, reinterpret_cast<const char*>(&value) + offset));
    }
  }

  static lang::Val<S> declare(const S& /*value*/) {
    std::vector<trace::Handle> leaves(layout_of<S>().size());
    for (trace::Handle& leaf : leaves) leaf = trace::scalar_parameter(trace::next_parameter());
    return lang::Val<S>(std::move(leaves));
  }
};

template <class T>
struct Parameter<lang::Divisor<T>> : Parameter<lang::Val<T>> {
  static void bind(runtime::Arguments& to, const Literal& value) {
    add_divisor(to, scalar_of<T>(), value);
  }
  static lang::Divisor<T> at(u32 index) {
    return lang::Divisor<T>(trace::divisor_parameter(index));
  }
  static lang::Divisor<T> declare(const Literal& /*value*/) { return at(trace::next_parameter()); }
};

template <class T>
struct Parameter<lang::Slice<T>> {
  using Element = std::remove_const_t<T>;

  struct Host {
    const Bytes* bytes;
    Scalar type;
  };

  template <class U>
  static Host take(const Buffer<U>& buffer) {
    static_assert(is_placeholder<Lane<T>> ? is_vec<U> == is_vec<Element> && !StructType<U>
                                          : std::is_same_v<U, Element>,
                  "a Slice<T> takes a Buffer<T>; for a Slice<Vec<T>>, pass "
                  "buffer.vectorized(width)");
    return {&buffer.bytes(), scalar_of<std::conditional_t<StructType<U>, u8, U>>()};
  }

  template <class Arg>
  static Host take(const Arg& buffer) {
    static_assert(std::is_same_v<Arg, AnyBuffer> && !StructType<Element>,
                  "a Slice<T> takes a Buffer<T>");
    return {&buffer.bytes(), buffer.type()};
  }

  static void bind(runtime::Arguments& to, Host buffer) {
    add_slice(to, *buffer.bytes, memory_form<T>(to, buffer.type));
  }

  static lang::Slice<T> at(u32 index) {
    return lang::Slice<T>(trace::slice_parameter(binding_placeholder<T>(index)));
  }
  static lang::Slice<T> declare(Host /*buffer*/) { return at(trace::next_parameter()); }
};

/// Whether it is there specialises the kernel.
template <class P>
struct Parameter<std::optional<P>> {
  using Host = std::optional<typename Parameter<P>::Host>;

  static Host take(std::nullopt_t /*nothing*/) { return {}; }
  template <class Arg>
  static Host take(const std::optional<Arg>& argument) {
    return argument ? take(*argument) : Host();
  }
  template <class Arg>
  static Host take(const Arg& argument) {
    return Parameter<P>::take(argument);
  }

  static void bind(runtime::Arguments& to, const Host& held) {
    add_plain_number(to, held ? 1 : 0);
    if (held) Parameter<P>::bind(to, *held);
  }

  static std::optional<P> declare(const Host& held) {
    if (!held) return std::nullopt;
    return std::optional<P>(std::in_place, Parameter<P>::declare(*held));
  }
};

/// Its length specialises the kernel.
template <class P>
  requires(!PlainParameter<P>)
struct Parameter<std::vector<P>> {
  struct Host {
    std::vector<typename Parameter<P>::Host> items;
    /// The items point into the arguments, so those of a range that makes them must be kept.
    std::shared_ptr<const void> arguments;
  };

  template <class Range>
  static Host take(const Range& arguments) {
    using Argument = decltype(*std::begin(arguments));
    Host held;
    if constexpr (std::is_lvalue_reference_v<Argument>) {
      for (const auto& argument : arguments) held.items.push_back(Parameter<P>::take(argument));
    } else {
      auto made = std::make_shared<std::forward_list<std::remove_cvref_t<Argument>>>();
      for (auto&& argument : arguments)
        held.items.push_back(Parameter<P>::take(made->emplace_front(argument)));
      held.arguments = made;
    }
    return held;
  }

  static void bind(runtime::Arguments& to, const Host& held) {
    add_plain_number(to, held.items.size());
    for (const auto& item : held.items) Parameter<P>::bind(to, item);
  }

  static std::vector<P> declare(const Host& held) {
    std::vector<P> parameters;
    parameters.reserve(held.items.size());
    for (const auto& item : held.items) parameters.push_back(Parameter<P>::declare(item));
    return parameters;
  }
};

template <class P, class Fields>
struct Composite;

template <class P, class... Fields>
struct Composite<P, std::tuple<const Fields&...>> {
  using Host = std::tuple<typename Parameter<Fields>::Host...>;

  template <class Arg>
  static Host take(const Arg& argument) {
    static_assert(std::tuple_size_v<decltype(fields_of(argument))> == sizeof...(Fields),
                  "a struct of values takes a struct or a tuple with an argument for each field");
    return std::apply([](const auto&... parts) { return Host(Parameter<Fields>::take(parts)...); },
                      fields_of(argument));
  }

  static void bind(runtime::Arguments& to, const Host& held) {
    std::apply([&](const auto&... parts) { (Parameter<Fields>::bind(to, parts), ...); }, held);
  }

  static P declare(const Host& held) {
    return std::apply([](const auto&... parts) { return P{Parameter<Fields>::declare(parts)...}; },
                      held);
  }
};

/// A struct, a tuple or an array that holds device types goes field by field.
template <class P>
constexpr bool is_composite() {
  if constexpr (TupleLike<P>) {
    return []<std::size_t... I>(std::index_sequence<I...>) {
      return (!PlainParameter<std::tuple_element_t<I, P>> || ...);
    }(std::make_index_sequence<std::tuple_size_v<P>>());
  } else if constexpr (std::is_aggregate_v<P> && !std::is_trivially_copyable_v<P>) {
    return !std::equality_comparable<P>;
  }
  return false;
}

template <class P>
  requires(is_composite<P>())
struct Parameter<P> : Composite<P, decltype(fields_of(std::declval<P>()))> {};

}  // namespace detail
}  // namespace cubist
