// Products of blocks in memory: a few rows at a time pass a packed panel, with their sums in
// registers.
#pragma once

#include "schedule/memory/factors.hpp"

namespace cubist::schedule::memory {

/// All of a product but its left factor.
struct Product {
  Method method;
  Factor b;
  /// It may be the result's own home.
  std::optional<Home> start;
  Home result;
  /// Of the left factor.
  u32 depth;
  /// The rows and the columns that are needed, and the steps after which both factors are zero.
  Count rows, columns, steps;
};

/// Takes the first of some rows of the left factor and the number of one, and gives what reads that
/// row's word for a step.
using RowReader = std::function<std::function<Value(Value step)>(Value top, u32 row)>;

/// Takes the first of the rows that are multiplied together, and their count.
using BandVisitor = std::function<void(Value top, u32 rows)>;

/// These store `a * b`, plus the start if there is one. `prepare` runs before a band's rows are
/// read.
void multiply(Writer& out, const Product& product, const Factor& a);
void multiply(Writer& out, const Product& product, const RowReader& a,
              const BandVisitor& prepare = {});

}  // namespace cubist::schedule::memory
