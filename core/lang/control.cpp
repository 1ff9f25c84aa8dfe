// What C++'s own syntax needs to drive the tracer's blocks.
#include <cubist/lang/control.hpp>

#include "trace/tracer.hpp"

namespace cubist::lang {

void Break(Where where) { Break({}, where); }
void Break(detail::ExitOptions options, Where where) {
  detail::leave_iteration(detail::Opcode::break_if, options.past_plain_loops, where);
}

void Continue(Where where) { Continue({}, where); }
void Continue(detail::ExitOptions options, Where where) {
  detail::leave_iteration(detail::Opcode::continue_if, options.past_plain_loops, where);
}

void Terminate(Where where) { detail::terminate_unit(where); }

Bool operator&&(const Bool& left, bool right) {
  return Bool(
      detail::apply(detail::Opcode::and_, {left.handle(), Bool(right, Where()).handle()}, {}));
}

Bool operator||(const Bool& left, bool right) {
  return Bool(
      detail::apply(detail::Opcode::or_, {left.handle(), Bool(right, Where()).handle()}, {}));
}

namespace detail {

IfBlock::IfBlock(Operand<bool> condition) : Block(condition.where) {
  open_if(condition.handle);
  if (!enters_body()) start_else();
  steps_at_start_ = Tracer::at().steps();
}

void IfBlock::advance() {
  if (is_in_first_branch_ && Tracer::at().steps() == steps_at_start_ + 1) {
    Tracer::at(where()).refuse(
        "this If holds no device code. For a native continue, write Continue(); if a "
        "native if left it empty, put that around the If");
  }
  leave_body();
  is_in_first_branch_ ? start_else() : close();
}

void IfBlock::start_else() {
  is_in_first_branch_ = false;
  open_else();
  if (!enters_body()) close();
}

WhileBlock::WhileBlock(Where where) : Block(where) {
  open_loop();
  if (!enters_body()) close();
}

bool WhileBlock::test(Operand<bool> condition) {
  break_unless(condition.handle);
  return true;
}

HostShortcut::HostShortcut(bool left, bool decided_by, Where where) : Block(where), left_(left) {
  if (left == decided_by) open_if(Bool(false, where).handle());
}

Handle HostShortcut::finish(Handle right) {
  if (!is_open()) return copy(right, where());
  const u32 lanes = width(right, where());
  close();
  return broadcast(Bool(left_, where().in_cpp()).handle(), lanes, where());
}

}  // namespace detail
}  // namespace cubist::lang
