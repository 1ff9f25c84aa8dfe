#include "analysis/strides.hpp"

#include <algorithm>
#include <map>

namespace cubist::cpu {

using namespace sdk;

// A value keeps the first stride that it is seen with, until another shows that it has none.
Strides::Strides(const Reader& kernel)
    : kernel_(kernel), strides_(kernel->value_count), is_seen_(kernel->value_count) {
  region(kernel.body());
}

bool Strides::is_spread(Value value, int depth) const {
  const Op* op = kernel_.maker(value);
  if (const Stride stride = of(value)) return *stride > 1;
  if (op == nullptr || depth == 0) return false;
  const Opcode made_by = code(*op);
  if (made_by == Opcode::mul) return true;
  return (made_by == Opcode::add || made_by == Opcode::sub || made_by == Opcode::convert) &&
         std::ranges::any_of(operands(*op), [&](Value term) { return is_spread(term, depth - 1); });
}

bool Strides::is_row(Value value, int depth) const {
  const Op* op = kernel_.maker(value);
  if (op == nullptr || depth == 0 || of(value) || op->operand_count == 0 ||
      info(code(*op)).effect > CUBIST_EFFECT_PARTIAL)
    return false;
  if (code(*op) == Opcode::div_unchecked || code(*op) == Opcode::shr_unchecked)
    return of(op->operands[0]) && of(op->operands[1]) == 0;
  return std::ranges::all_of(operands(*op),
                             [&](Value part) { return of(part) == 0 || is_row(part, depth - 1); });
}

bool Strides::join(Value value, Stride stride) {
  if (kernel_.is_plane_uniform(value)) stride = 0;
  if (!is_seen_[value]) {
    is_seen_[value] = true;
    strides_[value] = stride;
  } else if (strides_[value] && strides_[value] != stride) {
    strides_[value].reset();
    return true;
  }
  return false;
}

void Strides::region(const Region& region) {
  for (const Op& inner : ops(region)) op(inner);
}

bool Strides::carry(const Region& body) {
  std::multimap<Value, Value> heirs;
  for (std::uint32_t i = 0; i < body.yield_count; ++i)
    heirs.emplace(body.yields[i], body.parameters[i]);
  // A loss goes straight on from parameter to parameter, as in a shift register.
  bool has_lost = false;
  for (std::vector<Value> due(yields(body).begin(), yields(body).end()); !due.empty();) {
    const Value source = due.back();
    due.pop_back();
    for (auto [heir, end] = heirs.equal_range(source); heir != end; ++heir) {
      if (!join(heir->second, of(source))) continue;
      has_lost = true;
      due.push_back(heir->second);
    }
  }
  return has_lost;
}

void Strides::op(const Op& op) {
  const auto join_all = [&](std::span<const Value> values, std::span<const Value> sources) {
    for (std::size_t i = 0; i < values.size(); ++i) join(values[i], of(sources[i]));
  };
  if (code(op) == Opcode::loop) {
    const Region& body = op.regions[0];
    join_all(parameters(body), operands(op));
    // Each loop settles by itself, or a row of them would take a walk over the kernel for each.
    do {
      region(body);
    } while (carry(body));
  } else if (code(op) == Opcode::if_) {
    for (const Region& branch : regions(op)) {
      region(branch);
      join_all(results(op), yields(branch));
    }
    if (kernel_.is_plane_uniform(op.operands[0])) return;
  }
  for (Value result : results(op)) join(result, of_plain_op(op));
}

Strides::Stride Strides::of_plain_op(const Op& op) const {
  if (code(op) == Opcode::lane_id || code(op) == Opcode::unit_id) return 1;
  const Type type = kernel_.type(op.results[0]);
  if (!type.is_integer() || op.operand_count == 0 || op.region_count != 0) return std::nullopt;

  const Value first = operands(op).front(), last = operands(op).back();
  const Stride a = of(first), b = of(last);
  if (!a || !b) return std::nullopt;
  // Strides wrap as the values do.
  const auto x = static_cast<std::uint64_t>(*a), y = static_cast<std::uint64_t>(*b);
  const auto wrapped = [&](std::uint64_t bits) {
    return static_cast<std::int64_t>(bits & type.mask());
  };
  const auto k = kernel_.constant(last);
  switch (code(op)) {
    case Opcode::add: return wrapped(x + y);
    case Opcode::sub: return wrapped(x - y);
    case Opcode::mul: return k ? Stride(wrapped(x * *k)) : std::nullopt;
    case Opcode::shl_unchecked:
      return k && *k < type.bits() ? Stride(wrapped(x << *k)) : std::nullopt;
    case Opcode::convert:
    case Opcode::bitcast: {
      // Widening would show where the narrower value wraps between two lanes.
      const Type from = kernel_.type(first);
      const Op* source = kernel_.maker(first);
      const bool is_small = source != nullptr &&
                            (code(*source) == Opcode::unit_id || code(*source) == Opcode::lane_id);
      return from.is_integer() && (from.bits() >= type.bits() || is_small) ? Stride(wrapped(x))
                                                                           : std::nullopt;
    }
    default: return std::nullopt;
  }
}

}  // namespace cubist::cpu
