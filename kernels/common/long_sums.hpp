// Keeps the error of a sum from growing with its length. The terms are added in short runs, and
// the runs to a total by Kahan's method, which keeps its extra work out of the inner loop.
#pragma once

#include <cubist/cubist.hpp>

#include <algorithm>

namespace cubist::kernels {

/// So many equal terms, added one after another in f32, are off by at most 6e-6 of their sum.
inline constexpr u32 short_run = 256;

/// The most terms that may be added one after another for a result of this type. A narrow result
/// hides the error of a longer run in its own last bit.
constexpr u32 longest_run(ElementType result) {
  return std::max(short_run, (1U << 24) >> std::min(sdk::info(result).fraction_bits, 24U));
}

/// What rounding takes from `total + run`; 0 if that sum is not finite.
template <class T>
Val<T> lost_in_sum(const Val<T>& total, const Val<T>& run) {
  const Val<T> lost = run - ((total + run) - total);
  return select(abs(lost) < highest_value<Lane<T>>(), lost, 0);
}

/// Adds a run to the total. The next run starts with what rounding has left out.
template <class T>
void end_run(Val<T>& total, Val<T>& run) {
  const Val<T> lost = lost_in_sum(total, run);
  total += run;
  run = lost;
}

}  // namespace cubist::kernels
