// One cube on each compute unit takes block after block of queries. One unit loads tiles ahead, and
// each other group weighs its scores while the matrix unit multiplies.
#include "attention/running_softmax.hpp"
#include "common/layout.hpp"
#include "common/numbers.hpp"
#include "common/pipeline.hpp"

namespace cubist::kernels::flash {
namespace {

struct Plan {
  bool is_causal, is_long;
  /// Of the tiles, which may be more than the tensors have.
  u32 head_size;
  u32 keys, groups, stages;

  bool operator==(const Plan&) const = default;
  u32 queries() const { return groups * group_queries; }
};

/// A kernel's parameter, which deals the blocks of queries to the cubes, `run` at a time.
struct Blocks {
  Divisor<u32> per_head, heads;
  U32 count, run;

  /// Calls `visit(batch, head, block)`. A head's blocks come from its two ends in turn, so that any
  /// two in a row see as many keys under a causal mask.
  template <class Visit>
  void for_own(const Visit& visit) const {
    U32 number = cube_pos() * run;
    While (number < count) {
      const U32 head = number / per_head, place = number % per_head;
      visit(head / heads, head % heads,
            select(place % 2 == 0, per_head.value() - 1 - place / 2, place / 2));
      number += 1;
      number += select((number & (run - 1)) == 0, (cube_count() - 1) * run, 0);
    }
  }
};

void attend_pipelined(TensorMap<const In, 4> q, TensorMap<const In, 4> k, TensorMap<const In, 4> v,
                      TensorMap<In, 4> out, F32 scale, Blocks blocks, Plan plan) {
  bind_type<Out>(element_type<In>());
  const Tiles<In> q_tiles(plan.groups, group_queries, plan.head_size),
      exits(plan.groups, group_queries, plan.head_size);
  const Tiles<In> k_tiles(plan.stages, plan.keys, plan.head_size),
      v_tiles(plan.stages, plan.keys, plan.head_size);
  const Pipeline queries(1, plan.groups), keys(plan.stages, plan.groups),
      values(plan.stages, plan.groups);
  U32 round, turn;  // count the blocks of queries and of keys that this group has been through

  const auto for_each_block = [&](const auto& visit) {
    blocks.for_own([&](const U32& batch, const U32& head, const U32& block) {
      const Queries own(q, k, {batch, head, block * plan.queries()}, plan.is_causal);
      const U32 seen = own.end_for(own.first + (plan.queries() - 1));
      visit(own, lang::max((seen + (plan.keys - 1)) / plan.keys, 1));
      round += 1;
    });
  };
  const auto load = [&](const Queries& own, const U32& steps) {
    const Barrier filled = queries.fill(round, plan.groups * q_tiles[0].bytes());
    for (u32 group = 0; group < plan.groups; ++group) {
      q.load(filled, q_tiles[group], {own.batch, own.head, own.first + group * group_queries, 0});
    }
    for (const U32& step : range(steps).unroll(1)) {
      const Coords<4> at{own.batch, own.key_head, step * plan.keys, 0};
      k.load(keys.fill(turn, k_tiles[0].bytes()), k_tiles[turn], at);
      v.load(values.fill(turn, v_tiles[0].bytes()), v_tiles[turn], at);
      turn += 1;
    }
  };
  const auto attend = [&](const U32& group, const Queries& own, const U32& steps) {
    const U32 first_query = own.first + group * group_queries;
    RunningSoftmax softmax(own, first_query, scale,
                           {plan.head_size, plan.keys, plan.is_long, true});
    Floats sums = zeros(plan.head_size), scores = zeros(plan.keys);
    const auto start_scores = [&](const U32& step) {
      keys.wait(step);
      scores.fill(0);
      group_mma(scores, q_tiles[group], k_tiles[step].transposed());
    };

    queries.wait(round);
    start_scores(turn);
    group_wait();
    // Both products stay under way from one step to the next. Weights that went round the loop in
    // their place would have to be moved out of the way of the next scores.
    U32 step;
    While (true) {
      group_wait(1);
      keys.free(turn);
      const Floats factor = softmax.weigh(scores, step * plan.keys);
      values.wait(turn);  // here, so that no compiler moves the next wait above the weighing
      group_wait();
      values.free(turn - 1, step != 0);
      sums = sums.map(factor, std::multiplies());
      softmax.settle(sums, step);
      step += 1;
      If (step == steps) Break();
      const FragmentA<In> weights = scores.cast<In, MatrixRole::a>();
      start_scores(turn + 1);
      group_mma(sums, weights, v_tiles[turn]);
      turn += 1;
    }
    queries.free(round);
    group_mma(sums, scores.cast<In, MatrixRole::a>(), v_tiles[turn]);
    group_wait();
    values.free(turn);
    turn += 1;
    send_through(exits[group], softmax.finish(sums).cast<In>(),
                 [&] { out.store(exits[group], {own.batch, own.head, first_query, 0}); });
  };
  split_roles([&] { for_each_block(load); },
              [&](const U32& group) { for_each_block(std::bind_front(attend, group)); });
}

void launch(const Machine& machine, const Job& job, const Plan& plan) {
  const Dims shape = job.q.shape();
  const u64 per_head = ceil_div(shape[2], plan.queries()), count = shape[0] * shape[1] * per_head;
  const u64 units = machine.info.compute_units, run = job.is_causal && count > units ? 2 : 1;
  const Grid grid{.cube_count = {std::min(ceil_div(count, run), units)},
                  .cube_dim = {(1 + plan.groups) * group_dim}};
  launch_own<attend_pipelined>(machine.device, grid, for_tensor_map(job.q), for_tensor_map(job.k),
                               for_tensor_map(job.v), job.out, static_cast<f32>(job.binary_scale()),
                               std::tuple(per_head, shape[1], count, run), plan);
}

}  // namespace

void offer_pipelined(const Machine& machine, const Job& job, Choice& choice) {
  const ElementType type = job.q.type();
  if (size_of(type) != 2 || machine.shape_for(type, type, ElementType::f32, true) == nullptr ||
      job.out.type() != type || job.head_size() > 128 || job.head_size() % 8 != 0 ||
      !suits_tensor_map(job.out)) {
    return;
  }
  const u32 size = power_within(job.head_size(), 64, 128);
  const bool is_long = job.is_long(machine);
  const auto with = [&](u32 keys, u32 groups, u32 stages) {
    return Plan{job.is_causal, is_long, size, keys, groups, stages};
  };
  // The runs that have ended take a second set of sums, for which smaller tiles leave registers.
  const auto plans = is_long      ? std::vector{with(size == 64 ? 128 : 64, 2, 4)}
                     : size == 64 ? std::vector{with(128, 3, 4), with(128, 2, 4)}
                                  : std::vector{with(128, 2, 2), with(160, 2, 2)};
  for (const Plan& plan : plans) {
    const u32 bytes = 2 * (plan.queries() + plan.stages * plan.keys) * size * size_of(type);
    if (bytes + pipeline_spare_bytes > machine.limits.max_shared_bytes) continue;
    const auto run = [&, plan] { launch(machine, job, plan); };
    if (choice.offer(run, "pipelined {} x {}", plan.queries(), plan.keys)) return;
  }
}

}  // namespace cubist::kernels::flash
