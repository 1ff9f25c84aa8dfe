#include "schedule/units/pipelines.hpp"
#include "schedule/units/scout.hpp"
#include "schedule/units/workers.hpp"

#include <deque>

namespace cubist::schedule::units {
namespace {

class SharedLoads final : public Workers {
 public:
  SharedLoads(Writer& writer, const Plan& own, u32 stages)
      : Workers(writer, own), stages_(stages) {}

 private:
  /// A ring, while its loop is being written.
  struct Feed {
    Feed(const Translator& outer, const Op& loop, const Ring& own, u32 count)
        : ring(own),
          stages(outer.out, own, count),
          scout(outer, loop),
          filled(outer.out.variable(outer.out.number(0))),
          used(outer.out.variable(outer.out.number(0))) {}

    const Ring& ring;
    Stages stages;
    LoopScout scout;
    /// The stages that are filled and used next.
    u32 filled, used;
    std::optional<Fetches> fetches;
  };

  void write_loop(const Op& loop) override {
    std::deque<Feed>& feeds = feeds_[&loop];
    for (const Ring& ring : plan.rings) {
      if (program.parent(*ring.first_user) != &loop) continue;
      if (feeds.empty()) sync();  // the loop may have run before
      // Registers hold one more step of a fetch, so it needs no more than two stages.
      Feed& feed = feeds.emplace_back(*this, loop, ring,
                                      ring.way == Way::copy ? stages_ : std::min(stages_, 2U));
      if (ring.way == Way::fetch) feed.fetches.emplace(*this, loop, movers, ring);
      out.count_to(feed.stages.count() - 1, 1, [&](Value /*stage*/) { fill(feed); });
    }
    Workers::write_loop(loop);
    for (const Feed& feed : feeds) {
      if (feed.ring.way == Way::copy) out.emit_effect(Opcode::copy_wait);
    }
  }

  void write_break(const Op& exit) override {
    Workers::write_break(exit);
    std::deque<Feed>& feeds = feeds_.at(program.parent(exit));
    if (feeds.empty()) return;
    const auto wait_and_sync = [&](u32 pending) {
      for (const Feed& feed : feeds) {
        if (feed.ring.way == Way::copy) out.emit_effect(Opcode::copy_wait, {}, {pending});
      }
      sync();
    };
    // Past this barrier, this iteration's stage is full, and the last one's is free.
    wait_and_sync(std::max(stages_, 2U) - 2);
    for (Feed& feed : feeds) {
      fill(feed);
      const Value stage = out.get(feed.used);
      use_stage(feed.ring, feed.stages, stage);
      out.set(feed.used, feed.stages.after(out, stage));
    }
    if (stages_ == 1) wait_and_sync(0);
  }

  void fill(Feed& feed) {
    const Value stage = out.get(feed.filled);
    const std::vector<Tile> targets = feed.stages.tiles(out, stage);
    out.set(feed.filled, feed.stages.after(out, stage));
    if (feed.fetches) return feed.fetches->step(targets);
    feed.scout.step([&](const Values& ahead) {
      for (std::size_t i = 0; i < targets.size(); ++i)
        movers.move(*feed.ring.loads[i], ahead, targets[i]);
    });
    out.emit_effect(Opcode::copy_commit);
  }

  u32 stages_;
  std::map<const Op*, std::deque<Feed>> feeds_;
};

}  // namespace

void write_shared_loads(Writer& out, const Plan& plan, Budget budget) {
  SharedLoads(out, plan, budget.stages).write_region(out.kernel.body);
}

}  // namespace cubist::schedule::units
