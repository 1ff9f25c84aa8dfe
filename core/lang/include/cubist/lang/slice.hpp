// Memory inside a kernel.
#pragma once

#include <cubist/lang/atomic.hpp>
#include <cubist/lang/cell.hpp>
#include <cubist/lang/range.hpp>

#include <span>

namespace cubist::lang {
namespace detail {

/// An integer of any type, on the host or the device.
struct Index {
  template <class T>
  Index(const Val<T>& value, Where at = Where::current()) : handle(value.handle()), where(at) {
    static_assert(IntegerType<T> && !is_vec<T>,
                  "an index is a scalar integer; cast it, as in U32(x)");
  }

  template <HostInteger N>
  Index(N number, Where at = Where::current()) : handle(index(Literal(number), at)), where(at) {}

  Handle handle;
  Where where;
};

Bounds bounds_of(Handle slice, Where where);

}  // namespace detail

/// Elements in global, shared, local or constant memory. Indexing is checked: a read outside gives
/// 0, and a write outside does nothing.
template <class T>
class Slice : detail::Reference {
  using Element = std::remove_const_t<T>;
  using Snapshot = std::conditional_t<std::is_const_v<T>, const Val<Element>, Val<Element>>;
  template <class U>
  using AsConst = std::conditional_t<std::is_const_v<T>, const U, U>;

 public:
  using Reference::handle;
  explicit Slice(detail::Handle slice) : Reference(slice) {}

  Slice(const Slice& other, Where where = Where::current()) : Reference(other, where) {}

  template <class Mutable>
    requires std::is_same_v<const Mutable, T> && (!std::is_const_v<Mutable>)
  Slice(const Slice<Mutable>& other, Where where = Where::current())
      : Reference(detail::refer(other.handle(), where)) {}

  Slice& operator=(Slice other) {
    detail::rebind(handle(), other.handle());
    return *this;
  }

  /// A snapshot of the element. Assigning to it stores, until it is given a name.
  Snapshot operator[](detail::Index index) const {
    return Snapshot(detail::element(handle(), index.handle, index.where));
  }

  Atomic<Element> atomic(detail::Index index) const {
    static_assert(!std::is_const_v<T>,
                  "cannot store through a Slice<const T>; declare the parameter as Slice<T>");
    return {handle(), index.handle, index.where};
  }

  /// A launch in which this would overflow is refused.
  U32 len(Where where = Where::current()) const {
    return U32(detail::length(handle(), detail::Scalar::u32, where));
  }
  U64 len64(Where where = Where::current()) const {
    return U64(detail::length(handle(), detail::Scalar::u64, where));
  }

  /// The lanes of each element.
  u32 width(Where where = Where::current()) const { return detail::slice_width(handle(), where); }

  /// Up to `count` elements from `offset` on: as many as there are.
  Slice slice(detail::Index offset, detail::Index count) const {
    return Slice(detail::subslice(handle(), offset.handle, count.handle, count.where));
  }

  /// The same memory as vectors of `width` lanes. Scalars that fill no whole vector are left out.
  Slice<AsConst<Vec<Lane<T>>>> vectorized(u32 width, Where where = Where::current()) const {
    return Slice<AsConst<Vec<Lane<T>>>>(detail::vectorized(handle(), width, where));
  }

  /// The same elements without bounds checks. An access outside them may do anything.
  Slice unchecked(Where where = Where::current()) const {
    return Slice(detail::unchecked(handle(), where));
  }

  /// `for (auto x : slice)` is a device loop over snapshots.
  class Iterator : public detail::CountedLoop {
   public:
    Iterator(detail::Handle slice, Where at)
        : CountedLoop(detail::bounds_of(slice, at)), slice_(slice) {}
    Snapshot operator*() const { return Snapshot(detail::element(slice_, counter(), where())); }

   private:
    detail::Handle slice_;
  };
  Iterator begin(Where where = Where::current()) const { return {handle(), where}; }
  detail::CountedLoop::End end() const { return {}; }
};

namespace detail {

template <class T>
Slice<T> array(Storage storage, u64 count, Where where) {
  const u32 width = is_vec<T> ? default_width(where) : 1;
  const u64 scalars = count > UINT32_MAX ? count : count * width;
  return Slice<T>(vectorized(new_array(storage, scalar_of<T>(), scalars, where), width, where));
}

}  // namespace detail

// An array of Vec has the width of the kernel's vector parameters. For another width, make an
// array of scalars and call `vectorized`. Without a fill value, an array starts with any contents.

/// An array for each cube.
template <class T>
Slice<T> shared(u64 count, Where where = Where::current()) {
  return detail::array<T>(detail::Storage::shared, count, where);
}

/// It is filled when the cube starts.
template <class T, detail::HostNumber N>
Slice<T> shared(u64 count, N fill, Where where = Where::current()) {
  static_assert(FloatType<T> || !std::is_floating_point_v<N>, "a float cannot fill integers");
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
Slice<T> local(u64 count, detail::Right<T> fill) {
  Slice<T> array = local<T>(count, fill.where);
  detail::fill_local(array.handle(), fill.handle, fill.where);
  return array;
}

/// A table that is compiled into the kernel.
template <class T>
Slice<const T> constant(std::span<const std::type_identity_t<T>> values,
                        Where where = Where::current()) {
  static_assert(!is_vec<T>, "make a table of scalars, and call vectorized on it");
  return Slice<const T>(
      detail::new_constant(detail::scalar_of<T>(), values.data(), values.size(), where));
}

template <class T>
Slice<const T> constant(std::initializer_list<T> values, Where where = Where::current()) {
  return constant<T>(std::span(values.begin(), values.size()), where);
}

}  // namespace cubist::lang
