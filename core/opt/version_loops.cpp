#include "ir/rewriter.hpp"
#include "opt/fast_loop.hpp"
#include "opt/forecast.hpp"
#include "opt/passes.hpp"
#include "opt/weight.hpp"

#include <algorithm>
#include <bit>

namespace cubist::opt {
namespace {

using namespace ir;

/// Of one loop's body, and of all the copies in a kernel.
constexpr u64 max_weight = 600, max_added_weight = 1600;
/// Of a group of iterations, where there is no hint.
constexpr u64 group_weight = 160;
/// In a group. A processor has few registers for what they load.
constexpr u64 max_serial_accesses = 16;
/// In a group. The more registers they take, the fewer planes a GPU runs at once.
constexpr u64 max_parallel_loads = 24;
/// Fewer iterations would not repay the test for edges.
constexpr u64 shortest_window = 4;

bool has_loop(const Region& region) {
  return has_op(region, [](const Op& op) { return op.code == Opcode::loop; });
}

/// Another copy of a loop that its author has had unrolled could take long to compile.
bool has_hint(const Op& op) { return op.code == Opcode::loop && op.attribute("unroll") != 0; }

/// Guesses for how many iterations, up to 2^31, an exit is not taken by any unit of the party.
class Counter {
 public:
  Counter(Builder& out, const Scope& scope)
      : out_(out),
        scope_(scope),
        at_first_(out, scope, {.low = out.constant(Scalar::u32, 0), .moves = true}),
        at_second_(out, scope, {.low = out.constant(Scalar::u32, 1), .moves = true}) {}

  /// Of the iterations in which the condition is `holds`.
  std::optional<Value> count(Value condition, bool holds, u32 depth = 6) {
    const Op* op = scope_.source.maker(condition);
    if (op == nullptr || depth == 0) return std::nullopt;
    const Values& parts = op->operands;
    switch (op->code) {
      case Opcode::not_: return count(parts[0], !holds, depth - 1);
      case Opcode::and_:
      case Opcode::or_: {
        const auto first = count(parts[0], holds, depth - 1);
        return first ? first : count(parts[1], holds, depth - 1);
      }
      case Opcode::lt:
      case Opcode::le:
        return count_while_less(parts[holds ? 0 : 1], parts[holds ? 1 : 0],
                                holds == (op->code == Opcode::lt));
      case Opcode::eq:
      case Opcode::ne: {
        const auto up = count_while_less(parts[0], parts[1], true),
                   down = count_while_less(parts[1], parts[0], true);
        if (holds != (op->code == Opcode::ne) || !up || !down) return std::nullopt;
        return out_.apply(Opcode::max, {*up, *down});
      }
      default: return std::nullopt;
    }
  }

 private:
  std::optional<Value> count_while_less(Value a, Value b, bool strictly) {
    const Type type = out_.type(a);
    if (!type.is_integer() || !type.is_base()) return std::nullopt;
    const auto low = at_first_.of(a), high = at_first_.of(b);
    if (!low || !high || low->moves == high->moves) return std::nullopt;
    const auto next = at_second_.of(low->moves ? a : b);
    if (!next) return std::nullopt;
    const auto apart = [&](Value from, Value to) {
      return out_.convert(out_.apply(Opcode::sub, {to, from}), integer(type.bits(), false));
    };
    std::set<Value> unneeded;
    const Value from = at_first_.ends_of(*low, unneeded).high;
    const Value step = low->moves ? apart(low->low, next->low) : apart(next->low, high->low);
    const Value way = out_.with(Opcode::sub, apart(from, high->low), strictly ? 1 : 0);
    Value turns = out_.with(Opcode::add, out_.apply(Opcode::div, {way, step}), 1);
    if (type.bits() == 64) turns = out_.with(Opcode::min, turns, 1U << 31);
    return out_.select(out_.apply(strictly ? Opcode::lt : Opcode::le, {from, high->low}),
                       out_.convert(turns, Scalar::u32), out_.constant(Scalar::u32, 0));
  }

