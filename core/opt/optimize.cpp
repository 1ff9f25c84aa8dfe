#include "opt/passes.hpp"

namespace cubist::opt {

void optimize(ir::Kernel& kernel, LocalArrays arrays) {
  flatten_exits(kernel);
  promote_variables(kernel);
  remove_dead_code(kernel);
  simplify(kernel);
  // After folding, which is what makes indices constant.
  if (arrays == LocalArrays::split && split_local_arrays(kernel)) {
    promote_variables(kernel);
    simplify(kernel);
  }
  convert_ifs(kernel);  // before ranges, which can read `a && b` only as one op
  simplify(kernel);
  merge_common_values(kernel);  // before ranges, which match a check to a condition by its values
  fold_by_ranges(kernel);       // before hoisting takes ops away from the conditions around them
  simplify(kernel);
  hoist_invariants(kernel);
  merge_common_values(kernel);
  remove_dead_code(kernel);
}

}  // namespace cubist::opt
