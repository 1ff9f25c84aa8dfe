
#include "trace/probes.hpp"
#include "trace/term.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <exception>

namespace cubist::detail::trace {
namespace {

Handle no(Site where) { return literal(Scalar::bool_, Literal(false), Fit::exact, where); }

void exit_here(Tracer& tracer, Opcode code) {
  tracer.out.emit_effect(code, {tracer.out.constant(ir::Scalar::bool_, 1)});
}

}  // namespace

void leave_iteration(Opcode code, bool is_past_plain_loops, Site where) {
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
  if (tracer.plain_loops && !is_past_plain_loops) tracer.plain_loops->note_exit(where);
  exit_here(tracer, code);
}

void terminate_unit(Site where) { exit_here(Tracer::at(where), Opcode::terminate_if); }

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

Shortcut::Shortcut(Handle left, bool decided_by, Site where)
    : Block(where), result_(copy(left, where)) {
  open_if(decided_by ? apply(Opcode::not_, {result_}, where) : result_);
}

Handle Shortcut::finish(Handle right) {
  Tracer::at(where()).write(result_, right);
  close();
  return result_;
}

Scope::Scope(Site where) : Block(where), has_left_(no(where)) { open_scope(has_left_); }

void Scope::finish() {
  exit_here(Tracer::at(where()), Opcode::break_if);
  close();
}

void leave(Handle scope, Site where) { Tracer::at(where).leave(scope); }

Cases::Cases(Handle value, Site where) : value_(copy(value, where)), has_matched_(no(where)) {}

void Cases::require_open(Site where) const {
  if (has_default_) Tracer::at(where).refuse("this switch has had its Default; put that last");
}

Handle Cases::matches(std::span<const Literal> labels, Site where) {
  require_open(where);
  Tracer& tracer = Tracer::at(where);
  const Scalar type = tracer.out.type(tracer.read(value_)).scalar;
  Handle any = no(where);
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

Handle Cases::matches_none(Site where) {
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
  const Term begin(bounds.begin);
  const ir::Type type = begin.type();
  const Term step(bounds.step), end(bounds.end);
  const bool is_known = bounds.direction != 0;
  const Term rises = is_known ? truth(bounds.direction > 0) : step.like(0) < step;
  const Term falls = is_known || !type.is_signed() ? truth(bounds.direction < 0) : step < 0U;
  const Handle next = begin.handle(), is_whole = truth(true).handle();

  open_loop(bounds.unroll);
  const Term counter(next);
  counter_ = counter.handle();
  const Term is_inside = (rises & (counter < end)) | (falls & (end < counter));
  break_unless((is_inside & Term(is_whole)).handle());
  // Stepping here, before the body, leaves Continue() nothing to do.
  tracer.write(next, (counter + step).handle());
  if (bounds.is_unit_step) return;

  const u64 highest = type.is_signed() ? type.mask() >> 1 : type.mask();
  const Term wraps = (rises & (step.like(highest) - step < counter)) |
                     (falls & (counter < step.like(highest + 1) - step));
  tracer.write(is_whole, (~wraps).handle());
}

HostRange::HostRange(Literal begin, Literal end, Literal step, Site where) {
  const auto all = [&](double low, double high) {
    return std::min({begin.real, end.real, step.real}) >= low &&
           std::max({begin.real, end.real, step.real}) <= high;
  };
  const bool has_negative = begin.is_negative || end.is_negative || step.is_negative;
  const Scalar type = has_negative ? (all(INT32_MIN, INT32_MAX) ? Scalar::i32 : Scalar::i64)
                                   : (all(0, UINT32_MAX) ? Scalar::u32 : Scalar::u64);
  bounds = {.begin = literal(type, begin, Fit::exact, where),
            .end = literal(type, end, Fit::exact, where),
            .step = literal(type, step, Fit::exact, where),
            .direction = step.is_negative ? -1 : static_cast<int>(step.bits != 0),
            .is_unit_step = step.real == 1 || step.real == -1,
            .where = where};

  const auto less = [&](Literal a, Literal b) {
    return has_negative ? static_cast<i64>(a.bits) < static_cast<i64>(b.bits) : a.bits < b.bits;
  };
  if (step.bits == 0 || !(step.is_negative ? less(end, begin) : less(begin, end))) return;
  const u64 distance = step.is_negative ? begin.bits - end.bits : end.bits - begin.bits;
  const u64 stride = step.is_negative ? 0 - step.bits : step.bits;
  const u64 final_bits = begin.bits + (distance - 1) / stride * step.bits;
  first = begin;
  last = has_negative ? Literal(static_cast<i64>(final_bits)) : Literal(final_bits);
}

Handle HostRange::index(const CountedLoop& loop) const {
  Tracer& tracer = Tracer::at(loop.where());
  const Handle index = cast(loop.counter(), Scalar::u32, loop.where());
  Slot& slot = tracer.slot(index);
  slot.binding.recipe = &tracer.recipes.emplace_back(Recipe{{first, last}, loop.counter()});
  if (std::max(first.bits, last.bits) > UINT32_MAX) {
    slot.host.refusal =
        "the values of this range do not fit U32; name the index's type, as in "
        "`for (I32 i : range(-3, 3))`";
  }
  return index;
}

}  // namespace cubist::detail::trace
