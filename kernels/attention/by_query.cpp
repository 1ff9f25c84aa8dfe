// A cube takes one query. Each row of its blocks follows its own share of the keys with an online
// softmax, and the rows are merged at the end.
#include "attention/attention.hpp"
#include "common/formats.hpp"

namespace cubist::kernels::flash {
namespace {

using namespace blocks;

struct Real : AnyFloat<> {};

struct Plan {
  ElementType type;
  bool is_causal;
  /// Of one step, and padded. If there are fewer columns, several cubes compute the same scores.
  u32 keys, head_size, columns;

  bool operator==(const Plan&) const = default;
};

void attend_by_query(View<const In, 4> q, View<const In, 4> k, View<const In, 4> v,
                     View<Out, 4> out, U64 scale_bits, Plan plan) {
  bind_type<Real>(plan.type);
  const Val<Real> hidden = lowest_value<Real>(), scale = real_from_bits<Real>(scale_bits);
  // How much a score counts beside the highest. Before any has counted, both are -infinity.
  const auto weight_of = [&](const Block<Real>& score, const Block<Real>& top) {
    return exp2((score - select(top == hidden, 0, top)) * scale);
  };
  for (const Coords<4>& at : blocks_of(out, {.rows = 1, .columns = plan.columns})) {
    const Queries own(q, k, at, plan.is_causal);
    const U32 end = own.end_for(own.first);
    const auto rows_of = [&](const View<const In, 4>& all, const U32& key, const U32& column,
                             u32 columns) {
      const View<const In, 2> seen =
          all.at(0, own.batch).at(0, own.key_head).slice({0, 0}, {end, all.shape(3)});
      return cast<Real>(load(seen, {key, column}, {plan.keys, columns}));
    };
    const Block<Real> query =
        cast<Real>(load(q, {own.batch, own.head, own.first, 0}, {1, plan.head_size}));
    Block<Real> top(1, 1, hidden), total(1, 1), sum(1, plan.columns), lost_total = total,
                                                                      lost = sum;
    for (const U32& first : range(0, end, plan.keys * short_run)) {
      Block<Real> tops(plan.keys, 1, hidden), totals(plan.keys, 1), sums(plan.keys, plan.columns);
      for (const U32& key :
           range(first, lang::min(first + plan.keys * short_run, end), plan.keys)) {
        const Block<Real> scores =
            select(row_numbers(plan.keys) + key < end,
                   row_sum(rows_of(k, key, 0, plan.head_size) * query), hidden);
        const Block<Real> highest = max(tops, scores);
        const Block<Real> factors = weight_of(tops, highest), weights = weight_of(scores, highest);
        totals = totals * factors + weights;
        sums = sums * factors + rows_of(v, key, at[3], plan.columns) * weights;
        tops = highest;
      }
      const Block<Real> highest = max(top, column_max(tops));
      const Block<Real> factor = weight_of(top, highest), shares = weight_of(tops, highest);
      end_run(total *= factor, lost_total = lost_total * factor + column_sum(totals * shares));
      end_run(sum *= factor, lost = lost * factor + column_sum(sums * shares));
      top = highest;
    }
    store(out, at, cast<Out>(select(total == 0, 0, sum / total)));
  }
}

}  // namespace

void offer_by_query(const Machine& machine, const Job& job, Choice& choice) {
  const u32 size = power_within(job.head_size(), 16, 1024);
  // The sums lie in registers, and are merged through shared memory.
  const u32 bytes = std::min(machine.has_many_registers() ? 32U << 10 : 8U << 10,
                             std::bit_floor(machine.limits.max_shared_bytes / 4 * 3));
  const u32 elements = bytes / size_of(job.type()), columns = std::min(size, elements / 16);
  const u32 keys = power_within(job.k.shape()[2], 16, std::clamp(elements / size, 16U, 64U));
  // Shorter steps let more cubes run at once.
  for (const u32 step : {keys, std::max(keys / 2, 16U)}) {
    const auto run = [&, plan = Plan{job.type(), job.is_causal, step, size, columns}] {
      launch_own<attend_by_query>(
          machine.device, grid_of(job.out.shape(), {.rows = 1, .columns = plan.columns}), job.q,
          job.k, job.v, job.out, bits_in(plan.type, job.binary_scale()), plan);
    };
    if (choice.offer(run, "by query, {} keys", step)) return;
  }
}

}  // namespace cubist::kernels::flash
