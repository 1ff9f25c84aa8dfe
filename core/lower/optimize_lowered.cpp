#include "lower/stages.hpp"
#include "opt/passes.hpp"

#include <algorithm>

namespace cubist::lower {
namespace {

using namespace ir;

/// Whether a region or a select passes on a vector or a small float.
bool carries_unlowered_values(const Kernel& kernel) {
  const auto is_unlowered = [&](Value value) {
    return kernel.types[value].is_vector() || kernel.types[value].is_small_float();
  };
  bool found = false;
  walk(kernel.body, [&](const Op& op) {
    if (op.effect() != CUBIST_EFFECT_CONTROL && op.code != Opcode::select) return;
    found |= std::ranges::any_of(op.operands, is_unlowered) ||
             std::ranges::any_of(op.results, is_unlowered);
  });
  return found;
}

}  // namespace

void optimize_lowered(Kernel& kernel, const Target& target, opt::LocalArrays arrays) {
  opt::optimize(kernel, arrays);
  if (!carries_unlowered_values(kernel)) return;
  lower_small_floats(kernel, target);
  lower_vectors(kernel, target);
  opt::simplify(kernel);
  opt::remove_dead_code(kernel);
}

}  // namespace cubist::lower
