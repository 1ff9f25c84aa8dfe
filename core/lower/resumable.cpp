#include "lower/resumable.hpp"

#include "ir/uniformity.hpp"
#include "lower/expand.hpp"

#include <algorithm>
#include <set>
#include <unordered_map>
#include <utility>

namespace cubist::lower {
namespace {

using namespace ir;

// A unit's state is one of these, or the number of the barrier that it is on its way back to.
constexpr u32 running = 0;
constexpr u32 paused = ~u32{0};

bool polls(const Op& op) { return contains(op, opcode(CoreOp::barrier_poll)); }

class Resumer : Builder {
 public:
  Resumer(Kernel& target, bool planes_stay_whole)
      : Builder(target),
        uniformity_(target),
        is_whole_(planes_stay_whole),
        state_(target.add_variable(Scalar::u32)),
        waits_at_(target.add_variable(Scalar::u32)),
        is_polling_(target.add_variable(Scalar::bool_)),
        any_polled_(target.add_variable(Scalar::bool_)),
        has_polls_(std::ranges::any_of(target.body.ops, polls)) {}

  void run() {
    // Any unit that waits writes the round's number, and one that polls writes it again further on.
    // With two places to take turns, a round's writes cannot disturb the readers of the round
    // before.
    const u32 words = has_polls_ ? 4 : 2;
    const u32 root = kernel.add_root({.space = Space::shared, .size = 4ULL * words, .align = 4});
    const Attributes waits{root, 4, 0, 4}, polls{root, 4, 8, 4};
    const u32 round = kernel.add_variable(Scalar::u32);
    kernel.body = region([&] {
      for (u32 i = 0; i < words; ++i) emit_effect(Opcode::store, {number(i), number(0)}, waits);
      emit_effect(Opcode::sync_cube);
      emit_loop(region([&] {
        const Value now = apply(Opcode::add, {get(round), number(1)});
        const Value turn = apply(Opcode::and_, {now, number(1)});
        const auto tell = [&](Value condition, const Attributes& place) {
          emit_if(condition, region([&] { emit_effect(Opcode::store, {turn, now}, place); }));
        };
        const auto was_told = [&](const Attributes& place) {
          return apply(Opcode::eq, {emit(Opcode::load, Scalar::u32, {turn}, place), now});
        };
        set(round, now);
        set(waits_at_, number(paused));
        set(is_polling_, constant(Scalar::bool_, 0));
        resume(kernel.body, {}, {});
        set(state_, get(waits_at_));
        tell(apply(Opcode::ne, {get(state_), number(paused)}), waits);
        if (has_polls_) tell(get(is_polling_), polls);
        emit_effect(Opcode::sync_cube);
        if (has_polls_) set(any_polled_, was_told(polls));
        emit_effect(Opcode::break_if, {apply(Opcode::not_, {was_told(waits)})});
      }));
    });
  }

  /// The variables of the values that differ within a plane, and that a later round may need.
  const std::set<u32>& kept() const { return kept_; }

 private:
  Value number(u32 value) { return constant(Scalar::u32, value); }
  Value state_is(u32 state) { return apply(Opcode::eq, {get(state_), number(state)}); }

  bool is_of_plane(Value value) const { return uniformity_.of(value) >= CUBIST_PLANE_UNIFORM; }

  Value holds_in_any(Value condition) {
    if (kernel.plane_dim == 1) return condition;
    const Scalar mask = kernel.plane_dim > 32 ? Scalar::u64 : Scalar::u32;
    return with(Opcode::ne, emit(Opcode::ballot, mask, {condition}), 0);
  }

  /// For a condition on the state. Where a plane's units agree, this lets later passes see it, so
  /// what was uniform stays so.
  Value agreed(Value condition) { return is_whole_ ? holds_in_any(condition) : condition; }

  void while_running(const auto& build) {
    const Value condition = agreed(state_is(running));
    emit_if(condition, region(build));
    at_hand_.clear();
  }

  // A value that may be used in a later round lives in a variable.
  u32 variable_of(Value value) {
    const auto [entry, is_new] = variables_.emplace(value, 0);
    if (is_new) entry->second = kernel.add_variable(type(value));
    return entry->second;
  }

  Value fetch(Value value) {
    if (at_hand_.contains(value) || !variables_.contains(value)) return value;
    if (const auto found = recipes_.find(value); found != recipes_.end()) {
      Op op = found->second.op;
      for (Value& operand : op.operands) operand = fetch(operand);
      const Value again = op.results[0] = kernel.add_value(type(value));
      append(std::move(op));
      return again;
    }
    if (!is_of_plane(value)) kept_.insert(variables_[value]);
    return get(variables_[value]);
  }

