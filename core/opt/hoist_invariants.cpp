#include "opt/passes.hpp"

#include <algorithm>
#include <utility>

namespace cubist::opt {
namespace {

using namespace ir;

/// Ops under an `if` stay, since they may never run. For the same reason, so do loads after an
/// exit, and those of a map.
void hoist_from(const Kernel& kernel, Op& loop, std::vector<Op>& before_loop,
                std::vector<bool>& is_in_loop) {
  Region& body = loop.regions[0];
  for (Value parameter : body.parameters) is_in_loop[parameter] = true;
  bool has_waited = false, may_have_left = loop.code != Opcode::loop;
  for (Op& op : std::exchange(body.ops, {})) {
    // What may take the results of a group's multiplication stays after the wait for them.
    has_waited |= contains(op, Opcode::group_wait);
    const auto varies = [&](Value operand) { return has_waited || is_in_loop[operand]; };
    may_have_left |= op.effect() == CUBIST_EFFECT_CONTROL;
    const bool may_move =
        op.effect() == CUBIST_EFFECT_PURE ||
        (!may_have_left && op.family() == Family::memory && kernel.roots[op.root()].is_invariant());
    if (may_move && std::ranges::none_of(op.operands, varies)) {
      before_loop.push_back(std::move(op));
    } else {
      for (Value result : op.results) is_in_loop[result] = true;
      body.ops.push_back(std::move(op));
    }
  }
}

void hoist(const Kernel& kernel, Region& region, std::vector<bool>& is_in_loop) {
  std::vector<Op> ops = std::exchange(region.ops, {});
  region.ops.reserve(ops.size());
  for (Op& op : ops) {
    for (Region& inner : op.regions) hoist(kernel, inner, is_in_loop);
    if (op.code == Opcode::loop || op.code == CoreOp::block_map)
      hoist_from(kernel, op, region.ops, is_in_loop);
    region.ops.push_back(std::move(op));
  }
}

}  // namespace

void hoist_invariants(Kernel& kernel) {
  // Inner loops go first, so a value that is marked and visible belongs to the loop at hand.
  std::vector<bool> is_in_loop(kernel.types.size());
  hoist(kernel, kernel.body, is_in_loop);
}

}  // namespace cubist::opt
