// Takes structs apart, for kernel parameters and buffer elements. Not for users.
#pragma once

#include <cubist/types.hpp>

#include <array>
#include <cstddef>
#include <span>
#include <tuple>
#include <utility>
#include <vector>

namespace cubist::detail {

inline constexpr std::size_t max_fields = 16;

template <std::size_t>
struct AnyField {
  template <class T>
  operator T() const&& {
    __builtin_unreachable();  // never called, but Clang wants a body where T is a file's own
  }
};

/// Braces make a C array count as one field. Only plain data can have one.
template <class S, std::size_t... I>
constexpr std::size_t count_fields(std::index_sequence<I...> /*tried*/) {
  if constexpr (sizeof...(I) == 0) {
    return 0;
  } else if constexpr (StructType<S> ? requires { S{{AnyField<I>()}...}; }
                                     : requires { S{AnyField<I>()...}; }) {
    return sizeof...(I);
  } else {
    return count_fields<S>(std::make_index_sequence<sizeof...(I) - 1>());
  }
}

template <class S>
concept TupleLike = requires { std::tuple_size<S>::value; };

template <class S>
inline constexpr std::size_t field_count =
    count_fields<S>(std::make_index_sequence<max_fields + 1>());

/// Calls `use` with the fields of a struct, or the items of a tuple or a std::array.
template <class S, class Use>
auto with_fields(const S& s, const Use& use) {
  if constexpr (TupleLike<S>) {
    return std::apply(use, s);
  } else {
    constexpr std::size_t count = field_count<S>;
    static_assert(count >= 1 && count <= max_fields,
                  "this must be a struct of 1 to 16 public fields, without constructors or a "
                  "base; nest structs for more fields");
    // clang-format off
    if constexpr (count == 1) { const auto& [a] = s; return use(a); }
    if constexpr (count == 2) { const auto& [a, b] = s; return use(a, b); }
    if constexpr (count == 3) { const auto& [a, b, c] = s; return use(a, b, c); }
    if constexpr (count == 4) { const auto& [a, b, c, d] = s; return use(a, b, c, d); }
    if constexpr (count == 5) { const auto& [a, b, c, d, e] = s; return use(a, b, c, d, e); }
    if constexpr (count == 6) { const auto& [a, b, c, d, e, f] = s; return use(a, b, c, d, e, f); }
    if constexpr (count == 7) { const auto& [a, b, c, d, e, f, g] = s; return use(a, b, c, d, e, f, g); }
    if constexpr (count == 8) { const auto& [a, b, c, d, e, f, g, h] = s; return use(a, b, c, d, e, f, g, h); }
    if constexpr (count == 9) { const auto& [a, b, c, d, e, f, g, h, i] = s; return use(a, b, c, d, e, f, g, h, i); }
    if constexpr (count == 10) { const auto& [a, b, c, d, e, f, g, h, i, j] = s; return use(a, b, c, d, e, f, g, h, i, j); }
    if constexpr (count == 11) { const auto& [a, b, c, d, e, f, g, h, i, j, k] = s; return use(a, b, c, d, e, f, g, h, i, j, k); }
    if constexpr (count == 12) { const auto& [a, b, c, d, e, f, g, h, i, j, k, l] = s; return use(a, b, c, d, e, f, g, h, i, j, k, l); }
    if constexpr (count == 13) { const auto& [a, b, c, d, e, f, g, h, i, j, k, l, m] = s; return use(a, b, c, d, e, f, g, h, i, j, k, l, m); }
    if constexpr (count == 14) { const auto& [a, b, c, d, e, f, g, h, i, j, k, l, m, n] = s; return use(a, b, c, d, e, f, g, h, i, j, k, l, m, n); }
    if constexpr (count == 15) { const auto& [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o] = s; return use(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o); }
    if constexpr (count == 16) { const auto& [a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p] = s; return use(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p); }
    // clang-format on
  }
}

/// A tuple of references to those.
template <class S>
auto fields_of(const S& s) {
  return with_fields(s, [](const auto&... fields) { return std::tie(fields...); });
}

/// A scalar somewhere in a plain struct.
struct Leaf {
  u32 offset;
  Scalar type;
};

/// By rising offset.
using Layout = std::span<const Leaf>;

template <class Field>
u32 offset_in(const void* whole, const Field& field) {
  return static_cast<u32>(reinterpret_cast<const char*>(&field) - static_cast<const char*>(whole));
}

template <class Field>
void add_leaves(std::vector<Leaf>& leaves, const void* whole, const Field& field) {
  if constexpr (std::is_enum_v<Field>) {
    leaves.push_back({offset_in(whole, field), scalar_of<std::underlying_type_t<Field>>()});
  } else if constexpr (std::is_array_v<Field> || (TupleLike<Field> && requires { field[0]; })) {
    for (const auto& item : field) add_leaves(leaves, whole, item);
  } else if constexpr (StructType<Field>) {
    std::apply([&](const auto&... inner) { (add_leaves(leaves, whole, inner), ...); },
               fields_of(field));
  } else {
    leaves.push_back({offset_in(whole, field), scalar_of<Field>()});
  }
}

/// Refuses bit-fields and packed structs, whose fields have no address of their own.
void require_plain(Layout layout, u64 size, u64 align);

// These are hidden, since two shared libraries may give one name to different structs.
template <StructType S>
[[gnu::visibility("hidden")]] inline const S sample_of{};

template <StructType S>
[[gnu::visibility("hidden")]] Layout layout_of() {
  // Never destroyed: a kernel may be launched while the process exits.
  static const auto* const layout = [] {
    std::vector<Leaf> leaves;
    add_leaves(leaves, &sample_of<S>, sample_of<S>);
    require_plain(leaves, sizeof(S), alignof(S));
    return new std::vector<Leaf>(std::move(leaves));
  }();
  return *layout;
}

}  // namespace cubist::detail
