// A group takes 64 queries through the keys, block after block, and never stores their scores.
#pragma once

#include "attention/attention.hpp"
#include "common/long_sums.hpp"
#include "common/numbers.hpp"

namespace cubist::kernels::flash {

using Floats = Accumulator<f32>;

inline constexpr u32 group_queries = 64;

inline Floats zeros(u32 columns) { return {group_queries, columns, HeldBy::group}; }

/// Combines `narrow` with each part of `wide` that has its size.
template <class Combine>
Floats folded(Floats narrow, const Floats& wide, const Combine& combine) {
  for (u32 part = 0; part < wide.columns() / narrow.columns(); ++part) {
    narrow = narrow.map(wide.part(group_queries, narrow.columns(), 0, part), combine);
  }
  return narrow;
}

/// The softmax of rows that come a block at a time. Weights are relative to the highest score so
/// far, so what was summed before shrinks when that rises.
class RunningSoftmax {
 public:
  struct Form {
    /// Of the tiles.
    u32 head_size, keys;
    /// Whether there are more keys than one run of a sum may have.
    bool is_long;
    /// For 16-bit results.
    bool is_fast;
  };

  /// `scale` is for powers of two.
  RunningSoftmax(const Queries& queries, const U32& first_query, const F32& scale, Form form)
      : queries_(queries), first_query_(first_query), scale_(scale), form_(form) {
    highest_.fill(nothing);
    if (form.is_long) earlier_.emplace(Runs{highest_, totals_, zeros(form.head_size)});
  }

  /// Turns scores into weights, and gives the factor for what came before.
  Floats weigh(Floats& scores, const U32& first_key) {
    If (first_key + scores.columns() > queries_.end_for(first_query_)) {
      scores = scores.map([&](const F32& score, const U32& row, const U32& column) {
        return select(first_key + column < queries_.end_for(first_query_ + row), score, nothing);
      });
    }
    const Floats before = highest_;
    // What came before goes in first, so that a unit's copies of the result are one register.
    const auto higher = [](const F32& a, const F32& b) { return lang::max(a, b); };
    highest_ = folded(totals_.map(before, [](const F32& /*total*/, const F32& top) { return top; }),
                      scores, higher)
                   .row_max();
    return form_.is_fast ? exponentiate_fused(scores, before) : exponentiate(scores, before);
  }

  /// Call it for each block, when `sums` has taken that block's factor. It may end their run.
  void settle(Floats& sums, const U32& block) {
    if (!earlier_) return;
    If ((block + 1) % std::bit_floor(run_keys(element_type<Out>()) / form_.keys) == 0) {
      end_runs(sums);
    }
  }

  Accumulator<Out> finish(Floats& sums) {
    if (earlier_) end_runs(sums);
    const Floats& totals = earlier_ ? earlier_->totals : totals_;
    const std::optional<FastMath> scope = fast_math_if(form_.is_fast);
    const Floats share =
        totals.row_sum().map([](const F32& total) { return select(total == 0, 0, 1 / total); });
    return (earlier_ ? earlier_->sums : sums).map(share, std::multiplies()).cast<Out>();
  }

 private:
  static constexpr f32 nothing = -std::numeric_limits<f32>::infinity();
  /// A product up to this is rounded by at most 2^-15, which no 16-bit weight shows.
  static constexpr f32 most_fused_base = 1024;

  /// The runs that have ended, relative to the highest score of that time.
  struct Runs {
    Floats highest, totals, sums;
  };

  Floats tops() const {
    return highest_.map([](const F32& top) { return select(top == nothing, 0, top); });
  }

  /// Exactly 1 while the highest score stays, or each block would add an error.
  Floats factor_between(const Floats& before, const Floats& now) const {
    return before.map(now,
                      [&](const F32& old, const F32& top) { return power((old - top) * scale_); });
  }

  /// Each form of the weights calls it, so that the additions run beside the slow powers.
  Floats add_to_totals(const Floats& weights, const Floats& factor) {
    totals_ = folded(totals_.map(factor, std::multiplies()), weights, std::plus());
    return factor;
  }

  Floats exponentiate(Floats& scores, const Floats& before) {
    scores = scores.map(tops(), [&](const F32& score, const F32& top) {
      return power((score - top) * scale_) * std::exp2(lift_);
    });
    return add_to_totals(scores, factor_between(before, tops()));
  }

  /// One fused op for each score subtracts `top * scale`, which has been rounded. For a large top
  /// that error alone would overflow the weights, so a plane that has one takes the other form. So
  /// does one with a row that has seen no key yet.
  Floats exponentiate_fused(Floats& scores, const Floats& before) {
    const Floats bases = highest_.map([&](const F32& top) { return top * scale_ - lift_; });
    Bool is_large = false;
    bases.for_each([&](const F32& base, const U32& /*row*/, const U32& /*column*/) {
      is_large |= abs(base) > most_fused_base;
    });
    Floats factor = zeros(1);
    If (plane_any(is_large)) {
      factor = exponentiate(scores, before);
    } else {
      scores = scores.map(
          bases, [&](const F32& score, const F32& base) { return power(score * scale_ - base); });
      factor = add_to_totals(scores, factor_between(before, highest_));
    }
    return factor;
  }

  void end_runs(Floats& sums) {
    const Floats factor = factor_between(earlier_->highest, tops());
    earlier_->highest = highest_;
    for (const auto& [total, run] :
         {std::pair(&earlier_->totals, &totals_), {&earlier_->sums, &sums}}) {
      const Floats before = total->map(factor, std::multiplies());
      *total = before.map(*run, std::plus());
      *run = before.map(*run, lost_in_sum<f32>);
    }
  }

  F32 power(const F32& exponent) const {
    const std::optional<FastMath> scope = fast_math_if(form_.is_fast);
    return exp2(exponent);
  }

  const Queries& queries_;
  U32 first_query_;
  F32 scale_;
  Form form_;
  /// The highest weight is 2 to this power. In f16, many small ones would otherwise vanish.
  f32 lift_ = element_type<In>() == ElementType::f16 ? 15 : 0;
  Floats highest_ = zeros(1);
  /// Several for each row, since adding those up takes shuffles.
  Floats totals_ = zeros(8);
  std::optional<Runs> earlier_;
};

}  // namespace cubist::kernels::flash
