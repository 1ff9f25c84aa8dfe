#include "lower/matrix/layout.hpp"

#include <algorithm>
#include <bit>

namespace cubist::lower::matrix {

using namespace ir;

namespace {

/// Takes the bits of `skipped` out of a number, and closes the gaps.
u32 without_bits(u32 number, u32 skipped) {
  for (; skipped != 0; skipped ^= std::bit_floor(skipped)) {
    const u32 below = std::bit_floor(skipped) - 1;
    number = (number & below) | ((number >> 1) & ~below);
  }
  return number;
}

Position step_of(const cubist_matrix_shape& shape, u32 role, u32 plane_dim, u32 bit) {
  const u32 linear = 1U << shape.layouts[role].bits[bit];
  const u32 columns = size_of(shape, role, plane_dim).column;
  return {linear / columns, linear % columns};
}

bool fits(const Layout& layout) {
  const Position last = layout.of_lane(layout.lane_count() - 1);
  return layout.size.row % std::bit_ceil(last.row + 1) == 0 &&
         layout.size.column % std::bit_ceil(last.column + 1) == 0;
}

/// A bit for each lane in which the condition holds.
u64 lanes_where(u32 plane_dim, const auto& condition) {
  u64 lanes = 0;
  for (u32 lane = 0; lane < plane_dim; ++lane) lanes |= u64{condition(lane)} << lane;
  return lanes;
}

}  // namespace

Position Layout::of_lane(u32 lane) const {
  Position position;
  for (u32 bit = 0; bit < lane_steps.size(); ++bit) {
    if ((lane >> bit & 1) != 0) position = position + lane_steps[bit];
  }
  return position;
}

std::vector<Position> Layout::elements() const {
  const Position taken = of_lane(lane_count() - 1);
  std::vector<Position> all;
  for (u32 row = 0; row < size.row; ++row) {
    for (u32 column = 0; column < size.column && (row & taken.row) == 0; ++column) {
      if ((column & taken.column) == 0) all.push_back({row, column});
    }
  }
  return all;
}

u32 Layout::lane_at(Position position) const {
  u32 lane = 0;
  for (u32 bit = 0; bit < lane_steps.size(); ++bit) {
    const Position step = lane_steps[bit];
    if (((position.row & step.row) | (position.column & step.column)) != 0) lane |= 1U << bit;
  }
  return lane;
}

u32 Layout::element_at(Position position) const {
  const Position taken = of_lane(lane_count() - 1);
  return without_bits(position.row, taken.row) * (size.column >> std::popcount(taken.column)) +
         without_bits(position.column, taken.column);
}

Position size_of(const cubist_matrix_shape& shape, u32 role, u32 plane_dim) {
  const u32 rows = shape.is_group != 0 ? shape.rows * plane_dim / sdk::group_dim : shape.rows;
  return {role == CUBIST_ROLE_B ? shape.depth : rows,
          role == CUBIST_ROLE_A ? shape.depth : shape.columns};
}

Layout layout_of(const cubist_matrix_shape& shape, u32 role, u32 plane_dim, Position size) {
  Layout layout{size, {}};
  for (u32 bit = 0; 1U << bit < plane_dim; ++bit) {
    layout.lane_steps.push_back(step_of(shape, role, plane_dim, bit));
  }
  return layout;
}

std::vector<Position> native_order(const cubist_matrix_shape& shape, u32 role, u32 plane_dim) {
  const Position size = size_of(shape, role, plane_dim);
  std::vector<Position> order(1);
  for (auto bit = static_cast<u32>(std::countr_zero(plane_dim)); 1U << bit < size.row * size.column;
       ++bit) {
    for (const Position earlier : std::vector(order)) {
      order.push_back(earlier + step_of(shape, role, plane_dim, bit));
    }
  }
  return order;
}

bool holds(Type wider, Type type) {
  const sdk::ScalarInfo &a = info(wider.scalar), &b = info(type.scalar);
  return wider == type ||
         (wider.is_float() && type.is_float() && wider.bits() > 8 && wider.bits() < 64 &&
          a.exponent_bits >= b.exponent_bits && a.fraction_bits >= b.fraction_bits);
}

Layout layout_of(cubist_fragment_form form, const Target& target) {
  const u32 plane_dim = target.capabilities.plane_dim;
  const Position size{form.rows, form.columns};
  for (const bool is_exact : {true, false}) {
    for (const cubist_matrix_shape& shape : target.matrix_shapes) {
      const Type native = static_cast<Scalar>(shape.scalars[form.role]);
      // All accumulators are laid out alike, so that casting one moves nothing.
      const bool serves = form.role == CUBIST_ROLE_C ||
                          (is_exact ? native == element_of(form) : holds(native, element_of(form)));
      if (shape.is_group != 0 || !serves) continue;
      if (Layout layout = layout_of(shape, form.role, plane_dim, size); fits(layout)) return layout;
    }
  }
  Layout layout{size, {}};
  for (u32 step = 1; layout.lane_count() < plane_dim && size.column % (2 * step) == 0; step *= 2) {
    layout.lane_steps.push_back({0, step});
  }
  for (u32 step = 1; layout.lane_count() < plane_dim; step *= 2)
    layout.lane_steps.push_back({step, 0});
  return layout;
}

Value by_lane(Builder& out, const std::function<u32(u32)>& table) {
  const u32 plane_dim = out.kernel.plane_dim;
  std::vector<u32> entries;
  u32 always = ~0U, ever = 0;
  for (u32 lane = 0; lane < plane_dim; ++lane) {
    always &= entries.emplace_back(table(lane));
    ever |= entries.back();
  }
  Value sum = out.constant(Scalar::u32, always);
  if (always == ever) return sum;

  // Most bits are bits of the lane. Those that move by the same distance move together.
  const Value lane = out.emit(Opcode::lane_id, Scalar::u32);
  std::map<int, u32> moved;
  for (u32 rest = ever & ~always; rest != 0; rest &= rest - 1) {
    const int bit = std::countr_zero(rest);
    const u64 lanes = lanes_where(plane_dim, [&](u32 i) { return (entries[i] >> bit & 1) != 0; });
    const auto first = static_cast<u32>(std::countr_zero(lanes));
    if (std::has_single_bit(first) &&
        lanes == lanes_where(plane_dim, [&](u32 i) { return (i & first) != 0; })) {
      moved[bit - std::countr_zero(first)] |= first;
      continue;
    }
    const Scalar wide = plane_dim > 32 ? Scalar::u64 : Scalar::u32;
    const Value shifted =
        out.apply(Opcode::shr_unchecked, {out.constant(wide, lanes), out.convert(lane, wide)});
    const Value own = out.with(Opcode::and_, out.convert(shifted, Scalar::u32), 1);
    sum = out.apply(Opcode::add, {out.with(Opcode::mul, own, 1U << bit), sum});
  }
  for (const auto& [distance, bits] : moved) {
    const Value own = bits == plane_dim - 1 ? lane : out.with(Opcode::and_, lane, bits);
    const Value placed = distance >= 0
                             ? out.with(Opcode::mul, own, 1U << distance)
                             : out.with(Opcode::shr_unchecked, own, static_cast<u64>(-distance));
    sum = out.apply(Opcode::add, {placed, sum});
  }
  return sum;
}

Value gather(Builder& out, const Held& from, const std::function<Position(u32)>& wanted) {
  std::vector<u32> lanes;
  Values sources;
  bool is_own = true;
  for (u32 lane = 0; lane < from.layout.lane_count(); ++lane) {
    const Position position = wanted(lane);
    is_own &= lanes.emplace_back(from.layout.lane_at(position)) == lane;
    sources.push_back(from.at(position));
  }
  const Value lane = is_own ? 0 : by_lane(out, [&](u32 i) { return lanes[i]; });
  std::optional<Value> result;
  for (const Value source : std::set(sources.begin(), sources.end())) {
    const Value value = is_own ? source : out.apply(Opcode::shuffle_unchecked, {source, lane});
    if (!result) {
      result = value;
      continue;
    }
    const Value takes = by_lane(out, [&](u32 i) { return sources[i] == source ? 1U : 0U; });
    result = out.select(out.with(Opcode::ne, takes, 0), value, *result);
  }
  return result.value_or(0);
}

Held rearranged(Builder& out, const Held& from, Layout to,
                const std::function<Position(Position)>& source) {
  Held result{std::move(to), {}};
  for (const Position element : result.layout.elements()) {
    const auto wanted = [&](u32 lane) { return source(element + result.layout.of_lane(lane)); };
    result.values.push_back(gather(out, from, wanted));
  }
  return result;
}

Held converted(Builder& out, Held fragment, Scalar to) {
  for (Value& value : fragment.values) value = out.convert(value, to);
  return fragment;
}

Value Words::pack(Builder& out, const Values& elements) {
  if (const auto found = unpacked_.find(elements); found != unpacked_.end()) return found->second;
  const u32 bits = out.type(elements[0]).bits();
  Value word = out.constant(Scalar::u32, 0);
  for (u32 i = 0; i < elements.size(); ++i) {
    const Value own = out.convert(out.bitcast(elements[i], integer(bits, false)), Scalar::u32);
    word = out.apply(Opcode::or_, {out.with(Opcode::shl_unchecked, own, u64{i} * bits), word});
  }
  return word;
}

Values Words::unpack(Builder& out, Value word, Scalar type) {
  const u32 bits = Type(type).bits();
  Values elements;
  for (u32 shift = 0; shift < 32; shift += bits) {
    const Value own = out.with(Opcode::shr_unchecked, word, shift);
    elements.push_back(out.bitcast(out.convert(own, integer(bits, false)), type));
  }
  unpacked_.emplace(elements, word);
  return elements;
}

}  // namespace cubist::lower::matrix