  /// A few ops on ids and arguments are cheaper to run again than to keep, and a plugin then still
  /// sees how the result goes from lane to lane.
  void note_recipe(const Op& op) {
    constexpr u32 most_ops = 12;
    u32 count = 1;
    for (const Value operand : op.operands) {
      if (!variables_.contains(operand)) continue;
      count += recipes_.contains(operand) ? recipes_.at(operand).count : most_ops;
    }
    if (count <= most_ops) recipes_.emplace(op.result(), Recipe{op, count});
  }

  void assign(const Values& targets, Values sources) {
    for (Value& source : sources) source = fetch(source);
    for (std::size_t i = 0; i < targets.size(); ++i) set(variable_of(targets[i]), sources[i]);
  }

  /// For an op without a barrier.
  void append_fetching(Op op) {
    for (Value& operand : op.operands) operand = fetch(operand);
    for (Region& inner : op.regions) {
      inner.ops = region([&] {
                    for (Op& nested : inner.ops) append_fetching(std::move(nested));
                    for (Value& yielded : inner.yields) yielded = fetch(yielded);
                  }).ops;
    }
    append(std::move(op));
  }

  void run_plain(Op op, const Values& loop_results) {
    location = op.location;
    if (op.code == Opcode::break_if) {
      // Results that are set too early are set again before they are read.
      assign(loop_results, {op.operands.begin() + 1, op.operands.end()});
      op.operands.resize(1);
    }
    if (op.effect() == CUBIST_EFFECT_PURE && op.operands.empty()) {
      return append_at(1, [&] { append(std::move(op)); });
    }
    if (op.effect() == CUBIST_EFFECT_PURE) note_recipe(op);
    const Values results = op.results;
    append_fetching(std::move(op));
    for (Value result : results) set(variable_of(result), result);
    at_hand_.insert(results.begin(), results.end());
  }

  void resume(Region& from, const Values& yields_to, const Values& loop_results) {
    const auto interrupts = [](const Op& op) {
      return op.code == Opcode::terminate_if || contains(op, Opcode::sync_cube) || polls(op);
    };
    for (auto op = from.ops.begin(); op != from.ops.end(); ++op) {
      const auto stop = std::find_if(op, from.ops.end(), interrupts);
      while_running([&] {
        for (; op != stop; ++op) run_plain(std::move(*op), loop_results);
      });
      if (op == from.ops.end()) break;
      location = op->location;
      interrupt(*op);
    }
    while_running([&] { assign(yields_to, from.yields); });
  }

  void interrupt(Op& op) {
    if (op.code == Opcode::terminate_if) {
      while_running([&] {
        set(state_,
            apply(Opcode::select, {fetch(op.operands[0]), number(paused), number(running)}));
      });
      is_whole_ &= is_of_plane(op.operands[0]);
      return;
    }
    if (op.code == Opcode::sync_cube) return barrier();
    if (op.code == CoreOp::barrier_poll) return poll(op);

    const bool is_loop = op.code == Opcode::loop, was_whole = is_whole_;
    if (is_loop) while_running([&] { assign(op.regions[0].parameters, op.operands); });
    is_whole_ &= is_loop ? uniformity_.of_exits(op.regions[0]) >= CUBIST_PLANE_UNIFORM
                         : is_of_plane(op.operands[0]);
    const bool may_split_plane = polls(op) && kernel.plane_dim > 1 && !is_whole_;
    const u32 first = barrier_count_ + 1;
    Region inside = region([&] { is_loop ? loop(op) : branch(op); });
    const Value distance = apply(Opcode::sub, {get(state_), number(first)});
    const Value returns_here = apply(Opcode::le, {distance, number(barrier_count_ - first)});
    emit_if(agreed(apply(Opcode::or_, {state_is(running), returns_here})), std::move(inside));
    is_whole_ = was_whole;
    // Units that did not poll in there wait for those of their plane that did.
    if (may_split_plane) hold_plane([&](Value /*is_here*/) { return get(is_polling_); });
  }

  void poll(const Op& op) {
    hold_plane([&](Value is_here) {
      const auto is_under_way = [&] {
        const Value word = emit(Opcode::atomic_load, Scalar::u32, {fetch(op.operands[0])},
                                {op.attribute("barrier_root"), 8, 0, 4});
        emit_effect(Opcode::fence, {}, {CUBIST_ORDER_ACQUIRE, CUBIST_SCOPE_CUBE});
        return apply(Opcode::eq, {with(Opcode::shr_unchecked, word, 31), fetch(op.operands[1])});
      };
      return choose(*this, is_here, is_under_way, [&] { return constant(Scalar::bool_, 0); });
    });
  }

