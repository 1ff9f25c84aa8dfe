#include "schedule/units/handover.hpp"
#include "schedule/units/overlaps.hpp"
#include "schedule/units/pipelines.hpp"
#include "schedule/units/workers.hpp"

#include <algorithm>
#include <deque>

namespace cubist::schedule::units {
namespace {

using namespace ir;

using Handovers = std::map<const Ring*, Handover>;
using Action = std::function<void()>;

/// The groups that multiply. They start each product, and wait for it only when they must.
class Groups final : public Workers {
 public:
  Groups(Writer& writer, const Plan& own, const Handovers& handovers, BarrierList& barriers,
         u32 exit_bytes)
      : Workers(writer, own), handovers_(handovers), barriers_(barriers), exit_bytes_(exit_bytes) {}

  void write(const Op& statement) override {
    bool has_products = false;
    for (const Region& region : statement.regions)
      walk(region, [&](const Op& op) { has_products |= is_dot(op); });
    if (has_products) land(flights_.size());
    std::set<Value> inputs = inputs_of(statement);
    // One product may add to the sums of another that is under way. If it takes a factor from
    // registers, NVIDIA's assembler then makes all the kernel's products wait for each other.
    if (is_dot(statement) && !plan.holds_factor(statement))
      inputs = {statement.operands[0], statement.operands[1]};
    for (std::size_t count = flights_.size(); count > 0; --count) {
      if (count <= flights_.size() && inputs.contains(flights_[count - 1].result)) land(count);
    }
    take_stages(statement);
    Workers::write(statement);
    free_stages(statement);
  }

 private:
  /// A product that is under way.
  struct Flight {
    const Op* dot;
    Value result;
    /// The builder's, where it was started.
    std::size_t depth;
    std::vector<Action> on_landing{};
  };

  void wait(u32 pending) { out.emit_effect(Opcode::group_wait, {}, {pending}); }

  u32 pending() const {
    u32 count = 0;
    for (const Flight& flight : flights_) count += bands_of(plan, *flight.dot);
    return count;
  }

  /// Takes the oldest so many out of the list, and gives what is to be done once they have ended.
  Action drop(std::size_t count) {
    std::vector<Action> actions;
    for (; count > 0; --count, flights_.pop_front())
      std::ranges::copy(flights_.front().on_landing, std::back_inserter(actions));
    return [actions] {
      for (const Action& action : actions) action();
    };
  }

  void land(std::size_t count) {
    if (count == 0) return;
    const Action landed = drop(count);
    wait(pending());
    landed();
  }

  /// Does it as soon as no product reads one of the blocks.
  void after_products(const Values& blocks, const Action& action) {
    const auto reader = std::find_if(flights_.rbegin(), flights_.rend(), [&](const Flight& flight) {
      return std::ranges::count(blocks, flight.dot->operands[0]) +
                 std::ranges::count(blocks, flight.dot->operands[1]) !=
             0;
    });
    reader != flights_.rend() ? reader->on_landing.push_back(action) : action();
  }

  void retire(Value block) override {
    after_products({block}, [this, block] { Workers::retire(block); });
  }

  void take_stages(const Op& statement) {
    for (const auto& [ring, handover] : handovers_) {
      if (ring->first_user == &statement) handover.take_full(out);
    }
    use_stages(statement);
  }

  void use_stages(const Op& statement) {
    for (const auto& [ring, handover] : handovers_) {
      if (ring->first_user == &statement) use_stage(*ring, handover.stages, handover.stage(out));
    }
  }

  void free_stages(const Op& statement) {
    for (const auto& [ring, handover] : handovers_) {
      if (ring->last_user != &statement || freed_early_.contains(ring)) continue;
      Values blocks;
      bool is_read_by_units = false;
      for (const Load* load : ring->loads) {
        is_read_by_units |= !std::ranges::all_of(
            program.uses(blocks.emplace_back(load->map->result())), &Use::is_factor);
      }
      after_products(blocks, [this, own = &handover, is_read_by_units] {
        if (is_read_by_units) out.emit_effect(Opcode::sync_plane);
        own->free_oldest(out);
      });
    }
  }

