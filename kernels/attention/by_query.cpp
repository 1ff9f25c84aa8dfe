// A cube takes one query. Its teams share the keys, and a team's members share the head size.
#include "attention/attention.hpp"
#include "common/formats.hpp"
#include "common/numbers.hpp"
#include "common/team.hpp"

namespace cubist::kernels::flash {
namespace {

struct Real : AnyFloat<> {};
using Values = Val<Vec<Real>>;

struct Plan {
  ElementType type;
  bool is_causal;
  /// The units of a team, and the vectors of each.
  u32 members, items;
  /// A unit's vectors of `v` and `out`.
  u32 out_items;
  /// Whether the query stays in registers. Otherwise it is read again for each key.
  bool keeps_query = true;

  bool operator==(const Plan&) const = default;
};

void attend_by_query(View<const Vec<In>, 4> q, View<const Vec<In>, 4> k, View<const Vec<In>, 4> v,
                     View<Vec<Out>, 4> out, U64 scale_bits, Plan plan) {
  bind_type<Real>(plan.type);
  const u32 width = q.width(), teams = cube_dim() / plan.members;
  // The last queries see the most keys, so they start first.
  const Queries own(q, k, {cube_pos_z(), cube_pos_y(), cube_count_x() - 1 - cube_pos_x()},
                    plan.is_causal);
  const Team team({plan.members, teams, false});
  const auto read = [&](const View<const Vec<In>, 4>& tensor, const U32& head, const U32& row,
                        const auto& item) {
    return Values(tensor.read_checked({own.batch, head, row, team.member + item * plan.members}));
  };

  // How much a score counts beside the highest. Before any has counted, both are -infinity.
  const auto weight_of = [scale = real_from_bits<Real>(scale_bits)](const Values& score,
                                                                    const Values& top) {
    return exp2((score - select(top == lowest_value<Real>(), 0, top)) * scale);
  };

  std::vector<Values> query, sums(plan.out_items, broadcast(Val<Real>(), width)), run_sums = sums;
  const u32 kept = plan.keeps_query ? plan.items : 1;
  for (u32 item = 0; item < kept; ++item) query.push_back(read(q, own.head, own.first, item));
  Values highest = broadcast(lowest_value<Real>(), 1), total = broadcast(Val<Real>(), 1);
  Values run_total = total;
  const auto add_key = [&](const U32& key) {
    Values products = query[0] * read(k, own.key_head, key, 0U);
    for (u32 item = 1; item < kept; ++item)
      products += query[item] * read(k, own.key_head, key, item);
    if (!plan.keeps_query) {
      for (const U32& item : range(1, plan.items).unroll(1))
        products += read(q, own.head, own.first, item) * read(k, own.key_head, key, item);
    }
    const Values score = at_width(team.combine(products, std::plus()), 1),
                 top = lang::max(highest, score);
    const Values factor = weight_of(highest, top), weight = weight_of(score, top);
    for (u32 item = 0; item < plan.out_items; ++item) {
      run_sums[item] =
          run_sums[item] * factor.extract(0) + read(v, own.key_head, key, item) * weight.extract(0);
    }
    run_total = run_total * factor + weight;
    highest = top;
  };
  const U32 end = own.end_for(own.first);
  for (const U32& first : range(team.number, end, teams * short_run)) {
    const Values before = highest;
    for (const U32& key : range(first, lang::min(first + teams * short_run, end), teams).unroll(2))
      add_key(key);
    const Values factor = weight_of(before, highest);
    end_run(total *= factor, run_total);
    for (u32 item = 0; item < plan.out_items; ++item)
      end_run(sums[item] *= factor.extract(0), run_sums[item]);
  }

  // The units with the same place in their teams now join what they have.
  const Team peers({teams, plan.members, true});
  const Values factor = weight_of(highest, peers.combine(highest, Combiner{Combine::max}));
  total = peers.combine(total * factor, std::plus());
  const Val<Real> share = select(total == 0, 0, factor / total).extract(0);
  for (u32 item = 0; item < plan.out_items; ++item) {
    sync_cube();  // so that the items can have the same shared memory
    const Values result = peers.combine(sums[item] * share, std::plus());
    If (peers.member == 0) {
      out.write_checked({own.batch, own.head, own.first, team.member + item * plan.members},
                        Val<Vec<Out>>(result));
    }
  }
}

}  // namespace

void offer_by_query(const Machine& machine, const Job& job, Choice& choice) {
  const ElementType type = job.type();
  const u32 width = common_width({job.q, job.k, job.v, job.out}, 32 / size_of(type));
  const u64 vectors = job.head_size() / width;
  const u32 members = power_within(vectors, 1, machine.limits.plane_dim);
  const auto items = static_cast<u32>(ceil_div(vectors, members));
  Plan plan{type, job.is_causal, members, items, items};
  // Where registers are few, the address of each vector counts too.
  const u32 words = width * size_of(type) / 4 + (machine.has_many_registers() || width > 2 ? 0 : 2);
  plan.keeps_query = items == 1 || machine.holds((items + 2) * words);
  const u32 kept = plan.keeps_query ? items : 2;
  while (plan.out_items > 1 && !machine.holds((kept + 2 * plan.out_items) * words)) {
    plan.out_items = (plan.out_items + 1) / 2;
  }
  // At the end, a unit reads a vector from each plane at once.
  const u32 cube =
      machine.has_many_registers() ? machine.usual_cube() : 8 * machine.limits.plane_dim;
  // Where a unit's registers hold less than a whole head of results, each run of columns computes
  // the scores again.
  const auto run = [&, plan, width, cube] {
    const Dims shape = job.q.shape();
    const u64 columns = u64{plan.out_items} * plan.members * width;
    for (u64 first = 0; first < shape[3]; first += columns) {
      const auto part = [&](const AnyTensorBuffer& x) {
        return (columns >= shape[3] ? x : x.slice(3, first, std::min(columns, shape[3] - first)))
            .vectorized(width);
      };
      launch_own<attend_by_query>(
          machine.device, {.cube_count = {shape[2], shape[1], shape[0]}, .cube_dim = {cube}},
          job.q.vectorized(width), job.k.vectorized(width), part(job.v), part(job.out),
          bits_in(plan.type, job.binary_scale()), plan);
    }
  };
  choice.offer(run, "by query");
}

}  // namespace cubist::kernels::flash
