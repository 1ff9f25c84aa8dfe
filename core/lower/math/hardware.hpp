// What the formulas may know of the target that they are traced for.
#pragma once

namespace cubist::lower::math {

/// For the float type of one formula.
struct Hardware {
  /// Whether refining an estimate costs less than an exact division or root.
  bool refines_estimates = false;
  /// See CUBIST_TARGET_CLOSE_ESTIMATES. Each implies the one before.
  bool has_close_estimates = false, has_close_reciprocal = false;
  /// For a fast formula: the estimates have C's special values, and a division goes by way of a
  /// root.
  bool divides_by_roots = false;
  bool has_fma = true;
  bool keeps_subnormals = true;
  /// A CPU waits for each op of a chain. A GPU runs other planes meanwhile.
  bool minds_latency = false;
};

/// That of the formula which this thread is tracing.
const Hardware& hardware();

}  // namespace cubist::lower::math