  void write_dot(const Op& dot) override {
    const Factors factors = factors_of(dot);
    Values sums = multiply_in_groups(out, plan, dot, factors, start_of(dot));
    flights_.push_back({&dot, dot.result(), out.depth()});
    if (plan.tiles.contains(dot.result())) land(flights_.size());
    define(dot.result(), std::move(sums));
  }

  // A product ends in the region that started it.
  void pass_blocks(const Values& to, const Values& from) override {
    if (!flights_.empty() && flights_.back().depth == out.depth()) land(flights_.size());
    Workers::pass_blocks(to, from);
  }

  void sync() override {
    if (!plan.has_loader()) return Workers::sync();
    if (!meeting_) {
      meeting_ = {barriers_.add(out.kernel, 1, plan.layout.unit_count()),
                  out.kernel.add_variable(Scalar::u32)};
    }
    const auto [root, phase] = *meeting_;
    const Value zero = out.number(0), now = out.get(phase);
    out.emit_effect(Opcode::barrier_arrive, {zero, zero}, {root});
    out.emit_effect(Opcode::barrier_wait, {zero, now}, {root});
    out.set(phase, out.plus(now, 1));
  }

  void write_loop(const Op& loop) override {
    if (only_accumulates(plan, loop)) return write_accumulation(loop);
    const std::optional<Sandwich> sandwich = as_sandwich(plan, loop);
    sandwich ? write_sandwich(loop, *sandwich) : Workers::write_loop(loop);
  }

  /// Each iteration starts its products, and then waits for those of the one before.
  void write_accumulation(const Op& loop) {
    const Region& body = loop.regions[0];
    pass(body.parameters, loop.operands);
    const u32 has_run = out.variable(out.truth(false));
    Action landed;
    Region repeated = out.region([&] {
      receive(body.parameters);
      write_region(body);
      wait(pending());
      landed = drop(flights_.size());
      out.when(out.get(has_run), landed);
      out.set(has_run, out.truth(true));
      pass(body.parameters, body.yields);
      retire_all(&body);
    });
    out.emit_loop(std::move(repeated), 1);
    wait(0);
    out.when(out.get(has_run), landed);
    receive(loop.results);
  }

  /// Keeps shares in variables, to bring them out of a loop or around it.
  class Kept {
   public:
    Kept(Groups& groups, Values blocks) : groups_(groups), blocks_(std::move(blocks)) {}
    void save() { groups_.Workers::pass_blocks(blocks_, blocks_); }
    void restore() { groups_.receive(blocks_); }

   private:
    Groups& groups_;
    Values blocks_;
  };

