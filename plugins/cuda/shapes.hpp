// What the tensor cores multiply.
#pragma once

#include <cubist/sdk/forms.hpp>
#include <cubist/sdk/shapes.hpp>

#include <vector>

namespace cubist::cuda {

std::vector<cubist_matrix_shape> matrix_shapes(std::uint32_t architecture,
                                               std::uint32_t ptx_version);

/// The attributes of a `matrix_group_mma`.
struct GroupProduct {
  struct Side {
    std::uint64_t root;
    cubist_tile_form tile;
    /// Whether the depth runs along the stored rows.
    bool has_depth_in_rows;
  };

  /// From an op, or a query about one.
  GroupProduct(const cubist_target& target, const auto& op)
      : a{sdk::attribute(op, "a_root"),
          sdk::form_in<cubist_tile_form>(sdk::attribute(op, "a_tile")), false},
        b{sdk::attribute(op, "b_root"),
          sdk::form_in<cubist_tile_form>(sdk::attribute(op, "b_tile")), false},
        has_a_tile(sdk::attribute(op, "a_tile") != 0),
        shape(target.matrix_shapes[sdk::attribute(op, "shape")]),
        columns(static_cast<std::uint32_t>(sdk::attribute(op, "columns"))),
        depth(static_cast<std::uint32_t>(sdk::attribute(op, "depth"))) {
    a.has_depth_in_rows = a.tile.is_transposed == 0;
    b.has_depth_in_rows = b.tile.is_transposed != 0;
  }

  Side a, b;
  bool has_a_tile;
  const cubist_matrix_shape& shape;
  std::uint32_t columns, depth;
};

bool has_wgmma(const GroupProduct& product);

}  // namespace cubist::cuda
