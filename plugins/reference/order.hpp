#pragma once

#include "clock.hpp"

#include <unordered_map>

namespace cubist::reference {

// Asynchronous accesses are in a stream: a unit's copies, a plane's products, or a barrier's loads.
inline constexpr u32 copy_stream = 1, group_stream = 2, first_barrier_stream = 3, stream_count = 64;

/// One access by one unit.
struct Event {
  u32 cube = 0;
  /// Counted in the cube's synchronisations, from 1. It is 0 where there was no access.
  u32 time = 0;
  u32 unit : 10 = 0;
  /// 0 for the unit's own.
  u32 stream : 6 = 0;
  u32 place : 16 = 0;
};

/// Knows which accesses of a launch happen before which. It follows C11, with barriers and scopes.
/// Cubes run one at a time, and a unit is named by its position in the one that runs.
class Order {
 public:
  explicit Order(u32 unit_count) : units_(unit_count) {}

  void start_cube(u32 cube);

  Event event(u32 unit, u32 place, u32 stream = 0) const {
    return {cube_, now_, unit & (max_cube_dim - 1), stream % stream_count, place & UINT16_MAX};
  }

  /// Whether the event happens before all that the unit does from now on.
  bool precedes(const Event& event, u32 unit) const {
    if (event.time == 0) return true;
    if (event.cube == cube_ && event.stream == 0 &&
        (event.unit == unit || event.time <= last_barrier_))
      return true;
    return has_clocks_ && is_known(event, units_[unit].known);
  }

  /// All that happens before the unit's next step.
  Clock past_of(u32 unit);
  /// All that a stream has had so far.
  Clock end_of(u32 stream, u32 unit);
  void learn(u32 unit, const Clock& past);

  /// Units that have terminated take part too.
  void sync_cube();
  /// For these units, counted from `first`.
  void sync_plane(u32 first, Mask units);
  void fence(u32 unit, u64 order, u64 scope);

  // An atomic that updates memory is a read and then a write.
  void atomic_read(u32 unit, const void* address, u64 order);
  void atomic_write(u32 unit, const void* address, u64 order, bool is_update, bool is_shared);

 private:
  /// What a release offers to the units of its own cube, and to all.
  struct Offer {
    Clock in_cube, in_device;
  };

  struct Unit {
    Clock known;
    /// By the last release fence, to be carried by later atomic writes.
    Offer fenced;
    /// By relaxed atomic reads, to be taken by a later acquire fence.
    Offer seen;
  };

  struct Location {
    Offer offer;
    u32 cube = 0;  ///< of `offer.in_cube`
  };

  static bool is_known(const Event& event, const Clock& clock);

  std::vector<Unit> units_;
  std::unordered_map<const void*, Location> locations_;
  u32 cube_ = 0;
  u32 now_ = 1;
  u32 last_barrier_ = 0;
  /// Whether any unit of this cube has a clock. Most kernels need none.
  bool has_clocks_ = false;
};

}  // namespace cubist::reference
