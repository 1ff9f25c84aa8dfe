// Turns a kernel with blocks, which runs once for each cube, into one for the units of a target.
#pragma once

#include "lower/target.hpp"

namespace cubist::schedule {

struct Listener {
  /// Hears which schedule the kernel got, and which lines kept it from a faster one.
  std::function<void(const std::string&)> on_remark;
  /// If it is there, it sees the kernel once its maps have been fused.
  std::function<void(const ir::Kernel&)> on_prepared{};
};

/// A kernel without blocks is only lowered.
void schedule_and_lower(ir::Kernel& kernel, const lower::Target& target, const Listener& listener);

/// Whether the scheduled kernel has a loop over the grid's cubes. It is then launched with one cube
/// on each compute unit, and is told their number as its `unit_count`.
bool is_persistent(const ir::Kernel& kernel, const lower::Target& target);

}  // namespace cubist::schedule
