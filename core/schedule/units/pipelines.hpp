// The two schedules of a GPU. Each writes the whole body of a kernel.
#pragma once

#include "schedule/units/plan.hpp"

namespace cubist::schedule::units {

/// What is fitted to the target's shared memory.
struct Budget {
  /// Of each ring that a loop goes through.
  u32 stages;
  /// Of each row of a tile through which a plane's results leave; 0 if they leave from registers.
  u32 exit_bytes;
  /// Of a loader's rings outside the loop, where others are inside it.
  u32 outer_stages = 1;
};

/// All the units load and compute. At the top of each iteration, they start the loads of a later
/// one.
void write_shared_loads(Writer& out, const Plan& plan, Budget budget);

/// Groups multiply, while one more group loads ahead.
void write_roles(Writer& out, const Plan& plan, Budget budget);

}  // namespace cubist::schedule::units
