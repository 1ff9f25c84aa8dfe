// A group takes 64 queries through the keys, block after block, and never stores their scores.
#pragma once

#include "attention/attention.hpp"
#include "numbers.hpp"

#include <numbers>

namespace cubist::kernels::flash {

using Floats = Accumulator<f32>;

inline constexpr u32 group_queries = 64;

inline Floats zeros(u32 columns) { return {group_queries, columns, HeldBy::group}; }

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
        highest_.map([&](const F32& top) { return select(top == nothing, 0, base_of(top)); });
    // The fast form is one fused op.
    scores = scores.map(base, [&](const F32& score, const F32& own_base) {
      return is_fast_ ? power(score * scale_ - own_base) : power((score - own_base) * scale_);
    });
    // Exactly 1 while the highest score stays, or each block would add an error.
    const Floats factor = before.map(base, [&](const F32& top, const F32& own_base) {
      return power((base_of(top) - own_base) * (is_fast_ ? F32(1) : scale_));
    });
    totals_ = totals_.map(factor, std::multiplies());
    for (u32 part = 0; part < scores.columns() / totals_.columns(); ++part) {
      totals_ = totals_.map(scores.part(group_queries, totals_.columns(), 0, part), std::plus());
    }
    return factor;
  }

  Accumulator<Out> finish(const Floats& sums) const {
    const std::optional<FastMath> scope = fast_math_if(is_fast_);
    const Floats share =
        totals_.row_sum().map([](const F32& total) { return select(total == 0, 0, 1 / total); });
    return sums.map(share, std::multiplies()).cast<Out>();
  }

 private:
  static constexpr f32 nothing = -std::numeric_limits<f32>::infinity();

  F32 base_of(const F32& top) const {
    const StrictMath scope;
    return is_fast_ ? top * scale_ : top;
  }

  F32 power(const F32& exponent) const {
    const std::optional<FastMath> scope = fast_math_if(is_fast_);
    return exp2(exponent);
  }

  const Queries& queries_;
  U32 first_query_;
  F32 scale_;
  bool is_fast_;
  Floats highest_ = zeros(1);
  /// Several for each row, since adding those up takes shuffles.
  Floats totals_ = zeros(8);
};

}  // namespace cubist::kernels::flash
