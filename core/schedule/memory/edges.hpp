// Finds where blocks overhang their views, so that a cube at a ragged edge does less work.
#pragma once

#include "schedule/program.hpp"
#include "schedule/writer.hpp"

namespace cubist::schedule::memory {

/// Holds for the positions along an axis whose sum with `first` is below `limit`.
struct Edge {
  std::optional<Value> first;
  Value limit;

  bool operator==(const Edge&) const = default;

  /// It holds for all of the first so many of an extent's positions.
  Value least(Writer& out, const Values& scalars, u32 extent) const;
  /// It holds for none after the first so many.
  Value most(Writer& out, const Values& scalars, u32 extent) const;
};

/// What the guard of a map's access asks of the rows and of the columns.
struct Guard {
  Guard(const Program& program, const Op& map, const Op& access);

  std::array<std::optional<Edge>, 2> edges;
  /// Whether all else that it asks is the same for every element.
  bool is_box = true;
};

/// The guarded load whose value a map gives, as it is or converted. It is zero past the edges.
const Op* load_of(const Program& program, const Op& map);

/// How the rows of a map's access lie in memory.
enum class Rows : u8 {
  plain,  ///< a row's elements follow each other
  alike,  ///< they lie at the same distances from the first in every row, as windows do
  unlike,
};

Rows rows_of(const Op& map, const Op& access);

/// Follows the edges of the stores back to the blocks that they come of.
class Needs {
 public:
  explicit Needs(const Program& program);

  /// Past this edge nothing depends on the block's elements. Its values are known before the block
  /// is made.
  std::optional<Edge> of(Value block, u32 axis) const;
  std::optional<Edge> of(const Op& map, u32 axis) const;

 private:
  using Edges = std::array<std::optional<Edge>, 2>;

  Edges of_effects(const Op& map) const;
  void visit(const Op& op);
  void visit_map(const Op& map);
  void visit_loop(const Op& loop);
  void pass_back(const Values& results, std::span<const Value> sources);
  void add(Value block, Edges edges);
  Edges known_before(Edges edges, const Op& op) const;

  const Program& program_;
  /// A block that is missing has no use as yet.
  std::map<Value, Edges> edges_;
  bool has_changed_ = true;
  /// Where each op and each value stands in the program.
  std::map<const Op*, u32> op_places_;
  std::vector<u32> value_places_;
};

}  // namespace cubist::schedule::memory
