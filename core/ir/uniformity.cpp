#include "ir/uniformity.hpp"

#include <algorithm>

namespace cubist::ir {
namespace {

cubist_uniformity of_plain_op(const Kernel& kernel, const Op& op, const Levels& levels) {
  const auto of = [&](Value value) { return static_cast<cubist_uniformity>(levels[value]); };
  switch (op.code) {
    case Opcode::get:
    case Opcode::lane_id:
    case Opcode::unit_id:
    case Opcode::plane_elect:
    case Opcode::plane_scan_sum:
    case Opcode::plane_scan_product:
    case Opcode::ptx:
    case Opcode::unit_pos: return CUBIST_VARYING;
    case Opcode::plane_id:
    case Opcode::ballot:
    case Opcode::plane_any:
    case Opcode::plane_min:
    case Opcode::plane_max:
    case Opcode::plane_product:
    case Opcode::plane_sum: return CUBIST_PLANE_UNIFORM;
    case Opcode::shuffle_unchecked:
      return std::max(of(op.operands[0]), std::min(of(op.operands[1]), CUBIST_PLANE_UNIFORM));
    case Opcode::shuffle: return of(op.operands[0]);
    default: break;
  }
  // Units that load from one address agree, unless they race.
  if (is_atomic(op.code) || sdk::is_tile_op(op.code) ||
      (is_access(op.code) && kernel.roots[op.root()].space == Space::local)) {
    return CUBIST_VARYING;
  }
  cubist_uniformity level = CUBIST_CUBE_UNIFORM;
  for (Value operand : op.operands) level = std::min(level, of(operand));
  return level;
}

}  // namespace

// Units that take different branches, or leave in different iterations, take different values
// along.
Uniformity::Uniformity(const Kernel& kernel)
    : levels_(find_levels(kernel, {.lowest = CUBIST_VARYING,
                                   .highest = CUBIST_CUBE_UNIFORM,
                                   .follows_conditions = true,
                                   .of_plain_op = [&](const Op& op, const Levels& levels) {
                                     return of_plain_op(kernel, op, levels);
                                   }})) {}

cubist_uniformity Uniformity::of_exits(const Region& loop_body) const {
  cubist_uniformity level = CUBIST_CUBE_UNIFORM;
  for (const Op& op : loop_body.ops) {
    if (op.code == Opcode::break_if) level = std::min(level, of(op.operands[0]));
  }
  return level;
}

void Uniformity::walk(Region& body, const std::function<void(Op&, Control)>& visit) const {
  walk(body, {}, visit);
}

void Uniformity::walk(Region& region, Control control,
                      const std::function<void(Op&, Control)>& visit) const {
  for (Op& op : region.ops) {
    visit(op, control);
    Control inner = control;
    if (op.code == Opcode::if_) inner.level = std::min(inner.level, of(op.operands[0]));
    if (op.code == Opcode::loop) inner.level = std::min(inner.level, of_exits(op.regions[0]));
    if (op.code == Opcode::terminate_if) {
      control.survivors = std::min(control.survivors, of(op.operands[0]));
    }
    for (Region& nested : op.regions) walk(nested, inner, visit);
  }
}

}  // namespace cubist::ir
