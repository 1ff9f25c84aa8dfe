#include "order.hpp"

#include <algorithm>

namespace cubist::reference {
namespace {

/// In place of a unit: all of them, up to a barrier.
constexpr u32 whole_cube = max_cube_dim;

u64 key_of(u32 cube, u32 unit, u32 stream = 0) {
  return u64{cube} << 20 | stream << 11 | (stream < first_barrier_stream ? unit : 0);
}

bool acquires(u64 order) { return (order & CUBIST_ORDER_ACQUIRE) != 0; }
bool releases(u64 order) { return (order & CUBIST_ORDER_RELEASE) != 0; }

}  // namespace

void Order::start_cube(u32 cube) {
  if (has_clocks_) std::ranges::fill(units_, Unit{});
  has_clocks_ = false;
  cube_ = cube;
  now_ = 1;
  last_barrier_ = 0;
}

bool Order::is_known(const Event& event, const Clock& clock) {
  return event.time <= clock.at(key_of(event.cube, event.unit, event.stream)) ||
         (event.stream == 0 && event.time <= clock.at(key_of(event.cube, whole_cube)));
}

Clock Order::past_of(u32 unit) {
  Clock past = units_[unit].known;
  past.join({key_of(cube_, unit), now_++});
  past.join({key_of(cube_, whole_cube), last_barrier_});
  return past;
}

Clock Order::end_of(u32 stream, u32 unit) { return {key_of(cube_, unit, stream), now_++}; }

void Order::learn(u32 unit, const Clock& past) {
  has_clocks_ = true;
  units_[unit].known.join(past);
}

void Order::sync_cube() {
  last_barrier_ = now_++;
  if (!has_clocks_) return;
  Clock all;
  for (const Unit& unit : units_) all.join(unit.known);
  for (Unit& unit : units_) unit.known = all;
}

void Order::sync_plane(u32 first, Mask units) {
  has_clocks_ = true;
  Clock all;
  for_each_unit(units, [&](u32 lane) { all.join(units_[first + lane].known); });
  for_each_unit(units, [&](u32 lane) { all.join({key_of(cube_, first + lane), now_}); });
  for_each_unit(units, [&](u32 lane) { units_[first + lane].known = all; });
  ++now_;
}

void Order::fence(u32 unit, u64 order, u64 scope) {
  has_clocks_ = true;
  Unit& own = units_[unit];
  if (acquires(order)) {
    own.known.join(own.seen.in_cube);
    if (scope == CUBIST_SCOPE_DEVICE) own.known.join(own.seen.in_device);
  }
  if (releases(order)) {
    own.fenced.in_cube = past_of(unit);
    if (scope == CUBIST_SCOPE_DEVICE) own.fenced.in_device = own.fenced.in_cube;
  }
}

void Order::atomic_read(u32 unit, const void* address, u64 order) {
  const auto found = locations_.find(address);
  if (found == locations_.end()) return;
  has_clocks_ = true;
  const auto& [offer, cube] = found->second;
  Unit& own = units_[unit];
  if (cube == cube_) (acquires(order) ? own.known : own.seen.in_cube).join(offer.in_cube);
  (acquires(order) ? own.known : own.seen.in_device).join(offer.in_device);
}

void Order::atomic_write(u32 unit, const void* address, u64 order, bool is_update, bool is_shared) {
  // Only an update passes on what earlier writes offered.
  if (!is_update) locations_.erase(address);
  Offer offer = units_[unit].fenced;
  if (releases(order)) offer.in_cube = offer.in_device = past_of(unit);
  if (offer.in_cube.is_empty()) return;

  Location& location = locations_[address];
  if (location.cube != cube_) location = {{.in_device = location.offer.in_device}, cube_};
  location.offer.in_cube.join(offer.in_cube);
  if (!is_shared) location.offer.in_device.join(offer.in_device);
}

}  // namespace cubist::reference
