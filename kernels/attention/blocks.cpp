// A group takes 64 queries through the keys, block after block, and never stores their scores.
#include "attention/attention.hpp"
#include "block_loader.hpp"
#include "layout.hpp"
#include "numbers.hpp"
#include "pipeline.hpp"

#include <fmt/core.h>

#include <numbers>

namespace cubist::kernels::flash {
namespace {

using Floats = Accumulator<f32>;

constexpr u32 group_queries = 64;
constexpr f32 nothing = -std::numeric_limits<f32>::infinity();

struct Plan {
  bool is_causal;
  /// Of the tiles, which may be more than the tensors have.
  u32 head_size;
  u32 keys;
  u32 groups = 1, stages = 1;

  bool operator==(const Plan&) const = default;
};

Floats zeros(u32 columns) { return {group_queries, columns, HeldBy::group}; }

/// The softmax of rows that come a block at a time. Weights are relative to the highest score so
/// far, so what was summed before shrinks when that rises.
class RunningSoftmax {
 public:
  RunningSoftmax(const Queries& queries, const U32& first_query, const F32& scale, bool is_fast)
      : queries_(queries),
        first_query_(first_query),
        scale_(scale * std::numbers::log2e_v<f32>),
        is_fast_(is_fast) {
    highest_.fill(nothing);
  }

  /// Turns scores into weights, and gives the factor for what came before.
  Floats weigh(Floats& scores, const U32& first_key) {
    If (first_key + scores.columns() > queries_.end_for(first_query_)) {
      scores = scores.map([&](const F32& score, const U32& row, const U32& column) {
        return select(first_key + column < queries_.end_for(first_query_ + row), score, nothing);
      });
    }
    const Floats before = highest_;
    highest_ =
        before.map(scores.row_max(), [](const F32& a, const F32& b) { return lang::max(a, b); });
    const Floats base =
        highest_.map([&](const F32& top) { return select(top == nothing, 0, top * scale_); });
    const auto weight = [&](const F32& score, const F32& own_base) {
      std::optional<FastMath> scope;
      if (is_fast_) scope.emplace();
      return exp2(score * scale_ - own_base);
    };
    scores = scores.map(base, weight);
    const Floats factor = before.map(base, weight);
    total_ = total_.map(factor, std::multiplies()).map(scores.row_sum(), std::plus());
    return factor;
  }

  Accumulator<Out> finish(const Floats& sums) const {
    const Floats share =
        total_.map([](const F32& total) { return select(total == 0, 0, 1 / total); });
    return sums.map(share, std::multiplies()).cast<Out>();
  }

