// Combines device values so that the error of a sum does not grow with the number of its terms.
#pragma once

#include "common/numbers.hpp"

#include <span>

namespace cubist::kernels {

/// At another width, lane 0 stands for all.
template <class T>
Val<Vec<T>> at_width(const Val<Vec<T>>& value, u32 width) {
  return value.width() == width ? value : broadcast(value.extract(0), width);
}

/// One of the ways to combine numbers, as a function on device values. It keeps a NaN.
struct Combiner {
  Combine kind;

  template <class T>
  Val<Vec<T>> operator()(const Val<Vec<T>>& a, const Val<Vec<T>>& b) const {
    if (kind == Combine::sum) return a + b;
    if (kind == Combine::prod) return a * b;
    if (is_integer(element_type<T>())) {
      return kind == Combine::min ? lang::min(a, b) : lang::max(a, b);
    }
    struct Float : AnyFloat<> {};  // T may stand for any number, and these take floats
    bind_type<Float>(element_type<T>());
    const Val<Vec<Float>> x(a), y(b);
    return Val<Vec<T>>(kind == Combine::min ? minimum(x, y) : maximum(x, y));
  }

  /// The result for no values at all.
  template <class T>
  Val<T> of_nothing() const {
    if (kind == Combine::min) return highest_value<T>();
    if (kind == Combine::max) return lowest_value<T>();
    return Val<T>(kind == Combine::prod ? 1 : 0);
  }

  /// What changes nothing. For a sum that is -0, since 0 + -0 is 0.
  template <class T>
  Val<Vec<T>> identity(u32 width) const {
    return broadcast(rounds<T>() ? Val<T>(F32(-0.0f)) : of_nothing<T>(), width);
  }

  /// Whether it adds floats.
  template <class T>
  bool rounds() const {
    return kind == Combine::sum && is_float(element_type<T>());
  }
};

/// Neighbours first, so that each value is rounded log2(count) times. There is at least one.
template <class Range, class Op>
typename Range::value_type as_tree(const Range& values, const Op& op) {
  const std::span<const typename Range::value_type> all(values);
  if (all.size() == 1) return all[0];
  const auto left = as_tree(all.first(all.size() / 2), op);
  return op(left, as_tree(all.subspan(all.size() / 2), op));
}

/// Takes one term after another. A sum of floats is compensated, by Kahan's method.
template <class T>
struct RunningTotal {
  Combiner op;
  Val<Vec<T>> value;
  /// By how much rounding has made `value` too great. The next term makes up for it.
  Val<Vec<T>> excess = broadcast(Val<T>(), value.width());

  void add(const Val<Vec<T>>& term) {
    if (!op.rounds<T>()) {
      value = op(value, term);
      return;
    }
    const Val<Vec<T>> due = term - excess, next = value + due, error = (next - value) - due;
    // An infinite sum must not turn into a NaN.
    excess = select(abs(error) < highest_value<T>(), error, 0);
    value = next;
  }
};

}  // namespace cubist::kernels
