// Layouts, which map a view's coordinates to those of its storage.
#pragma once

#include <cubist/lang/control.hpp>
#include <cubist/lang/functions.hpp>
#include <cubist/lang/memory.hpp>
#include <cubist/trace/layouts.hpp>

#include <array>
#include <concepts>

namespace cubist::lang {

/// A position or a shape, as one device integer for each axis, outermost first.
template <std::size_t Rank, class I = u32>
using Coords = std::array<Val<I>, Rank>;

namespace detail {

template <class I>
concept CoordinateType = std::is_integral_v<I> && sizeof(I) >= 4;

// Where there is one axis, a layout may use a lone integer in place of Coords.
template <CoordinateType I>
Coords<1, I> as_coords(const Val<I>& value) {
  return {value};
}
template <CoordinateType I, std::size_t Rank>
Coords<Rank, I> as_coords(const Coords<Rank, I>& values) {
  return values;
}

template <class C>
using AsCoords = decltype(as_coords(std::declval<C>()));
template <class C>
inline constexpr std::size_t rank_of = std::tuple_size_v<AsCoords<C>>;
template <class C>
using IntegerOf = TypeIn<typename AsCoords<C>::value_type>;

template <class L>
using ShapeOf = std::remove_cvref_t<decltype(std::declval<const L&>().shape())>;
template <class L>
using TargetOf = decltype(std::declval<const L&>().map(std::declval<ShapeOf<L>>()));

template <class C>
Coordinates untyped(const C& coords) {
  Coordinates handles;
  for (const auto& value : as_coords(coords)) handles.push_back(value.handle());
  return handles;
}

template <std::size_t Rank, class Make>
auto each_axis(const Make& make) {
  return [&]<std::size_t... Axis>(std::index_sequence<Axis...>) {
    return std::array<decltype(make(0U)), Rank>{make(u32{Axis})...};
  }(std::make_index_sequence<Rank>());
}

template <class C>
C typed(const Coordinates& at, Site where = {}) {
  using I = IntegerOf<C>;
  const auto one = [&](u32 axis) { return Val<I>(coordinate(at[axis], scalar_of<I>(), where)); };
  if constexpr (AnyVal<C>) {
    return one(0);
  } else {
    return each_axis<rank_of<C>>(one);
  }
}

template <class L>
concept HasOwnBounds = requires(const L& layout) { layout.is_in_bounds(layout.shape()); };

/// For a layout or a virtual tensor.
template <class L>
Handle contains(const L& layout, const Coordinates& at, Site where) {
  if constexpr (HasOwnBounds<L>) {
    return Bool(layout.is_in_bounds(typed<ShapeOf<L>>(at, where))).handle();
  } else {
    return is_within(at, untyped(layout.shape()), where);
  }
}

/// A layout of the user's own.
template <class L>
class TypedLayout final : public AnyLayout {
 public:
  explicit TypedLayout(const L& layout)
      : AnyLayout({rank_of<ShapeOf<L>>, boxes_of(layout), sizeof(IntegerOf<TargetOf<L>>) == 8}),
        layout_(layout) {}

  Coordinates shape(Site /*where*/) const override { return untyped(layout_.shape()); }
  Coordinates map(const Coordinates& at, Site where) const override {
    return untyped(layout_.map(typed<ShapeOf<L>>(at, where)));
  }
  Handle contains(const Coordinates& at, Site where) const override {
    return detail::contains(layout_, at, where);
  }

 private:
  static Boxes boxes_of([[maybe_unused]] const L& layout) {
    if constexpr (requires { layout.keeps_boxes(); }) {
      if (!layout.keeps_boxes()) return Boxes::moved;
      if (!HasOwnBounds<L>) return Boxes::kept;
    }
    return Boxes::unknown;
  }

