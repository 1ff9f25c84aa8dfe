#include "schedule/units/layout.hpp"

#include <algorithm>
#include <bit>

namespace cubist::schedule::units {

u32 Layout::unit_count() const {
  u32 count = 1;
  for (const Digit& digit : digits) count *= digit.count;
  return count;
}

Share::Share(const Layout& layout, u32 plane_dim, u32 rows, u32 columns)
    : plane_dim_(plane_dim), extents_{rows, columns} {
  u32 weight = 1;
  for (const Digit& digit : layout.digits) {
    const u32 extent = extents_.at(digit.axis);
    const bool fits = extent % (digit.step * (digit.pieces != 0 ? digit.pieces : digit.count)) == 0;
    const u32 step = !fits ? 0 : digit.pieces != 0 ? extent / digit.pieces : digit.step;
    places.push_back({digit, weight, step, weight < plane_dim});
    weight *= digit.count;
  }
  for (u32 axis = 0; axis < 2; ++axis) {
    for (u32 position = 0; position < extents_.at(axis); ++position) {
      const auto is_taken = [&](const Place& place) {
        return place.digit.axis == axis && place.step != 0 &&
               position / place.step % place.digit.count != 0;
      };
      if (std::ranges::none_of(places, is_taken)) own.at(axis).push_back(position);
    }
  }
}

u32 Share::run_length(u32 axis, u32 most) const {
  u64 length = ir::align_after(most, extents_.at(axis));
  for (const Place& place : places) {
    if (place.digit.axis == axis) length = ir::align_after(length, place.step);
  }
  return static_cast<u32>(length);
}

u32 Share::piece(u32 axis) const {
  u32 length = extents_.at(axis);
  for (const Place& place : places) {
    if (place.digit.axis == axis && place.step != 0 && !place.is_in_plane)
      length = std::min(length, place.step);
  }
  return length;
}

Value Share::digit(Writer& out, const Place& place) const {
  const Value rest = place.is_in_plane
                         ? out.over(out.input(Opcode::lane_id), place.weight)
                         : out.over(out.input(Opcode::plane_id), place.weight / plane_dim_);
  return out.modulo(rest, place.digit.count);
}

Value Share::start(Writer& out, u32 axis, bool has_lanes) const {
  Value sum = out.number(0);
  for (auto place = places.begin(); place != places.end(); ++place) {
    if (place->digit.axis != axis || place->step == 0 || (place->is_in_plane && !has_lanes))
      continue;
    // Digits that count on from each other are taken as one.
    Place joined = *place;
    for (auto next = place + 1;
         next != places.end() && next->digit.axis == axis &&
         next->is_in_plane == joined.is_in_plane && next->step == joined.step * joined.digit.count;
         place = next++) {
      joined.digit.count *= next->digit.count;
    }
    sum = out.add(sum, out.times(digit(out, joined), joined.step));
  }
  return sum;
}

std::optional<Value> Share::is_first_holder(Writer& out) const {
  std::optional<Value> sum;
  for (const Place& place : places) {
    if (place.step == 0) sum = sum ? out.add(*sum, digit(out, place)) : digit(out, place);
  }
  return sum ? std::optional(out.is_zero(*sum)) : std::nullopt;
}

Layout layout_for_runs(u32 units, Type block, u32 axis, u32 length) {
  const std::array<u32, 2> extents{block.rows, block.columns};
  std::array<u32, 2> steps{1, 1};
  steps.at(axis) = length;
  Layout layout;
  for (u32 left = units; left > 1;) {
    const u32 count = left % 2 == 0 ? 2 : left;
    const u32 own = extents.at(axis) % (steps.at(axis) * count) == 0 ? axis : 1 - axis;
    layout.digits.push_back({count, own, steps.at(own)});
    steps.at(own) *= count;
    left /= count;
  }
  return layout;
}

}  // namespace cubist::schedule::units
