// Spells out the plain C++ values that specialise a kernel, for its key. Not for users.
#pragma once

#include <cubist/fields.hpp>

#include <array>
#include <concepts>
#include <functional>
#include <limits>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <string>
#include <variant>

namespace cubist {

namespace runtime {
class Arguments;
}

namespace detail {

/// A number that this process has not given before.
u64 new_identity();

/// Each shared library has its own, since two may give one name to different things, and a library
/// that is loaded again gets a new one.
template <class Named>
[[gnu::visibility("hidden")]] u64 identity_of() {
  static const u64 identity = new_identity();
  return identity;
}

// A plain value is spelled in pieces, and then ended.
void spell_bytes(runtime::Arguments& to, const void* bytes, u64 size);
void spell_function(runtime::Arguments& to, void (*function)());
/// What lies behind a pointer may change at any time, so the kernel is traced at each launch.
void spell_pointer(runtime::Arguments& to);
/// Where an object holds the bits of a -0, which its `==` would take for 0.
void spell_negative_zeros(runtime::Arguments& to, const void* bytes, u64 size);
/// For an object whose fields cannot be listed, and may hold a pointer.
void note_opaque(runtime::Arguments& to, const void* bytes, u64 size);
void end_plain_value(runtime::Arguments& to);

template <class T, template <class...> class Template>
inline constexpr bool is_instance = false;
template <template <class...> class Template, class... Arguments>
inline constexpr bool is_instance<Template<Arguments...>, Template> = true;

/// These very types are nothing but their items. One that derives from them may have more.
template <class T>
inline constexpr bool is_container =
    is_instance<T, std::vector> || is_instance<T, std::basic_string> ||
    is_instance<T, std::basic_string_view> || is_instance<T, std::map> || is_instance<T, std::set>;
template <class T, std::size_t N>
inline constexpr bool is_container<std::array<T, N>> = true;
template <class T, std::size_t N>
inline constexpr bool is_container<std::span<T, N>> = true;

/// Converts to any field that a structured binding can name.
template <class S, std::size_t>
struct BindableField {
  template <class T>
    requires(!std::is_base_of_v<T, S> && !std::is_union_v<T>)
  operator T() const&& {
    __builtin_unreachable();
  }
};

/// Parentheses do not reach into arrays as braces do, so they show whether the count is true.
template <class S, std::size_t... I>
constexpr bool are_all_fields(std::index_sequence<I...> /*counted*/) {
  if constexpr (sizeof...(I) == 0 || sizeof...(I) > max_fields) {
    return false;
  } else {
    return requires { S(BindableField<S, I>()...); } && !requires { S{AnyField<I>()..., {}}; };
  }
}

template <class S>
concept Decomposable = std::is_aggregate_v<S> && std::is_class_v<S> &&
                       are_all_fields<S>(std::make_index_sequence<field_count<S>>());

/// Numbers the latest values of a class that only its own `==` can look into. A value that has been
/// forgotten gets a new number, which costs one more trace.
template <class P>
[[gnu::visibility("hidden")]] u64 number_by_equality(const P& value) {
  struct Latest {
    std::mutex mutex;
    std::array<std::optional<std::pair<P, u64>>, 64> values;
    std::size_t count = 0;
  };
  // Never destroyed: a kernel may be launched while the process exits.
  static auto* const latest = new Latest;
  const std::scoped_lock lock(latest->mutex);
  for (const auto& known : latest->values) {
    if (known && known->first == value) return known->second;
  }
  auto& oldest = latest->values[latest->count++ % latest->values.size()];
  return oldest.emplace(value, new_identity()).second;
}

/// Nothing can look into it, as with a std::function.
template <class P>
inline constexpr bool is_closed =
    !std::is_trivially_copyable_v<P> && !std::equality_comparable<P> && !is_container<P> &&
    !Decomposable<P>;

/// Goes by bits wherever it can see them, since `==` takes 0 for -0, never holds for a NaN, and
/// may leave out a field.
template <class P>
void spell(runtime::Arguments& to, const P& value) {
  const auto spell_each = [&](const auto&... parts) { (spell(to, parts), ...); };
  if constexpr (std::is_empty_v<P>) {
    static_cast<void>(value);
  } else if constexpr (std::is_function_v<std::remove_pointer_t<P>>) {
    spell_function(to, reinterpret_cast<void (*)()>(value));
  } else if constexpr (std::is_same_v<P, long double>) {
    spell_bytes(to, &value, std::numeric_limits<P>::digits == 64 ? 10 : sizeof value);
  } else if constexpr (std::is_pointer_v<P> || is_instance<P, std::shared_ptr> ||
                       is_instance<P, std::reference_wrapper> || is_closed<P>) {
    spell_pointer(to);
  } else if constexpr (std::is_scalar_v<P>) {
    spell_bytes(to, &value, sizeof value);
  } else if constexpr (is_instance<P, std::variant>) {
    spell(to, value.index());
    std::visit(spell_each, value);
  } else if constexpr (is_instance<P, std::optional>) {
    spell(to, value.has_value());
    if (value) spell(to, *value);
  } else if constexpr (is_container<P>) {
    for (const typename P::value_type& item : value) {
      spell(to, true);
      spell(to, item);
    }
    spell(to, false);
  } else if constexpr (is_instance<P, std::pair> || is_instance<P, std::tuple>) {
    std::apply(spell_each, value);
  } else if constexpr (Decomposable<P>) {
    with_fields(value, spell_each);
  } else if constexpr (std::is_trivially_copyable_v<P>) {
    P cleared = value;
#if __has_builtin(__builtin_clear_padding) && !defined(__CUDACC__)
    if constexpr (std::is_copy_assignable_v<P>) __builtin_clear_padding(&cleared);
#endif
    spell_bytes(to, &cleared, sizeof cleared);
    note_opaque(to, &cleared, sizeof cleared);
  } else {
    spell(to, number_by_equality(value));
    spell_negative_zeros(to, std::addressof(value), sizeof value);
    note_opaque(to, std::addressof(value), sizeof value);
  }
}

}  // namespace detail
}  // namespace cubist
