#include "analysis/schedule.hpp"

#include <algorithm>

namespace cubist::cpu {

using namespace sdk;

namespace {

/// In step, these go through memory in each iteration.
constexpr std::ptrdiff_t max_carried_in_step = 6;
/// In step, each plane has local arrays of its own, and all should stay in the cache.
constexpr std::uint64_t max_local_bytes_in_step = 128 << 10;
/// A gather takes as long as so many scalar ops for each of its lanes.
constexpr std::uint32_t ops_for_a_gather = 10;

/// If the op finds where a plane starts in its row, how many planes the row has.
std::optional<std::uint64_t> planes_per_row(const Reader& kernel, const Op& op) {
  if (code(op) != Opcode::mul || kernel.constant(op.operands[1]) != kernel->plane_dim)
    return std::nullopt;
  const Op* place = kernel.maker(op.operands[0]);
  const Op* source =
      place != nullptr && place->operand_count == 2 ? kernel.maker(place->operands[0]) : nullptr;
  if (source == nullptr || code(*source) != Opcode::plane_id) return std::nullopt;
  if (code(*place) == Opcode::and_) return kernel.constant(place->operands[1]).value_or(0) + 1;
  const Op* whole_rows = code(*place) == Opcode::sub ? kernel.maker(place->operands[1]) : nullptr;
  return whole_rows != nullptr && code(*whole_rows) == Opcode::mul
             ? kernel.constant(whole_rows->operands[1])
             : std::nullopt;
}

}  // namespace

Schedule::Schedule(const Reader& kernel, const Strides& strides)
    : kernel_(kernel),
      strides_(strides),
      uses_(kernel->value_count),
      differs_by_plane_(kernel->value_count),
      is_from_memory_(kernel->value_count) {
  walk(kernel.body(), [&](const Op& op) {
    bool differs =
        code(op) == Opcode::plane_id || code(op) == Opcode::unit_id || op.region_count != 0;
    bool is_loaded = is_access(code(op));
    for (const Value operand : operands(op)) {
      is_loaded = is_loaded || (is_from_memory_[operand] && strides.of(operand) != 0);
      ++uses_[operand];
      differs = differs || differs_by_plane_[operand];
    }
    // A sweep has a copy for each plane of a short row.
    if (code(op) == Opcode::and_ &&
        kernel.constant(op.operands[1]).value_or(max_copied_planes) < max_copied_planes &&
        strides.of(op.operands[0]) == 0)
      differs = false;
    const auto mark = [&](std::span<const Value> values) {
      for (const Value value : values) {
        differs_by_plane_[value] = differs && !kernel.is_cube_uniform(value);
        is_from_memory_[value] = is_loaded;
      }
    };
    mark(results(op));
    for (const Region& region : regions(op)) {
      mark(parameters(region));
      for (const Value yielded : yields(region)) ++uses_[yielded];
    }
  });
  plan(kernel.body(), true);
  find_rows();
}

// The host has made the cube one-dimensional, but how it finds a unit's row still shows.
void Schedule::find_rows() {
  std::uint64_t planes = 0;
  bool is_flat = false, needs_cube = false;
  walk(kernel_.body(), [&](const Op& op) {
    is_flat |= code(op) == Opcode::unit_id;
    if (code(op) == Opcode::plane_id && planes == 0) planes = 1;
    needs_cube |= code(op) == Opcode::loop || is_atomic(code(op)) ||
                  family(code(op)) == Family::sync || code(op) == Opcode::sync_plane ||
                  (is_access(code(op)) && kernel_.access(op).root.space == CUBIST_SPACE_SHARED) ||
                  (is_scattered(op) && strides_.is_spread(op.operands[0]));
    if (const auto length = planes_per_row(kernel_, op)) planes = *length;
  });
  if (is_flat || planes == 0 || planes >= kernel_->plane_count ||
      kernel_->plane_count % planes != 0)
    return;
  row_planes_ = static_cast<std::uint32_t>(planes);
  goes_by_rows_ = !needs_cube;

  const auto body = ops(kernel_.body());
  const auto first = std::ranges::find_if(
      body, [](const Op& op) { return info(code(op)).effect > CUBIST_EFFECT_PARTIAL; });
  if (body.end() - first >= 2 && code(first[0]) == Opcode::if_ && first[0].result_count == 0 &&
      first[0].regions[1].op_count == 0 && code(first[1]) == Opcode::terminate_if &&
      first[0].operands[0] == first[1].operands[0] &&
      kernel_.is_cube_uniform(first[0].operands[0])) {
    interior_ = &*first;
  }
}

bool Schedule::plan(const Region& region, bool is_for_all) {
  bool has_any = false;
  for (const Op& op : ops(region)) {
    const bool stays_for_all = is_for_all && has_uniform_control(op);
    bool is_due = code(op) == Opcode::sync_cube;
    for (const Region& inner : regions(op)) is_due |= plan(inner, stays_for_all);
    is_due = is_due || (stays_for_all && code(op) == Opcode::loop && gains_in_step(op));
    if (is_due) in_step_.insert(&op);
    has_any |= is_due;
    // The units that are left would need their masks in each step.
    if (code(op) == Opcode::terminate_if && !kernel_.is_cube_uniform(op.operands[0]))
      is_for_all = false;
  }
  return has_any;
}

bool Schedule::has_uniform_control(const Op& op) const {
  if (code(op) == Opcode::if_) return kernel_.is_cube_uniform(op.operands[0]);
  return code(op) == Opcode::loop && std::ranges::all_of(ops(op.regions[0]), [&](const Op& inner) {
           return code(inner) != Opcode::break_if || kernel_.is_cube_uniform(inner.operands[0]);
         });
}

bool Schedule::is_scattered(const Op& op) const {
  if (!is_access(code(op))) return false;
  const Access access = kernel_.access(op);
  const auto stride = strides_.of(access.index);
  const Type type = kernel_.type(op.result_count != 0 ? op.results[0] : op.operands[1]);
  return !stride ||
         (*stride != 0 && static_cast<std::uint64_t>(*stride) * access.stride != type.bytes());
}

bool Schedule::gains_in_step(const Op& loop) const {
  const auto varies = [&](Value value) { return !kernel_.is_cube_uniform(value); };
  const auto is_inner = [&](const Op& op) { return code(op) == Opcode::loop && &op != &loop; };
  const std::ptrdiff_t carried = std::ranges::count_if(parameters(loop.regions[0]), varies);
  const std::uint64_t local_bytes =
      std::uint64_t{kernel_->local_bytes} * kernel_->plane_dim * kernel_->plane_count;
  if (kernel_->plane_count == 1 || local_bytes > max_local_bytes_in_step ||
      carried > max_carried_in_step || contains(loop, is_inner))
    return false;
  // Where each unit walks along a row of its own, a whole cube would be too many streams at once.
  return !contains(loop, [&](const Op& op) {
    return is_scattered(op) && kernel_.access(op).root.space == CUBIST_SPACE_GLOBAL &&
           strides_.is_spread(op.operands[0]) && differs_by_plane_[op.operands[0]];
  });
}

bool Schedule::takes_long_steps(const Op& loop) const {
  return row_planes_ == 0 && contains(loop, [&](const Op& op) {
           return code(op) == Opcode::mul && kernel_.type(op.results[0]).is_integer() &&
                  !kernel_.constant(op.operands[1]);
         });
}

bool Schedule::is_lane_by_lane(const Op& loop) const {
  const bool diverges = std::ranges::any_of(ops(loop.regions[0]), [&](const Op& op) {
    return code(op) == Opcode::break_if && !kernel_.is_plane_uniform(op.operands[0]);
  });
  std::uint32_t count = 0, gathers = 0;
  const auto needs_plane = [&](const Op& op) {
    ++count;
    // Other indices with no stride often turn out to be adjacent.
    gathers +=
        is_scattered(op) && (is_from_memory_[op.operands[0]] || strides_.is_spread(op.operands[0]))
            ? 1U
            : 0U;
    return family(code(op)) == Family::plane || family(code(op)) == Family::input ||
           (is_access(code(op)) && kernel_.access(op).root.space == CUBIST_SPACE_LOCAL) ||
           std::ranges::any_of(operands(op),
                               [&](Value value) { return kernel_.type(value).is_vector(); });
  };
  return diverges && !contains(loop, needs_plane) && gathers * ops_for_a_gather >= count;
}

}  // namespace cubist::cpu
