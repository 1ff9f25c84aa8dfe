// Products on a matrix unit whose layouts nobody knows.
#pragma once

#include "schedule/units/products.hpp"

namespace cubist::schedule::units {

/// A plane's sums in the unit's own order. Only a way through shared memory shows where they
/// belong, so they stay here for as long as a loop only adds to them.
class OpaqueSums {
 public:
  /// They start as zeros.
  OpaqueSums(Writer& out, const Plan& plan, const Op& dot);

  void add_product(const Tile& a, const Tile& b) const;

  /// It has one of the shape's matrices for each plane, and is as yet nowhere.
  static Tile scratch(const cubist_matrix_shape& shape, u32 planes);
  Tile scratch() const { return scratch(shape_, plan_.layout.unit_count() / plan_.plane_dim()); }
  /// Adds them to a unit's share of a block.
  Values added_to(Values share, const Tile& placed_scratch) const;

 private:
  Values words() const;
  u64 shape_number() const;

  Writer& out_;
  const Plan& plan_;
  const cubist_matrix_shape& shape_;
  Scalar type_;
  Share share_;
  std::vector<u32> variables_;
};

}  // namespace cubist::schedule::units
