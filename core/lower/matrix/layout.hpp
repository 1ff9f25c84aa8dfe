// Which unit holds which element of a fragment, and how elements get from one to another.
#pragma once

#include "ir/builder.hpp"
#include "lower/target.hpp"

#include <map>

namespace cubist::lower::matrix {

struct Position {
  u32 row = 0, column = 0;

  Position operator+(Position other) const { return {row + other.row, column + other.column}; }
  Position transposed() const { return {column, row}; }
  auto operator<=>(const Position&) const = default;
};

/// Each bit of a lane's number sets one bit of the row or the column. A unit's elements are the
/// positions that it then reaches, in row-major order.
struct Layout {
  Position size;
  std::vector<Position> lane_steps;

  bool operator==(const Layout&) const = default;

  u32 lane_count() const { return 1U << lane_steps.size(); }
  Position of_lane(u32 lane) const;
  /// Those of lane 0.
  std::vector<Position> elements() const;
  u32 lane_at(Position position) const;
  u32 element_at(Position position) const;
};

/// What one plane holds of a shape's `a`, `b` or `c`.
Position size_of(const cubist_matrix_shape& shape, u32 role, u32 plane_dim);
/// A shape's layout, repeated to fill that size.
Layout layout_of(const cubist_matrix_shape& shape, u32 role, u32 plane_dim, Position size);
/// The elements of lane 0, in the order in which the shape's op takes them.
std::vector<Position> native_order(const cubist_matrix_shape& shape, u32 role, u32 plane_dim);
/// That of a matrix unit where one fits; else the lanes lie along the rows.
Layout layout_of(cubist_fragment_form form, const Target& target);

/// Whether `wider` has every value of the type. It is no fp8, whose units add with few bits, and no
/// f64, whose units are often slower than plain code.
bool holds(ir::Type wider, ir::Type type);

/// A u32 that is `table(lane)` in each lane.
ir::Value by_lane(ir::Builder& out, const std::function<u32(u32 lane)>& table);

/// A fragment's values in one unit.
struct Held {
  Layout layout;
  ir::Values values;

  ir::Value& at(Position position) { return values[layout.element_at(position)]; }
  ir::Value at(Position position) const { return values[layout.element_at(position)]; }
};

/// Gives each lane the element that it asks for, by shuffles where another lane holds it.
ir::Value gather(ir::Builder& out, const Held& from,
                 const std::function<Position(u32 lane)>& wanted);
/// The element at each position is the source's at `source(position)`.
Held rearranged(ir::Builder& out, const Held& from, Layout to,
                const std::function<Position(Position)>& source = std::identity());
Held converted(ir::Builder& out, Held fragment, ir::Scalar to);

/// Packs narrow elements into words and back. What it has unpacked, it packs at no cost.
class Words {
 public:
  ir::Value pack(ir::Builder& out, const ir::Values& elements);
  ir::Values unpack(ir::Builder& out, ir::Value word, ir::Scalar type);

 private:
  std::map<ir::Values, ir::Value> unpacked_;
};

}  // namespace cubist::lower::matrix
