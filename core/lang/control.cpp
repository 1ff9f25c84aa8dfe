#include <cubist/lang/branches.hpp>
#include <cubist/lang/range.hpp>

#include "lang/probes.hpp"
#include "lang/tracer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <exception>

namespace cubist::lang {
namespace {

using detail::Tracer;
using ir::Opcode;

void exit_here(Tracer& tracer, Opcode code) {
  tracer.out.emit_effect(code, {tracer.out.constant(ir::Scalar::bool_, 1)});
}

void leave_iteration(Opcode code, detail::ExitOptions options, Where where) {
  Tracer& tracer = Tracer::at(where);
  if (tracer.is_in_loop() && !tracer.can_break()) {
    tracer.refuse(
        "Break() and Continue() cannot leave a with_return; give a Bool, and test it after");
  }
  if (!tracer.is_in_loop()) {
    tracer.refuse(
        "Break() and Continue() need a device loop around them: While, or a for over "
        "range(n); a plain for is unrolled while tracing");
  }
  if (tracer.plain_loops && !options.past_plain_loops) tracer.plain_loops->note_exit(where);
  exit_here(tracer, code);
}

}  // namespace

void Break(Where where) { Break({}, where); }
void Break(detail::ExitOptions options, Where where) {
  leave_iteration(Opcode::break_if, options, where);
}

void Continue(Where where) { Continue({}, where); }
void Continue(detail::ExitOptions options, Where where) {
  leave_iteration(Opcode::continue_if, options, where);
}

void Terminate(Where where) { exit_here(Tracer::at(where), Opcode::terminate_if); }

Bool operator&&(const Bool& left, bool right) {
  return left & detail::Operand<bool>(right, Where());
}

Bool operator||(const Bool& left, bool right) {
  return left | detail::Operand<bool>(right, Where());
}

namespace detail {

Block::~Block() {
  Tracer* tracer = Tracer::active();
  if (!is_open_ || tracer == nullptr) return;
  tracer->abandon();
  tracer->refuse_later(where_, std::uncaught_exceptions() > 0
                                   ? "an exception left this block and was caught inside the "
                                     "kernel; let it reach the launch"
                                   : "a native break, return or goto leaves this block while it is "
                                     "traced; write Break() or Terminate(), or assign a result "
                                     "and return after the block");
}

void Block::open_if(Handle condition) {
  Tracer& tracer = Tracer::at(where_);
  tracer.open_if(tracer.read(condition));
  is_open_ = true;
}

void Block::open_else() { Tracer::at().open_else(); }

void Block::open_loop(u32 unroll) {
  Tracer& tracer = Tracer::at(where_);
  tracer.open_loop(unroll);
  is_open_ = true;
  if (tracer.plain_loops) tracer.plain_loops->open_device_loop(where_);
}

void Block::open_scope(Handle has_left) {
  Tracer::at(where_).open_scope(has_left);
  is_open_ = true;
}

void Block::break_unless(Handle condition) {
  Tracer& tracer = Tracer::at(where_);
  tracer.out.emit_effect(Opcode::break_if,
                         {tracer.out.apply(Opcode::not_, {tracer.read(condition)})});
}

void Block::close() {
  is_open_ = false;
  Tracer::at().close();
}

bool Block::enters_body() {
  Tracer& tracer = Tracer::at();
  return tracer.probes == nullptr || tracer.probes->enters_body(tracer);
}

void Block::leave_body() {
  if (Tracer& tracer = Tracer::at(); tracer.probes != nullptr) tracer.probes->repeats_body(tracer);
}

void Block::end_round() {
  Tracer& tracer = Tracer::at();
  if (tracer.probes != nullptr && tracer.probes->repeats_body(tracer)) return;
  if (const auto exit =
          tracer.plain_loops ? tracer.plain_loops->close_device_loop() : std::nullopt) {
    Tracer::at(*exit).refuse(
        "this Break() or Continue() stands in a plain loop, which is unrolled while tracing, so it "
        "would act on the device loop around that; make the plain loop a `for` over range(n), or "
        "if you mean the outer loop, pass {.past_plain_loops = true}");
  }
  close();
}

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

Shortcut::Shortcut(const Bool& left, bool decided_by, Where where)
    : Block(where), result_(copy(left.handle(), where)) {
  open_if(decided_by ? apply(Opcode::not_, {result_}, where) : result_);
}

Bool Shortcut::finish(const Bool& right) {
  Tracer::at(where()).write(result_, right.handle());
  close();
  return Bool(result_);
}

HostShortcut::HostShortcut(bool left, bool decided_by, Where where) : Block(where), left_(left) {
  if (left == decided_by) open_if(Bool(false, where).handle());
}

Handle HostShortcut::finish(Handle right) {
  if (!is_open()) return copy(right, where());
  const u32 lanes = width(right, where());
  close();
  return broadcast(Bool(left_, where()).handle(), lanes, where());
}

Scope::Scope(Where where) : Block(where), has_left_(Bool(false, where).handle()) {
  open_scope(has_left_);
}

void Scope::finish() {
  exit_here(Tracer::at(where()), Opcode::break_if);
  close();
}

void leave(Handle scope, Where where) { Tracer::at(where).leave(scope); }

Cases::Cases(Handle value, Where where)
    : value_(copy(value, where)), has_matched_(Bool(false, where).handle()) {}

void Cases::require_open(Where where) const {
  if (has_default_) Tracer::at(where).refuse("this switch has had its Default; put that last");
}

Handle Cases::matches(std::span<const Literal> labels, Where where) {
  require_open(where);
  Tracer& tracer = Tracer::at(where);
  const Scalar type = tracer.out.type(tracer.read(value_)).scalar;
  Handle any = Bool(false, where).handle();
  for (const Literal label : labels) {
    if (std::ranges::count(labels_, label.bits) != 0) {
      tracer.refuse(fmt::format("the case {} stands twice; keep one", to_string(label)));
    }
    labels_.push_back(label.bits);
    const Handle is_label =
        apply(Opcode::eq, {value_, literal(type, label, Fit::exact, where)}, where);
    any = apply(Opcode::or_, {any, is_label}, where);
  }
  has_matched_ = apply(Opcode::or_, {has_matched_, any}, where);
  return any;
}

Handle Cases::matches_none(Where where) {
  require_open(where);
  has_default_ = true;
  return apply(Opcode::not_, {has_matched_}, where);
}

CountedLoop::CountedLoop(const Bounds& bounds) : Block(bounds.where) {
  open_and_step(bounds);
  if (!enters_body()) close();
}

void CountedLoop::open_and_step(const Bounds& bounds) {
  Tracer& tracer = Tracer::at(where());
  const ir::Type type = tracer.out.type(tracer.read(bounds.begin));
  const auto number = [&](u64 bits) { return tracer.add(tracer.out.constant(type, bits)); };
  const auto truth = [&](bool holds) { return Bool(holds, where()); };
  const auto less = [&](Handle a, Handle b) { return Bool(apply(Opcode::lt, {a, b}, where())); };
  const auto before_wrapping = [&](u64 extreme) {
    return apply(Opcode::sub, {number(extreme), bounds.step}, where());
  };
  const auto both = [&](const Bool& a, const Bool& b) { return a & Operand<bool>(b, where()); };
  const auto either = [&](const Bool& a, const Bool& b) { return a | Operand<bool>(b, where()); };

  const bool is_known = bounds.direction != 0;
  const Bool rises = is_known ? truth(bounds.direction > 0) : less(number(0), bounds.step);
  const Bool falls =
      is_known || !type.is_signed() ? truth(bounds.direction < 0) : less(bounds.step, number(0));
  const Handle next = copy(bounds.begin, where());
  const Bool is_whole = truth(true);

  open_loop(bounds.unroll);
  counter_ = copy(next, where());
  const Bool is_inside =
      either(both(rises, less(counter_, bounds.end)), both(falls, less(bounds.end, counter_)));
  break_unless(both(is_inside, is_whole).handle());
  // Stepping here, before the body, leaves Continue() nothing to do.
  tracer.write(next, apply(Opcode::add, {counter_, bounds.step}, where()));
  if (bounds.is_unit_step) return;

  const u64 highest = type.is_signed() ? type.mask() >> 1 : type.mask();
  const Bool wraps = either(both(rises, less(before_wrapping(highest), counter_)),
                            both(falls, less(counter_, before_wrapping(highest + 1))));
  tracer.write(is_whole.handle(), apply(Opcode::not_, {wraps.handle()}, where()));
}

PlainRange::PlainRange(Literal first, Literal limit, Literal step, Where where) {
  const auto all = [&](double low, double high) {
    return std::min({first.real, limit.real, step.real}) >= low &&
           std::max({first.real, limit.real, step.real}) <= high;
  };
  const bool has_negative = first.is_negative || limit.is_negative || step.is_negative;
  const Scalar type = has_negative ? (all(INT32_MIN, INT32_MAX) ? Scalar::i32 : Scalar::i64)
                                   : (all(0, UINT32_MAX) ? Scalar::u32 : Scalar::u64);
  bounds_ = {.begin = literal(type, first, Fit::exact, where),
             .end = literal(type, limit, Fit::exact, where),
             .step = literal(type, step, Fit::exact, where),
             .direction = step.is_negative ? -1 : static_cast<int>(step.bits != 0),
             .is_unit_step = step.real == 1 || step.real == -1,
             .where = where};

  const auto less = [&](Literal a, Literal b) {
    return has_negative ? static_cast<i64>(a.bits) < static_cast<i64>(b.bits) : a.bits < b.bits;
  };
  if (step.bits == 0 || !(step.is_negative ? less(limit, first) : less(first, limit))) return;
  const u64 distance = step.is_negative ? first.bits - limit.bits : limit.bits - first.bits;
  const u64 stride = step.is_negative ? 0 - step.bits : step.bits;
  const u64 last = first.bits + (distance - 1) / stride * step.bits;
  first_ = first;
  last_ = has_negative ? Literal(static_cast<i64>(last)) : Literal(last);
}

PlainRange PlainRange::unroll(u32 count) const {
  PlainRange hinted = *this;
  hinted.bounds_.unroll = count;
  return hinted;
}

Adaptable<u32> PlainRange::Iterator::operator*() const {
  Tracer& tracer = Tracer::at(where());
  const Handle index = cast(counter(), Scalar::u32, where());
  Slot& slot = tracer.slot(index);
  slot.recipe = &tracer.recipes.emplace_back(Recipe{{range_.first_, range_.last_}, counter()});
  if (std::max(range_.first_.bits, range_.last_.bits) > UINT32_MAX) {
    slot.refusal =
        "the values of this range do not fit U32; name the index's type, as in "
        "`for (I32 i : range(-3, 3))`";
  }
  return Adaptable<u32>(index);
}

}  // namespace detail
}  // namespace cubist::lang
