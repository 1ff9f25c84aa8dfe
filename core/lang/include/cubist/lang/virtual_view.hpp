// Views whose reads and writes run the user's code.
#pragma once

#include <cubist/lang/view.hpp>

namespace cubist::lang {
namespace detail {

template <class V, class T>
concept Readable = requires(const V& tensor) { tensor.read(tensor.shape()); };

template <class V, class T>
concept Writable = requires(const V& tensor, Val<T> value) { tensor.write(tensor.shape(), value); };

}  // namespace detail

/// Matches a struct that `virtual_view` can turn into a view of `T`. Its members are `const`.
///
/// It has `shape()`, and optionally `is_in_bounds(p)`, as a `ViewLayout` does. For a `const T` it
/// has `Val<T> read(p)`. Otherwise it has `write(p, value)`, and may have `read` too. If `T` is a
/// `Vec`, it also has `u32 width()`, which returns the number of lanes.
template <class V, class T>
concept VirtualTensor =
    requires(const V& tensor) { detail::as_coords(tensor.shape()); } &&
    (std::is_const_v<T> ? detail::Readable<V, T> : detail::Writable<V, std::remove_const_t<T>>) &&
    (!is_vec<std::remove_const_t<T>> || requires(const V& tensor) { u32{tensor.width()}; });

namespace detail {

template <class V, class T>
class VirtualStorage final : public ComputedStorage {
 public:
  VirtualStorage(const V& tensor, bool is_huge, Where where)
      : ComputedStorage(rank_of<ShapeOf<V>>, width_of(tensor), is_huge, where), tensor_(tensor) {}

  Handle extent(u32 axis, Scalar type, Site where) const override {
    return extent_as(untyped(tensor_.shape())[axis], type, where);
  }
  Handle accepts(const Coordinates& at, Site where) const override {
    return contains(tensor_, at, where);
  }

 private:
  static u32 width_of([[maybe_unused]] const V& tensor) {
    if constexpr (is_vec<T>) {
      return tensor.width();
    } else {
      return 1;
    }
  }

  Handle compute(const Coordinates& at, Site where) const override {
    if constexpr (Readable<V, T>) {
      return Operand<T>(tensor_.read(typed<ShapeOf<V>>(at, where)), where.in_cpp()).handle;
    } else {
      return ComputedStorage::compute(at, where);
    }
  }

  void consume(const Coordinates& at, Handle value, Site where) const override {
    if constexpr (Writable<V, T>) {
      tensor_.write(typed<ShapeOf<V>>(at, where), Val<T>(value));
    } else {
      ComputedStorage::consume(at, value, where);
    }
  }

  V tensor_;
};

template <class T, class V>
View<T, rank_of<ShapeOf<V>>> view_of_virtual(const V& tensor, bool is_huge, Where where) {
  return {std::make_shared<VirtualStorage<V, std::remove_const_t<T>>>(tensor, is_huge, where),
          where};
}

/// Calls `function(value, p)`, or `function(value)`.
template <class Function, class Value, class P>
auto call_at(const Function& function, const Value& value, const P& p) {
  if constexpr (std::is_invocable_v<Function, Value, P>) {
    return function(value, p);
  } else {
    return function(value);
  }
}

template <class T, std::size_t Rank>
struct SameBounds {
  View<T, Rank> view;
  Where where;

  u32 width() const { return view.width(where); }
  Coords<Rank> shape() const { return view.shape(where); }
  Bool is_in_bounds(const Coords<Rank>& p) const { return view.is_in_bounds({p, where}); }
};

template <class T, std::size_t Rank, class Function>
struct MappedReads : SameBounds<T, Rank> {
  Function function;

  auto read(const Coords<Rank>& p) const {
    return call_at(function, this->view.read_unchecked({p, this->where}), p);
  }
};

template <class From, class T, std::size_t Rank, class Function>
struct MappedWrites : SameBounds<T, Rank> {
  Function function;

  void write(const Coords<Rank>& p, const Val<From>& value) const {
    this->view.write_unchecked({p, this->where}, call_at(function, value, p));
  }
};

}  // namespace detail

/// Returns a view whose accesses call the `read` and `write` of a copy of `tensor`; see
/// `VirtualTensor`. They are called only in bounds, unless the access is unchecked.
template <class T, class V>
auto virtual_view(const V& tensor, Where where = Where::current()) {
  static_assert(VirtualTensor<V, T>,
                "a virtual tensor has const members: shape(); read(p) for a const T, or else "
                "write(p, value); and width() for a Vec");
  return detail::view_of_virtual<T>(tensor, false, where);
}

/// Returns a read-only view with a fused prologue: reading the element `x` at `p` gives
/// `function(x)`, or `function(x, p)`. The function is traced at each access, so it must capture by
/// value whatever the view outlives.
template <class T, std::size_t Rank, class Function>
auto map_reads(const View<const T, Rank>& view, Function function, Where where = Where::current()) {
  const detail::MappedReads<const T, Rank, Function> tensor{{view, where}, function};
  using Result = detail::TypeIn<decltype(tensor.read(tensor.shape()))>;
  detail::require_narrow(*view.target(where), where);
  return detail::view_of_virtual<const Result>(tensor, view.target(where)->traits.is_huge, where);
}

/// Returns a write-only view with a fused epilogue: writing `x` at `p` stores `function(x)`, or
/// `function(x, p)`. `From` is the type of `x`, and is `T` by default. As in `map_reads`, the
/// function must capture by value whatever the view outlives.
template <class From = void, class T, std::size_t Rank, class Function>
auto map_writes(const View<T, Rank>& view, Function function, Where where = Where::current()) {
  using Taken = std::conditional_t<std::is_void_v<From>, T, From>;
  const detail::MappedWrites<Taken, T, Rank, Function> tensor{{view, where}, function};
  detail::require_narrow(*view.target(where), where);
  return detail::view_of_virtual<Taken>(tensor, view.target(where)->traits.is_huge, where);
}

}  // namespace cubist::lang
