// How a loader and the groups that multiply pass a ring's stages to and fro.
#pragma once

#include "schedule/units/movers.hpp"

namespace cubist::schedule::units {

/// Adds barrier objects to a kernel, and notes how they are to be started.
class BarrierList {
 public:
  u32 add(ir::Kernel& kernel, u32 count, u32 arrivals);
  /// All the units call it, before anything else.
  void start(Writer& out) const;

 private:
  struct Entry {
    u32 root, count, arrivals;
  };
  std::vector<Entry> entries_;
};

class Handover {
 public:
  /// Make it at the kernel's start. `loaders` arrive for each stage that they have filled.
  Handover(Writer& out, BarrierList& barriers, Stages own, u32 loaders, u32 planes);

  const Stages stages;

  /// The stage that this side has taken last.
  Value stage(Writer& out) const { return out.modulo(out.get(turn_), period_); }
  /// For the loader: takes the next stage, once it is free. It gives its barrier's root.
  u32 take_free(Writer& out) const;
  /// For the others: takes the next stage, once it is full.
  void take_full(Writer& out) const;
  /// Each of their planes frees the stages, in the order in which it took them.
  void free_oldest(Writer& out) const;

 private:
  Value after(Writer& out, Value turn) const;
  /// Takes the next turn, and gives its phase.
  Value advance(Writer& out) const;

  /// Roots.
  u32 full_, free_;
  /// A turn is a phase times this power of two, plus a stage.
  u32 period_;
  /// Variables with turns, of which the two sides each have their own values.
  u32 turn_, oldest_;
};

/// Writes the code of the group that fills the rings.
void write_loader(Writer& out, const Plan& plan, const std::map<const Ring*, Handover>& handovers);

}  // namespace cubist::schedule::units
