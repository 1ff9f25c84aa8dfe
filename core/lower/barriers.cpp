#include "ir/fail.hpp"
#include "ir/uniformity.hpp"
#include "lower/resumable.hpp"
#include "lower/stages.hpp"

namespace cubist::lower {
namespace {

using namespace ir;

cubist_arrival arrival_under(Uniformity::Control control) {
  if (control.level == CUBIST_VARYING) return CUBIST_ARRIVAL_UNITS;
  if (control.level == CUBIST_PLANE_UNIFORM) return CUBIST_ARRIVAL_PLANES;
  return control.survivors == CUBIST_CUBE_UNIFORM ? CUBIST_ARRIVAL_ALL : CUBIST_ARRIVAL_SURVIVORS;
}

/// Says whether the target takes them all.
bool note_arrivals(Kernel& kernel, const Target& target) {
  bool are_taken = true;
  Uniformity(kernel).walk(kernel.body, [&](Op& op, Uniformity::Control control) {
    are_taken &= op.code != CoreOp::barrier_poll;
    if (op.code != Opcode::sync_cube) return;
    op.attribute("arrival") = arrival_under(control);
    are_taken &= target.takes(kernel, op);
  });
  return are_taken;
}

}  // namespace

void lower_barriers(Kernel& kernel, const Target& target) {
  if (note_arrivals(kernel, target)) return;
  walk(kernel.body, [&](const Op& op) {
    if (op.code != Opcode::sync_cluster) return;
    fail(ErrorCode::unsupported,
         "{}kernel {} has clusters, and a sync_cube() that units of one plane may reach apart; "
         "branch around it on plane_pos() or group_pos()",
         message_prefix(op.location), kernel.name);
  });
  make_resumable(kernel, target);
  optimize_lowered(kernel, target, opt::LocalArrays::keep);
  note_arrivals(kernel, target);
}

}  // namespace cubist::lower