  L layout_;
};

/// A built-in layout names itself as `BuiltIn`. One that derives from it is the user's own.
template <class L>
LayoutPointer erased(const L& layout) {
  if constexpr (requires { requires std::is_same_v<typename L::BuiltIn, L>; }) {
    return layout.untyped();
  } else {
    return std::make_shared<TypedLayout<L>>(layout);
  }
}

// The members of a built-in layout.
template <class C, class L>
C shape_by(const L& layout) {
  return typed<C>(layout.untyped()->shape({}));
}
template <class C, class L, class P>
C map_by(const L& layout, const P& p) {
  return typed<C>(layout.untyped()->map(untyped(p), {}));
}

}  // namespace detail

/// Matches a layout, which maps the coordinates of a view to those of its storage. Its `shape()`
/// returns `Coords` or one integer, of 32 or 64 bits. Its `map(p)` takes that same type, and
/// returns the coordinates in the storage.
///
/// An optional `Bool is_in_bounds(p)` replaces the check against the shape, and must be safe to
/// call with any `p`.
///
/// An optional `bool keeps_boxes()` matters for tile copies from a view of a `TensorMap`. Return
/// true if the layout only shifts a box as a whole; unless it has `is_in_bounds`, it then gets the
/// map's own copy. Return false to refuse such copies. Without it, they go element by element.
template <class L>
concept ViewLayout = requires(const L& layout) {
  detail::as_coords(layout.shape());
  detail::as_coords(layout.map(layout.shape()));
};

/// A row-major layout without gaps, over a storage of one axis.
template <std::size_t Rank>
struct PlainLayout {
  Coords<Rank> extents;

  Coords<Rank> shape() const { return extents; }
  U32 map(const Coords<Rank>& p) const { return detail::map_by<U32>(*this, p); }

  // These are internal to Cubist.
  using BuiltIn = PlainLayout;
  detail::LayoutPointer untyped() const { return detail::plain_layout(detail::untyped(extents)); }
};

/// A layout with a stride for each axis, over a storage of one axis. With `u64` as the `Position`,
/// the storage may have 2^32 elements or more.
template <std::size_t Rank, class Position = u32>
struct StridedLayout {
  Coords<Rank> extents;
  Coords<Rank, Position> strides;

  Coords<Rank> shape() const { return extents; }
  Val<Position> map(const Coords<Rank>& p) const { return detail::map_by<Val<Position>>(*this, p); }

  // These are internal to Cubist.
  using BuiltIn = StridedLayout;
  detail::LayoutPointer untyped() const {
    return detail::strided_layout(detail::untyped(extents), detail::untyped(strides));
  }
};

/// The layout of `View::permute`: its axis `i` is axis `axes[i]` of the storage.
template <std::size_t Rank>
struct PermutedLayout {
  Coords<Rank> storage_extents;
  std::array<u32, Rank> axes;

  Coords<Rank> shape() const { return detail::shape_by<Coords<Rank>>(*this); }
  Coords<Rank> map(const Coords<Rank>& p) const { return detail::map_by<Coords<Rank>>(*this, p); }

  // These are internal to Cubist.
  using BuiltIn = PermutedLayout;
  detail::LayoutPointer untyped() const {
    return detail::permuted_layout(detail::untyped(storage_extents), axes);
  }
};

/// The layout of `View::broadcast`. It repeats the storage along its axes of extent 1, and along
/// new leading axes.
template <std::size_t Rank, std::size_t StorageRank = Rank>
struct BroadcastLayout {
  static_assert(StorageRank <= Rank, "a broadcast cannot drop an axis");
  Coords<Rank> extents;
  Coords<StorageRank> storage_extents;

  Coords<Rank> shape() const { return extents; }
  Coords<StorageRank> map(const Coords<Rank>& p) const {
    return detail::map_by<Coords<StorageRank>>(*this, p);
  }

  // These are internal to Cubist.
  using BuiltIn = BroadcastLayout;
  detail::LayoutPointer untyped() const {
    return detail::broadcast_layout(detail::untyped(extents), detail::untyped(storage_extents));
  }
};

/// The layout of `View::at`. It fixes the storage's `axis` at `index`, and keeps the other axes.
template <std::size_t StorageRank>
struct FixedLayout {
  Coords<StorageRank> storage_extents;
  u32 axis = 0;
  U32 index;

  Coords<StorageRank - 1> shape() const { return detail::shape_by<Coords<StorageRank - 1>>(*this); }
  Coords<StorageRank> map(const Coords<StorageRank - 1>& p) const {
    return detail::map_by<Coords<StorageRank>>(*this, p);
  }

