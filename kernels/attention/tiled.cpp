#include "attention/running_softmax.hpp"
#include "common/block_loader.hpp"
#include "common/layout.hpp"
#include "common/numbers.hpp"

namespace cubist::kernels::flash {
namespace {

/// For aligning the tiles.
constexpr u32 spare_bytes = 2048;
/// Of a tile, at a time.
constexpr u32 loaded_rows = 16;

struct Plan {
  bool is_causal, is_long;
  /// Of the tiles, which may be more than the tensors have.
  u32 head_size;
  u32 keys;
  /// Of `v` and `out`.
  u32 columns;
  /// Of one product of `q` and `k`. A compiler may load all of its fragments at once.
  u32 depth;

  bool operator==(const Plan&) const = default;
};

/// A matrix unit takes the weights in the type of the values. For a wider result, each weight is a
/// sum of so many of those.
u32 weight_pieces(ElementType in, ElementType out) {
  const u32 wanted = std::max(sdk::info(out).fraction_bits, 2U) - 1;
  return static_cast<u32>(ceil_div(wanted, sdk::info(in).fraction_bits + 1));
}

/// In cubes of one group. The weights go through a tile, so that a device without a matrix unit
/// can loop over both products.
void attend_tiled(View<const Vec<In>, 4> q, View<const Vec<In>, 4> k, View<const Vec<In>, 4> v,
                  View<Out, 4> out, F32 scale, Plan plan) {
  const Queries own(q, k, Queries::of_cube(group_queries), plan.is_causal);
  const Tile<In> q_tile(group_queries, plan.head_size);
  const Tiles<In> weights(weight_pieces(element_type<In>(), element_type<Out>()), group_queries,
                          plan.keys);
  const Tile<In> k_tile(plan.keys, plan.head_size), v_tile(plan.keys, plan.columns);
  const auto load = [&](const View<const Vec<In>, 4>& tensor, const U32& head, const U32& first,
                        const Tile<In>& tile) {
    for (const U32& part : range(tile.rows() / loaded_rows)) {
      BlockLoader<In> loader(tensor.at(0, own.batch).at(0, head), loaded_rows, tile.columns());
      loader.fetch(first + part * loaded_rows, 0);
      loader.put(tile.part(loaded_rows, tile.columns(), part, 0));
    }
  };

  RunningSoftmax softmax(own, own.first, scale, {plan.columns, plan.keys, plan.is_long, false});
  Floats sums = zeros(plan.columns);
  load(q, own.head, own.first, q_tile);
  for (const U32& first_key : range(0, own.end_for(own.first + (group_queries - 1)), plan.keys)) {
    load(k, own.key_head, first_key, k_tile);
    load(v, own.key_head, first_key, v_tile);
    sync_cube();
    Floats scores = zeros(plan.keys);
    for (const U32& step : range(plan.head_size / plan.depth).unroll(1)) {
      group_mma(scores, q_tile.part(group_queries, plan.depth, 0, step),
                k_tile.part(plan.keys, plan.depth, 0, step).transposed());
      group_wait();
    }
    sums = sums.map(softmax.weigh(scores, first_key), std::multiplies());
    for (u32 piece = 0; piece < weights.size(); ++piece) {
      const Accumulator<In> rounded = scores.cast<In>();
      rounded.store(weights[piece]);
      scores = scores.map(rounded.cast<f32>(), std::minus());
    }
    sync_cube();
    // Unrolled, the pieces would share the fragments of `v`, and so keep them all in registers.
    for (const U32& piece : range(weights.size()).unroll(1)) {
      group_mma(sums, weights[piece], v_tile);
      group_wait();
    }
    sync_cube();
    softmax.settle(sums, first_key / plan.keys);
  }
  softmax.finish(sums).store(out.at(0, own.batch).at(0, own.head), {own.first, 0});
}

}  // namespace

void offer_tiled(const Machine& machine, const Job& job, Choice& choice) {
  // Wider heads are faster by query, unless a matrix unit has whole tiles of them.
  const bool takes_wide_heads =
      job.q.shape()[2] >= group_queries &&
      machine.shape_for(job.q.type(), job.q.type(), ElementType::f32, false) != nullptr;
  // With planes of a unit or two, each would have code for whole rows.
  if (job.type() != ElementType::f32 || size_of(job.q.type()) == 1 ||
      job.head_size() > (takes_wide_heads ? 256 : 128) || machine.limits.plane_dim < 4) {
    return;
  }
  const u32 size = power_within(job.head_size(), 32, 256);
  const bool is_long = job.is_long(machine);
  const u32 pieces = weight_pieces(job.q.type(), job.out.type());
  const u32 width = common_width({job.q, job.k, job.v});
  u32 most_columns = 0;
  for (const u32 keys : {32U, 64U, 16U}) {
    // Beside its share of the sums, a unit has copies of the scores while they become weights, a
    // part of a tile that it is loading, and what the softmax keeps for its rows.
    const auto fits = [&](u32 columns) {
      const u32 sums = group_queries * columns / group_dim, sets = is_long ? 2 : 1;
      const u32 scores = (pieces > 1 ? 3 : 2) * group_queries * keys;
      const u32 others = (scores + loaded_rows * size) / group_dim + 8 * sets;
      return machine.holds(sums * sets + (machine.has_many_registers() ? 0 : others));
    };
    u32 columns = size;
    while (columns > 32 && !fits(columns)) columns /= 2;
    const u32 elements = (group_queries + keys) * size + (pieces * group_queries + columns) * keys;
    if (elements * size_of(job.q.type()) + spare_bytes > machine.limits.max_shared_bytes) continue;
    // More keys are not worth more runs, and 16 are for where nothing else fits.
    if (keys == 16 ? choice.has_offers() : !fits(columns) || columns < most_columns) continue;
    most_columns = columns;
    const Plan plan{job.is_causal, is_long, size,
                    keys,          columns, keys > 16 ? size : std::min(size, 64U)};
    const auto launch = [&, plan, width](const AnyTensorBuffer& v, const AnyTensorBuffer& out) {
      launch_own<attend_tiled>(machine.device, job.grid(group_queries, group_dim),
                               job.q.vectorized(width), job.k.vectorized(width), v, out,
                               static_cast<f32>(job.binary_scale()), plan);
    };
    const auto run = [=, &job] { job.for_each_run(columns, width, launch); };
    if (choice.offer(run, "tiled {}", keys)) return;
  }
}

}  // namespace cubist::kernels::flash
