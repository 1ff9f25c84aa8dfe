// What the storages of views share.
#pragma once

#include "trace/tracer.hpp"

namespace cubist::detail::trace {

/// What a tile covers on one axis.
struct BoxSide {
  u32 size = 1;
  /// The tile's rows from one coordinate to the next. The last axis has its columns instead.
  u32 row_step = 1;
};

/// A tile's box in a storage that lies over a tensor map.
struct TensorBox {
  const TensorMapData* map = nullptr;
  /// On the storage's own axes.
  std::vector<BoxSide> sides;
  /// In the tensor.
  Coordinates first;
  /// Whether the tensor map's copy from there moves just the storage's elements, if that can be
  /// told.
  std::optional<Handle> is_exact;
};

/// The first `count` elements of a storage of one axis.
StoragePointer prefix_storage(StoragePointer storage, Handle count);

/// A variable of its own for `value`, which a vector of no width yet gets from the storage.
Handle sized(const ViewStorage& storage, Handle value, Site where);

/// The `displacement` on each axis.
Coordinates displacements(Coordinates at, const ViewStorage& storage, Site where);
/// Of two unsigned integers, or else their type's largest value.
Handle saturated_product(Handle a, Handle b, Site where);

/// `more`, and `so_far` if there is one.
Handle both(std::optional<Handle> so_far, Handle more, Site where);

/// Makes the guard that of the access to an element, which devices have without a branch.
Handle guarded(Handle element, Guard guard, Site where);
// For a storage of memory, by its `reference`.
Handle read_reference(const ViewStorage& storage, const Coordinates& at, Guard guard, Site where);
void write_reference(const ViewStorage& storage, const Coordinates& at, Handle value, Guard guard,
                     Site where);

/// For an access whose checks have all been made and noted.
inline Guard settled(std::optional<Handle> holds) {
  return {.expects_misses = true, .holds = holds};
}

/// All that an access must meet, for a storage that checks it in one go.
std::optional<Handle> condition_of(const ViewStorage& storage, const Coordinates& at, Guard guard,
                                   Site where);

/// A `select` of scalars or vectors by one bool.
Handle chosen(Handle condition, Handle a, Handle b, Site where);

/// In an unsigned type of 32 bits or more, where a negative one is too large for any extent.
ir::Value as_unsigned(ir::Builder& out, ir::Value index);

/// Refuses the launch, as for any 32-bit form that would overflow.
[[noreturn]] void refuse_narrow_form(std::string_view fault, Site where);

}  // namespace cubist::detail::trace
