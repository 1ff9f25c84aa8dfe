// How a cube's units, or its loader's, bring a block from memory into a tile.
#pragma once

#include "schedule/units/plan.hpp"
#include "schedule/units/scout.hpp"

namespace cubist::schedule::units {

class Movers {
 public:
  /// The units are the cube's first so many, or a whole group.
  Movers(Writer& out, const Plan& plan, u32 units) : out_(out), plan_(plan), units_(units) {}

  /// With `Way::copy` the copies have only been started when this returns.
  void move(const Load& load, const Values& scalars, const Tile& tile) const;

 private:
  friend class Fetch;
  using Visit = std::function<void(Elements& elements, const Spot& spot)>;

  void for_runs(const Load& load, const Values& scalars, const Visit& visit) const;
  void move_in_loop(const Load& load, const Values& scalars, const Tile& tile) const;
  Share share_of(const Load& load) const;

  Writer& out_;
  const Plan& plan_;
  u32 units_;
};

/// A block on its way through registers. Its loads are started in one iteration of a loop, and in
/// the next it is computed from those and stored, so that nothing waits for them.
class Fetch {
 public:
  /// Make it before the loop.
  Fetch(const Movers& movers, const Load& load);

  /// It touches no memory unless it is due.
  void start(const Values& scalars, std::optional<Value> is_due);
  /// Takes over what has been loaded, so that the next loads can start. The result stores either
  /// the first vector of each run, which waits for all the loads, or the others.
  std::function<void(const Tile&, bool are_first)> take() const;
  /// Whether it takes long to compute from a few loads, so that the next ones should not wait.
  bool is_light() const {
    return handed_.size() <= 8 && load_.run.length > load_.tile.longest_run();
  }

 private:
  Movers movers_;
  const Load& load_;
  /// The values before this one are visible all through the loop.
  Value first_own_;
  /// What is left to do, the values that it takes over, and those that it stores.
  std::vector<Op> rest_;
  Values handed_;
  std::vector<Values> runs_;
  std::vector<u32> variables_;
};

/// Those of a ring, which run a step ahead of its loop.
class Fetches {
 public:
  /// Make it where the loop is about to start.
  Fetches(const Translator& outer, const Op& loop, const Movers& movers, const Ring& ring);

  /// Stores one step, and starts to load the next.
  void step(const std::vector<Tile>& tiles, const std::function<void()>& on_stored = [] {});

 private:
  void start();

  LoopScout scout_;
  std::vector<Fetch> each_;
};

/// A ring's memory.
class Stages {
 public:
  Stages(Writer& out, const Ring& ring, u32 count);

  u32 count() const { return count_; }
  /// Of each of the ring's loads.
  std::vector<Tile> tiles(Writer& out, Value stage) const;
  Value after(Writer& out, Value stage) const;

 private:
  u32 count_;
  std::vector<Tile> tiles_;
};

}  // namespace cubist::schedule::units