  Builder& out_;
  const Scope& scope_;
  Spans at_first_, at_second_;
};

/// Only where the nest is a rectangle. The bounds of a triangle have corners that it never reaches.
void note_counter(const Op& loop, Scope& scope) {
  const Region& body = loop.regions[0];
  if (body.ops.size() < 2 || body.ops[0].code != Opcode::le ||
      body.ops[1].code != Opcode::break_if || body.ops[1].operands[0] != body.ops[0].result()) {
    return;
  }
  for (std::size_t i = 0; i < body.parameters.size(); ++i) {
    const Op* next = scope.source.maker(body.yields[i]);
    if (body.ops[0].operands[1] == body.parameters[i] && next != nullptr &&
        next->code == Opcode::add && next->operands[0] == body.parameters[i] &&
        scope.source.constant(next->operands[1]) == 1U && !scope.inner.contains(loop.operands[i]) &&
        !scope.inner.contains(body.ops[0].operands[0])) {
      scope.counters[body.parameters[i]] = {loop.operands[i], body.ops[0].operands[0]};
      scope.counters_exits.insert(body.ops[0].result());
    }
  }
}

/// What is left for such a loop is seldom run, and so not worth the time to compile it unrolled.
void keep_inner_loops(Op& loop) {
  walk(loop.regions[0], [](Op& inner) {
    if (inner.code == Opcode::loop) inner.attribute("unroll") = 1;
  });
}

/// The loops that one run over the kernel is for. A window is a nest that asks about edges.
enum class Nest : u8 { window, outer, innermost };

class Versioner : public Rewriter {
 public:
  Versioner(Kernel& target, Planes planes, Nest nest)
      : Rewriter(target), planes_(planes), nest_(nest), source_(target) {
    source_.uniformity().walk(target.body, [&](const Op& op, Uniformity::Control control) {
      if (op.code != Opcode::loop || op.operands.empty()) return;
      if (std::min(control.level, control.survivors) == CUBIST_CUBE_UNIFORM)
        reached_by_all_.insert(op.regions[0].parameters[0]);
    });
  }

  u64 added_weight = 0;

 private:
  void visit(Op op) override {
    if (op.code == Opcode::loop && !op.operands.empty() && !is_kept_loop(op) &&
        is_wanted(op.regions[0])) {
      const Region& body = op.regions[0];
      const bool is_for_cube =
          nest_ == Nest::window
              ? may_be_window(op)
              : planes_ == Planes::serial && reached_by_all_.contains(body.parameters[0]);
      if (is_for_cube && version(op, Party::cube)) return;
      const bool is_for_unit = planes_ == Planes::parallel
                                   ? nest_ != Nest::window
                                   : nest_ == Nest::innermost && !is_ragged(body);
      if (is_for_unit && !cooperates(body) && version(op, Party::unit)) return;
    }
    keep(std::move(op));
  }

  bool is_wanted(const Region& body) const {
    return added_weight < max_added_weight &&
           (nest_ == Nest::window || has_loop(body) == (nest_ == Nest::outer)) &&
           weight_of(body) <= max_weight && !is_scheduled_by_hand(body) &&
           !has_op(body, is_kept_loop);
  }

  /// Whether units leave at different times. As lanes, each would then wait through two loops.
  bool is_ragged(const Region& body) const {
    return source_.uniformity().of_exits(body) == CUBIST_VARYING;
  }

  /// A window is as wide for all units. A loop that deals elements out to them is not.
  bool may_be_window(const Op& loop) const {
    const Region& body = loop.regions[0];
    return !is_ragged(body) && !cooperates(body) && !has_hint(loop) && !has_op(body, has_hint);
  }

