// The three ways in which units multiply blocks. Each adds to a unit's share of the sums.
#pragma once

#include "schedule/units/plan.hpp"

namespace cubist::schedule::units {

/// As they are multiplied. If `a` has no tile, its share is in `held`.
struct Factors {
  std::optional<Tile> a;
  Values held;
  Tile b;
};

/// It starts one `group_mma` for each of a group's bands of rows, and does not wait.
Values multiply_in_groups(Writer& out, const Plan& plan, const Op& dot, const Factors& factors,
                          const Values& sums);
u32 bands_of(const Plan& plan, const Op& dot);

struct PlaneProduct {
  const Op* dot;
  Tile b;
  Values sums;
};

/// It changes their sums. They all take the first factor of `factors`, and the same shape.
void multiply_in_planes(Writer& out, const Plan& plan, const Factors& factors,
                        std::span<PlaneProduct> products);

Values multiply_in_units(Writer& out, const Plan& plan, const Op& dot, const Factors& factors,
                         Values sums);

u64 fragment_form(u32 rows, u32 columns, Scalar scalar, cubist_matrix_role role);
/// A plane's piece of a tile, which starts at a multiple of its size.
Values load_fragment(Writer& out, const Tile& tile, const Spot& spot, std::array<u32, 2> size,
                     cubist_matrix_role role);

}  // namespace cubist::schedule::units