  // These are internal to Cubist.
  using BuiltIn = FixedLayout;
  detail::LayoutPointer untyped() const {
    return detail::fixed_layout(detail::untyped(storage_extents), axis, index.handle());
  }
};

/// The layout of `View::slice`: a box in the storage, which it may overhang on any side. An origin
/// of 2^31 or more may stand for a negative one. From any other origin, the box is cut where 32-bit
/// coordinates end.
template <std::size_t Rank>
struct SlicedLayout {
  Coords<Rank> origin;
  Coords<Rank> extents;

  Coords<Rank> shape() const { return detail::shape_by<Coords<Rank>>(*this); }
  Coords<Rank> map(const Coords<Rank>& p) const { return detail::map_by<Coords<Rank>>(*this, p); }

  // These are internal to Cubist.
  using BuiltIn = SlicedLayout;
  detail::LayoutPointer untyped() const {
    return detail::sliced_layout(detail::untyped(origin), detail::untyped(extents));
  }
};

/// A layout that stores one tile after another, over a storage of one axis. Both the tiles and the
/// elements of each are in row-major order. A partial tile at an edge takes the room of a whole
/// one.
template <std::size_t Rank>
struct TiledLayout {
  Coords<Rank> extents;
  Coords<Rank> tile;

  Coords<Rank> shape() const { return extents; }
  U32 map(const Coords<Rank>& p) const { return detail::map_by<U32>(*this, p); }

  // These are internal to Cubist.
  using BuiltIn = TiledLayout;
  detail::LayoutPointer untyped() const {
    return detail::tiled_layout(detail::untyped(extents), detail::untyped(tile));
  }
};

/// An XOR swizzle of one axis. The `bits` bits of a position that start at bit `base` are XORed
/// with the bits `shift` places above them. `View::swizzled` picks these numbers for the patterns
/// of hardware. A partial block at the end, where a position could leave `extent`, is not swizzled.
struct SwizzledLayout {
  U32 extent;
  u32 bits = 0, base = 0, shift = 0;

  U32 shape() const { return extent; }
  U32 map(const U32& p) const { return detail::map_by<U32>(*this, p); }

  // These are internal to Cubist.
  using BuiltIn = SwizzledLayout;
  detail::LayoutPointer untyped() const {
    return detail::swizzled_layout(extent.handle(), bits, base, shift);
  }
};

/// A layout of one axis that counts the elements of its storage in row-major order, by division.
/// Prefer `View::linear`, which avoids the division where it can.
template <std::size_t Rank>
struct LinearLayout {
  Coords<Rank> storage_extents;

  U32 shape() const { return detail::shape_by<U32>(*this); }
  Coords<Rank> map(const U32& p) const { return detail::map_by<Coords<Rank>>(*this, p); }

  // These are internal to Cubist.
  using BuiltIn = LinearLayout;
  detail::LayoutPointer untyped() const {
    return detail::linear_layout(detail::untyped(storage_extents));
  }
};

/// A layout that maps by `first`, and then by `second`. A position must be in bounds for both.
template <ViewLayout First, ViewLayout Second>
struct ChainedLayout {
  static_assert(detail::rank_of<detail::TargetOf<First>> ==
                    detail::rank_of<detail::ShapeOf<Second>>,
                "the first layout must give as many coordinates as the second takes");
  First first;
  Second second;

  auto shape() const { return first.shape(); }
  auto map(const detail::ShapeOf<First>& p) const {
    return detail::map_by<detail::TargetOf<Second>>(*this, p);
  }
  Bool is_in_bounds(const detail::ShapeOf<First>& p) const {
    return Bool(untyped()->contains(detail::untyped(p), {}));
  }

  // These are internal to Cubist.
  using BuiltIn = ChainedLayout;
  detail::LayoutPointer untyped() const {
    return detail::chained_layout(detail::erased(first), detail::erased(second));
  }
};

template <class First, class Second>
ChainedLayout(First, Second) -> ChainedLayout<First, Second>;

}  // namespace cubist::lang