  u64 group_size(const Op& loop) const {
    const Region& body = loop.regions[0];
    if (const u64 hint = loop.attribute("unroll")) return std::min(hint, max_unrolled_copies);
    if (has_loop(body) || cooperates(body)) return 1;
    // Loads do not pass a branch, so longer groups would gain nothing.
    const bool branches = has_op(body, [](const Op& op) { return op.code == Opcode::if_; });
    const bool is_serial = planes_ == Planes::serial;
    const auto accesses = std::ranges::count_if(body.ops, [&](const Op& op) {
      return op.family() == Family::memory && (is_serial || !op.results.empty());
    });
    const u64 most = is_serial ? max_serial_accesses : max_parallel_loads;
    const u64 size = std::min<u64>({group_weight / weight_of(body), branches ? 4U : 8U,
                                    most / std::max<u64>(static_cast<u64>(accesses), 1)});
    return std::bit_floor(std::max<u64>(size, 1));
  }

  /// A loop, the condition of its first exit, and for how many iterations that is not taken.
  struct Course {
    const Scope& scope;
    Value exit, count;
    /// Of a group of iterations.
    u64 size;
  };

  /// What some iterations may rely on, where the test holds.
  struct Attempt {
    Value test;
    Outlook outlook;
    /// Whether that is more than that the loop goes on.
    bool drops_checks;
    bool drops_exit, drops_edges;

    bool gains(u64 size) const { return drops_checks || (size > 1 && drops_exit); }
  };

  Attempt attempt(const Course& course, Value count) {
    const Value zero = constant(Scalar::u32, 0);
    Forecast forecast(*this, course.scope,
                      {.low = zero, .width = with(Opcode::sub, count, 1), .moves = true});
    const bool drops_exit = forecast.rule_out(course.exit);
    const std::size_t of_exit = forecast.outlook().stand_ins.size();
    forecast.cover(course.scope.loop->regions[0]);
    return {forecast.test(), forecast.outlook(), forecast.outlook().stand_ins.size() > of_exit,
            drops_exit, forecast.has_found_edges()};
  }

  /// Says whether it did. If not, it has added only dead code.
  bool version(Op& loop, Party party) {
    const Region& body = loop.regions[0];
    // For a cube, an inner loop's own test is cheap, and can leave out a ragged last iteration.
    Scope scope = scope_of(loop, source_, party);
    walk(body, [&](const Op& op) {
      if (op.code == Opcode::loop && (party == Party::unit || nest_ == Nest::window))
        note_counter(op, scope);
    });
    const auto exit = std::ranges::find(body.ops, Opcode::break_if, &Op::code);
    const auto count = exit != body.ops.end()
                           ? Counter(*this, scope).count(exit->operands[0], false)
                           : std::nullopt;
    if (!count) return false;
    const Course course{scope, exit->operands[0], *count, group_size(loop)};
    const u64 weight = (course.size + 2) * weight_of(body);
    const bool is_done = nest_ == Nest::window         ? version_window(loop, course)
                         : planes_ == Planes::parallel ? version_for_gpu(loop, course)
                         : party == Party::unit        ? version_for_plane(loop, course)
                                                       : version_for_cube(loop, course);
    if (is_done) added_weight += weight;
    return is_done;
  }

  /// Ends the region that was opened for some copies, and runs it if the count is at least `least`.
  void close_copies(FastLoop& fast, Op& loop, Value count, u64 least) {
    Region untouched{.yields = loop.operands};
    fast.hand_over(loop);
    Region some = close(loop.operands);
    const Value is_long = apply(Opcode::le, {constant(Scalar::u32, least), count});
    loop.operands = emit_if(is_long, std::move(some), std::move(untouched));
  }

  // The test is for the cube, since a plane whose units chose differently would run both copies.
  bool version_window(Op& loop, const Course& course) {
    open();
    const Attempt all = attempt(course, course.count);
    FastLoop fast(*this, course.scope, all.outlook, course.count, all.test);
    if (!all.drops_edges || fast.may_end_early()) {
      close();
      return false;
    }
    fast.choose(all.test, [&] {
      fast.run_groups(course.size);
      if (course.size > 1) fast.run_groups(1);
    });
    close_copies(fast, loop, course.count, has_loop(loop.regions[0]) ? 0 : shortest_window);
    // Cubes at an edge spend all their time in the loop itself, so that may still get copies.
    loop.attribute("unroll") = 0;
    append(std::move(loop));
    return true;
  }

