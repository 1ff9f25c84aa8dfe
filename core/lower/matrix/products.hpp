// `c + a * b`: on a matrix unit where one fits, and else from multiplications and additions.
#pragma once

#include "lower/matrix/tile_accesses.hpp"

namespace cubist::lower::matrix {

/// The plane's shape that a product of these types of `a`, `b` and `c` gets, if any: one for these
/// very types if there is one, and else one for wider types.
const cubist_matrix_shape* plane_shape(const Target& target, std::array<ir::Scalar, 3> scalars,
                                       Position size, u32 depth);

/// The result has the layout of `c`.
Held multiply(Context& context, const Held& c, const Held& a, const Held& b);

/// The same as a `matrix_tile_mma`, if the target takes that. `b` has just been loaded from its
/// tile, and so has `a` if it has one.
std::optional<Held> multiply_from_tiles(Context& context, const Held& c, const Held& a,
                                        std::optional<ir::TileOperands> a_tile,
                                        ir::TileOperands b_tile);

/// The parts of a `group_mma`.
struct GroupProduct {
  GroupProduct(const ir::Kernel& kernel, const Target& target, const ir::Op& op);

  ir::TileOperands a_tile, b_tile;
  Held c;
  /// It has no values where it is in its tile.
  Held a;
  /// Of `a`, `b` and `c`.
  std::array<ir::Scalar, 3> scalars;
};

/// The `matrix_group_mma` that the target takes for it, as yet without operands.
std::optional<ir::Op> native_op(const ir::Kernel& kernel, const Target& target,
                                const GroupProduct& product);
Held multiply_in_group(Context& context, const GroupProduct& product, ir::Op native);
/// Each plane does its own rows, at once.
Held multiply_by_planes(Context& context, const GroupProduct& product);

}  // namespace cubist::lower::matrix
