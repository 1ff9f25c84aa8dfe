// Layouts, which map a view's coordinates to those of its storage, and the views that they make.
#pragma once

#include <cubist/trace/views.hpp>

namespace cubist::detail::trace {

struct LayoutTraits {
  u32 rank = 1;
  Boxes boxes = Boxes::moved;
  /// It maps to 64-bit coordinates.
  bool is_wide = false;
  /// It is a box, with a size of its own. Any other may be as large as its storage.
  bool is_box = false;
  /// It is row-major, without gaps.
  bool is_plain = false;
};

/// It holds copies of the values that it was made from.
class AnyLayout {
 public:
  explicit AnyLayout(LayoutTraits own) : traits(own) {}
  virtual ~AnyLayout() = default;

  const LayoutTraits traits;

  virtual Coordinates shape(Site where) const = 0;
  virtual Coordinates map(const Coordinates& at, Site where) const = 0;
  /// This is harmless at any coordinates.
  virtual Handle contains(const Coordinates& at, Site where) const {
    return is_within(at, shape(where), where);
  }
  /// The storage's axis that one of its own lies along, unless both count alike from the last.
  virtual std::optional<u32> storage_axis(u32 /*axis*/) const { return std::nullopt; }
};

using LayoutPointer = std::shared_ptr<const AnyLayout>;

// The layouts of <cubist/lang/layouts.hpp>. All but strides are u32.
LayoutPointer plain_layout(const Coordinates& extents);
LayoutPointer strided_layout(const Coordinates& extents, const Coordinates& strides);
LayoutPointer tiled_layout(const Coordinates& extents, const Coordinates& tile);
LayoutPointer permuted_layout(const Coordinates& storage_extents, std::span<const u32> axes);
LayoutPointer broadcast_layout(const Coordinates& extents, const Coordinates& storage_extents);
LayoutPointer fixed_layout(const Coordinates& storage_extents, u32 axis, Handle index);
LayoutPointer sliced_layout(const Coordinates& origin, const Coordinates& extents);
LayoutPointer swizzled_layout(Handle extent, u32 bits, u32 base, u32 shift);
LayoutPointer linear_layout(const Coordinates& storage_extents);
LayoutPointer chained_layout(LayoutPointer first, LayoutPointer second);

/// The storage, seen through the layout.
StoragePointer through(const StoragePointer& storage, LayoutPointer layout, Site where);

// The views that `View` makes of itself.
StoragePointer box_of(const StoragePointer& storage, const Coordinates& origin,
                      const Coordinates& size, Site where);
StoragePointer fixed_at(const StoragePointer& storage, Literal axis, Handle index, Site where);
StoragePointer permuted(const StoragePointer& storage, std::span<const u32> axes, Site where);
StoragePointer broadcast_to(const StoragePointer& storage, const Coordinates& shape, Site where);
StoragePointer linear_of(const StoragePointer& storage, Site where);
StoragePointer reshaped(const StoragePointer& storage, const Coordinates& shape, Site where);
StoragePointer swizzled(const StoragePointer& storage, u32 bytes, Scalar lane, Site where);

}  // namespace cubist::detail::trace
