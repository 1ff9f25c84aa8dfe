#include "schedule/units/workers.hpp"

#include "schedule/units/overlaps.hpp"
#include "trace/tracer.hpp"

#include <algorithm>

namespace cubist::schedule::units {

using namespace ir;

Workers::Workers(Writer& writer, const Plan& own)
    : Translator(writer, own.program),
      plan(own),
      movers(writer, own, own.layout.unit_count()),
      pool(writer.kernel, Space::shared) {}

void Workers::write_block_op(const Op& op) {
  if (op.code == CoreOp::block_at) {
    scalars[op.result()] =
        tiles.at(op.operands[0]).read(out, {{scalars[op.operands[1]], scalars[op.operands[2]]}})[0];
  } else if (const auto load = plan.loads.find(&op); load != plan.loads.end()) {
    if (plan.ring_of(&op) == nullptr) load_now(load->second);
  } else if (is_map(op)) {
    write_map(op);
  } else if (is_dot(op)) {
    write_dot(op);
  } else {
    write_reduction(op);
  }
}

std::optional<Value> Workers::is_first_unit() {
  if (plan.layout.unit_count() == 1) return std::nullopt;
  return out.is_zero(out.input(Opcode::unit_id));
}

Value Workers::from_first_unit(Value value) {
  const Tile tile =
      new_tile(Tile::for_block(Type::block(out.type(value).scalar, 1, 1), false, Spacing::none));
  const Spot spot{{out.number(0), out.number(0)}};
  out.when(is_first_unit(), [&] { tile.write(out, spot, {value}); });
  sync();
  pool.give_back(tile.root);
  return tile.read(out, spot)[0];
}

/// It waits until no unit uses that memory for something else.
Tile Workers::new_tile(Tile form) {
  form.root = pool.take(form.bytes(), form.align());
  form.start = out.number(0);
  sync();
  return form;
}

void Workers::load_now(const Load& load) {
  const Tile& tile = tiles[load.map->result()] = new_tile(load.tile);
  movers.move(load, scalars, tile);
  if (load.way == Way::copy) {
    out.emit_effect(Opcode::copy_commit);
    out.emit_effect(Opcode::copy_wait);
  }
  sync();
}

void Workers::retire(Value block) {
  const auto tile = tiles.find(block);
  if (tile != tiles.end() && plan.ring_of(program.maker(block)) == nullptr)
    pool.give_back(tile->second.root);
}

void Workers::use_stage(const Ring& ring, const Stages& stages, Value stage) {
  const std::vector<Tile> placed = stages.tiles(out, stage);
  for (std::size_t i = 0; i < placed.size(); ++i) tiles[ring.loads[i]->map->result()] = placed[i];
}

Values Workers::share_of(Value block) {
  if (const auto found = shares.find(block); found != shares.end()) return found->second;
  const Tile& tile = tiles.at(block);
  const Share share = plan.share(tile.type);
  const std::array start{share.start(out, 0), share.start(out, 1)};
  const u32 length = tile.is_down() ? 1 : share.run_length(1, tile.longest_run());
  Values values;
  if (tile.type.bits() == 16 && plan.groups != 0 && plan.is_like_fragment(tile.type)) {
    const std::array size{share.piece(0), share.piece(1)};
    const std::array first{share.plane_start(out, 0), share.plane_start(out, 1)};
    for (u32 row = 0; values.size() < share.size(); row += sdk::group_rows)
      std::ranges::copy(load_fragment(out, tile, {first, {row, 0}}, size, CUBIST_ROLE_C),
                        std::back_inserter(values));
    return values;
  }
  for (const u32 row : share.own[0]) {
    for (std::size_t i = 0; i < share.own[1].size(); i += length)
      std::ranges::copy(tile.read(out, {start, {row, share.own[1][i]}}, length),
                        std::back_inserter(values));
  }
  return values;
}

void Workers::define(Value block, Values share) {
  const Values& values = shares[block] = std::move(share);
  const auto form = plan.tiles.find(block);
  if (form == plan.tiles.end()) return;
  const Tile& tile = tiles[block] = new_tile(form->second);
  const Share own = plan.share(tile.type);
  const std::array start{own.start(out, 0), own.start(out, 1)};
  const u32 length = tile.is_down() ? 1 : own.run_length(1, tile.longest_run());
  out.when(own.is_first_holder(out), [&] {
    for (std::size_t i = 0; i < values.size(); i += length) {
      const Spot spot{start,
                      {own.own[0][i / own.own[1].size()], own.own[1][i % own.own[1].size()]}};
      tile.write(out, spot, {&values[i], &values[i] + length});
    }
  });
  sync();
}

bool Workers::is_in_pairs(Value block) const {
  const Type type = program.type(block);
  return type.bits() == 16 && plan.share(type).run_length(1, 2) == 2;
}

void Workers::pass_blocks(const Values& to, const Values& from) {
  for (std::size_t i = 0; i < to.size(); ++i) {
    Values values = share_of(from[i]);
    if (is_in_pairs(to[i])) {
      for (std::size_t j = 0; j < values.size(); j += 2)
        values[j / 2] = to_vector(out, {values[j], values[j + 1]});
      values.resize(values.size() / 2);
    }
    std::vector<u32>& variables = variables_[to[i]];
    while (variables.size() < values.size())
      variables.push_back(out.kernel.add_variable(out.type(values[0])));
    for (std::size_t j = 0; j < values.size(); ++j) out.set(variables[j], values[j]);
  }
}

void Workers::receive_block(Value block) {
  const Type type = program.type(block);
  Values values;
  for (const u32 variable : variables_[block]) {
    const Value held = out.get(variable);
    std::ranges::copy(
        is_in_pairs(block) ? detail::trace::regroup(out, held, type.scalar) : Values{held},
        std::back_inserter(values));
  }
  if (values.empty())
    values.assign(plan.share(type).size(), out.constant(type.element(), 0));  // its loop never ends
  const auto opaque = opaque_sums_.find(block);
  define(block, opaque != opaque_sums_.end() ? with_sums(values, opaque->second) : values);
}

Values Workers::read_by(const Op& element, const Op& map) {
  const Type type = program.type(element.operands[0]);
  const Share whole = plan.share(type), part = plan.share(size_of_map(map));
  const std::array start = program.part_start(element, map).value_or(std::array{0U, 0U});
  const auto place = [&](u32 axis, u32 position) {
    const std::vector<u32>& own = whole.own.at(axis);
    const auto found = std::ranges::lower_bound(own, start.at(axis) + position);
    return own.size() == 1 ? 0 : static_cast<std::size_t>(found - own.begin());
  };
  const Values held = share_of(element.operands[0]);
  Values values;
  for (const u32 row : part.own[0]) {
    for (const u32 column : part.own[1])
      values.push_back(held[place(0, row) * whole.own[1].size() + place(1, column)]);
  }
  return values;
}

std::vector<Values> Workers::write_elements(const Op& map, std::array<u32, 2> first,
                                            std::array<u32, 2> counts, const Values& wanted,
                                            bool skips_stores) {
  const Share share = plan.share(size_of_map(map));
  u32 widest = 1;
  // For each `block_at` that needs no tile, what it reads for each of the unit's elements.
  std::map<const Op*, Values> sources;
  walk(map.regions[0], [&](const Op& op) {
    if (op.family() == Family::memory)
      widest = std::max(widest, type_of(out.kernel, op).value_or(Type()).bytes());
    if (op.code == CoreOp::block_at && plan.reads_own(op, map)) sources[&op] = read_by(op, map);
  });
  const u32 length =
      share.run_length(1, static_cast<u32>(align_after(std::max(16 / widest, 1U), counts[1])));
  const std::array start{share.start(out, 0), share.start(out, 1)};
  std::vector<Values> values(wanted.size());
  for (u32 i = first[0]; i < first[0] + counts[0]; ++i) {
    for (u32 j = first[1]; j < first[1] + counts[1]; j += length) {
      const ElementReader read = [&](const Op& element, Value row, Value column, u32 index) {
        const auto own = sources.find(&element);
        return own != sources.end() ? own->second[i * share.own[1].size() + j + index]
                                    : tiles.at(element.operands[0]).read(out, {{row, column}})[0];
      };
      const Run run{
          out.plus(start[0], share.own[0][i]), out.plus(start[1], share.own[1][j]), {length}};
      Elements elements(out, program, scalars, map, run, read, skips_stores);
      for (std::size_t k = 0; k < wanted.size(); ++k)
        std::ranges::copy(elements.of(wanted[k]), std::back_inserter(values[k]));
    }
  }
  return values;
}

void Workers::write_map(const Op& map) {
  const Share share = plan.share(size_of_map(map));
  const std::array counts{static_cast<u32>(share.own[0].size()),
                          static_cast<u32>(share.own[1].size())};
  if (!map.results.empty())
    return define(map.result(), write_elements(map, {}, counts, map.regions[0].yields)[0]);
  out.when(share.is_first_holder(out), [&] { write_elements(map, {}, counts, {}); });
}

Factors Workers::factors_of(const Op& dot) {
  const auto tile = [&](u32 side) {
    const Tile& own = tiles.at(dot.operands[side]);
    return is_transposed(dot, side) ? own.transposed() : own;
  };
  if (plan.holds_factor(dot)) return {std::nullopt, share_of(dot.operands[0]), tile(1)};
  return {tile(0), {}, tile(1)};
}

Values Workers::start_of(const Op& dot) {
  if (dot.operands.size() == 3) return share_of(dot.operands[2]);
  const Type type = program.type(dot.result());
  Values zeros(plan.share(type).size(), out.constant(type.element(), 0));
  return zeros;
}

void Workers::write_dot(const Op& dot) {
  if (shares.contains(dot.result())) return;
  const Factors factors = factors_of(dot);
  if (plan.plane_shape(dot) == nullptr)
    return define(dot.result(), multiply_in_units(out, plan, dot, factors, start_of(dot)));
  if (!factors.a || !is_opaque(dot)) return write_in_planes(dot);
  const auto [entry, is_new] = opaque_sums_.try_emplace(dot.result(), out, plan, dot);
  entry->second.add_product(*factors.a, factors.b);
  // Sums that a loop has made are added at its exit.
  define(dot.result(), is_new ? with_sums(start_of(dot), entry->second) : start_of(dot));
}

// Products that share their first factor go through its depth together, and so load it once.
void Workers::write_in_planes(const Op& dot) {
  const auto is_ready = [&](const Op& other) {
    const bool has_start = other.operands.size() == 2 || shares.contains(other.operands[2]);
    return has_start && tiles.contains(other.operands[1]) &&
           plan.plane_shape(other) == plan.plane_shape(dot) &&
           plan.share(program.type(other.result())).piece(0) ==
               plan.share(program.type(dot.result())).piece(0);
  };
  std::vector<PlaneProduct> products;
  for (const Op* other : program.sharing_first_factor(dot)) {
    if (other == &dot || (!shares.contains(other->result()) && is_ready(*other)))
      products.push_back({other, factors_of(*other).b, start_of(*other)});
  }
  multiply_in_planes(out, plan, factors_of(dot), products);
  for (PlaneProduct& product : products) define(product.dot->result(), std::move(product.sums));
}

bool Workers::is_opaque(const Op& dot) const {
  return plan.target.has_opaque_matrices && plan.plane_shape(dot) != nullptr;
}

void Workers::write_loop(const Op& loop) {
  for (const Op& op : loop.regions[0].ops) {
    const Values totals = is_dot(op) && is_opaque(op) ? totals_of(program, op) : Values{};
    if (totals.empty()) continue;
    const OpaqueSums sums(out, plan, op);
    opaque_sums_.emplace(op.result(), sums);
    for (const Value total : totals) opaque_sums_.emplace(total, sums);
  }
  Translator::write_loop(loop);
}

Values Workers::with_sums(Values share, const OpaqueSums& sums) {
  const Tile scratch = new_tile(sums.scratch());
  pool.give_back(scratch.root);
  return sums.added_to(std::move(share), scratch);
}

void Workers::write_reduction(const Op& op) {
  const auto code = static_cast<Opcode>(op.attribute("op"));
  const Type whole = program.type(op.operands[0]), result = program.type(op.result());
  const u32 axis = result.columns == whole.columns ? 0 : 1;
  const Share share = plan.share(whole);
  const Values values = share_of(op.operands[0]);
  std::vector<Values> lines(share.own.at(1 - axis).size());
  for (std::size_t i = 0; i < values.size(); ++i)
    lines[axis == 1 ? i / share.own[1].size() : i % share.own[1].size()].push_back(values[i]);
  Values totals;
  for (const Values& line : lines) totals.push_back(out.combined(code, line));
  for (const Share::Place& place : share.places) {
    if (!place.is_in_plane || place.digit.axis != axis || place.step == 0) continue;
    for (Value& total : totals) total = out.combined_across(code, total, place.weight);
  }
  define(op.result(), combined_over_planes(code, share, axis, result, totals));
}

Values Workers::combined_over_planes(Opcode code, const Share& share, u32 axis, Type result,
                                     const Values& own) {
  Share writers = share;
  Value part = out.number(0);
  u32 parts = 1;
  for (Share::Place& place : writers.places) {
    if (place.digit.axis != axis || place.step == 0) continue;
    if (place.is_in_plane) {
      place.step = 0;
    } else {
      part = out.add(part, out.times(share.digit(out, place), parts));
      parts *= place.digit.count;
    }
  }
  if (parts == 1) return own;
  const Tile tile = new_tile(Tile::for_block(
      Type::block(result.scalar, result.element_count(), parts), false, Spacing::none));
  const std::vector<u32>& lines = share.own.at(1 - axis);
  const Value start = share.start(out, 1 - axis), zero = out.number(0);
  out.when(writers.is_first_holder(out), [&] {
    for (std::size_t i = 0; i < own.size(); ++i)
      tile.write(out, {{start, part}, {lines[i], 0}}, {own[i]});
  });
  sync();
  Values totals;
  for (const u32 line : lines) {
    Values terms;
    while (terms.size() < parts) {
      const Spot spot{{start, zero}, {line, static_cast<u32>(terms.size())}};
      std::ranges::copy(tile.read(out, spot, tile.longest_run()), std::back_inserter(terms));
    }
    totals.push_back(out.combined(code, terms));
  }
  pool.give_back(tile.root);
  return totals;
}

}  // namespace cubist::schedule::units