  /// The units that come here go on together, in the first round in which none of the plane is
  /// held.
  void hold_plane(const auto& is_held) {
    const u32 id = ++barrier_count_;
    const Value is_here = apply(Opcode::or_, {state_is(running), state_is(id)});
    const Value holds = holds_in_any(is_held(is_here));
    const Value stays = apply(Opcode::and_, {is_here, holds});
    set(waits_at_, select(stays, number(id), get(waits_at_)));
    set(is_polling_, apply(Opcode::or_, {stays, get(is_polling_)}));
    set(state_, select(is_here, select(holds, number(paused), number(running)), get(state_)));
  }

  void barrier() {
    const u32 id = ++barrier_count_;
    const Value returns = state_is(id);
    while_running([&] {
      set(waits_at_, number(id));
      set(state_, number(paused));
    });
    emit_if(returns, region([&] {
              // A unit that polls has yet to arrive.
              const Value stays = has_polls_ ? get(any_polled_) : constant(Scalar::bool_, 0);
              set(waits_at_, select(stays, number(id), get(waits_at_)));
              set(state_, select(stays, number(paused), number(running)));
            }));
  }

  void branch(Op& op) {
    const Value condition = fetch(op.operands[0]);
    Region then = region([&] { resume(op.regions[0], op.results, {}); });
    Region otherwise = region([&] { resume(op.regions[1], op.results, {}); });
    emit_if(condition, std::move(then), std::move(otherwise));
  }

  void loop(Op& op) {
    Region& body = op.regions[0];
    for (Value result : op.results) variable_of(result);
    emit_loop(region([&] {
      resume(body, body.parameters, op.results);
      emit_effect(Opcode::break_if, {apply(Opcode::not_, {agreed(state_is(running))})});
    }));
  }

  const Uniformity uniformity_;
  /// Whether all the units of a plane have the same state here.
  bool is_whole_;
  u32 state_;
  u32 waits_at_;
  /// Whether this unit is held in this round, and whether any was in the last.
  u32 is_polling_, any_polled_;
  bool has_polls_;
  u32 barrier_count_ = 0;
  std::unordered_map<Value, u32> variables_;
  struct Recipe {
    Op op;
    u32 count;
  };
  std::unordered_map<Value, Recipe> recipes_;
  /// What the run of ops under way has made.
  std::set<Value> at_hand_;
  std::set<u32> kept_;
};

/// A compiler is very slow to find registers for hundreds of values that live all through a kernel,
/// if the target has few. So there they are kept in local memory.
void keep_in_memory(Kernel& kernel, const std::set<u32>& variables, const Capabilities& device) {
  constexpr std::size_t registers = 32;
  std::unordered_map<u64, u64> offsets;
  u64 size = 0;
  for (const u32 bytes : {8U, 4U}) {
    for (const u32 variable : variables) {
      const Type type = kernel.variables[variable];
      if (!type.is_base() || type.is_bool() || type.bytes() != bytes) continue;
      offsets[variable] = std::exchange(size, size + bytes);
    }
  }
  u64 taken = 0;
  for (const Root& root : kernel.roots)
    taken += root.space == Space::local ? root.size + root.align : 0;
  if (offsets.size() <= registers || taken + size > device.max_local_bytes) return;

  const u32 root = kernel.add_root({.space = Space::local, .size = size, .align = 8});
  const Value zero = kernel.add_value(Scalar::u32);
  walk(kernel.body, [&](Op& op) {
    if (op.family() != Family::variable || !offsets.contains(op.attribute("variable"))) {
      return;
    }
    const u32 bytes = kernel.variables[op.attribute("variable")].bytes();
    op.attributes = {root, bytes, offsets[op.attribute("variable")], bytes};
    op.code = op.code == Opcode::get ? Opcode::load : Opcode::store;
    op.operands.insert(op.operands.begin(), zero);
  });
  kernel.body.ops.insert(kernel.body.ops.begin(), {.code = Opcode::constant, .results = {zero}});
}

}  // namespace

void make_resumable(Kernel& kernel, const Target& target) {
  // A plane waits at a poll as one, but only some of its units may be at a `sync_cube`.
  bool planes_stay_whole = true;
  walk(kernel.body, [&](const Op& op) {
    planes_stay_whole &=
        op.code != Opcode::sync_cube || op.attribute("arrival") != CUBIST_ARRIVAL_UNITS;
  });
  Resumer resumer(kernel, planes_stay_whole);
  resumer.run();
  if (target.has_few_registers) keep_in_memory(kernel, resumer.kept(), target.capabilities);
}

}  // namespace cubist::lower
