// Views: storage seen through a layout.
#pragma once

#include <cubist/lang/layouts.hpp>
#include <cubist/lang/slice.hpp>

namespace cubist::lang {

template <class T>
class Tile;
class Barrier;

namespace detail {

const BarrierData* data_of(const Barrier& barrier);

template <class Axes>
struct IndexPerAxis;

template <std::size_t... Axis>
struct IndexPerAxis<std::index_sequence<Axis...>> {
  static constexpr std::size_t rank = sizeof...(Axis);

  IndexPerAxis(std::conditional_t<Axis == 0, Index, Index>... indices)
      : handles{indices.handle...}, where(std::array{indices.where...}[0]) {}

  template <class I>
  IndexPerAxis(const Coords<rank, I>& coords, Where at = Where::current())
      : handles(untyped(coords)), where(at) {}

  template <class I>
    requires(rank == 1 && (AnyVal<I> || HostInteger<I>))
  IndexPerAxis(const I& index, Where at = Where::current())
      : handles{Index(index, at).handle}, where(at) {}

  Coordinates handles;
  Where where;
};

/// Coords, or integers of any types in braces, which one axis does not need.
template <std::size_t Rank>
using Indices = IndexPerAxis<std::make_index_sequence<Rank>>;

/// A host integer of any type, which braces do not narrow.
struct Number : Literal {
  template <HostInteger N>
  Number(N number, Where at = Where::current()) : Literal(number), where(at) {}
  Where where;
};

template <std::size_t Rank>
Coordinates extents_of(const Index (&sizes)[Rank]) {
  Coordinates extents;
  for (const Index& size : sizes) extents.push_back(clamped_extent(size.handle, size.where));
  return extents;
}

/// For adding to the storage's coordinates, so it may be negative.
template <std::size_t... Axis>
Coords<sizeof...(Axis)> origin_of(const IndexPerAxis<std::index_sequence<Axis...>>& first,
                                  const ViewStorage& storage) {
  return {U32(displacement(first.handles[Axis], storage, Axis, first.where))...};
}

/// What a View or a Tensor names, which is fixed while tracing.
template <class Target>
class Named {
 public:
  Named(std::shared_ptr<const Target> target, Where where)
      : name_(where), target_(std::move(target)) {}
  Named(const Named& other, Where where = Where::current())
      : name_(other.name_, where), target_(other.target_) {}
  Named& operator=(const Named& other) = default;

  const std::shared_ptr<const Target>& target(Where where) const {
    name_.require_alive(where);
    return target_;
  }

 private:
  Name name_;
  std::shared_ptr<const Target> target_;
};

/// As a base, View<const T> lets a template that takes one deduce T from a View<T>.
template <class T, std::size_t Rank>
using ViewBase = std::conditional_t<std::is_const_v<T>, Named<ViewStorage>, View<const T, Rank>>;

}  // namespace detail

/// An array of `Rank` axes: some storage, and a layout that maps coordinates to positions in it.
/// Neither is part of the type, so one function can take any view, and tracing leaves just the
/// index arithmetic of the one that it was given. As a kernel parameter it takes a `TensorBuffer`
/// of this rank. Copies of a view name the same memory.
///
/// Coordinates `p` are integers of any types in braces, as in `view[{row, column}]`, or a `Coords`.
template <class T, std::size_t Rank>
class View : public detail::ViewBase<T, Rank> {
  using Base = detail::ViewBase<T, Rank>;
  using Element = std::remove_const_t<T>;
  using At = detail::Indices<Rank>;
  using Snapshot = detail::Snapshot<T>;

  static_assert(Rank > 0, "a view has an axis or more; for a tensor of rank 0, call linear()");
  static_assert(!StructType<Element>, "a view holds scalars or vectors; index structs in a Slice");

 public:
  using Base::target;
  View(detail::StoragePointer storage, Where where) : Base(std::move(storage), where) {}
  View(const View& other, Where where = Where::current()) : Base(other, where) {}
  /// A slice converts to a view of one axis.
  View(const Slice<T>& slice, Where where = Where::current())
    requires(Rank == 1)
      : Base(detail::slice_storage(slice.handle(), where), where) {}

