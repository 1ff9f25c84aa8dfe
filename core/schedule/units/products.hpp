// The three ways in which units multiply blocks. Each takes a unit's share of the sums, and gives
// the new one.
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

Values multiply_in_planes(Writer& out, const Plan& plan, const Op& dot, const Factors& factors,
                          Values sums);
Values multiply_in_units(Writer& out, const Plan& plan, const Op& dot, const Factors& factors,
                         Values sums);

u64 fragment_form(u32 rows, u32 columns, Scalar scalar, cubist_matrix_role role);

}  // namespace cubist::schedule::units
