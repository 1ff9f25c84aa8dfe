#include "schedule/units/plan.hpp"

#include "ir/fail.hpp"
#include "lower/matrix/products.hpp"

#include <algorithm>
#include <bit>

namespace cubist::schedule::units {

using namespace ir;
namespace matrix = lower::matrix;

namespace {

/// Past so many registers for each unit, a kernel would take minutes to compile, and crawl.
constexpr u32 most_words = 1024;
/// What a unit's blocks may take in a cube of 1, 2 or 3 groups that has a loader too.
constexpr std::array<u32, 3> group_words{224, 208, 144};
/// A second loader pays for a block of so many elements. A cube of four groups starts with 128
/// registers for each unit, and NVIDIA's assembler wants one product's sums to fit those.
constexpr u32 least_for_two_loaders = 4096, widest_beside_two_loaders = 192;
/// What a unit may have loaded for the next step, where registers are many and where they are few.
constexpr u32 most_fetched_words = 72, fewer_fetched_words = 24;

bool reads_blocks(const Op& map) { return contains(map, opcode(CoreOp::block_at)); }

/// The most registers that the blocks in a region take at once, in all the units together.
u64 peak_words(const Plan& plan, const Region& region) {
  const Program& program = plan.program;
  const auto words = [&](const Values& values) {
    u64 sum = 0;
    for (const Value value : values) {
      const Type type = program.type(value);
      if (!plan.loads.contains(program.maker(value)))
        sum += type.element_count() * std::max(type.bytes(), 2U) / 4;
    }
    return sum;
  };
  u64 live = words(region.parameters), peak = live;
  for (const Op& op : region.ops) {
    Values ending = program.ending_at(&op);
    std::erase_if(ending, [&](Value value) { return program.maker(value) == &op; });
    // A loop's parameters, and any op's results, take the place of what ends there.
    live -= words(ending);
    for (const Region& inner : op.regions) {
      if (!is_map(op)) peak = std::max(peak, live + peak_words(plan, inner));
    }
    live += words(op.results);
    peak = std::max(peak, live);
  }
  return peak;
}

/// Whether a load is a first factor all through a loop, as attention's queries are, and its tile
/// would crowd out the stages.
bool is_better_held(const Plan& plan, const Op& map) {
  const Program& program = plan.program;
  const Type type = program.type(map.result());
  const auto shapes_for = [&](u32 is_group) {
    return std::ranges::count_if(plan.target.matrix_shapes, [&](const cubist_matrix_shape& shape) {
      return shape.is_group == is_group && Scalar{shape.scalars[CUBIST_ROLE_A]} == type.scalar;
    });
  };
  const auto is_first_factor = [](const Use& use) {
    return use.kind == Use::Kind::left_factor && !is_transposed(*use.statement, 0);
  };
  const auto is_inside = [&](const Use& use) {
    return program.parent(*use.statement) != program.parent(map);
  };
  return shapes_for(0) != 0 && shapes_for(1) == 0 && !plan.target.has_opaque_matrices &&
         4 * type.element_count() * type.bytes() > plan.target.capabilities.max_shared_bytes &&
         std::ranges::all_of(program.uses(map.result()), is_first_factor) &&
         std::ranges::any_of(program.uses(map.result()), is_inside);
}

bool takes_tensor_copies(const lower::Target& target, const Tile& tile) {
  const u32 rows = tile.is_down() ? tile.type.columns : tile.type.rows;
  if (tile.form.swizzle == 0 || (rows > 256 && rows % 256 != 0)) return false;
  const u64 panel = tile.form.swizzle / element_of(tile.form).bytes();
  cubist_tile_form form = tile.form;
  form.is_transposed = 0;
  return target.takes({},
                      {.code = Opcode::tensor_load,
                       .attributes = {0, to_attribute(form), 0,
                                      to_attribute(cubist_tensor_form{.rank = 2, .is_regular = 1}),
                                      8 | panel << CUBIST_AXIS_BITS}});
}

/// A plugin that reads whole tiles by itself knows no swizzle.
Spacing spacing_on(const lower::Target& target) {
  if (!target.capabilities.has_shared_banks) return Spacing::none;
  const bool reads_tiles =
      !target.matrix_shapes.empty() && target.takes({}, {.code = Opcode::matrix_tile_mma});
  return reads_tiles ? Spacing::padded : Spacing::swizzled;
}

/// The tile of a factor that units multiply by plain arithmetic, if it is one. They read a few rows
/// or columns of one step at once, however the factor lay in memory.
std::optional<Tile> plain_factor_tile(const Plan& plan, Value block) {
  const Type type = plan.program.type(block);
  const auto takes_type = [&](const cubist_matrix_shape& shape) {
    return Scalar{shape.scalars[CUBIST_ROLE_A]} == type.scalar;
  };
  const std::vector<Use>& uses = plan.program.uses(block);
  const auto use = std::ranges::find_if(uses, &Use::is_factor);
  if (use == uses.end() || type.bits() < 32 || !plan.target.capabilities.has_shared_banks ||
      std::ranges::any_of(plan.target.matrix_shapes, takes_type)) {
    return std::nullopt;
  }
  const u32 side = use->kind == Use::Kind::left_factor ? 0 : 1;
  return Tile::for_block(type, is_transposed(*use->statement, side) == (side == 1),
                         Spacing::padded);
}

bool takes_async_copies(const lower::Target& target, u32 bytes) {
  return bytes >= 4 && target.takes({}, {.code = Opcode::copy_wait}) &&
         target.takes({}, {.code = Opcode::copy_async,
                           .attributes = {0, 1, 0, 0, 1, 0, CUBIST_U32, bytes / 4, bytes}});
}

}  // namespace

Plan::Plan(Writer& out, const Program& planned, const lower::Target& device, Hints hints)
    : program(planned), target(device) {
  find_loads(out, hints.stages_streams);
  const u64 all_words = peak_words(*this, program.kernel.body);
  groups = count_groups(all_words, hints);
  layout = groups != 0 ? layout_for_groups(target, groups)
                       : layout_for_planes(*this, all_words, hints.units);
  words = static_cast<u32>(all_words / layout.unit_count());

  const Op* largest = nullptr;
  u32 most = 0;
  for (const Op* op : program.block_ops()) {
    if (loads.contains(op) || !(is_map(*op) || is_dot(*op))) continue;
    const u32 own = share(is_map(*op) ? size_of_map(*op) : program.type(op->result())).size();
    if (own > most) std::tie(most, largest) = std::pair(own, op);
  }
  if (largest != nullptr && std::max(most, words) > most_words) {
    const Type type = is_map(*largest) ? size_of_map(*largest) : program.type(largest->result());
    fail(
        ErrorCode::unsupported,
        "{}with this block of {} x {}, each of a cube's {} units would hold {} words on {}, and at "
        "most {} can be held; use smaller blocks",
        message_prefix(largest->location), type.rows, type.columns, layout.unit_count(),
        std::max(most, words), target.name, most_words);
  }
  find_tiles();
  find_ways(out);
  find_rings();
  loaders = count_loaders();
  find_stores();
}

const Ring* Plan::ring_of(const Op* map) const {
  const auto found = std::ranges::find_if(rings, [&](const Ring& ring) {
    return std::ranges::count(ring.loads, map, &Load::map) != 0;
  });
  return found != rings.end() ? &*found : nullptr;
}

Type Plan::factor(const Op& dot, u32 side) const {
  Type type = program.type(dot.operands[side]);
  if (is_transposed(dot, side)) std::swap(type.rows, type.columns);
  return type;
}

bool Plan::is_like_fragment(Type block) const {
  const Share own = share(block);
  const cubist_fragment_form form{static_cast<u16>(own.piece(0)), static_cast<u16>(own.piece(1)),
                                  static_cast<u16>(block.scalar), CUBIST_ROLE_C};
  std::vector<matrix::Position> steps;
  for (const Share::Place& place : own.places) {
    if (place.is_in_plane)
      steps.push_back(place.digit.axis == 0 ? matrix::Position{place.step, 0}
                                            : matrix::Position{0, place.step});
  }
  return !block.is_bool() && form.rows % 8 == 0 && form.columns % 8 == 0 &&
         u32{form.rows} * form.columns >= plane_dim() &&
         steps == matrix::layout_of(form, target).lane_steps;
}

const cubist_matrix_shape* Plan::plane_shape(const Op& dot) const {
  const Type a = factor(dot, 0), sums = program.type(dot.result());
  const Share own = share(sums);
  const cubist_matrix_shape* shape =
      matrix::plane_shape(target, {a.scalar, factor(dot, 1).scalar, sums.scalar},
                          {own.piece(0), own.piece(1)}, a.columns);
  if (shape == nullptr || shape->depth % 8 != 0 || !is_like_fragment(sums)) return nullptr;
  const bool has_types = Scalar{shape->scalars[CUBIST_ROLE_A]} == a.scalar &&
                         Scalar{shape->scalars[CUBIST_ROLE_B]} == factor(dot, 1).scalar;
  return has_types || !target.has_opaque_matrices ? shape : nullptr;
}

bool Plan::holds_factor(const Op& dot) const {
  const Value a = dot.operands[0];
  const Type type = program.type(a);
  return (groups != 0 || plane_shape(dot) != nullptr) && !target.has_opaque_matrices &&
         !is_transposed(dot, 0) && !loads.contains(program.maker(a)) && is_like_fragment(type) &&
         share(type).piece(1) == type.columns;
}

bool Plan::reads_own(const Op& element, const Op& map) const {
  if (program.is_aligned(element, map)) return true;
  const Value block = element.operands[0];
  if (!program.part_start(element, map) || loads.contains(program.maker(block))) return false;
  const Type type = program.type(block);
  const auto is_same = [&](const Share::Place& of_block, const Share::Place& of_map) {
    return of_block.step == of_map.step || (of_map.digit.axis == 0 ? type.rows : type.columns) == 1;
  };
  return std::ranges::equal(share(type).places, share(size_of_map(map)).places, is_same);
}

u32 Plan::exit_columns(const std::vector<Box>& boxes, u32 bytes) const {
  u64 columns = size_of_map(*boxes[0].map).columns;
  for (const Box& box : boxes)
    columns = align_after(bytes / program.type(box.access->operands[1]).bytes(), columns);
  return static_cast<u32>(columns);
}

void Plan::remark(const Op& op, std::string_view text) {
  std::string whole = message_prefix(op.location) + std::string(text);
  if (std::ranges::count(remarks, whole) == 0) remarks.push_back(std::move(whole));
}

void Plan::find_loads(Writer& out, bool stages_streams) {
  for (const Op* op : program.block_ops()) {
    if (!is_map(*op) || op->results.empty() || reads_blocks(*op)) continue;
    const bool needs_tile = std::ranges::any_of(program.uses(op->result()), &Use::needs_tile);
    if (needs_tile ? is_better_held(*this, *op) : !stages_streams || !program.is_stream(*op))
      continue;
    has_streams |= !needs_tile;
    // Longer runs would leave some of a group's units idle.
    const u32 most =
        std::bit_floor(std::min(size_of_map(*op).element_count() / sdk::group_dim, longest_run));
    const RunForm run = best_run(out, program, *op, most);
    loads[op] = {
        op,
        plain_factor_tile(*this, op->result())
            .value_or(Tile::for_block(program.type(op->result()), run.is_down, spacing_on(target))),
        run};
  }
}

Tile Plan::tile_for(Value block) const {
  if (const auto load = loads.find(program.maker(block)); load != loads.end())
    return load->second.tile;
  if (const std::optional<Tile> plain = plain_factor_tile(*this, block)) return *plain;
  // A matrix unit reads all but 16-bit factors only along their depth.
  const Type type = program.type(block);
  const bool is_down = type.bits() != 16 && !target.matrix_shapes.empty() &&
                       std::ranges::any_of(program.uses(block), [&](const Use& use) {
                         const u32 side = use.kind == Use::Kind::left_factor ? 0 : 1;
                         return use.is_factor() &&
                                is_transposed(*use.statement, side) == (side == 0) &&
                                (type.bits() == 8 || type.scalar == Scalar::tf32);
                       });
  return Tile::for_block(type, is_down, spacing_on(target));
}

u32 Plan::count_groups(u64 all_words, Hints hints) {
  if (std::ranges::count(target.matrix_shapes, 1U, &cubist_matrix_shape::is_group) == 0 ||
      !target.takes_barrier_objects() || !target.takes({}, {.code = Opcode::group_wait})) {
    return 0;
  }
  const Op* tallest = nullptr;
  for (const Op* dot : program.block_ops()) {
    if (!is_dot(*dot)) continue;
    const Type a = factor(*dot, 0), sums = program.type(dot->result());
    const auto shape =
        std::ranges::find_if(target.matrix_shapes, [&](const cubist_matrix_shape& own) {
          return own.is_group != 0 && Scalar{own.scalars[CUBIST_ROLE_A]} == a.scalar &&
                 Scalar{own.scalars[CUBIST_ROLE_B]} == factor(*dot, 1).scalar &&
                 Scalar{own.scalars[CUBIST_ROLE_C]} == sums.scalar;
        });
    if (shape == target.matrix_shapes.end()) return 0;
    const auto form = [&](u32 side) {
      const Tile tile = tile_for(dot->operands[side]);
      return to_attribute((is_transposed(*dot, side) ? tile.transposed() : tile).form);
    };
    const Op native{.code = Opcode::matrix_group_mma,
                    .attributes = {0, form(1), 0, form(0),
                                   static_cast<u64>(shape - target.matrix_shapes.begin()),
                                   sums.columns, a.columns}};
    if (sums.rows % shape->rows != 0 || sums.columns % shape->columns != 0 ||
        a.columns % shape->depth != 0 || !target.takes({}, native)) {
      remark(*dot,
             fmt::format(
                 "no product runs in groups, as wgmma does: they need a multiple of {} rows, up to "
                 "256 columns, a depth that is a multiple of {}, and unless the factors "
                 "have 16 bits, that their depth runs along memory",
                 shape->rows, shape->depth));
      return 0;
    }
    if (tallest == nullptr || sums.rows > program.type(tallest->result()).rows) tallest = dot;
  }
  if (tallest == nullptr) return 0;
  const u32 bands = program.type(tallest->result()).rows / sdk::group_rows;
  for (const u32 count : {hints.units / sdk::group_dim, 2U, 3U, 1U}) {
    if (count - 1 < group_words.size() && bands % count == 0 &&
        (count + 1) * sdk::group_dim <= target.capabilities.max_cube_dim &&
        all_words <= u64{group_words.at(count - 1)} * count * sdk::group_dim) {
      return count;
    }
  }
  remark(*tallest,
         "no product runs in groups, as wgmma does: the blocks do not fit their registers; use "
         "smaller blocks");
  return 0;
}

void Plan::find_tiles() {
  for (const Op* op : program.block_ops()) {
    const auto add = [&](Value block) { tiles.emplace(block, tile_for(block)); };
    if (loads.contains(op)) add(op->result());
    if (is_dot(*op)) {
      if (!holds_factor(*op)) add(op->operands[0]);
      add(op->operands[1]);
      if (groups == 0 && plane_shape(*op) == nullptr && !target.matrix_shapes.empty())
        remark(*op,
               "no matrix unit takes this product's types and sizes, so it is plain arithmetic");
    }
    walk_op(*op, [&](const Op& inner) {
      if (inner.code == CoreOp::block_at && (&inner == op || !reads_own(inner, *op)))
        add(inner.operands[0]);
    });
  }
}

void Plan::find_ways(Writer& out) {
  const u32 movers = groups != 0 ? sdk::group_dim : layout.unit_count();
  for (auto& [map, load] : loads) {
    const Type type = load.tile.type;
    const u32 bytes = load.run.length * type.bytes();
    const bool is_line = type.rows == 1 || type.columns == 1;
    if (groups != 0 && !is_line) {
      const FoundBox found = find_box(program, *map);
      if (found.box && found.box->is_down() == load.tile.is_down() &&
          takes_tensor_copies(target, load.tile)) {
        load.box = found.box;
        load.way = found.box->conditions.empty() ? Way::box : Way::checked_box;
        continue;
      }
      remark(
          *map,
          fmt::format("the copy engine cannot load this block: {}",
                      found.box
                          ? "its rows must be a multiple of 32 bytes, and a multiple of 8 in number"
                          : found.obstacle));
    }
    const u32 runs = Share(layout_for_runs(movers, type, load.run.is_down ? 0 : 1, load.run.length),
                           plane_dim(), type.rows, type.columns)
                         .size() /
                     load.run.length;
    if (load.run.is_down == load.tile.is_down() && takes_async_copies(target, bytes) &&
        is_plain_copy(out, program, *map, load.run)) {
      load.way = Way::copy;
    } else if (runs * std::max(loaded_words(out, program, *map, load.run), 1U) <=
               (has_few_registers() ? fewer_fetched_words : most_fetched_words)) {
      load.way = Way::fetch;
    }
    if (groups == 0 && bytes < 16 && !is_line &&
        (load.run.is_down ? type.rows : type.columns) % (2 * load.run.length) == 0) {
      remark(*map,
             "this block is loaded in short runs; wide ones need rows that are a multiple of 16 "
             "bytes long, at addresses and positions that are known to be such multiples");
    }
  }
}

/// Null if there is none, and empty if it is not worth a word.
const char* Plan::obstacle_to_ring(const Load& load) const {
  const Op& map = *load.map;
  const Op* loop = program.parent(map);
  const bool is_in_loop = loop != nullptr && is_ordered_loop(*loop);
  if (!is_in_loop && !load.box) return "";
  const Op* last_user = program.last_user(map.result());
  if (last_user == nullptr) return "it is passed on to the next iteration";
  if (!std::ranges::all_of(inputs_of(map), [&](Value value) { return program.is_early(value); }))
    return "its position depends on a block, or on memory that the kernel writes";
  if (!program.can_read_at(map, *last_user))
    return "the kernel may write that memory; if it does not, pass buffers that do not overlap";
  for (const Op* op = &map; op != nullptr;
       op = groups != 0 || op == &map ? program.parent(*op) : nullptr) {
    const bool is_late =
        op->code == Opcode::if_
            ? !program.is_early(op->operands[0])
            : op->code == Opcode::loop &&
                  std::ranges::any_of(op->regions[0].ops, [&](const Op& exit) {
                    return exit.code == Opcode::break_if && !program.is_early(exit.operands[0]);
                  });
    if (is_late) return "whether it runs depends on a block, or on memory that the kernel writes";
  }
  if (loop != nullptr && loop->code == Opcode::loop &&
      (only_exit(*loop) == nullptr || only_exit(*loop) > &map))
    return "its loop has a Break()";
  return groups == 0 && load.way == Way::compute ? "it takes too many registers" : nullptr;
}

void Plan::find_rings() {
  for (const Op* map : program.block_ops()) {
    const auto found = loads.find(map);
    if (found == loads.end()) continue;
    const Load& load = found->second;
    if (const char* obstacle = obstacle_to_ring(load)) {
      if (*obstacle != '\0')
        remark(*map, fmt::format("this block is not loaded ahead: {}", obstacle));
      continue;
    }
    const Region& region = program.region_of(*map);
    const Op *first = program.standing_in(region, *program.uses(map->result()).front().statement),
             *last = program.last_user(map->result());
    // With a loader, only the factors of products that follow each other wait together.
    const auto is_between = [&](const Op& op) {
      return (!op.regions.empty() || op.family() == Family::block) && !is_dot(op) &&
             !loads.contains(&op);
    };
    const auto joins = [&](const Ring& ring) {
      if (ring.way != load.way || &program.region_of(*ring.first_user) != &region) return false;
      const auto [earlier, later] = std::minmax(ring.first_user, first);
      return groups == 0 ||
             (is_dot(*earlier) == is_dot(*later) && std::none_of(earlier, later, is_between));
    };
    const auto ring = std::ranges::find_if(rings, joins);
    if (ring != rings.end()) {
      ring->loads.push_back(&load);
      ring->first_user = std::min(ring->first_user, first);
      ring->last_user = std::max(ring->last_user, last);
      continue;
    }
    bool is_in_loop = false;
    for (const Op* op = program.parent(*map); op != nullptr; op = program.parent(*op))
      is_in_loop |= is_ordered_loop(*op);
    rings.push_back({{&load}, load.way, first, last, is_in_loop});
  }
}

// A loader that computes has one plane on each scheduler, which mostly waits for its own results.
u32 Plan::count_loaders() const {
  if (groups == 0 || rings.empty()) return 0;
  const bool computes = std::ranges::any_of(rings, [](const Ring& ring) {
    return ring.is_in_loop && (ring.way == Way::fetch || ring.way == Way::compute) &&
           ring.loads[0]->tile.type.element_count() >= least_for_two_loaders;
  });
  const bool is_narrow = std::ranges::none_of(program.block_ops(), [&](const Op* op) {
    return is_dot(*op) && program.type(op->result()).columns > widest_beside_two_loaders;
  });
  return computes && is_narrow && groups == 2 && words <= 128 ? 2 : 1;
}

void Plan::find_stores() {
  for (const Op* map : program.block_ops()) {
    if (groups == 0 || !is_map(*map) || !map->results.empty()) continue;
    const Type size = size_of_map(*map);
    std::vector<Box> boxes = find_stored_boxes(program, *map);
    const auto suits = [&](const Box& box) {
      const Scalar scalar = program.type(box.access->operands[1]).scalar;
      const u32 columns = exit_columns(boxes, least_exit_bytes);
      const Tile rows = Tile::for_block(Type::block(scalar, 8, columns), false, Spacing::swizzled);
      return !box.is_down() && box.conditions.empty() && takes_tensor_copies(target, rows) &&
             is_like_fragment(Type::block(scalar, size.rows, size.columns));
    };
    if (!boxes.empty() && std::ranges::all_of(boxes, suits) &&
        size.rows % (groups * sdk::group_rows) == 0 && program.writes_alone(*map) &&
        stores_are_apart(program, *map, *map)) {
      stores.emplace(map, std::move(boxes));
    }
  }
}

}  // namespace cubist::schedule::units