  View& operator=(View other) {
    detail::Named<detail::ViewStorage>::operator=({other, Where()});
    return *this;
  }

  static constexpr u32 rank() { return Rank; }
  /// Returns the number of lanes in each element, which is 1 for scalars.
  u32 width(Where where = Where::current()) const { return target(where)->traits.width; }

  /// Returns the extents of all the axes. A launch is refused if a tensor's extent does not fit 32
  /// bits; use `shape64` then.
  Coords<Rank> shape(Where where = Where::current()) const { return extents<u32>(where); }
  Coords<Rank, u64> shape64(Where where = Where::current()) const { return extents<u64>(where); }
  /// Returns the extent of one axis, which a host number names.
  U32 shape(detail::Number axis) const { return extent<u32>(axis, axis.where); }
  U64 shape64(detail::Number axis) const { return extent<u64>(axis, axis.where); }
  /// Returns the number of elements. A launch is refused if a tensor has too many for 32 bits; use
  /// `len64` then. If extents that the kernel computes multiply to more than the result's type
  /// holds, it is that type's largest value.
  U32 len(Where where = Where::current()) const {
    return U32(detail::element_count(*target(where), detail::Scalar::u32, where));
  }
  U64 len64(Where where = Where::current()) const {
    return U64(detail::element_count(*target(where), detail::Scalar::u64, where));
  }

  /// Returns whether `p` is inside both this view and the storage under it.
  Bool is_in_bounds(const At& p) const {
    return Bool(target(p.where)->accepts(p.handles, p.where));
  }

  /// Reads an element. Out of bounds it gives 0, unless the launch or the slice is unchecked.
  Val<Element> read(const At& p) const { return load(p, target(p.where)->usual_guard()); }
  /// Writes an element. Out of bounds it does nothing, unless the launch or the slice is unchecked.
  void write(const At& p, detail::Operand<Element> value) const {
    store(p, value, target(p.where)->usual_guard());
  }

  /// Reads without a check: the layout maps `p` wherever it is. Outside the storage, that is
  /// undefined.
  Val<Element> read_unchecked(const At& p) const { return load(p, {}); }
  /// Writes without a check, as `read_unchecked` reads.
  void write_unchecked(const At& p, detail::Operand<Element> value) const { store(p, value, {}); }

  /// Reads an element, or 0 out of bounds, even in an unchecked launch. Use it where accesses are
  /// meant to miss, as at a ragged edge.
  Val<Element> read_checked(const At& p) const { return load(p, detail::explicit_guard); }
  /// Reads as `read_checked` does, but gives `otherwise` out of bounds.
  Val<Element> read_masked(const At& p, detail::Operand<Element> otherwise) const {
    return Val<Element>(
        detail::read_masked(*target(p.where), p.handles, otherwise.handle, p.where));
  }
  /// Writes an element, and does nothing out of bounds, even in an unchecked launch.
  void write_checked(const At& p, detail::Operand<Element> value) const {
    store(p, value, detail::explicit_guard);
  }

  /// Reads or stores an element as `slice[i]` does, with the checks of `read`. On a writable
  /// virtual view it is refused; use `read` and `write`.
  Snapshot operator[](const At& p) const {
    if constexpr (std::is_const_v<T>) {
      return read(p);
    } else {
      return detail::snapshot_of<T>(reference(p));
    }
  }
  /// Returns a reference to an element. The view must be of memory, and not virtual.
  Ref<T> ref(const At& p) const { return Ref<T>(reference(p)); }
  /// Returns an `Atomic` for an element. The view must be of memory, and not virtual.
  auto atomic(const At& p) const { return ref(p).atomic(); }

