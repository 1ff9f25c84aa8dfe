// What the storages of views share.
#pragma once

#include "lang/tracer.hpp"

#include <cubist/lang/tensor_kind.hpp>
#include <cubist/lang/view_storage.hpp>

namespace cubist::lang::detail {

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

/// `more`, and `so_far` if there is one.
Handle both(std::optional<Handle> so_far, Handle more, Where where);

/// Makes the guard that of the access to an element, which devices have without a branch.
Handle guarded(Handle element, Guard guard, Where where);
// For a storage of memory, by its `reference`.
Handle read_reference(const ViewStorage& storage, const Coordinates& at, Guard guard, Where where);
void write_reference(const ViewStorage& storage, const Coordinates& at, Handle value, Guard guard,
                     Where where);

/// For an access whose checks have all been made and noted.
inline Guard settled(std::optional<Handle> holds) {
  return {.expects_misses = true, .holds = holds};
}

/// All that an access must meet, for a storage that checks it in one go.
std::optional<Handle> condition_of(const ViewStorage& storage, const Coordinates& at, Guard guard,
                                   Where where);

/// A `select` of scalars or vectors by one bool.
Handle chosen(Handle condition, Handle a, Handle b, Where where);

/// In an unsigned type of 32 bits or more, where a negative one is too large for any extent.
ir::Value as_unsigned(ir::Builder& out, ir::Value index);

/// Refuses the launch, as for any 32-bit form that would overflow.
[[noreturn]] void refuse_narrow_form(std::string_view fault, Where where);

}  // namespace cubist::lang::detail
