// Which unit holds which element of a block.
#pragma once

#include "schedule/program.hpp"
#include "schedule/writer.hpp"

namespace cubist::schedule::units {

/// A digit of a unit's number, which picks rows (axis 0) or columns (axis 1).
struct Digit {
  u32 count;
  u32 axis;
  /// How far apart the elements of two neighbours are. With `pieces`, it is what must divide that.
  u32 step;
  /// Unless it is 0, the distance is the block's extent over this.
  u32 pieces = 0;
};

/// The digits of a unit's number, lowest first. Those of its lane are bits.
///
/// One layout serves all of a kernel's blocks, and where a digit does not fit a block, its units
/// hold copies. Which rows a unit has so depends only on how many there are. Elementwise ops,
/// broadcasts and reductions therefore never have to move a block to another layout.
struct Layout {
  std::vector<Digit> digits;

  u32 unit_count() const;
};

/// A layout's share of one block for each unit.
class Share {
 public:
  Share(const Layout& layout, u32 plane_dim, u32 rows, u32 columns);

  struct Place {
    Digit digit;
    /// What the unit's number is divided by to get the digit.
    u32 weight;
    /// 0 if the digit's units hold copies.
    u32 step;
    bool is_in_plane;
  };

  std::vector<Place> places;
  /// The rows and the columns of unit 0. Its elements are all their pairs, in row-major order.
  std::array<std::vector<u32>, 2> own;

  u32 size() const { return static_cast<u32>(own[0].size() * own[1].size()); }
  /// How many neighbours a unit has on an axis: a power of two, up to `most`.
  u32 run_length(u32 axis, u32 most) const;
  /// How many neighbours a plane has on an axis.
  u32 piece(u32 axis) const;

  Value digit(Writer& out, const Place& place) const;
  /// What this unit adds to the positions of unit 0.
  Value start(Writer& out, u32 axis) const { return start(out, axis, true); }
  /// The same for its plane's first unit.
  Value plane_start(Writer& out, u32 axis) const { return start(out, axis, false); }
  /// Whether this is the first of the units that hold its elements; nothing if it is the only one.
  std::optional<Value> is_first_holder(Writer& out) const;

 private:
  Value start(Writer& out, u32 axis, bool has_lanes) const;

  u32 plane_dim_;
  std::array<u32, 2> extents_;
};

/// For moving a block in runs along an axis: neighbouring units take neighbouring runs.
Layout layout_for_runs(u32 units, Type block, u32 axis, u32 length);

}  // namespace cubist::schedule::units
