// Making vectors, and their geometry. Val has what works on lanes.
#pragma once

#include <cubist/lang/operators.hpp>

#include <array>
#include <vector>

namespace cubist::lang {

/// Returns a vector with `value` in each of `width` lanes.
template <class T>
  requires(!is_vec<T>)
Val<Vec<T>> broadcast(const Val<T>& value, u32 width, Where where = Where::current()) {
  return Val<Vec<T>>(detail::broadcast(value.handle(), width == 0 ? ~0U : width, where));
}

/// Makes a vector of these scalars, as in `vec(x, y, 0, 1)`. Their number must be a power of two,
/// and at least one must be a device value.
template <class... Lanes>
  requires detail::Arguments<Lanes...> && (!is_vec<detail::Common<Lanes...>>)
auto vec(Lanes&&... lanes) {
  using T = detail::Common<Lanes...>;
  const std::array handles{detail::Operand<T>(std::forward<Lanes>(lanes), Where()).handle...};
  return Val<Vec<T>>(detail::construct(handles, Where()));
}

/// Makes a vector from a `std::vector` or a `std::array` of device values.
template <class Lanes, class T = detail::TypeIn<typename Lanes::value_type>>
Val<Vec<T>> vec(const Lanes& lanes, Where where = Where::current()) {
  std::vector<detail::Handle> handles;
  handles.reserve(lanes.size());
  for (const Val<T>& lane : lanes) handles.push_back(lane.handle());
  return Val<Vec<T>>(detail::construct(handles, where));
}

// A value's base brings these in, so they leave their names free for a user's kernels.
namespace detail {

/// `(a * b).sum()`, in f32 for a small float.
template <NumberType T>
Val<Lane<T>> dot(const Val<T>& a, Right<T> b) {
  return Val<Lane<T>>(dot(a.handle(), b.handle, b.where));
}

/// `sqrt(dot(a, a))`, likewise.
template <FloatType T>
Val<Lane<T>> magnitude(const Val<T>& a, Where where = Where::current()) {
  return Val<Lane<T>>(magnitude(a.handle(), where));
}

/// `a / magnitude(a)`, likewise.
template <FloatType T>
Val<T> normalize(const Val<T>& a, Where where = Where::current()) {
  return Val<T>(normalize(a.handle(), where));
}

}  // namespace detail
}  // namespace cubist::lang
