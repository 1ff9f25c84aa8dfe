#include "schedule/schedule.hpp"

#include "ir/fail.hpp"
#include "ir/verify.hpp"
#include "lower/lower.hpp"
#include "opt/passes.hpp"
#include "schedule/memory/schedule.hpp"
#include "schedule/pool.hpp"
#include "schedule/units/pipelines.hpp"

#include <cubist/sdk/float_environment.hpp>

#include <algorithm>

namespace cubist::schedule {
namespace {

using namespace ir;
using lower::Target;
using units::Budget;
using units::Plan;

constexpr u32 most_stages = 12;
constexpr u32 most_oracle_bytes = 64 << 20;

/// A checker runs each op whole, as it was written, and so is the oracle for the schedules. But one
/// that has a GPU's registers or matrix shapes is there to check that GPU's schedule.
bool is_oracle(const Target& target) {
  return target.takes_traced_ir && target.matrix_shapes.empty() &&
         target.capabilities.max_registers == 0;
}

bool keeps_blocks_in_memory(const Target& target) {
  return is_oracle(target) || target.has_serial_planes;
}

void tidy(Kernel& kernel) {
  opt::remove_dead_code(kernel);
  opt::simplify(kernel);
  opt::merge_common_values(kernel);
  opt::remove_dead_code(kernel);
}

Hints prepare(Kernel& kernel, const Target& target) {
  const Hints hints = normalize(kernel);
  if (is_oracle(target)) return hints;
  tidy(kernel);
  predicate_maps(kernel);
  merge_stores(kernel);
  const bool has_tiles = !keeps_blocks_in_memory(target);
  if (has_tiles) join_loops(kernel);
  skip_masks(kernel);
  opt::remove_dead_code(kernel);
  fold_products(kernel, target, has_tiles);
  if (has_tiles) pad_blocks(kernel);
  const bool copies =
      !target.matrix_shapes.empty() && target.takes({}, {.code = Opcode::copy_wait});
  fuse_maps(kernel, has_tiles,
            !has_tiles ? Streams::fused
            : copies   ? Streams::copied
                       : Streams::fetched);
  if (!has_tiles) opt::hoist_invariants(kernel);  // so that edges are known early
  tidy(kernel);
  return hints;
}

bool has_loader(Kernel kernel, const Target& target, Hints hints) {
  if (keeps_blocks_in_memory(target)) return false;
  const Program program(kernel);
  Writer out(kernel);
  return Plan(out, program, target, hints).has_loader();
}

[[noreturn]] void refuse_size(const Kernel& kernel, const Target& target, u64 needed, u64 room,
                              const std::function<bool(Value)>& is_in_memory) {
  Type largest;
  Location location;
  walk(kernel.body, [&](const Op& op) {
    for (const Value result : op.results) {
      const Type type = kernel.types[result];
      if (is_in_memory(result) &&
          type.element_count() * type.bytes() > largest.element_count() * largest.bytes()) {
        std::tie(largest, location) = std::pair(type, op.location);
      }
    }
  });
  fail(ErrorCode::unsupported,
       "{}the blocks of kernel {} need {} bytes of a cube's memory, and {} has {}; use smaller "
       "blocks (the largest is this one, of {} x {}); those of matmul_tiling and "
       "attention_tiling fit a plain matmul and plain attention",
       message_prefix(location), kernel.name, needed, target.name, room, largest.rows,
       largest.columns);
}

std::vector<std::string> schedule_in_memory(Kernel& kernel, const Target& target) {
  const Kernel given = kernel;
  memory::schedule(kernel, target);
  const Space space = target.takes_traced_ir ? Space::local : Space::shared;
  const u64 room = target.takes_traced_ir ? target.capabilities.max_local_bytes
                                          : target.capabilities.max_shared_bytes;
  const u64 bytes = bytes_of(kernel, space);
  if (bytes > room) refuse_size(given, target, bytes, room, [](Value) { return true; });
  return {fmt::format("kernel {} on {}: one plane keeps its blocks in {} bytes of memory",
                      kernel.name, target.name, bytes)};
}

/// The budgets to try, the best first.
std::vector<Budget> budgets_for(const Plan& plan, Hints hints) {
  const bool has_loader = plan.has_loader();
  u64 stage_bytes = 1;
  for (const units::Ring& ring : plan.rings) {
    for (const units::Load* load : ring.loads)
      stage_bytes += ring.is_in_loop || !has_loader ? load->tile.stride() : 0;
  }
  // Without a loader, it is a second cube on the same compute unit that fills the waits.
  const u64 room = plan.target.capabilities.max_shared_bytes;
  u64 fixed = 0;
  for (const auto& [block, tile] : plan.tiles)
    fixed += plan.ring_of(plan.program.maker(block)) == nullptr ? tile.stride() : 0;
  const u32 least = has_loader && std::ranges::any_of(plan.rings, &units::Ring::is_in_loop) ? 2 : 1;
  // A second stage of a ring outside the loop lets the loader run on into the next block.
  const bool has_outer_ring =
      least == 2 && !std::ranges::all_of(plan.rings, &units::Ring::is_in_loop);
  const u64 usual =
      has_loader ? (has_outer_ring ? 4 : most_stages)
                 : std::clamp<u64>((room / 2 - std::min(fixed, room / 2)) / stage_bytes, 2, 4);
  // Registers hold one more step of a fetch, so it needs no more than two stages.
  const bool only_fetches =
      !has_loader && std::ranges::count(plan.rings, units::Way::copy, &units::Ring::way) == 0;
  const u64 wanted = plan.rings.empty()
                         ? 1
                         : std::min<u64>({hints.stages != 0 ? hints.stages : usual,
                                          only_fetches ? 2 : most_stages, room / stage_bytes});
  std::vector<Budget> budgets;
  for (u32 stages = std::max(static_cast<u32>(wanted), least); stages >= least; --stages) {
    for (u32 outer = has_outer_ring ? 2 : 1; outer >= 1; --outer) {
      for (const u32 exit_bytes : {2 * units::least_exit_bytes, units::least_exit_bytes}) {
        if (!plan.stores.empty()) budgets.push_back({stages, exit_bytes, outer});
      }
      if (plan.stores.empty() || (stages == least && outer == 1))
        budgets.push_back({stages, 0, outer});
    }
  }
  return budgets;
}

std::vector<std::string> schedule_units(Kernel& kernel, const Target& target, Hints hints) {
  const Program program(kernel);
  Writer planner(kernel);
  const Plan plan(planner, program, target, hints);
  const std::vector<Root> own_roots = kernel.roots;
  u64 bytes = 0;
  for (const Budget budget : budgets_for(plan, hints)) {
    kernel.roots = own_roots;
    Writer out(kernel);
    Region body = out.region([&] {
      (plan.groups != 0 ? units::write_roles : units::write_shared_loads)(out, plan, budget);
    });
    bytes = bytes_of(kernel, Space::shared);
    if (bytes > target.capabilities.max_shared_bytes) continue;
    kernel.cube_dim = {plan.layout.unit_count() + plan.loaders * sdk::group_dim};
    std::vector<std::string> remarks = plan.remarks;
    remarks.insert(remarks.begin(),
                   fmt::format("kernel {} on {}: {} units compute{}{}, with {} words of blocks "
                               "each, {} stage{} and {} bytes of shared memory",
                               kernel.name, target.name, plan.layout.unit_count(),
                               plan.groups != 0 ? " in groups" : "",
                               plan.has_loader() ? " beside a loader" : "", plan.words,
                               budget.stages, budget.stages > 1 ? "s" : "", bytes));
    kernel.body = std::move(body);
    return remarks;
  }
  if (plan.has_streams) {
    kernel.roots = own_roots;
    hints.stages_streams = false;
    fuse_maps(kernel, true);
    tidy(kernel);
    std::vector<std::string> remarks = schedule_units(kernel, target, hints);
    remarks.emplace_back(
        "only factors are loaded ahead, since no more fit the shared memory; use smaller blocks");
    return remarks;
  }
  refuse_size(kernel, target, bytes, target.capabilities.max_shared_bytes,
              [&](Value block) { return plan.tiles.empty() || plan.tiles.contains(block); });
}

}  // namespace

void schedule_and_lower(Kernel& kernel, const Target& target, const Listener& listener) {
  if (!has_blocks(kernel)) return lower::lower(kernel, target);
  const sdk::DefaultFloatEnvironment for_folding;
  Target own = target;
  // The oracle takes all that any device does.
  if (is_oracle(target)) own.capabilities.max_local_bytes = most_oracle_bytes;
  const Hints hints = prepare(kernel, own);
  if (has_loader(kernel, own, hints)) make_persistent(kernel);
  if (listener.on_prepared) listener.on_prepared(kernel);
  kernel.plane_dim = own.capabilities.plane_dim;
  const std::vector<std::string> remarks = keeps_blocks_in_memory(own)
                                               ? schedule_in_memory(kernel, own)
                                               : schedule_units(kernel, own, hints);
  for (Type& type : kernel.types) type.rows = type.columns = 0;  // no op uses those values now
  try {
    verify(kernel);
  } catch (const Error& error) {
    if (error.code() == ErrorCode::unsupported) throw;
    fail(ErrorCode::internal, "a bug in Cubist broke kernel {} while scheduling it: {}",
         kernel.name, error.what());
  }
  for (const std::string& remark : remarks) listener.on_remark(remark);
  lower::lower(kernel, own);
}

bool is_persistent(const Kernel& kernel, const Target& target) {
  if (!has_blocks(kernel) ||
      std::ranges::count(target.matrix_shapes, 1U, &cubist_matrix_shape::is_group) == 0)
    return false;
  const sdk::DefaultFloatEnvironment for_folding;
  Kernel prepared = kernel;
  const Hints hints = prepare(prepared, target);
  return has_loader(std::move(prepared), target, hints);
}

}  // namespace cubist::schedule
