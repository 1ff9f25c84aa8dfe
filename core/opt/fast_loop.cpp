#include "opt/fast_loop.hpp"

#include "opt/weight.hpp"

#include <algorithm>
#include <utility>

namespace cubist::opt {

using namespace ir;

namespace {

Values joined(std::initializer_list<Values> lists) {
  Values all;
  for (const Values& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

bool is_same_place(const Op& a, const Op& b, const Kernel& kernel) {
  return a.root() == b.root() && a.operands[0] == b.operands[0] && a.stride() == b.stride() &&
         a.offset() == b.offset() && type_of(kernel, a) == type_of(kernel, b);
}

}  // namespace

FastLoop::FastLoop(Builder& out, const Scope& scope, const Outlook& outlook, Value count,
                   Value test)
    : out_(out),
      scope_(scope),
      body_(scope.loop->regions[0]),
      outlook_(outlook),
      own_scope_{scope.source, Party::unit, scope.loop, scope.inner},
      at_first_(out, own_scope_, {.low = out.constant(Scalar::u32, 0), .moves = true}),
      count_(count),
      test_(test),
      turn_(out.constant(Scalar::u32, 0)),
      state_{scope.loop->operands} {
  at_first_.outlook = outlook;
  find_rising_values();
  if (std::ranges::none_of(body_.ops, [&](const Op& op) { return may_leave(op); })) {
    keep_in_registers();
    return;
  }
  ending_.push_back(out.constant(Scalar::bool_, 0));
  for (const Value result : scope.loop->results)
    ending_.push_back(out.constant(out.type(result), 0));
}

// Neighbours such as `i - n` and `i + n` go on being found from `i`. That takes fewer registers,
// and shows where one iteration loads what the last did.
void FastLoop::find_rising_values() {
  std::set<Value> indices;
  walk(body_, [&](const Op& op) {
    if (is_access(op.code)) indices.insert(op.operands[0]);
  });
  for (const Value value : scope_.inner) {
    const Op* op = scope_.source.maker(value);
    const bool is_neighbour =
        op != nullptr && (op->code == Opcode::add || op->code == Opcode::sub) &&
        scope_.source.maker(op->operands[0]) != nullptr && indices.contains(op->operands[0]) &&
        !scope_.inner.contains(op->operands[1]);
    const auto step =
        is_neighbour || outlook_.stand_ins.contains(value) ? std::nullopt : step_of(value);
    const auto first = step ? at_first_.of(value) : std::nullopt;
    if (step && first && first->moves) rising_.push_back({value, first->low, *step});
  }
}

std::optional<Value> FastLoop::step_of(Value value) {
  if (const auto found = steps_.find(value); found != steps_.end()) return found->second;
  return steps_[value] = find_step(value);
}

std::optional<Value> FastLoop::find_step(Value value) {
  const Type type = out_.type(value);
  const auto first = type.is_integer() && type.is_base() ? at_first_.of(value) : std::nullopt;
  if (!first || first->width) return std::nullopt;
  if (!first->moves) return out_.constant(type, 0);
  if (const auto found = outlook_.stand_ins.find(value); found != outlook_.stand_ins.end())
    return step_of(found->second);
  if (const auto induction = at_first_.induction_of(value)) {
    return induction->falls ? out_.apply(Opcode::sub, {out_.constant(type, 0), induction->step})
                            : induction->step;
  }

  const Op& op = *scope_.source.maker(value);
  const Value left = op.operands.front(), right = op.operands.back();
  const auto a = step_of(left), b = step_of(right);
  const auto x = at_first_.of(left), y = at_first_.of(right);
  if (!a || !b || !x || !y) return std::nullopt;
  switch (op.code) {
    case Opcode::add:
    case Opcode::sub: return out_.apply(op.code, {*a, *b});
    case Opcode::mul:
      if (!x->moves) return out_.apply(op.code, {x->low, *b});
      [[fallthrough]];
    case Opcode::shl:
      return y->moves ? std::nullopt : std::optional(out_.apply(op.code, {*a, y->low}));
    case Opcode::convert:
    case Opcode::bitcast:  // a wider type would show where the narrower one wraps
      if (type.bits() > out_.type(left).bits()) return std::nullopt;
      return out_.convert(*a, type.scalar);
    default: return std::nullopt;
  }
}

Value FastLoop::after(const Rising& rising, Value turns) {
  const Value count = out_.convert(turns, out_.type(rising.step).scalar);
  return out_.apply(Opcode::add, {rising.first, out_.apply(Opcode::mul, {count, rising.step})});
}

bool FastLoop::may_leave(const Op& op) const {
  return op.code == Opcode::break_if && outlook_.outcome_of(op.operands[0]) != false;
}

/// Whether the op is a load or a store that is sure to reach one place in all iterations.
bool FastLoop::is_fixed_access(const Op& op) {
  const auto index = outlook_.is_unconditional(op) ? at_first_.of(op.operands[0]) : std::nullopt;
  return index && !index->moves;
}

/// Whether only the unit's own accesses through this root reach its bytes during the loop.
bool FastLoop::is_own(const Root& root) const {
  // After these, a unit may see what others have stored.
  const bool synchronises = has_op(body_, [](const Op& op) {
    return op.family() == Family::sync || op.family() == Family::atomic ||
           op.code == Opcode::sync_plane;
  });
  return !synchronises && (root.space != Space::global || root.is_unaliased);
}

void FastLoop::keep_in_registers() {
  for (const Op& op : body_.ops) {
    if (!is_fixed_access(op) || kept_by(op)) continue;
    const Root& root = out_.kernel.roots[op.root()];
    const auto is_on_root = [&](const Op& other) {
      return is_access(other.code) && other.root() == op.root();
    };
    const auto is_kept = [&](const Op& other) {
      return is_fixed_access(other) && is_same_place(op, other, out_.kernel);
    };
    std::ptrdiff_t accesses = 0;
    bool is_stored = false;
    walk(body_, [&](const Op& other) {
      accesses += is_on_root(other) ? 1 : 0;
      is_stored |= is_on_root(other) && other.results.empty();
    });
    const bool is_alone =
        is_own(root) && (!is_stored || accesses == std::ranges::count_if(body_.ops, is_kept));
    const auto index = at_first_.of(op.operands[0]);
    if (!index || (!root.is_invariant() && !is_alone)) continue;
    kept_.push_back({&op, index->low, is_stored});
    state_.kept.push_back(
        out_.emit(Opcode::load_if, type_of(out_.kernel, op).value_or(Type()),
                  {index->low, out_.apply(Opcode::and_, {test_, out_.with(Opcode::ne, count_, 0)})},
                  op.attributes));
  }
}

std::optional<std::size_t> FastLoop::kept_by(const Op& op) const {
  if (!outlook_.is_unconditional(op)) return std::nullopt;
  for (std::size_t i = 0; i < kept_.size(); ++i) {
    if (is_same_place(op, *kept_[i].access, out_.kernel)) return i;
  }
  return std::nullopt;
}

void FastLoop::leave_if(Value condition, Value turn, const State& state, const Values& ending) {
  out_.emit_effect(Opcode::break_if,
                   joined({{condition, turn}, state.parameters, state.kept, ending}));
}

void FastLoop::iterate(State& state, const StandIns& stand_ins, Value turn,
                       const Aligner& align_of) {
  Copier copier(out_.kernel, stand_ins);
  copier.bind(body_.parameters, state.parameters);
  for (const Op& op : body_.ops) {
    if (op.code == Opcode::break_if) {
      if (!may_leave(op)) continue;
      Values ending = copier.of(op.operands);
      const Value condition = std::exchange(ending[0], out_.constant(Scalar::bool_, 1));
      leave_if(condition, turn, state, ending);
    } else if (const auto kept = kept_by(op); !kept) {
      Op copy = copier.copy(op);
      if (is_access(op.code)) copy.attribute("align") = align_of(op);
      out_.append(std::move(copy));
    } else if (op.results.empty()) {
      state.kept[*kept] = copier.of(op.operands[1]);
    } else {
      copier.bind(op.results, {state.kept[*kept]});
    }
  }
  state.parameters = copier.of(body_.yields);
}

void FastLoop::run_groups(u64 size, const Alignment& alignment) {
  while (!sizes_.empty() && sizes_.back() % size == 0) sizes_.pop_back();
  sizes_.push_back(size);
  Value spare = count_;
  for (const u64 each : sizes_) spare = out_.with(Opcode::rem, spare, each);
  const Value end = out_.apply(Opcode::sub, {count_, spare});
  const auto fresh = [&](const Values& like) { return Copier(out_.kernel).fresh(like); };
  const Value turn = out_.kernel.add_value(Scalar::u32);
  const State carried{fresh(state_.parameters), fresh(state_.kept)};

  out_.open();
  Value is_over = out_.apply(Opcode::le, {end, turn});
  if (!ending_.empty()) is_over = out_.apply(Opcode::or_, {is_over, ending_[0]});
  leave_if(is_over, turn, carried, ending_);
  State state = carried;
  StandIns stand_ins = outlook_.stand_ins;
  for (u64 copy = 0; copy < size; ++copy) {
    for (const Rising& rising : rising_) {
      Value& now = stand_ins[rising.value];
      now = copy == 0 ? after(rising, turn) : out_.apply(Opcode::add, {now, rising.step});
    }
    iterate(state, stand_ins, turn, [&](const Op& access) {
      const auto found = alignment.phases.find(&access);
      if (found == alignment.phases.end()) return access.align();
      return align_after(wide_access_bytes, found->second.first + copy * found->second.step);
    });
  }
  const Value next = out_.with(Opcode::add, turn, size);
  Region body = out_.close(joined({{next}, state.parameters, state.kept}));
  body.parameters = joined({{turn}, carried.parameters, carried.kept});

  Op loop{.code = Opcode::loop,
          .operands = joined({{turn_}, state_.parameters, state_.kept}),
          .attributes = {1},
          .regions = {std::move(body)},
          .location = scope_.loop->location};
  state_ = {fresh(state_.parameters), fresh(state_.kept)};
  ending_ = fresh(ending_);
  turn_ = out_.kernel.add_value(Scalar::u32);
  loop.results = joined({{turn_}, state_.parameters, state_.kept, ending_});
  out_.append(std::move(loop));
  if (ending_.empty()) turn_ = end;
}

void FastLoop::choose(Value condition, const std::function<void()>& then,
                      const std::function<void()>& otherwise) {
  const auto all = [&] { return joined({{turn_}, state_.parameters, state_.kept, ending_}); };
  const auto take = [&](const Values& values) {
    auto next = values.begin();
    turn_ = *next++;
    for (Values* list : {&state_.parameters, &state_.kept, &ending_}) {
      for (Value& value : *list) value = *next++;
    }
  };
  const auto side = [&, before = all()](const std::function<void()>& build) {
    take(before);
    out_.open();
    if (build) build();
    return out_.close(all());
  };
  Region first = side(then);
  take(out_.emit_if(condition, std::move(first), side(otherwise)));
}

void FastLoop::hand_over(Op& loop) {
  for (std::size_t i = 0; i < kept_.size(); ++i) {
    if (!kept_[i].is_stored) continue;
    out_.emit_effect(Opcode::store_if,
                     {kept_[i].index, state_.kept[i], out_.with(Opcode::ne, turn_, 0)},
                     kept_[i].access->attributes);
  }
  for (std::size_t i = 0; i < loop.operands.size(); ++i) {
    const Value parameter = body_.parameters[i];
    const auto rising = std::ranges::find(rising_, parameter, &Rising::value);
    if (outlook_.stand_ins.contains(parameter)) continue;  // it is a flag that has not changed
    loop.operands[i] = rising != rising_.end() ? after(*rising, turn_) : state_.parameters[i];
  }
  loop.attribute("unroll") = 1;
}

void FastLoop::finish(Op loop) {
  hand_over(loop);
  if (ending_.empty()) return out_.append(std::move(loop));

  Op choice{.code = Opcode::if_, .operands = {ending_[0]}, .location = loop.location};
  choice.results = std::exchange(loop.results, Copier(out_.kernel).fresh(loop.results));
  choice.regions = {{.yields = {ending_.begin() + 1, ending_.end()}}, {.yields = loop.results}};
  choice.regions[1].ops.push_back(std::move(loop));
  out_.append(std::move(choice));
}

}  // namespace cubist::opt
