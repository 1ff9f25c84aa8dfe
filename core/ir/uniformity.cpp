#include "ir/uniformity.hpp"

#include <algorithm>

namespace cubist::ir {

// Everything starts as uniform and only ever falls, so the search ends.
Uniformity::Uniformity(const Kernel& kernel)
    : kernel_(kernel), levels_(kernel.types.size(), CUBIST_CUBE_UNIFORM) {
  do {
    has_changed_ = false;
    region(kernel.body);
  } while (has_changed_);
}

void Uniformity::lower(Value value, cubist_uniformity level) {
  if (level >= levels_[value]) return;
  levels_[value] = level;
  has_changed_ = true;
}

void Uniformity::region(const Region& region) {
  for (const Op& inner : region.ops) op(inner);
}

void Uniformity::op(const Op& op) {
  if (op.code == Opcode::if_) {
    for (const Region& branch : op.regions) {
      region(branch);
      for (std::size_t i = 0; i < op.results.size(); ++i) {
        lower(op.results[i], std::min(of(op.operands[0]), of(branch.yields[i])));
      }
    }
  } else if (op.code == Opcode::loop) {
    const Region& body = op.regions[0];
    for (std::size_t i = 0; i < op.operands.size(); ++i) {
      lower(body.parameters[i], std::min(of(op.operands[i]), of(body.yields[i])));
    }
    region(body);
    // Units that leave in different iterations take different values with them.
    const cubist_uniformity exits = of_exits(body);
    for (const Op& exit : body.ops) {
      if (exit.code != Opcode::break_if) continue;
      for (std::size_t i = 0; i < op.results.size(); ++i) {
        lower(op.results[i], std::min(exits, of(exit.operands[i + 1])));
      }
    }
  } else {
    for (Value result : op.results) lower(result, of_plain_op(op));
  }
}

cubist_uniformity Uniformity::of_plain_op(const Op& op) const {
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
      (is_access(op.code) && kernel_.roots[op.root()].space == Space::local)) {
    return CUBIST_VARYING;
  }
  cubist_uniformity level = CUBIST_CUBE_UNIFORM;
  for (Value operand : op.operands) level = std::min(level, of(operand));
  return level;
}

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
