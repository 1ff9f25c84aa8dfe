#pragma once

#include "faults.hpp"

#include <map>
#include <optional>
#include <utility>

namespace cubist::reference {

/// The barrier objects of the cube that runs.
class Barriers {
 public:
  /// A root and an index into it.
  using Name = std::pair<u64, u64>;

  Barriers(Order& order, Faults& faults) : order_(order), faults_(faults) {}

  void start(Name name, u32 arrivals);
  void expect(Name name, u32 bytes, const Event& event);
  /// `past` is what those that wait may rely on.
  void arrive(Name name, u32 bytes, const Clock& past, const Event& event);
  void complete(Name name, u32 bytes, const Clock& past, const Event& event);
  /// Of the copies whose bytes come to it.
  u32 stream_of(Name name, const Event& event);

  bool has_ended(Name name, u32 phase, const Event& event);
  /// For a unit whose phase has ended.
  void pass(Name name, const Event& event);
  /// Whether a phase has ended since the last call.
  bool take_news() { return std::exchange(has_news_, false); }

  /// Once no unit can go on, with the barriers that some wait for.
  [[noreturn]] void report_stall(const std::vector<std::pair<Name, Event>>& waits);
  void end_cube();

 private:
  struct Barrier {
    u32 arrivals, lacking;
    i64 expected = 0, come = 0;
    u64 phase = 0;
    u32 stream = 0;
    /// Of the phase under way, and of those that have ended.
    Clock gathered{}, released{};
    Event last{};
    /// The `expect` calls that no arrival has followed yet.
    std::vector<Event> loose_expects{};
    /// A load that no unit has waited for yet, and its phase.
    std::optional<std::pair<Event, u64>> loose_load{};
  };

  Barrier& find(Name name, const Event& event);
  void settle(Barrier& barrier, const Event& event);

  Order& order_;
  Faults& faults_;
  std::map<Name, Barrier> barriers_;
  bool has_news_ = false;
};

}  // namespace cubist::reference
