#include "schedule/units/handover.hpp"

#include "schedule/units/scout.hpp"

#include <algorithm>
#include <bit>

namespace cubist::schedule::units {

using namespace ir;

namespace {

class Loader final : public Scout {
 public:
  Loader(Writer& writer, const Plan& plan, const std::map<const Ring*, Handover>& handovers)
      : Scout(writer, plan.program),
        plan_(plan),
        handovers_(handovers),
        movers_(writer, plan, plan.loaders * sdk::group_dim),
        is_first_(out.with(Opcode::eq, out.input(Opcode::unit_id), plan.layout.unit_count())) {}

  void run() {
    // One unit is enough for the copy engine.
    is_alone_ =
        std::ranges::all_of(plan_.rings, [](const Ring& ring) { return ring.way == Way::box; });
    out.when(is_alone_ ? std::optional(is_first_) : std::nullopt,
             [&] { write_region(out.kernel.body); });
  }

 private:
  void write_loop(const Op& loop) override {
    for (const Ring& ring : plan_.rings) {
      if (ring.way == Way::fetch && program.parent(*ring.first_user) == &loop)
        fetches_.try_emplace(&ring, *this, loop, movers_, ring);
    }
    Scout::write_loop(loop);
  }

  void write_block_op(const Op& op) override {
    const Ring* ring = plan_.ring_of(&op);
    if (ring == nullptr || ring->loads.back()->map != &op) return;
    out.when(ring->way == Way::box && !is_alone_ ? std::optional(is_first_) : std::nullopt,
             [&] { fill(*ring); });
  }

  void fill(const Ring& ring) {
    const Handover& handover = handovers_.at(&ring);
    const u32 barriers = handover.take_free(out);
    const Value stage = handover.stage(out);
    const std::vector<Tile> tiles = handover.stages.tiles(out, stage);
    const auto tell = [&](Opcode code, u32 bytes) {
      out.emit_effect(code, {stage, out.number(bytes)}, {barriers});
    };
    const auto copy_box = [&](std::size_t i) {
      ring.loads[i]->box->copy(out, program, scalars, tiles[i], {out.number(0), out.number(0)},
                               std::pair(barriers, stage));
    };
    if (ring.way == Way::box) {
      u32 bytes = 0;
      for (const Tile& tile : tiles) bytes += tile.bytes();
      tell(Opcode::barrier_arrive, bytes);
      for (std::size_t i = 0; i < tiles.size(); ++i) copy_box(i);
      return;
    }
    if (ring.way == Way::fetch)
      return fetches_.at(&ring).step(tiles, [&] { tell(Opcode::barrier_arrive, 0); });
    for (std::size_t i = 0; i < tiles.size(); ++i) {
      const Load& load = *ring.loads[i];
      const auto by_units = [&] { movers_.move(load, scalars, tiles[i]); };
      if (ring.way != Way::checked_box) {
        by_units();
      } else {
        const Value is_exact = load.box->is_exact(out, program, scalars);
        Region by_engine = out.region([&] {
          out.when(is_first_, [&] {
            tell(Opcode::barrier_expect, tiles[i].bytes());
            copy_box(i);
          });
        });
        out.emit_if(is_exact, std::move(by_engine), out.region(by_units));
      }
    }
    if (ring.way == Way::copy)
      return out.emit_effect(Opcode::barrier_arrive_after_copies, {stage}, {barriers});
    tell(Opcode::barrier_arrive, 0);
  }

  const Plan& plan_;
  const std::map<const Ring*, Handover>& handovers_;
  Movers movers_;
  Value is_first_;
  bool is_alone_ = false;
  std::map<const Ring*, Fetches> fetches_;
};

}  // namespace

u32 BarrierList::add(Kernel& kernel, u32 count, u32 arrivals) {
  const u32 root = kernel.add_root({.space = Space::shared, .size = 8ULL * count, .align = 8});
  entries_.push_back({root, count, arrivals});
  return root;
}

void BarrierList::start(Writer& out) const {
  if (entries_.empty()) return;
  out.when(out.is_zero(out.input(Opcode::unit_id)), [&] {
    for (const auto [root, count, arrivals] : entries_) {
      for (u32 i = 0; i < count; ++i)
        out.emit_effect(Opcode::barrier_init, {out.number(i)}, {root, arrivals});
    }
  });
  out.emit_effect(Opcode::sync_cube);
}

Handover::Handover(Writer& out, BarrierList& barriers, Stages own, u32 loaders, u32 planes)
    : stages(std::move(own)),
      full_(barriers.add(out.kernel, stages.count(), loaders)),
      free_(barriers.add(out.kernel, stages.count(), planes)),
      period_(std::bit_ceil(stages.count())),
      turn_(out.variable(out.number(stages.count() - 1 - period_))),
      oldest_(out.variable(out.number(0))) {}

Value Handover::after(Writer& out, Value turn) const {
  const u32 skipped = period_ - stages.count();
  const Value is_last = out.with(Opcode::eq, out.modulo(turn, period_), stages.count() - 1);
  return out.add(turn, out.select(is_last, out.number(1 + skipped), out.number(1)));
}

Value Handover::advance(Writer& out) const {
  out.set(turn_, after(out, out.get(turn_)));
  return out.over(out.get(turn_), period_);
}

u32 Handover::take_free(Writer& out) const {
  const Value phase = advance(out);
  out.emit_effect(Opcode::barrier_wait, {stage(out), out.with(Opcode::sub, phase, 1)}, {free_});
  return full_;
}

void Handover::take_full(Writer& out) const {
  const Value phase = advance(out);
  out.emit_effect(Opcode::barrier_wait, {stage(out), phase}, {full_});
}

void Handover::free_oldest(Writer& out) const {
  const Value oldest = out.get(oldest_), stage = out.modulo(oldest, period_);
  out.when(out.is_zero(out.input(Opcode::lane_id)),
           [&] { out.emit_effect(Opcode::barrier_arrive, {stage, out.number(0)}, {free_}); });
  out.set(oldest_, after(out, oldest));
}

void write_loader(Writer& out, const Plan& plan, const std::map<const Ring*, Handover>& handovers) {
  Loader(out, plan, handovers).run();
}

}  // namespace cubist::schedule::units
