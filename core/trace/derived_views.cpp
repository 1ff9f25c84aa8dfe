// Views that are made from another: through a layout, or in another type.
#include <cubist/trace/layouts.hpp>

#include "trace/views.hpp"

#include <fmt/format.h>

#include <bit>

namespace cubist::detail::trace {
namespace {

/// The bytes that a swizzle keeps together.
constexpr u32 swizzle_grain = 16;

class LayoutStorage final : public MappedStorage {
 public:
  LayoutStorage(const StoragePointer& storage, LayoutPointer layout, Site where)
      : MappedStorage(storage, layout->traits.rank, Reach::anywhere,
                      storage->traits.is_huge && !layout->traits.is_box),
        layout_(std::move(layout)) {
    if (!layout_->traits.is_wide) require_narrow(*inner, where);
    examine_map(where);
  }

  Handle extent(u32 axis, Scalar type, Site where) const override {
    return extent_as(layout_->shape(where)[axis], type, where);
  }

  StoragePointer linear(Site where) const override {
    if (!layout_->traits.is_plain) return nullptr;
    return prefix_storage(inner, element_count(*this, Scalar::u32, where));
  }

 private:
  Coordinates map(const Coordinates& at, Site where) const override {
    return layout_->map(at, where);
  }
  Handle contains(const Coordinates& at, Site where) const override {
    return layout_->contains(at, where);
  }
  Boxes boxes() const override { return layout_->traits.boxes; }
  u32 storage_axis(u32 axis) const override {
    return layout_->storage_axis(axis).value_or(MappedStorage::storage_axis(axis));
  }

  LayoutPointer layout_;
};

class ConvertedStorage final : public ViewStorage {
 public:
  ConvertedStorage(StoragePointer storage, Scalar stored, Scalar type)
      : ViewStorage(storage->traits), inner_(std::move(storage)), stored_(stored), type_(type) {}

  Handle extent(u32 axis, Scalar type, Site where) const override {
    return inner_->extent(axis, type, where);
  }
  Handle accepts(const Coordinates& at, Site where) const override {
    return inner_->accepts(at, where);
  }
  Handle read(const Coordinates& at, Guard guard, Site where) const override {
    return cast(inner_->read(at, guard, where), type_, where);
  }
  void write(const Coordinates& at, Handle value, Guard guard, Site where) const override {
    inner_->write(at, cast(sized(*this, value, where), stored_, where), guard, where);
  }

 private:
  StoragePointer inner_;
  Scalar stored_, type_;
};

Coordinates shape_of(const ViewStorage& storage, Site where) {
  Coordinates shape;
  for (u32 axis = 0; axis < storage.traits.rank; ++axis)
    shape.push_back(storage.extent(axis, Scalar::u32, where));
  return shape;
}

}  // namespace

StoragePointer through(const StoragePointer& storage, LayoutPointer layout, Site where) {
  return std::make_shared<LayoutStorage>(storage, std::move(layout), where);
}

StoragePointer converted_storage(StoragePointer storage, Scalar stored, Scalar type) {
  if (stored == type) return storage;
  return std::make_shared<ConvertedStorage>(std::move(storage), stored, type);
}

StoragePointer box_of(const StoragePointer& storage, const Coordinates& origin,
                      const Coordinates& size, Site where) {
  const Coordinates first = displacements(origin, *storage, where);
  Coordinates sides;
  for (const Handle side : size) sides.push_back(clamped_extent(side, where));
  return through(storage, sliced_layout(first, sides), where);
}

StoragePointer fixed_at(const StoragePointer& storage, Literal axis, Handle index, Site where) {
  const Handle fixed = coordinate(index, Scalar::u32, where);
  const Coordinates shape = shape_of(*storage, where);
  return through(
      storage, fixed_layout(shape, checked_axis(axis, storage->traits.rank, where), fixed), where);
}

StoragePointer permuted(const StoragePointer& storage, std::span<const u32> axes, Site where) {
  return through(storage, permuted_layout(shape_of(*storage, where), axes), where);
}

StoragePointer broadcast_to(const StoragePointer& storage, const Coordinates& shape, Site where) {
  return through(storage, broadcast_layout(shape, shape_of(*storage, where)), where);
}

StoragePointer linear_of(const StoragePointer& storage, Site where) {
  if (storage->traits.rank == 1) return storage;
  if (StoragePointer known = storage->linear(where)) return known;
  element_count(*storage, Scalar::u32, where);  // refuses a view that 32 bits do not count
  return through(storage, linear_layout(shape_of(*storage, where)), where);
}

StoragePointer reshaped(const StoragePointer& storage, const Coordinates& shape, Site where) {
  const StoragePointer elements = linear_of(storage, where);
  return through(elements, plain_layout(shape), where);
}

StoragePointer swizzled(const StoragePointer& storage, u32 bytes, Scalar lane, Site where) {
  const Tracer& tracer = Tracer::at(where);
  const u32 element_bytes = size_of(lane) * storage->traits.width;
  if (bytes != 32 && bytes != 64 && bytes != 128) {
    tracer.refuse(fmt::format(
        "swizzled({}): hardware swizzles 32, 64 or 128 bytes; for others use a SwizzledLayout",
        bytes));
  }
  if (element_bytes > swizzle_grain) {
    tracer.refuse(
        fmt::format("swizzled({}) moves {} bytes at a time, and an element has {}; use narrower "
                    "vectors",
                    bytes, swizzle_grain, element_bytes));
  }
  const auto log2 = [](u32 power) { return static_cast<u32>(std::countr_zero(power)); };
  const LayoutPointer swizzle =
      swizzled_layout(element_count(*storage, Scalar::u32, where), log2(bytes / swizzle_grain),
                      log2(swizzle_grain / element_bytes), 3);
  const Coordinates shape = shape_of(*storage, where);
  return reshaped(through(linear_of(storage, where), swizzle, where), shape, where);
}

}  // namespace cubist::detail::trace
