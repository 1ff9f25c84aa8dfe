// What slices, references, structs and atomics share. Not for users.
#pragma once

#include <cubist/lang/val.hpp>
#include <cubist/trace/memory.hpp>

namespace cubist::lang::detail {

using cubist::detail::Layout;
using cubist::detail::layout_of;

/// An integer of any type, on the host or the device.
struct Index {
  template <class T>
  Index(const Val<T>& value, Where at = Where::current()) : handle(value.handle()), where(at) {
    static_assert(IntegerType<T> && !is_vec<T>,
                  "an index is a scalar integer; cast it, as in U32(x)");
  }

  template <HostInteger N>
  Index(N number, Where at = Where::current())
      : handle(host_index(Literal(number), at)), where(at) {}

  Handle handle;
  Where where;
};

/// A width of 0 is that of the kernel's vector parameters.
template <class T>
Element element_of(Where where, u32 width = 0) {
  if constexpr (StructType<T>) {
    return {.struct_size = sizeof(T), .struct_align = alignof(T)};
  } else {
    return {scalar_of<T>(where), is_vec<T> ? width : 1};
  }
}

/// Gives a snapshot to the user. As it is a reference, `auto x` makes a new variable of it and
/// `auto&& x` does not. So an assignment through the latter, which looks like a store, is seen.
template <class T, class Target>
Val<T>&& hand_out(Target snapshot) {
  protect(snapshot);
  auto* value = new Val<T>(std::move(snapshot));
  keep(value, [](void* kept) { delete static_cast<Val<T>*>(kept); });
  return std::move(*value);
}

/// What indexing gives, where T is const for memory that is only read.
template <class T>
using Snapshot =
    std::conditional_t<std::is_const_v<T>, const Val<std::remove_const_t<T>>, Val<T>&&>;

template <class T, class Target>
Snapshot<T> snapshot_of(Target reference) {
  if constexpr (std::is_const_v<T>) {
    return Snapshot<T>(snapshot(std::move(reference)));
  } else {
    return hand_out<T>(snapshot(std::move(reference)));
  }
}

}  // namespace cubist::lang::detail
