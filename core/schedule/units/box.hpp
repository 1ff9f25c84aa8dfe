// Finds the maps that only move a box of a regular tensor, which a copy engine can do.
#pragma once

#include "schedule/elements.hpp"
#include "schedule/units/tile.hpp"

namespace cubist::schedule::units {

struct Box {
  const Op* map = nullptr;
  /// The map's load or store.
  const Op* access = nullptr;
  /// The map's values, for each axis in the order in which the tensor is passed.
  Values coordinates{};
  /// Where among those the block's rows and its columns lie.
  std::array<u32, 2> axes{};
  /// What the access needs besides being inside the tensor. Each compares a coordinate, if it
  /// differs by element.
  Values conditions{};

  /// Whether a column's elements are neighbours in the tensor.
  bool is_down() const { return axes[0] + 1 == coordinates.size(); }

  /// Whether the conditions hold in the whole box.
  Value is_exact(Writer& out, const Program& program, const Values& scalars) const;
  /// Starts the copies between a tile and the part of the box that starts at `first`. Without a
  /// barrier's root and index, they are stores.
  void copy(Writer& out, const Program& program, const Values& scalars, const Tile& tile, Run first,
            std::optional<std::pair<u64, Value>> barrier) const;
};

/// It says why, if there is no box.
struct FoundBox {
  std::optional<Box> box;
  const char* obstacle = "";
};

/// Of the load whose value the map gives.
FoundBox find_box(const Program& program, const Op& map);
/// One for each of the map's effects; none unless they are all stores of boxes.
std::vector<Box> find_stored_boxes(const Program& program, const Op& map);
/// Whether no store of one map can write what another store of a map of its size does. They may be
/// the same map.
bool stores_are_apart(const Program& program, const Op& map, const Op& other);

}  // namespace cubist::schedule::units