  /// An iteration starts with its own first product under way, and the last one's second. It ends
  /// by starting the next one's first, and its own second.
  void write_sandwich(const Op& loop, const Sandwich& parts) {
    const Region& body = loop.regions[0];
    const Op &exit = *only_exit(loop), &first = *parts.first, &second = *parts.second;
    const auto has_ended = [&] {
      receive(body.parameters);
      write_ops({body.ops.data(), &exit});
      return scalars[exit.operands[0]];
    };
    const Value weights =
        parts.cast != nullptr ? *inputs_of(*parts.cast).begin() : second.operands[0];
    Kept scores(*this, {first.result()}), operands(*this, {weights, second.operands[2]});
    Values others = body.parameters, their_yields = body.yields;
    const auto place = std::ranges::find(others, parts.sums) - others.begin();
    others.erase(others.begin() + place);
    their_yields.erase(their_yields.begin() + place);
    const auto prepare_second = [&] {
      operands.restore();
      if (parts.cast != nullptr) Workers::write_map(*parts.cast);
    };
    const auto start_second = [&] {
      use_stages(second);
      write_dot(second);
      free_stages(second);
      Workers::pass_blocks({parts.sums}, {second.result()});
    };

    // The loader can fetch the next queries while the last product runs.
    const auto free_queries = [&] {
      for (const auto& [ring, handover] : handovers_) {
        const auto is_for_first = [&](const Load* load) {
          const std::vector<Use>& uses = program.uses(load->map->result());
          return std::ranges::count(uses, &first, &Use::statement) == std::ssize(uses);
        };
        if (ring->last_user != &loop || !std::ranges::all_of(ring->loads, is_for_first)) continue;
        handover.free_oldest(out);
        freed_early_.insert(ring);
      }
    };

    pass(body.parameters, loop.operands);
    const Value is_empty = has_ended();
    out.when(is_empty, free_queries);
    out.when(out.negated(is_empty), [&] {
      write(first);
      const Action first_landed = drop(1);
      wait(0);
      scores.save();
      const u32 has_run = out.variable(out.truth(false));
      Region repeated = out.region([&] {
        has_ended();
        scores.restore();
        flights_ = {{&second, parts.sums, out.depth()}};
        free_stages(second);
        const Action second_landed = drop(1);
        wait(bands_of(plan, second));
        first_landed();
        for (const Op* op : parts.free_work) write(*op);
        take_stages(second);  // here, so that no compiler moves the next wait above that work
        wait(0);
        out.when(out.get(has_run), second_landed);
        for (const Op* op : parts.later_work) write(*op);
        operands.save();
        pass(others, their_yields);
        out.emit_effect(Opcode::break_if, {has_ended()});
        prepare_second();
        write(first);
        scores.save();
        start_second();
        flights_.clear();
        out.set(has_run, out.truth(true));
      });
      out.emit_loop(std::move(repeated), 1);
      free_queries();
      prepare_second();
      start_second();
      land(1);
    });
    has_ended();
    pass(loop.results, {exit.operands.begin() + 1, exit.operands.end()});
    receive(loop.results);
  }

  /// Each plane sends its rows to the copy engine through a tile of its own, a few columns at a
  /// time.
  void write_map(const Op& map) override {
    const auto boxes = plan.stores.find(&map);
    if (boxes == plan.stores.end() || exit_bytes_ == 0) return Workers::write_map(map);
    const Share share = plan.share(size_of_map(map));
    const u32 columns = plan.exit_columns(boxes->second, exit_bytes_);
    Values stored;
    for (const Box& box : boxes->second) stored.push_back(box.access->operands[1]);
    const auto own = [&](u32 axis, u32 extent) {
      return static_cast<u32>(
          std::ranges::count_if(share.own.at(axis), [&](u32 at) { return at < extent; }));
    };
    const std::array counts{own(0, share.piece(0)), own(1, columns)};
    for (u32 i = 0; i < share.own[0].size(); i += counts[0]) {
      for (u32 j = 0; j < share.own[1].size(); j += counts[1]) {
        const std::vector<Values> pieces = write_elements(map, {i, j}, counts, stored, true);
        const Run first{out.plus(share.plane_start(out, 0), share.own[0][i]),
                        out.number(share.own[1][j])};
        for (std::size_t k = 0; k < pieces.size(); ++k)
          send(boxes->second[k], first, {share.piece(0), columns}, pieces[k]);
      }
    }
  }

  void send(const Box& box, const Run& first, std::array<u32, 2> size, Values elements) {
    const auto [rows, columns] = size;
    const Scalar scalar = out.type(elements[0]).scalar;
    const u32 planes = plan.layout.unit_count() / plan.plane_dim();
    if (!exits_) exits_ = pool.add(u64{planes} * rows * exit_bytes_, 1024);
    Tile tile = Tile::for_block(Type::block(scalar, rows, columns), false, Spacing::swizzled);
    tile.root = *exits_;
    tile.start = out.times(out.input(Opcode::plane_id), u64{rows} * exit_bytes_);
    const TileOperands place = tile.part(out, {{out.number(0), out.number(0)}}, {0, 0});
    elements.insert(elements.begin(), {place.start, place.first_column});
    out.emit_effect(Opcode::copy_wait);
    out.emit_effect(Opcode::sync_plane);
    out.emit_effect(Opcode::fragment_store, elements,
                    {place.root, to_attribute(place.form),
                     fragment_form(rows, columns, scalar, CUBIST_ROLE_C)});
    out.emit_effect(Opcode::sync_plane);
    out.when(out.is_zero(out.input(Opcode::lane_id)), [&] {
      box.copy(out, program, scalars, tile, first, std::nullopt);
      out.emit_effect(Opcode::copy_commit);
    });
  }

