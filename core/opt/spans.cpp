#include "opt/spans.hpp"

#include <algorithm>

namespace cubist::opt {

using namespace ir;

namespace {

bool is_word(Type type) { return type.is_integer() && type.is_base(); }

bool is_position(const Span& span) { return span.varies_by_unit && span.moves && !span.is_cyclic; }

/// All that the two have besides their bounds.
Span joined(Span a, const Span& b) {
  a.premises.insert(b.premises.begin(), b.premises.end());
  a.varies_by_unit |= b.varies_by_unit;
  a.moves |= b.moves;
  a.is_cyclic |= b.is_cyclic;
  return a;
}

u32 last_position(const Kernel& kernel, const Op& op) {
  switch (op.code) {
    case Opcode::unit_pos: return kernel.cube_dim[static_cast<u32>(op.attribute("axis"))] - 1;
    case Opcode::lane_id: return kernel.plane_dim - 1;
    case Opcode::plane_id: return (kernel.unit_count() - 1) / kernel.plane_dim;
    default: return kernel.unit_count() - 1;
  }
}

}  // namespace

Snapshot::Snapshot(const Kernel& kernel)
    : body_(kernel.body), makers_(kernel.types.size()), uniformity_(kernel) {
  walk(body_, [&](const Op& op) {
    if (op.effect() == CUBIST_EFFECT_PURE) makers_[op.result()] = &op;
  });
}

std::optional<u64> Snapshot::constant(Value value) const {
  const Op* op = maker(value);
  if (op == nullptr || op->code != Opcode::constant) return std::nullopt;
  return op->attribute("bits");
}

Scope scope_of(const Op& loop, const Snapshot& source, Party party) {
  const Region& body = loop.regions[0];
  Scope scope{source, party, &loop, {body.parameters.begin(), body.parameters.end()}};
  walk(body, [&](const Op& op) {
    scope.inner.insert(op.results.begin(), op.results.end());
    for (const Region& region : op.regions)
      scope.inner.insert(region.parameters.begin(), region.parameters.end());
  });
  return scope;
}

std::optional<Span> Spans::of(Value value, u32 depth) {
  if (const auto found = known_.find(value); found != known_.end()) return found->second;
  if (depth == 0) return std::nullopt;
  return known_[value] = find(value, depth - 1);
}

std::optional<Spans::Induction> Spans::induction_of(Value parameter) const {
  if (scope_.loop == nullptr || !is_word(out_.type(parameter))) return std::nullopt;
  const Region& body = scope_.loop->regions[0];
  const auto place = static_cast<std::size_t>(std::ranges::find(body.parameters, parameter) -
                                              body.parameters.begin());
  const Op* next = place < body.yields.size() ? scope_.source.maker(body.yields[place]) : nullptr;
  if (next == nullptr || (next->code != Opcode::add && next->code != Opcode::sub))
    return std::nullopt;
  const bool falls = next->code == Opcode::sub, is_left = next->operands[0] == parameter;
  const Value step = next->operands[is_left ? 1 : 0];
  if ((!is_left && (falls || next->operands[1] != parameter)) || scope_.inner.contains(step))
    return std::nullopt;
  return Induction{scope_.loop->operands[place], step, falls};
}

std::optional<Span> Spans::find(Value value, u32 depth) {
  if (const auto found = outlook.stand_ins.find(value); found != outlook.stand_ins.end()) {
    if (outlook.outcome_of(value)) return Span{found->second};
    return of(found->second, depth);
  }
  const bool is_there = scope_.loop != nullptr && !scope_.inner.contains(value);
  if (is_there && (scope_.party == Party::unit ||
                   scope_.source.uniformity().of(value) == CUBIST_CUBE_UNIFORM)) {
    return Span{value};
  }
  if (const auto induction = induction_of(value)) {
    const auto first = of(induction->first, depth), step = of(induction->step, depth);
    const auto turn = converted(turn_, out_.type(value));
    if (!first || !step || !turn || step->width) return std::nullopt;
    const Span way = product(*turn, *step, true);
    return induction->falls ? difference(*first, way) : sum(*first, way);
  }

  if (const auto counter = scope_.counters.find(value); counter != scope_.counters.end())
    return of_counter(counter->second.first, counter->second.second, depth);

  const Op* op = scope_.source.maker(value);
  if (op == nullptr) return std::nullopt;
  if (op->operands.empty()) return of_input(*op);
  std::vector<Span> parts;
  for (const Value operand : op->operands) {
    auto part = of(operand, depth);
    if (!part) return std::nullopt;
    parts.push_back(std::move(*part));
  }
  if (std::ranges::any_of(parts, [](const Span& part) { return part.width.has_value(); }))
    return is_word(out_.type(value)) ? of_arithmetic(*op, parts) : std::nullopt;

  Span result{};
  Op copy = Copier(out_.kernel).copy(*op);
  for (std::size_t i = 0; i < parts.size(); ++i) {
    result = joined(std::move(result), parts[i]);
    copy.operands[i] = parts[i].low;
  }
  result.low = copy.result();
  out_.append(std::move(copy));
  return result;
}

std::optional<Span> Spans::of_counter(Value first, Value end, u32 depth) {
  const auto from = of(first, depth), to = of(end, depth);
  if (!from || !to) return std::nullopt;
  Span result = joined(*from, *to);
  result.moves = true;
  const Value low = ends_of(*from, result.premises).low, high = ends_of(*to, result.premises).high;
  result.premises.insert(out_.apply(Opcode::lt, {low, high}));
  return between(result, low, out_.with(Opcode::sub, high, 1));
}

std::optional<Span> Spans::of_input(const Op& op) {
  if (scope_.party != Party::unit &&
      scope_.source.uniformity().of(op.result()) != CUBIST_CUBE_UNIFORM) {
    if (op.family() != Family::input) return std::nullopt;
    const u32 last = last_position(out_.kernel, op), lanes = out_.kernel.plane_dim;
    const bool numbers_all_units = last == out_.kernel.unit_count() - 1;
    const bool is_by_planes = scope_.party == Party::plane && numbers_all_units;
    return Span{.low = is_by_planes
                           ? out_.with(Opcode::mul, out_.emit(Opcode::plane_id, Scalar::u32), lanes)
                           : out_.constant(Scalar::u32, 0),
                .width = out_.constant(Scalar::u32, is_by_planes ? lanes - 1 : last),
                .varies_by_unit = true};
  }
  Op copy = Copier(out_.kernel).copy(op);
  const Value result = copy.result();
  out_.append(std::move(copy));
  return Span{.low = result, .moves = op.code == Opcode::cube_id && scope_.loop == nullptr};
}

std::optional<Span> Spans::of_arithmetic(const Op& op, const std::vector<Span>& parts) {
  const Span &a = parts.front(), &b = parts.back();
  const Type type = out_.type(op.result());
  const bool is_fixed = !b.width;
  // The op must not fall where an operand rises.
  const auto by_ends = [&] {
    Span result = joined(a, b);
    const Ends x = ends_of(a, result.premises), y = ends_of(b, result.premises);
    const Value low = out_.apply(op.code, {x.low, y.low});
    return between(result, low, out_.apply(op.code, {x.high, y.high}));
  };
  const auto where_positive = [&](Span span, Value value, Opcode order) {
    if (type.is_signed()) span.premises.insert(out_.apply(order, {out_.constant(type, 0), value}));
    return span;
  };
  const auto cyclic = [&](Value high) {
    Span result = between(joined(a, b), out_.constant(type, 0), high);
    result.is_cyclic = true;
    return result;
  };
  switch (op.code) {
    case Opcode::add: return sum(a, b);
    case Opcode::sub: return difference(a, b);
    case Opcode::mul: {
      if (a.width && b.width) return std::nullopt;
      const bool may_be_negative =
          type.is_signed() || scope_.source.constant(op.operands[is_fixed ? 1 : 0]);
      return is_fixed ? product(a, b, may_be_negative) : product(b, a, may_be_negative);
    }
    case Opcode::shl: {
      if (!is_fixed) return std::nullopt;
      Span factor = b;
      factor.low = out_.apply(Opcode::shl, {out_.constant(type, 1), b.low});
      return product(a, factor, false);
    }
    case Opcode::convert:
    case Opcode::bitcast: return converted(a, type);
    case Opcode::min:
    case Opcode::max: return by_ends();
    case Opcode::shr_unchecked:
      if (scope_.source.constant(op.operands[1]).value_or(64) >= type.bits()) return std::nullopt;
      [[fallthrough]];
    case Opcode::shr: return is_fixed ? std::optional(by_ends()) : std::nullopt;
    case Opcode::div:
      return is_fixed ? std::optional(where_positive(by_ends(), b.low, Opcode::lt)) : std::nullopt;
    case Opcode::and_: return is_fixed ? std::optional(cyclic(b.low)) : std::nullopt;
    case Opcode::rem: {
      if (!is_fixed) return std::nullopt;
      Span result = cyclic(out_.with(Opcode::sub, b.low, 1));
      result.premises.insert(out_.apply(Opcode::lt, {out_.constant(type, 0), b.low}));
      if (!type.is_signed()) return result;
      const Value least = ends_of(a, result.premises).low;
      return where_positive(result, least, Opcode::le);
    }
    default: return std::nullopt;
  }
}

Value Spans::as_unsigned(Value value) {
  return out_.convert(value, integer(out_.type(value).bits(), false));
}

Value Spans::high_of(const Span& span) {
  if (!span.width) return span.low;
  return out_.apply(Opcode::add, {span.low, out_.convert(*span.width, out_.type(span.low).scalar)});
}

Span Spans::between(Span result, Value low, Value high) {
  result.low = low;
  result.width = as_unsigned(out_.apply(Opcode::sub, {high, low}));
  return result;
}

Ends Spans::ends_of(const Span& span, std::set<Value>& premises) {
  const Value high = high_of(span);
  premises.insert(span.premises.begin(), span.premises.end());
  if (span.width) premises.insert(out_.apply(Opcode::le, {span.low, high}));
  return {span.low, high};
}

Span Spans::sum(const Span& a, const Span& b) {
  Span result = joined(a, b);
  result.low = out_.apply(Opcode::add, {a.low, b.low});
  result.width = a.width ? a.width : b.width;
  if (!a.width || !b.width) return result;
  // A position stays one when a remainder is added, such as a colour in a chequered sweep.
  if (is_position(a) || is_position(b)) result.is_cyclic = false;
  const Value width = out_.apply(Opcode::add, {*a.width, *b.width});
  result.width = width;
  result.premises.insert(out_.apply(Opcode::le, {*a.width, width}));
  return result;
}

Span Spans::difference(const Span& a, const Span& b) {
  Span negated = b;
  const Value high = high_of(b);
  negated.low = out_.apply(Opcode::sub, {out_.constant(out_.type(high), 0), high});
  return sum(a, negated);
}

// `b` is fixed. Where it may be negative, the product starts at the other end.
Span Spans::product(const Span& a, const Span& b, bool may_be_negative) {
  Span result = joined(a, b);
  Value start = a.low, size = as_unsigned(b.low);
  if (a.width && may_be_negative) {
    const Type type = out_.type(size);
    const Value is_negative = out_.apply(Opcode::lt, {out_.constant(type, type.mask() >> 1), size});
    start = out_.select(is_negative, high_of(a), a.low);
    size = out_.select(is_negative, out_.apply(Opcode::sub, {out_.constant(type, 0), size}), size);
  }
  result.low = out_.apply(Opcode::mul, {start, b.low});
  if (!a.width) return result;
  result.width = out_.apply(Opcode::mul, {*a.width, size});
  result.premises.insert(out_.with(Opcode::eq, out_.apply(Opcode::mul_hi, {*a.width, size}), 0));
  return result;
}

std::optional<Span> Spans::converted(Span span, Type to) {
  const Type from = out_.type(span.low);
  if (!is_word(from)) return std::nullopt;
  if (span.width) {
    if (to.bits() > from.bits()) ends_of(Span(span), span.premises);
    if (to.bits() < from.bits())
      span.premises.insert(out_.with(Opcode::le, *span.width, to.mask()));
    span.width = out_.convert(*span.width, integer(to.bits(), false));
  }
  span.low = out_.convert(span.low, to.scalar);
  return span;
}

}  // namespace cubist::opt
