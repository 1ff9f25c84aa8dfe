#include "schedule/units/movers.hpp"

#include "ir/copier.hpp"

#include <algorithm>
#include <ranges>

namespace cubist::schedule::units {

using namespace ir;

namespace {

/// A unit with more runs than this moves them in a loop, so many at a time.
constexpr u32 most_unrolled_runs = 16, runs_in_turn = 4;

/// The vectors that a run is stored in, which is what was loaded if that is all there is to it.
Values vectors_of(Writer& out, const Load& load, Elements& elements) {
  const Op* whole = elements.whole_load();
  if (whole != nullptr && load.stored_length() >= load.run.length) return {whole->result()};
  const Values results = elements.results();
  const auto size = std::min<std::ptrdiff_t>(std::ssize(results), load.stored_length());
  Values vectors;
  for (auto first = results.begin(); first != results.end(); first += size)
    vectors.push_back(to_vector(out, {first, first + size}));
  return vectors;
}

/// It leaves out the run's first `skipped` vectors.
void store_run(Writer& out, const Load& load, const Tile& tile, Spot spot, const Values& vectors,
               u32 skipped = 0) {
  u32& position = spot.skip.at(load.run.is_down ? 0 : 1);
  position += skipped * load.stored_length();
  for (const Value vector : vectors) {
    const auto [index, place] = tile.access(out, spot, out.type(vector).bytes());
    out.emit_effect(Opcode::store, {index, vector}, place);
    position += load.stored_length();
  }
}

void start_copy(Writer& out, const Tile& tile, const Spot& spot, const Op& load) {
  const u32 bytes = out.type(load.result()).bytes();
  const auto [index, place] = tile.access(out, spot, bytes);
  out.emit_effect(Opcode::copy_async,
                  {index, load.operands[0], is_guarded(load) ? load.operands[1] : out.truth(true)},
                  {tile.root, 1, sdk::attribute(Opcode::store, place, "offset"), load.root(),
                   load.stride(), load.offset(), CUBIST_U32, bytes / 4, bytes});
}

/// Those of some pure ops that the values come of. It adds what they use to the values.
std::vector<Op> needed_for(std::set<Value>& values, const std::vector<Op>& ops) {
  std::vector<Op> needed;
  for (const Op& op : std::views::reverse(ops)) {
    if (!values.contains(op.result())) continue;
    values.insert(op.operands.begin(), op.operands.end());
    needed.push_back(op);
  }
  std::ranges::reverse(needed);
  return needed;
}

/// Calls `visit(spot)` for each of the unit's runs.
void for_spots(Writer& out, const Share& share, RunForm form,
               const std::function<void(const Spot&)>& visit) {
  const std::array start{share.start(out, 0), share.start(out, 1)};
  for (const u32 row : share.own[0]) {
    for (const u32 column : share.own[1]) {
      if ((form.is_down ? row : column) % form.length == 0) visit({start, {row, column}});
    }
  }
}

}  // namespace

Share Movers::share_of(const Load& load) const {
  const Type type = load.tile.type;
  return {layout_for_runs(units_, type, load.run.is_down ? 0 : 1, load.run.length),
          plan_.plane_dim(), type.rows, type.columns};
}

void Movers::for_runs(const Load& load, const Values& scalars, const Visit& visit) const {
  const Share share = share_of(load);
  for_spots(out_, share, load.run, [&](const Spot& spot) {
    const Run run{out_.plus(spot.start[0], spot.skip[0]), out_.plus(spot.start[1], spot.skip[1]),
                  load.run};
    Elements elements(out_, plan_.program, scalars, *load.map, run);
    visit(elements, spot);
  });
}

void Movers::move(const Load& load, const Values& scalars, const Tile& tile) const {
  const Share share = share_of(load);
  const u32 most = load.way == Way::copy                   ? 2 * most_unrolled_runs
                   : load.box || plan_.has_few_registers() ? 0
                                                           : most_unrolled_runs;
  if (share.size() > most * load.run.length) return move_in_loop(load, scalars, tile);
  out_.when(share.is_first_holder(out_), [&] {
    std::vector<std::pair<Spot, Values>> runs;
    for_runs(load, scalars, [&](Elements& elements, const Spot& spot) {
      if (load.way == Way::copy) return start_copy(out_, tile, spot, *elements.whole_load());
      runs.emplace_back(spot, vectors_of(out_, load, elements));
    });
    for (const auto& [spot, run] : runs) store_run(out_, load, tile, spot, run);
  });
}

void Movers::move_in_loop(const Load& load, const Values& scalars, const Tile& tile) const {
  const RunForm form = load.run;
  const u32 per_line = (form.is_down ? tile.type.rows : tile.type.columns) / form.length;
  const u32 count = tile.type.element_count() / form.length;
  const Value plane = out_.modulo(out_.input(Opcode::plane_id), units_ / plan_.plane_dim());
  const Value unit = out_.add(out_.times(plane, plan_.plane_dim()), out_.input(Opcode::lane_id));
  const auto move_runs = [&](Value first, u32 turns) {
    std::vector<std::pair<Spot, Values>> runs;
    for (u32 turn = 0; turn < turns; ++turn) {
      const Value number = out_.plus(first, u64{turn} * units_);
      Spot spot{
          {out_.over(number, per_line), out_.times(out_.modulo(number, per_line), form.length)}};
      if (form.is_down) std::swap(spot.start[0], spot.start[1]);
      Elements elements(out_, plan_.program, scalars, *load.map,
                        {spot.start[0], spot.start[1], form});
      if (load.way == Way::copy) {
        start_copy(out_, tile, spot, *elements.whole_load());
      } else {
        runs.emplace_back(spot, vectors_of(out_, load, elements));
      }
    }
    for (const auto& [spot, run] : runs) store_run(out_, load, tile, spot, run);
  };
  const auto turns = static_cast<u32>(align_after(load.box ? 1 : runs_in_turn, count / units_));
  out_.count_to(count / units_ / turns, 1, [&](Value step) {
    move_runs(out_.add(out_.times(step, u64{turns} * units_), unit), turns);
  });
  if (const u32 rest = count % units_; rest != 0)
    out_.when(out_.is_below(unit, rest), [&] { move_runs(out_.plus(unit, count - rest), 1); });
}

Fetch::Fetch(const Movers& movers, const Load& load)
    : movers_(movers),
      load_(load),
      first_own_(static_cast<Value>(movers.out_.kernel.types.size())) {}

void Fetch::start(const Values& scalars, std::optional<Value> is_due) {
  Writer& out = movers_.out_;
  const auto is_simple = [](const Op& op) {
    return op.effect() == CUBIST_EFFECT_PURE || op.code == Opcode::load_if;
  };
  if (is_due && !std::ranges::all_of(load_.map->regions[0].ops, is_simple))
    return out.when(is_due, [&] { start(scalars, std::nullopt); });
  runs_.clear();
  const Region all = out.region([&] {
    movers_.for_runs(load_, scalars, [&](Elements& elements, const Spot& /*spot*/) {
      runs_.push_back(vectors_of(out, load_, elements));
    });
  });

  // The loads are done now, with all that they need.
  std::set<Value> needed;
  std::set<const Op*> urgent;
  for (const Op& op : std::views::reverse(all.ops)) {
    const auto is_needed = [&](Value value) { return needed.contains(value); };
    if (op.effect() == CUBIST_EFFECT_PURE && std::ranges::none_of(op.results, is_needed)) continue;
    urgent.insert(&op);
    needed.merge(inputs_of(op));
  }
  // What comes of them is done later, and so is what is the same in every iteration.
  std::set<Value> loaded, later, fixed;
  const auto is_fixed = [&](Value value) { return value < first_own_ || fixed.contains(value); };
  const auto is_loaded = [&](Value value) { return loaded.contains(value); };
  std::vector<Op> rest;
  for (const Op& op : all.ops) {
    const bool is_pure = op.effect() == CUBIST_EFFECT_PURE;
    if (!is_pure || std::ranges::any_of(op.operands, is_loaded))
      loaded.insert(op.results.begin(), op.results.end());
    if (is_pure && std::ranges::all_of(op.operands, is_fixed)) fixed.insert(op.result());
    const bool waits = is_pure && !urgent.contains(&op) && is_loaded(op.result());
    if (!waits) {
      Op now = op;
      if (is_due && !is_pure) now.operands.back() = out.both(op.operands.back(), *is_due);
      out.append(std::move(now));
    }
    if (!waits && !(is_pure && is_fixed(op.result()))) continue;
    later.insert(op.result());
    rest.push_back(op);
  }
  // Much of that is not needed for the runs, and would keep values alive.
  std::set<Value> used;
  for (const Values& run : runs_) used.insert(run.begin(), run.end());
  rest_ = needed_for(used, rest);

  handed_.clear();
  for (const Value value : used) {
    if (value < first_own_ || later.contains(value)) continue;
    if (variables_.size() == handed_.size())
      variables_.push_back(out.kernel.add_variable(out.type(value)));
    out.set(variables_[handed_.size()], value);
    handed_.push_back(value);
  }
}

std::function<void(const Tile&, bool)> Fetch::take() const {
  Writer& out = movers_.out_;
  Values loaded;
  for (std::size_t i = 0; i < handed_.size(); ++i) loaded.push_back(out.get(variables_[i]));
  return [*this, &out, loaded](const Tile& tile, bool are_first) {
    const auto part_of = [&](const Values& run) {
      return are_first ? Values{run[0]} : Values(run.begin() + 1, run.end());
    };
    std::set<Value> wanted;
    for (const Values& run : runs_)
      std::ranges::copy(part_of(run), std::inserter(wanted, wanted.end()));
    Copier copier(out.kernel);
    copier.bind(handed_, loaded);
    for (const Op& op : needed_for(wanted, rest_)) out.append(copier.copy(op));
    const Share share = movers_.share_of(load_);
    out.when(share.is_first_holder(out), [&] {
      auto run = runs_.begin();
      for_spots(out, share, load_.run, [&](const Spot& spot) {
        store_run(out, load_, tile, spot, copier.of(part_of(*run++)), are_first ? 0 : 1);
      });
    });
  };
}

void Fetches::start() {
  scout_.step([&](const Values& ahead, std::optional<Value> is_due) {
    for (Fetch& fetch : each_) fetch.start(ahead, is_due);
  });
}

// Compilers wait for all the loads that are under way, so the first stores come before the next.
void Fetches::step(const std::vector<Tile>& tiles, const std::function<void()>& on_stored) {
  std::vector<std::function<void(const Tile&, bool)>> stores;
  for (const Fetch& fetch : each_) stores.push_back(fetch.take());
  const bool is_early = std::ranges::all_of(each_, &Fetch::is_light);
  for (std::size_t i = 0; i < tiles.size(); ++i) stores[i](tiles[i], true);
  if (is_early) start();
  for (std::size_t i = 0; i < tiles.size(); ++i) stores[i](tiles[i], false);
  on_stored();
  if (!is_early) start();
}

Fetches::Fetches(const Translator& outer, const Op& loop, const Movers& movers, const Ring& ring)
    : scout_(outer, loop) {
  for (const Load* load : ring.loads) each_.emplace_back(movers, *load);
  start();
}

Stages::Stages(Writer& out, const Ring& ring, u32 count) : count_(count) {
  for (const Load* load : ring.loads) {
    Tile& tile = tiles_.emplace_back(load->tile);
    tile.root = out.kernel.add_root(
        {.space = Space::shared, .size = u64{count} * tile.stride(), .align = tile.align()});
  }
}

std::vector<Tile> Stages::tiles(Writer& out, Value stage) const {
  std::vector<Tile> placed = tiles_;
  for (Tile& tile : placed) tile.start = out.times(stage, count_ > 1 ? tile.stride() : 0);
  return placed;
}

Value Stages::after(Writer& out, Value stage) const {
  const Value next = out.plus(stage, 1);
  return out.select(out.is_below(next, count_), next, out.number(0));
}

}  // namespace cubist::schedule::units