  bool version_for_gpu(Op& loop, const Course& course) {
    // A GPU waits for the loads of each iteration that runs by itself, so few should. Windows have
    // odd sizes, which leave one iteration or three.
    const u64 size = course.size;
    const bool is_shared = !is_ragged(loop.regions[0]);
    const bool has_triple = size >= 4 && is_shared && !has_hint(loop);
    const u64 least = has_triple ? 3 : size == 8 ? 4 : size;
    open();
    const Attempt all = attempt(course, course.count);
    FastLoop fast(*this, course.scope, all.outlook, course.count, all.test);
    // No load can pass an exit, and most searches end too soon to repay the test.
    if (!all.gains(size) || fast.may_end_early()) {
      close();
      return false;
    }
    fast.choose(all.test, [&] {
      const Alignment alignment = guess_alignment(*this, course.scope, all.outlook, size);
      const auto as_it_is = [&] { fast.run_groups(size); };
      alignment.phases.empty()
          ? as_it_is()
          : fast.choose(alignment.test, [&] { fast.run_groups(size, alignment); }, as_it_is);
      if (size == 8) fast.run_groups(4);
      if (has_triple) fast.run_groups(3);
    });
    // A loop that is too short for any group skips the test. With no checks and one count for all
    // units, the test is so cheap that a branch around it would cost more.
    const bool may_skip = least > 1 && (all.drops_checks || !is_shared);
    close_copies(fast, loop, course.count, may_skip ? least : 0);
    keep_inner_loops(loop);
    append(std::move(loop));
    return true;
  }

  bool version_for_plane(Op& loop, const Course& course) {
    const Attempt all = attempt(course, course.count);
    if (!all.gains(course.size)) return false;
    FastLoop fast(*this, course.scope, all.outlook, course.count, all.test);
    // Lanes that share their loop's counter have neighbouring addresses.
    const Value fails = emit(Opcode::plane_any, Scalar::bool_, {apply(Opcode::not_, {all.test})});
    fast.choose(apply(Opcode::not_, {fails}), [&] { fast.run_groups(course.size); });
    fast.finish(loop);
    return true;
  }

  bool version_for_cube(Op& loop, const Course& course) {
    const Attempt all = attempt(course, course.count);
    if (!all.gains(course.size)) return false;
    // A loop over tiles often has a ragged last one.
    const Value fewer = with(Opcode::sub, with(Opcode::max, course.count, 1), 1);
    const Value otherwise = select(attempt(course, fewer).test, fewer, constant(Scalar::u32, 0));
    FastLoop fast(*this, course.scope, all.outlook, select(all.test, course.count, otherwise),
                  constant(Scalar::bool_, 1));
    fast.run_groups(course.size);
    if (course.size == 8) fast.run_groups(2);
    if (course.size > 1) fast.run_groups(1);
    fast.finish(loop);
    return true;
  }

  Planes planes_;
  Nest nest_;
  Snapshot source_;
  /// The loops that a whole cube reaches together, by their first parameters.
  std::set<Value> reached_by_all_;
};

void version(Kernel& kernel, Planes planes, Nest nest) {
  Versioner versioner(kernel, planes, nest);
  versioner.run();
  versioner.added_weight == 0 ? remove_dead_code(kernel) : optimize(kernel);
}

}  // namespace

void version_loops(Kernel& kernel, Planes planes) {
  if (!has_loop(kernel.body)) return;
  const auto is_outer = [](const Op& op) {
    return op.code == Opcode::loop && has_loop(op.regions[0]);
  };
  if (planes == Planes::parallel) version(kernel, planes, Nest::window);
  if (has_op(kernel.body, is_outer)) version(kernel, planes, Nest::outer);
  version(kernel, planes, Nest::innermost);
}

}  // namespace cubist::opt