  const Handovers& handovers_;
  BarrierList& barriers_;
  u32 exit_bytes_;
  std::deque<Flight> flights_;
  std::set<const Ring*> freed_early_;
  /// The barrier at which these groups meet, and the variable with its phase.
  std::optional<std::pair<u32, u32>> meeting_;
  std::optional<u32> exits_;
};

/// For each unit of the loaders, and of the others.
std::pair<u32, u32> registers_for(const Plan& plan, bool loader_is_alone) {
  const u32 loaders = std::max(plan.loaders, 1U), count = plan.groups + loaders;
  const u32 all = (64 << 10) / (count * sdk::group_dim) / 8 * 8 * count;
  const u32 least = plan.groups == 2 ? 40 : 32;
  // The more a loader's units move, the less the others get beyond their blocks.
  const bool is_busy = std::ranges::any_of(plan.loads, [](const auto& entry) {
    const Load& load = entry.second;
    return load.way != Way::box && load.tile.type.element_count() > 8 * sdk::group_dim;
  });
  const u32 spare = loader_is_alone ? all : !is_busy ? 128 : loaders == 1 ? 64 : 48;
  const u32 each = std::min(static_cast<u32>(round_up(std::max(plan.words + spare, 152U), 8)),
                            (all - loaders * least) / plan.groups / 8 * 8);
  return {(all - plan.groups * each) / loaders, each};
}

}  // namespace

void write_roles(Writer& out, const Plan& plan, Budget budget) {
  const u32 planes = plan.layout.unit_count() / plan.plane_dim();
  const bool is_alone =
      std::ranges::all_of(plan.rings, [](const Ring& ring) { return ring.way == Way::box; });
  const bool has_loop = std::ranges::any_of(plan.rings, &Ring::is_in_loop);
  BarrierList barriers;
  Handovers handovers;
  // All the tiles come first, or each would be aligned anew after some barriers.
  std::vector<Stages> stages;
  for (const Ring& ring : plan.rings)
    stages.emplace_back(out, ring,
                        ring.is_in_loop || !has_loop ? budget.stages : budget.outer_stages);
  for (std::size_t i = 0; i < stages.size(); ++i)
    handovers.try_emplace(&plan.rings[i], out, barriers, stages[i],
                          plan.rings[i].way == Way::box ? 1 : plan.loaders * sdk::group_dim,
                          planes);
  const auto [loader_registers, registers] = registers_for(plan, is_alone);
  const Value group = out.over(out.input(Opcode::plane_id), sdk::group_dim / plan.plane_dim());
  const auto ask_for = [&](u32 count) {
    if (plan.has_loader() && plan.groups > 1) out.emit_effect(Opcode::group_registers, {}, {count});
  };
  Region work = out.region([&] {
    ask_for(registers);
    Groups(out, plan, handovers, barriers, budget.exit_bytes).write_region(out.kernel.body);
    if (!plan.stores.empty()) out.emit_effect(Opcode::copy_wait);
  });
  Region load = out.region([&] {
    // A plugin counts on each hint for one group only.
    const auto giving_up = [&] { return out.region([&] { ask_for(loader_registers); }); };
    out.emit_if(plan.loaders > 1 ? out.with(Opcode::eq, group, plan.groups) : out.truth(true),
                giving_up(), giving_up());
    write_loader(out, plan, handovers);
  });
  barriers.start(out);
  out.emit_if(plan.has_loader() ? out.is_below(group, plan.groups) : out.truth(true),
              std::move(work), std::move(load));
}

}  // namespace cubist::schedule::units
