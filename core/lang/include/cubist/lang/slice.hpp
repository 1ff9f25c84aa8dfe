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

/// As a base, Slice<const T> lets a template that takes one deduce T from a Slice<T>.
template <class T>
using SliceBase = std::conditional_t<std::is_const_v<T>, Reference, Slice<const T>>;

template <class T>
auto element_at(Handle slice, Handle index, Site where) {
  if constexpr (StructType<T>) {
    return struct_reference(layout_of<T>(), reference(slice, index, where));
  } else {
    return reference(slice, index, where);
  }
}

}  // namespace detail

/// A run of elements in global, shared, local or constant memory, which takes the place of a
/// pointer and a length. As a kernel parameter it takes a `Buffer<T>`; write `Slice<const T>` for
/// memory that is only read. Copies of a slice name the same memory.
///
/// Indexing is bounds-checked: a read outside the slice gives 0, and a write there does nothing.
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

  /// Makes this slice name other memory. That is refused inside a device branch or loop that began
  /// after the slice was declared.
  Slice& operator=(Slice other) {
    detail::rebind(handle(), other.handle());
    return *this;
  }

  /// Reads an element, or stores one in `slice[i] = x`. The index may be any host or device
  /// integer. The result is a snapshot, so `auto x = slice[i]` is a plain copy.
  detail::Snapshot<T> operator[](detail::Index index) const {
    return detail::snapshot_of<T>(detail::element_at<Element>(handle(), index.handle, index.where));
  }

  /// Returns a reference to an element, which you can keep or pass to a helper that changes it.
  Ref<T> ref(detail::Index index) const {
    return Ref<T>(detail::element_at<Element>(handle(), index.handle, index.where));
  }

  /// Returns an `Atomic` for an element, as in `slice.atomic(i).fetch_add(1)`.
  auto atomic(detail::Index index) const { return ref(index).atomic(); }

  /// Returns the number of elements. A launch is refused if that does not fit 32 bits.
  U32 len(Where where = Where::current()) const {
    return U32(detail::length(handle(), detail::Scalar::u32, where));
  }
  /// Returns the number of elements in 64 bits.
  U64 len64(Where where = Where::current()) const {
    return U64(detail::length(handle(), detail::Scalar::u64, where));
  }

  /// Returns the length as a host number, if it is known while tracing. It is known for a shared,
  /// local or constant array, and for a part of one whose offset and count are host numbers.
  std::optional<u64> static_len(Where where = Where::current()) const {
    return detail::static_length(handle(), where);
  }

  /// Returns the number of lanes in each element, which is 1 for scalars.
  u32 width(Where where = Where::current()) const { return detail::slice_width(handle(), where); }

  /// Returns `count` elements from `offset` on, or fewer if this slice ends first. The result is
  /// checked against its own length.
  Slice slice(detail::Index offset, detail::Index count) const {
    return Slice(detail::subslice(handle(), offset.handle, count.handle, count.where));
  }

  /// Returns the same memory as vectors of `width` lanes. A length that is known while tracing must
  /// be a multiple of the width; otherwise, scalars that fill no whole vector are left out.
  Slice<AsConst<Vec<Lane<T>>>> vectorized(u32 width, Where where = Where::current()) const
    requires(!StructType<Element>)
  {
    return Slice<AsConst<Vec<Lane<T>>>>(detail::vectorized(handle(), width, where));
  }

  /// Returns the same elements without bounds checks. An access outside them is undefined.
  Slice unchecked(Where where = Where::current()) const {
    return Slice(detail::unchecked(handle(), where));
  }

  /// Returns a `View` of these elements through a layout, such as `PlainLayout`.
  template <class L>
  auto view(const L& layout, Where where = Where::current()) const {
    return View<T, 1>(*this, where).view(layout, where);
  }

  /// Makes `for (auto x : slice)` a device loop, in which `x` is a copy of each element in turn.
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

/// Declares an array of `count` elements in shared memory, one for each cube. Its contents start
/// undefined.
///
/// An array of `Vec` has the width of the kernel's vector parameters. For another width, declare an
/// array of scalars and call `vectorized`.
template <class T>
Slice<T> shared(u64 count, Where where = Where::current()) {
  return detail::array<T>(detail::Storage::shared, count, where);
}

/// Declares a shared array that holds `fill` when the cube starts, so no barrier is needed before
/// its first use. Declare it outside device loops.
template <class T, detail::HostNumber N>
Slice<T> shared(u64 count, N fill, Where where = Where::current()) {
  static_assert(!StructType<T>, "fill an array of structs in a loop, and call sync_cube");
  static_assert(!IntegerType<T> || !detail::HostFloat<N>, "a float cannot fill integers");
  Slice<T> array = shared<T>(count, where);
  detail::fill_shared(array.handle(), detail::Literal(fill), where);
  return array;
}

/// Declares an array that is private to each unit. Its contents start undefined. It lives in
/// registers if every index is a constant. An array of `Vec` gets its width as in `shared`.
template <class T>
Slice<T> local(u64 count, Where where = Where::current()) {
  return detail::array<T>(detail::Storage::local, count, where);
}

/// Declares a private array with `fill` in every element. An array of `Vec` has the width of
/// `fill`.
template <class T>
Slice<T> local(u64 count, std::type_identity_t<Val<T>> fill, Where where = Where::current()) {
  u32 width = 1;
  if constexpr (is_vec<T>) width = fill.width(where);
  Slice<T> array = detail::array<T>(detail::Storage::local, count, where, width);
  detail::for_each_index(count, where,
                         [&](detail::Index i) { array.ref(i) = Val<T>(fill, where); });
  return array;
}

/// Returns a read-only table that is compiled into the kernel, as in `constant<u32>({1, 2, 3})`.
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