  /// Returns the memory under the box of `size` that starts at `p`, from its first element through
  /// its last, including any gaps. The box is cut at the view's edges, and is empty if `p` is out
  /// of bounds.
  Slice<const Element> as_linear_slice(const At& p, const At& size) const {
    return Slice<const Element>(
        detail::linear_slice_of(*target(p.where), p.handles, size.handles, p.where));
  }
  /// Returns the memory of `as_linear_slice` as a writable slice.
  Slice<Element> as_linear_slice_mut(const At& p, const At& size) const {
    require_writable();
    return Slice<Element>(as_linear_slice(p, size).handle());
  }

  /// Starts to fill `tile` from the box at `p`, as `TensorMap::load` does. Elements outside this
  /// view get the fill value. It uses a tensor map's own copy if the view is of one and the result
  /// is the same; otherwise the calling unit copies the elements one by one.
  void tensor_map_load(const Barrier& barrier, const Tile<Element>& tile, const At& p) const {
    detail::copy_tile(*target(p.where), p.handles, tile.data(), detail::data_of(barrier), p.where);
  }
  /// Starts to write `tile` to the box at `p`, as `TensorMap::store` does. Elements outside this
  /// view are skipped. It picks its way of copying as `tensor_map_load` does.
  void tensor_map_store(const Tile<Element>& tile, const At& p) const {
    require_writable();
    detail::copy_tile(*target(p.where), p.handles, tile.data(), nullptr, p.where);
  }

  /// Returns a new view that uses this one as its storage; see `ViewLayout`. The layout is copied,
  /// so later changes to its values have no effect.
  template <class L>
  auto view(const L& layout, Where where = Where::current()) const {
    static_assert(ViewLayout<L>,
                  "a layout has `Coords<N> shape() const` and `map(Coords<N>) const`, which gives "
                  "Coords or one integer");
    static_assert(detail::rank_of<detail::TargetOf<L>> == Rank,
                  "a layout's map must give a coordinate for each axis of the storage");
    return View<T, detail::rank_of<detail::ShapeOf<L>>>(
        detail::through(target(where), detail::erased(layout), where), where);
  }

  /// Returns the box of `size` that starts at `origin`. It may overhang this view on any side, and
  /// is out of bounds there.
  View slice(const At& origin, const At& size) const {
    const Where where = origin.where;
    return {detail::box_of(target(where), origin.handles, size.handles, where), where};
  }

  /// Fixes one axis at `index`, and returns a view of the other axes. `at(0, i)` is matrix `i` of a
  /// batch.
  auto at(detail::Number axis, detail::Index index) const {
    static_assert(Rank > 1, "at(axis, index) leaves no axis of this view; write view[index]");
    const Where where = index.where;
    return View<T, Rank - 1>(detail::fixed_at(target(where), axis, index.handle, where), where);
  }

  /// Reorders the axes: axis `i` of the result is axis `axes[i]` of this view.
  View permute(const std::array<u32, Rank>& axes, Where where = Where::current()) const {
    return {detail::permuted(target(where), axes, where), where};
  }

  /// Returns a view of the shape `to`, which repeats this one along its axes of extent 1, and along
  /// new leading axes.
  template <std::size_t To>
  View<T, To> broadcast(const Coords<To>& to, Where where = Where::current()) const {
    return broadcast_to<To>(detail::untyped(to), where);
  }
  template <std::size_t To>
  View<T, To> broadcast(const detail::Index (&to)[To]) const {
    return broadcast_to<To>(detail::extents_of(to), to[0].where);
  }

  /// Returns the elements in row-major order as a view of one axis, by the cheapest arithmetic that
  /// the layout allows.
  View<T, 1> linear(Where where = Where::current()) const {
    return {detail::linear_of(target(where), where), where};
  }

  /// Returns the same elements, in row-major order, with the shape `to`. Positions past this view's
  /// last element are out of bounds.
  template <std::size_t To>
  View<T, To> reshape(const Coords<To>& to, Where where = Where::current()) const {
    return {detail::reshaped(target(where), detail::untyped(to), where), where};
  }
  template <std::size_t To>
  View<T, To> reshape(const detail::Index (&to)[To]) const {
    const Where where = to[0].where;
    return {detail::reshaped(target(where), detail::extents_of(to), where), where};
  }