 private:
  const Queries& queries_;
  U32 first_query_;
  F32 scale_;
  bool is_fast_;
  Floats highest_ = zeros(1), total_ = zeros(1);
};

/// One group weighs its scores while the matrix unit works for another.
void attend_pipelined(TensorMap<const In, 4> q, TensorMap<const In, 4> k, TensorMap<const In, 4> v,
                      TensorMap<In, 4> out, F32 scale, Plan plan) {
  bind_type<Out>(element_type<In>());
  const Queries own(q, k, plan.groups * group_queries, plan.is_causal);
  const Tiles<In> q_tiles(plan.groups, group_queries, plan.head_size);
  const Tiles<In> k_tiles(plan.stages, plan.keys, plan.head_size),
      v_tiles(plan.stages, plan.keys, plan.head_size);
  const Barrier has_queries(1);
  const Pipeline keys(plan.stages, plan.groups), values(plan.stages, plan.groups);
  const U32 last_query = own.first + (plan.groups * group_queries - 1);
  const U32 steps = lang::max((own.end_for(last_query) + (plan.keys - 1)) / plan.keys, 1);

  const auto load = [&] {
    has_queries.arrive_expecting(plan.groups * q_tiles[0].bytes());
    for (u32 group = 0; group < plan.groups; ++group) {
      q.load(has_queries, q_tiles[group],
             {own.batch, own.head, own.first + group * group_queries, 0});
    }
    for (const U32& step : range(steps).unroll(1)) {
      const Coords<4> at{own.batch, own.key_head, step * plan.keys, 0};
      k.load(keys.fill(step, k_tiles[0].bytes()), k_tiles[step], at);
      v.load(values.fill(step, v_tiles[0].bytes()), v_tiles[step], at);
    }
  };
  const auto attend = [&](const U32& group) {
    const U32 first_query = own.first + group * group_queries;
    RunningSoftmax softmax(own, first_query, scale, true);
    Floats sums = zeros(plan.head_size);
    has_queries.wait(0);
    for (const U32& step : range(steps).unroll(1)) {
      Floats scores = zeros(plan.keys);
      keys.wait(step);
      group_mma(scores, q_tiles[group], k_tiles[step].transposed());
      group_wait();  // also for the values of the step before
      keys.free(step);
      values.free(step - 1, step > 0);
      sums = sums.map(softmax.weigh(scores, step * plan.keys), std::multiplies());
      values.wait(step);
      group_mma(sums, scores.cast<In, MatrixRole::a>(), v_tiles[step]);
    }
    group_wait();
    send_through(q_tiles[group], softmax.finish(sums).cast<In>(),
                 [&] { out.store(q_tiles[group], {own.batch, own.head, first_query, 0}); });
  };
  split_roles(load, attend);
}

/// In cubes of one group. The weights go through a tile, so that a device without a matrix unit
/// can loop over both products.
void attend_tiled(View<const Vec<In>, 4> q, View<const Vec<In>, 4> k, View<const Vec<In>, 4> v,
                  View<Out, 4> out, F32 scale, Plan plan) {
  const Queries own(q, k, group_queries, plan.is_causal);
  const Tile<In> q_tile(group_queries, plan.head_size), weights(group_queries, plan.keys);
  const Tile<In> k_tile(plan.keys, plan.head_size), v_tile(plan.keys, plan.head_size);
  const auto load = [&](const View<const Vec<In>, 4>& tensor, const U32& head, const U32& first,
                        const Tile<In>& tile) {
    constexpr u32 rows = 16;
    for (const U32& part : range(tile.rows() / rows)) {
      BlockLoader<In> loader(tensor.at(0, own.batch).at(0, head), rows, plan.head_size);
      loader.fetch(first + part * rows, 0);
      loader.put(tile.part(rows, plan.head_size, part, 0));
    }
  };

  RunningSoftmax softmax(own, own.first, scale, false);
  Floats sums = zeros(plan.head_size);
  load(q, own.head, own.first, q_tile);
  for (const U32& first_key : range(0, own.end_for(own.first + (group_queries - 1)), plan.keys)) {
    load(k, own.key_head, first_key, k_tile);
    load(v, own.key_head, first_key, v_tile);
    sync_cube();
    Floats scores = zeros(plan.keys);
    group_mma(scores, q_tile, k_tile.transposed());
    group_wait();
    sums = sums.map(softmax.weigh(scores, first_key), std::multiplies());
    scores.cast<In>().store(weights);
    sync_cube();
    group_mma(sums, weights, v_tile);
    group_wait();
    sync_cube();
  }
  softmax.finish(sums).store(out.at(0, own.batch).at(0, own.head), {own.first, 0});
}

/// For the barriers, and for aligning the tiles.
constexpr u32 spare_bytes = 2048;

}  // namespace

void add_pipelined(const Machine& machine, const Job& job, std::vector<Candidate>& to) {
  const ElementType type = job.q.type();
  if (size_of(type) != 2 || machine.shape_for(type, type, ElementType::f32, true) == nullptr ||
      job.out.type() != type || job.head_size() > 128 || job.head_size() % 8 != 0 ||
      !suits_tensor_map(job.out)) {
    return;
  }
  const u32 size = power_within(job.head_size(), 64, 128);
  const auto plans =
      size == 64
          ? std::vector<Plan>{{job.is_causal, size, 128, 3, 4}, {job.is_causal, size, 128, 2, 4}}
          : std::vector<Plan>{{job.is_causal, size, 128, 2, 2}, {job.is_causal, size, 64, 2, 4}};
  for (const Plan& plan : plans) {
    const u32 queries = plan.groups * group_queries;
    if ((queries + 2 * plan.stages * plan.keys) * size * 2 + spare_bytes >
        machine.limits.max_shared_bytes)
      continue;
    to.push_back({fmt::format("pipelined {} x {}", queries, plan.keys), [&, plan, queries] {
                    machine.device.launch<attend_pipelined>(
                        job.grid(queries, (1 + plan.groups) * group_dim), for_tensor_map(job.q),
                        for_tensor_map(job.k), for_tensor_map(job.v), job.out, job.scale(), plan);
                  }});
  }
}

void add_tiled(const Machine& machine, const Job& job, std::vector<Candidate>& to) {
  // With planes of a unit or two, each would have code for whole rows.
  if (sum_type({job.q.type(), job.out.type()}) != ElementType::f32 || size_of(job.q.type()) == 1 ||
      job.head_size() > 128 || machine.limits.plane_dim < 4) {
    return;
  }
  const u32 size = power_within(job.head_size(), 32, 128);
  for (const u32 keys : {32U, 64U, 16U}) {
    const u32 elements = (group_queries + 2 * keys) * size + group_queries * keys;
    if (elements * size_of(job.q.type()) + spare_bytes > machine.limits.max_shared_bytes) continue;
    if (keys == 16 && !to.empty()) return;
    to.push_back({fmt::format("tiled {}", keys), [&, keys, size] {
                    const u32 width = common_width({job.q, job.k, job.v});
                    machine.device.launch<attend_tiled>(
                        job.grid(group_queries, group_dim), job.q.vectorized(width),
                        job.k.vectorized(width), job.v.vectorized(width), job.out, job.scale(),
                        Plan{job.is_causal, size, keys});
                  }});
  }
}

}  // namespace cubist::kernels::flash
