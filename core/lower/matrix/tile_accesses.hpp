// Moves fragments between tiles and registers.
#pragma once

#include "ir/tiles.hpp"
#include "lower/matrix/layout.hpp"

namespace cubist::lower::matrix {

/// What the expansions of matrix ops work with.
struct Context {
  ir::Builder& out;
  const Target& target;
  Words words{};
};

Held load(Context& context, const ir::TileOperands& tile, Layout layout);
void store(Context& context, const ir::TileOperands& tile, const Held& fragment);

/// The tile that starts `count` steps further on, in the op's own rows and columns.
ir::TileOperands advanced(ir::Builder& out, ir::TileOperands tile, Position step, ir::Value count);

}  // namespace cubist::lower::matrix