  /// Returns a view of the same shape with the XOR swizzle of TMA, which avoids bank conflicts.
  /// `bytes` is 32, 64 or 128. Counted from the first element, the index of each 16-byte chunk
  /// within a run of `bytes` is XORed with the low bits of the index of its 128-byte line.
  View swizzled(u32 bytes, Where where = Where::current()) const {
    return {detail::swizzled(target(where), bytes, element_type<Element>(where), where), where};
  }

 private:
  static void require_writable() {
    static_assert(!std::is_const_v<T>,
                  "cannot store through a View<const T>; declare it as View<T>, of a Tensor<T> or "
                  "a Slice<T>");
  }

  template <std::size_t To>
  View<T, To> broadcast_to(const detail::Coordinates& to, Where where) const {
    static_assert(Rank <= To, "a broadcast cannot drop an axis");
    return {detail::broadcast_to(target(where), to, where), where};
  }

  template <class I>
  Val<I> extent(detail::Literal axis, Where where) const {
    return Val<I>(target(where)->extent(detail::checked_axis(axis, Rank, where),
                                        detail::scalar_of<I>(), where));
  }
  template <class I>
  Coords<Rank, I> extents(Where where) const {
    return detail::each_axis<Rank>(
        [&](u32 axis) { return extent<I>(detail::Literal(axis), where); });
  }

  Val<Element> load(const At& p, detail::Guard guard) const {
    return Val<Element>(target(p.where)->read(p.handles, guard, p.where));
  }
  void store(const At& p, const detail::Operand<Element>& value, detail::Guard guard) const {
    require_writable();
    target(p.where)->write(p.handles, value.handle, guard, p.where);
  }
  detail::Handle reference(const At& p) const {
    const detail::ViewStorage& storage = *target(p.where);
    return storage.reference(p.handles, storage.usual_guard(), p.where);
  }
};

namespace detail {

/// `make(count)` gives the array.
template <std::size_t Rank, class Make>
auto shaped_array(const Number (&shape)[Rank], const Make& make) {
  const Where where = shape[0].where;
  const std::vector<Literal> extents(shape, shape + Rank);
  const auto array = make(array_length(extents, where));
  const auto extent = [&](u32 axis) { return U32(shape[axis].bits, where); };
  return array.view(PlainLayout<Rank>{each_axis<Rank>(extent)}, where);
}

}  // namespace detail

/// Declares a row-major array in shared memory, one for each cube, as in `shared<f32>({32, 32})`.
/// The shape is host numbers, and the contents start undefined.
template <class T, std::size_t Rank>
View<T, Rank> shared(const detail::Number (&shape)[Rank]) {
  return detail::shaped_array(shape, [&](u64 count) { return shared<T>(count, shape[0].where); });
}

/// Declares a row-major shared array that holds `fill` when the cube starts.
template <class T, std::size_t Rank, detail::HostNumber N>
View<T, Rank> shared(const detail::Number (&shape)[Rank], N fill) {
  return detail::shaped_array(shape,
                              [&](u64 count) { return shared<T>(count, fill, shape[0].where); });
}

/// Declares a row-major array that is private to each unit, as in `local<f32>({4, 4})`. The shape
/// is host numbers, and the contents start undefined.
template <class T, std::size_t Rank>
View<T, Rank> local(const detail::Number (&shape)[Rank]) {
  return detail::shaped_array(shape, [&](u64 count) { return local<T>(count, shape[0].where); });
}

/// Declares a row-major private array with `fill` in every element.
template <class T, std::size_t Rank>
View<T, Rank> local(const detail::Number (&shape)[Rank], std::type_identity_t<Val<T>> fill) {
  return detail::shaped_array(shape,
                              [&](u64 count) { return local<T>(count, fill, shape[0].where); });
}

}  // namespace cubist::lang
