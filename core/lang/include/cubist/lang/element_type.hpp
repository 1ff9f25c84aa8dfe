// Source locations and element types: what all of the language builds on.
#pragma once

#include <cubist/trace/values.hpp>

namespace cubist::lang {

/// The source location of a call, for error messages and debug information. Many functions take one
/// as their last parameter; leave it at its default.
using Where = std::source_location;

namespace detail {

using namespace cubist::detail::trace;
using cubist::detail::never;
using cubist::detail::placeholder_id;

template <class T>
Scalar scalar_of([[maybe_unused]] Site where = {}) {
  if constexpr (is_placeholder<Lane<T>>) {
    return bound_type(placeholder_id<Lane<T>>, where);
  } else {
    return cubist::detail::scalar_of<T>();
  }
}

}  // namespace detail

/// Returns the type of the lanes of `T` as a value. For a placeholder, that is the type that it is
/// bound to.
template <class T>
ElementType element_type(Where where = Where::current()) {
  return detail::scalar_of<T>(where);
}

/// Binds the placeholder `P` to `type` for the rest of this trace. Use it for a placeholder that no
/// parameter binds.
template <class P>
  requires is_placeholder<P>
void bind_type(ElementType type, Where where = Where::current()) {
  detail::bind_type(detail::placeholder_id<P>, type, where);
}

}  // namespace cubist::lang
