// Finds the loops whose products can stay under way from one iteration to the next.
#pragma once

#include "schedule/units/plan.hpp"

namespace cubist::schedule::units {

/// Whether its products only add to sums that nothing else in the loop reads, as in a matmul.
bool only_accumulates(const Plan& plan, const Op& loop);

/// The results of the product's loop that get its sums, if nothing else in the loop reads those.
Values totals_of(const Program& program, const Op& dot);

/// A loop like attention's: a product, work on its result, and a second product that adds to sums.
/// The work of one iteration can run beside the second product of the one before.
struct Sandwich {
  const Op *first, *second;
  /// The conversion that makes the second's factor, if there is one.
  const Op* cast;
  /// The parameter that holds the sums.
  Value sums;
  /// The rest of the body after the exit: what does not depend on the sums, and what does.
  std::vector<const Op*> free_work, later_work;
};

std::optional<Sandwich> as_sandwich(const Plan& plan, const Op& loop);

}  // namespace cubist::schedule::units
