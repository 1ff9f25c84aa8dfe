// What the kernels for attention share.
#pragma once

#include "common/choice.hpp"
#include "common/long_sums.hpp"
#include "common/numbers.hpp"

#include <cubist/blocks.hpp>

#include <cfloat>
#include <cmath>
#include <numbers>

namespace cubist::kernels::flash {

/// Of `q`, `k` and `v`.
struct In : AnyFloat<> {};
struct Out : AnyFloat<> {};

/// The most keys in one run of a sum. One key often outweighs all the others, so that each of those
/// loses up to a last bit of it. The run is therefore shorter than that of a product.
constexpr u32 run_keys(ElementType out) { return std::max(longest_run(out) / 4, short_run); }

struct Job {
  /// {batch, heads, length, head size}, and none is empty.
  const AnyTensorBuffer &q, &k, &v, &out;
  bool is_causal;
  std::optional<f64> given_scale;

  u64 head_size() const { return q.shape()[3]; }
  /// What it is computed in.
  ElementType type() const { return sum_type({q.type(), out.type()}); }
  /// The scale for powers of two. It stays a normal number, since it meets zeros and infinities.
  f64 binary_scale() const {
    const f64 scale = given_scale.value_or(1 / std::sqrt(head_size())) * std::numbers::log2e;
    return type() == ElementType::f64 ? std::clamp(scale, DBL_MIN, DBL_MAX)
                                      : std::clamp<f64>(scale, FLT_MIN, FLT_MAX);
  }
  /// Whether a sum over the keys takes more than one run. A matrix unit rounds once for 16 keys.
  bool is_long(const Machine& machine) const {
    const bool has_unit =
        size_of(out.type()) == 2 && machine.shape_for(q.type(), q.type(), ElementType::f32, false);
    return k.shape()[2] > u64{run_keys(out.type())} * (has_unit ? 16 : 1);
  }
};

// Each offers the kernels of its kind that suit the job, the likeliest first.

/// For a device whose shared memory holds the blocks.
void offer_blocked(const Machine& machine, const Job& job, Choice& choice);
/// For every device, and the best for a few queries.
void offer_by_query(const Machine& machine, const Job& job, Choice& choice);

/// In a kernel: a block of queries, and which keys they see.
struct Queries {
  /// `at` is where the block starts in the result.
  Queries(const View<const In, 4>& q, const View<const In, 4>& k, const Coords<4>& at, bool causal)
      : is_causal(causal),
        batch(at[0]),
        head(at[1]),
        key_head(head / (q.shape(1) / k.shape(1))),
        first(at[2]),
        query_count(q.shape(2)),
        key_count(k.shape(2)) {}

  /// It sees the keys before this one.
  U32 end_for(const U32& query) const {
    if (!is_causal) return key_count;
    return key_count - lang::min(query_count - lang::min(query + 1, query_count), key_count);
  }

  bool is_causal;
  U32 batch, head, key_head, first, query_count, key_count;
};

/// Adds a run to a total by Kahan's method, and leaves the run what rounding has lost.
template <class T>
void end_run(blocks::Block<T>& total, blocks::Block<T>& run) {
  const blocks::Block<T> before = total;
  total = before + run;
  run = before.map(run, lost_in_sum<T>);
}

}  // namespace cubist::kernels::flash
