// Memory inside a kernel.
#pragma once

#include <cubist/lang/cell.hpp>
#include <cubist/lang/range.hpp>
#include <cubist/lang/struct.hpp>

#include <span>

// GCC takes `for (const F32 x : slice)` for a needless copy, though it costs nothing. It looks at
// the user's line, so this has to stay in force.
#if defined(__GNUC__) && !defined(__clang__)
#pragma GCC diagnostic ignored "-Wrange-loop-construct"
#endif

namespace cubist::lang {

template <class T>
class Slice;
template <class T, std::size_t Rank>
class View;

namespace detail {

Bounds bounds_of(Handle slice, Where where);

/// As a base, Slice<const T> lets a template that takes one deduce T from a Slice<T>.
template <class T>
using SliceBase = std::conditional_t<std::is_const_v<T>, Reference, Slice<const T>>;

template <class T>
auto element_at(Handle slice, Handle index, Where where) {
  if constexpr (StructType<T>) {
    return struct_reference(layout_of<T>(), reference(slice, index, where));
  } else {
    return reference(slice, index, where);
  }
}

}  // namespace detail

/// Elements in global, shared, local or constant memory. Indexing is checked: a read outside gives
/// 0, and a write outside does nothing.
template <class T>
class Slice : public detail::SliceBase<T> {
  using Base = detail::SliceBase<T>;
  using Element = std::remove_const_t<T>;
  template <class U>
  using AsConst = std::conditional_t<std::is_const_v<T>, const U, U>;

 public:
  using Base::handle;
  explicit Slice(detail::Handle slice) : Base(slice) {}
  Slice(const Slice& other, Where where = Where::current()) : Base(other, where) {}

  Slice& operator=(Slice other) {
    detail::rebind(handle(), other.handle());
    return *this;
  }

  /// A snapshot of the element. Assigning to it stores; `auto x = slice[i]` is a plain copy.
  detail::Snapshot<T> operator[](detail::Index index) const {
    return detail::snapshot_of<T>(detail::element_at<Element>(handle(), index.handle, index.where));
  }

  /// The element itself.
  Ref<T> ref(detail::Index index) const {
    return Ref<T>(detail::element_at<Element>(handle(), index.handle, index.where));
  }

  auto atomic(detail::Index index) const { return ref(index).atomic(); }

  /// A launch in which this would overflow is refused.
  U32 len(Where where = Where::current()) const {
    return U32(detail::length(handle(), detail::Scalar::u32, where));
  }
  U64 len64(Where where = Where::current()) const {
    return U64(detail::length(handle(), detail::Scalar::u64, where));
  }

  /// Known for an array, and for a slice of one at host numbers.
  std::optional<u64> static_len(Where where = Where::current()) const {
    return detail::static_length(handle(), where);
  }

  /// The lanes of each element.
  u32 width(Where where = Where::current()) const { return detail::slice_width(handle(), where); }

  /// Up to `count` elements from `offset` on: as many as there are.
  Slice slice(detail::Index offset, detail::Index count) const {
    return Slice(detail::subslice(handle(), offset.handle, count.handle, count.where));
  }

  /// The same memory as vectors of `width` lanes. Scalars that fill no whole vector are left out.
  Slice<AsConst<Vec<Lane<T>>>> vectorized(u32 width, Where where = Where::current()) const
    requires(!StructType<Element>)
  {
    return Slice<AsConst<Vec<Lane<T>>>>(detail::vectorized(handle(), width, where));
  }

  /// The same elements without bounds checks. An access outside them may do anything.
  Slice unchecked(Where where = Where::current()) const {
    return Slice(detail::unchecked(handle(), where));
  }

  /// These elements through a layout.
  template <class L>
  auto view(const L& layout, Where where = Where::current()) const {
    return View<T, 1>(*this, where).view(layout, where);
  }

  /// `for (auto x : slice)` is a device loop over snapshots.
  class Iterator : public detail::CountedLoop {
   public:
    Iterator(detail::Handle slice, Where at)
        : CountedLoop(detail::bounds_of(slice, at)), slice_(slice) {}
    detail::Snapshot<T> operator*() const {
      return detail::snapshot_of<T>(detail::element_at<Element>(slice_, counter(), where()));
    }

   private:
    detail::Handle slice_;
  };
  Iterator begin(Where where = Where::current()) const { return {handle(), where}; }
  detail::CountedLoop::End end() const { return {}; }
};

namespace detail {

template <class T>
Slice<T> array(Storage storage, u64 count, Where where, u32 width = 0) {
  return Slice<T>(new_array(storage, element_of<T>(where, width), count, where));
}

/// Without a device loop, a short array can stay in registers.
template <class Visit>
void for_each_index(u64 count, Where where, const Visit& visit) {
  constexpr u64 max_unrolled = 256;
  if (count <= max_unrolled) {
    for (u64 i = 0; i < count; ++i) visit(Index(i, where));
  } else {
    for (const U32& i : range(count, where)) visit(Index(i, where));
  }
}

}  // namespace detail

// An array of Vec has the width of its fill value, or of the kernel's vector parameters. For
// another width, make an array of scalars and call `vectorized`. Without a fill value, an array
// starts with any contents.

/// An array for each cube.
template <class T>
Slice<T> shared(u64 count, Where where = Where::current()) {
  return detail::array<T>(detail::Storage::shared, count, where);
}

/// It is filled when the cube starts.
template <class T, detail::HostNumber N>
Slice<T> shared(u64 count, N fill, Where where = Where::current()) {
  static_assert(!StructType<T>, "fill an array of structs in a loop, and call sync_cube");
  static_assert(!IntegerType<T> || !detail::HostFloat<N>, "a float cannot fill integers");
  Slice<T> array = shared<T>(count, where);
  detail::fill_shared(array.handle(), detail::Literal(fill), where);
  return array;
}

/// An array for each unit. One that is indexed by constants alone lives in registers.
template <class T>
Slice<T> local(u64 count, Where where = Where::current()) {
  return detail::array<T>(detail::Storage::local, count, where);
}

template <class T>
Slice<T> local(u64 count, std::type_identity_t<Val<T>> fill, Where where = Where::current()) {
  u32 width = 1;
  if constexpr (is_vec<T>) width = fill.width(where);
  Slice<T> array = detail::array<T>(detail::Storage::local, count, where, width);
  detail::for_each_index(count, where,
                         [&](detail::Index i) { array.ref(i) = Val<T>(fill, where); });
  return array;
}

/// A table that is compiled into the kernel.
template <class T>
Slice<const T> constant(std::span<const std::type_identity_t<T>> values,
                        Where where = Where::current()) {
  static_assert(!is_placeholder<T>, "make a table of a fixed type, and cast its elements");
  static_assert(!is_vec<T>, "make a table of scalars, and call vectorized on it");
  return Slice<const T>(
      detail::new_constant(detail::element_of<T>(where), values.data(), values.size(), where));
}

template <class T>
Slice<const T> constant(std::initializer_list<T> values, Where where = Where::current()) {
  return constant<T>(std::span(values.begin(), values.size()), where);
}

}  // namespace cubist::lang
