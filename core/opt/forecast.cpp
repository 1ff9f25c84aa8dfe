#include "opt/forecast.hpp"

#include "opt/weight.hpp"

#include <algorithm>

namespace cubist::opt {

using namespace ir;

namespace {

/// A position is seldom below a constant of up to this size, which marks a border.
constexpr u64 widest_border = 32;

/// Whether comparing the two asks if a unit is near an edge: one is its position, the other the
/// same for the whole cube, and the answer changes as the work goes on.
bool asks_about_edge(const Span& a, const Span& b) {
  const Span& position = a.width ? a : b;
  return a.width.has_value() != b.width.has_value() && position.varies_by_unit &&
         !position.is_cyclic && (a.moves || b.moves);
}

}  // namespace

void Forecast::cover(const Region& region) { cover(region, false); }

// `may_miss` is set under a condition that is there to keep some units from an access.
void Forecast::cover(const Region& region, bool may_miss) {
  for (const Op& op : region.ops) {
    out_.location = op.location;
    switch (op.code) {
      case Opcode::load_if:
      case Opcode::store_if:
        if (!may_miss) expect(op.operands.back(), true, Kind::check);
        break;
      case Opcode::terminate_if:
        may_miss |= !expect(op.operands[0], false, Kind::branch).has_value() &&
                    is_about_positions(op.operands[0]);
        break;
      case Opcode::select:
        // A choice that all of a cube makes alike is cheap as it is.
        if (out_.type(op.operands[0]).is_vector() ||
            (scope_.loop == nullptr && spans_.of(op.operands[0])))
          break;
        if (const auto holds =
                expect(op.operands[0], !scope_.source.constant(op.operands[1]), Kind::branch)) {
          spans_.outlook.stand_ins[op.result()] = op.operands[*holds ? 1 : 2];
        }
        break;
      case Opcode::min:
      case Opcode::max: cover_clamp(op); break;
      case Opcode::div:
        cover_quotient(op);
        cover_sign(op);
        break;
      case Opcode::rem:
        cover_remainder(op);
        cover_sign(op);
        break;
      case Opcode::if_: cover_branch(op, may_miss); break;
      case Opcode::loop: cover(op.regions[0], may_miss); break;
      default: break;
    }
  }
}

void Forecast::cover_branch(const Op& op, bool may_miss) {
  const Value condition = op.operands[0];
  const bool is_check = op.regions[0].ops.size() == 1 && is_atomic(op.regions[0].ops[0].code);
  const auto holds = expect(condition, weight_of(op.regions[0]) >= weight_of(op.regions[1]),
                            is_check && !may_miss ? Kind::check : Kind::branch);
  if (holds) return cover(op.regions[*holds ? 0 : 1], may_miss);
  may_miss = may_miss || is_about_positions(condition);
  for (const Region& side : op.regions) cover(side, may_miss);
}

// Away from the edges, a clamp gives the position itself.
void Forecast::cover_clamp(const Op& op) {
  if (!out_.type(op.result()).is_integer()) return;
  const auto a = spans_.of(op.operands[0]), b = spans_.of(op.operands[1]);
  if (!a || !b || !asks_about_edge(*a, *b)) return;
  const Span &position = a->width ? *a : *b, &limit = a->width ? *b : *a;
  if (!position.moves) return;
  op.code == Opcode::min ? require_less(position, limit, false)
                         : require_less(limit, position, false);
  spans_.outlook.stand_ins[op.result()] = op.operands[a->width ? 0 : 1];
  has_found_edges_ = true;
}

// Where a position is divided by the length of a row, most cubes or planes lie within one row.
void Forecast::cover_quotient(const Op& op) {
  const auto position = spans_.of(op.operands[0]), length = spans_.of(op.operands[1]);
  const u64 units = scope_.party == Party::plane ? out_.kernel.plane_dim : out_.kernel.unit_count();
  // If the rows are short, too many would lie across two, unless they fit exactly.
  const u64 known_length = scope_.source.constant(op.operands[1]).value_or(UINT64_MAX);
  if (scope_.loop != nullptr || !position || !length || length->width || !position->moves ||
      !asks_about_edge(*position, *length) || (known_length < 2 * units && known_length != units)) {
    return;
  }
  const auto [low, high] = spans_.ends_of(*position, premises_);
  premises_.insert(length->premises.begin(), length->premises.end());
  if (out_.type(low).is_signed())
    premises_.insert(out_.apply(Opcode::le, {out_.constant(out_.type(low), 0), low}));
  const Value row = out_.apply(Opcode::div, {low, length->low});
  const Value start = out_.apply(Opcode::mul, {row, length->low});
  premises_.insert(out_.apply(Opcode::lt, {out_.apply(Opcode::sub, {high, start}), length->low}));
  spans_.settle(op.result(), {.low = row, .moves = true});
  has_found_rows_ = true;
}

void Forecast::cover_remainder(const Op& op) {
  const auto same = scope_.remainders.find(op.result());
  if (same == scope_.remainders.end()) return;
  const auto whole = spans_.of(scope_.source.maker(same->second)->operands[1]);
  if (whole && !whole->width && whole->moves) spans_.outlook.stand_ins.insert(*same);
}

// A position that is held in a signed type is seldom negative.
void Forecast::cover_sign(const Op& op) {
  const auto shift = scope_.shifts.find(op.result());
  if (shift == scope_.shifts.end() || outlook().stand_ins.contains(op.result())) return;
  const auto position = spans_.of(op.operands[0]);
  if (!position || !position->width) return;
  const Value low = spans_.ends_of(*position, premises_).low;
  premises_.insert(out_.apply(Opcode::le, {out_.constant(out_.type(low), 0), low}));
  spans_.outlook.stand_ins.insert(*shift);
}

bool Forecast::is_about_positions(Value condition, u32 depth) {
  const Op* op = scope_.source.maker(condition);
  if (op == nullptr || op->operands.empty() || depth == 0 || outlook().outcome_of(condition))
    return false;
  if (out_.type(op->operands[0]).is_bool()) {
    return std::ranges::any_of(op->operands,
                               [&](Value part) { return is_about_positions(part, depth - 1); });
  }
  return std::ranges::all_of(op->operands, [&](Value side) { return spans_.of(side).has_value(); });
}

std::optional<bool> Forecast::expect(Value condition, bool likely, Kind kind, u32 depth) {
  if (const auto known = outlook().outcome_of(condition)) return known;
  const Op* op = scope_.source.maker(condition);
  const bool joins = op != nullptr && (op->code == Opcode::and_ || op->code == Opcode::or_);
  if (depth == 0 || scope_.counters_exits.contains(condition) ||
      (joins && !opened_.insert(condition).second))
    return std::nullopt;

  std::optional<bool> outcome;
  if (joins) {
    // The usual case passes all the tests of an `and`, and none of an `or`. An exit has no choice.
    const bool usual = op->code == Opcode::and_, wanted = kind == Kind::exit ? likely : usual;
    const auto a = expect(op->operands[0], wanted, kind, depth - 1);
    const auto b = a == !usual ? a : expect(op->operands[1], wanted, kind, depth - 1);
    if (b == !usual || (a && b)) outcome = b;
  } else if (op != nullptr && op->code == Opcode::not_) {
    if (const auto inner = expect(op->operands[0], !likely, kind, depth - 1)) outcome = !*inner;
  } else if (op != nullptr && op->operands.size() == 2 && out_.type(op->operands[0]).is_integer()) {
    outcome = expect_comparison(*op, likely, kind);
  } else if (kind == Kind::exit) {
    outcome = expect_flag(condition, likely, depth - 1);
  }
  if (!outcome) return std::nullopt;
  has_found_edges_ |= kind == Kind::branch;
  spans_.outlook.stand_ins[condition] = out_.constant(Scalar::bool_, *outcome ? 1 : 0);
  return spans_.outlook.outcomes[condition] = *outcome;
}

std::optional<bool> Forecast::expect_comparison(const Op& op, bool likely, Kind kind) {
  const auto a = spans_.of(op.operands[0]), b = spans_.of(op.operands[1]);
  if (!a || !b) return std::nullopt;
  // A coordinate may be common to all of a cube, as z often is. Until its test is decided, the
  // accesses under that test must keep their checks.
  const bool is_common = scope_.loop == nullptr && !a->width && !b->width && a->moves != b->moves;
  if (kind == Kind::branch && !is_common && !asks_about_edge(*a, *b)) return std::nullopt;
  const bool is_position_first = is_common ? a->moves : a->width.has_value();
  if (op.code == Opcode::eq || op.code == Opcode::ne) {
    if (!a->width && !b->width && !is_common) return std::nullopt;
    // The difference must end before it comes round to 0.
    const Span apart = spans_.difference(*a, *b);
    premises_.insert(apart.premises.begin(), apart.premises.end());
    if (is_common) {
      premises_.insert(out_.apply(Opcode::ne, {a->low, b->low}));
      return op.code == Opcode::ne;
    }
    const Value width = apart.width.value_or(0);
    const Value low = out_.convert(apart.low, out_.type(width).scalar);
    const Value room = out_.apply(Opcode::sub, {out_.constant(out_.type(low), 0), low});
    premises_.insert(out_.apply(Opcode::lt, {width, room}));
    return op.code == Opcode::ne;
  }
  const auto limit = scope_.source.constant(op.operands[is_position_first ? 1 : 0]);
  // Had such a check been sure to pass, it would be gone. So some units are meant to miss.
  if (kind == Kind::check && limit && (a->width || b->width) && !a->moves && !b->moves &&
      scope_.party != Party::unit)
    return std::nullopt;
  if (kind == Kind::branch && limit && *limit <= widest_border) likely = !is_position_first;
  const bool is_strict = op.code == Opcode::lt;
  likely ? require_less(*a, *b, is_strict) : require_less(*b, *a, !is_strict);
  return likely;
}

// A parameter of the loop keeps the value that it starts with and that each iteration gives it.
std::optional<bool> Forecast::expect_flag(Value flag, bool likely, u32 depth) {
  const Region& body = scope_.loop->regions[0];
  for (std::size_t i = 0; i < body.parameters.size(); ++i) {
    if (body.parameters[i] == flag &&
        scope_.source.constant(scope_.loop->operands[i]) == (likely ? 1U : 0U) &&
        expect(body.yields[i], likely, Kind::exit, depth) == likely) {
      return likely;
    }
  }
  return std::nullopt;
}

void Forecast::require_less(const Span& a, const Span& b, bool strictly) {
  const Opcode order = strictly ? Opcode::lt : Opcode::le;
  const Value low = spans_.ends_of(b, premises_).low;
  if (!a.width || out_.type(low).is_signed()) {
    const Value high = spans_.ends_of(a, premises_).high;
    premises_.insert(out_.apply(order, {high, low}));
    return;
  }
  // In this form, only one comparison depends on where `a` starts.
  premises_.insert(a.premises.begin(), a.premises.end());
  premises_.insert(out_.apply(Opcode::le, {*a.width, low}));
  premises_.insert(out_.apply(order, {a.low, out_.apply(Opcode::sub, {low, *a.width})}));
}

Value Forecast::test() {
  // What is the same along a row of cubes comes first, so that a loop over that row tests it once.
  std::set<Value> moving;
  const auto moves = [&](Value operand) { return moving.contains(operand); };
  for (const Op& op :
       scope_.loop == nullptr ? std::span(out_.innermost().ops) : std::span<const Op>()) {
    if ((op.code == Opcode::cube_id && op.attribute("axis") == 0) ||
        std::ranges::any_of(op.operands, moves))
      moving.insert(op.results.begin(), op.results.end());
  }
  Value all = out_.constant(Scalar::bool_, 1);
  for (const bool is_moving : {false, true}) {
    for (const Value premise : premises_) {
      if (moves(premise) == is_moving) all = out_.apply(Opcode::and_, {all, premise});
    }
  }
  return all;
}

}  // namespace cubist::opt
