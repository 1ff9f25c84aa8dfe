#pragma once

#include "opt/alignment.hpp"

namespace cubist::opt {

/// Builds copies of a loop that run a known number of its iterations. In them, what rises by a step
/// is found by adding that step, and memory at a fixed place is kept in a register.
class FastLoop {
 public:
  /// Where `test` holds, so does the outlook for the first `count` iterations, which is a u32.
  FastLoop(ir::Builder& out, const Scope& scope, const Outlook& outlook, ir::Value count,
           ir::Value test);

  /// Runs iterations in groups of `size`, while as many are left.
  void run_groups(u64 size, const Alignment& alignment = {});
  /// Branches between two ways to run some.
  void choose(ir::Value condition, const std::function<void()>& then,
              const std::function<void()>& otherwise = {});
  /// Whether an iteration may leave the loop before the count is reached.
  bool may_end_early() const { return !ending_.empty(); }
  /// Sets the loop up to run the rest, as it was written. Only `finish` sees to an early end.
  void hand_over(ir::Op& loop);
  /// Hands over, and appends the loop.
  void finish(ir::Op loop);

 private:
  /// A value that is `first + turn * step`.
  struct Rising {
    ir::Value value, first, step;
  };
  /// A place in memory that only this unit's own accesses in the loop reach.
  struct Kept {
    const ir::Op* access;
    ir::Value index;
    bool is_stored = false;
  };
  /// What one iteration hands to the next.
  struct State {
    ir::Values parameters, kept{};
  };

  using Aligner = std::function<u64(const ir::Op& access)>;

  void find_rising_values();
  std::optional<ir::Value> step_of(ir::Value value);
  std::optional<ir::Value> find_step(ir::Value value);
  ir::Value after(const Rising& rising, ir::Value turns);
  bool is_own(const ir::Root& root) const;
  void keep_in_registers();
  bool may_leave(const ir::Op& op) const;
  bool is_fixed_access(const ir::Op& op);
  std::optional<std::size_t> kept_by(const ir::Op& op) const;
  void iterate(State& state, const ir::StandIns& stand_ins, ir::Value turn,
               const Aligner& align_of);
  void leave_if(ir::Value condition, ir::Value turn, const State& state, const ir::Values& ending);

  ir::Builder& out_;
  const Scope& scope_;
  const ir::Region& body_;
  const Outlook& outlook_;
  /// Of the first iteration, for each unit by itself.
  Scope own_scope_;
  Spans at_first_;
  std::map<ir::Value, std::optional<ir::Value>> steps_;
  std::vector<Rising> rising_;
  std::vector<Kept> kept_;
  /// Of the groups so far, but for those whose remainder a later size makes needless.
  std::vector<u64> sizes_;

  ir::Value count_, test_, turn_;
  State state_;
  /// Where the loop has other exits: whether one was taken, and then the loop's results.
  ir::Values ending_;
};

}  // namespace cubist::opt
