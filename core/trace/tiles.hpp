// What tiles, barriers, tensor maps and fragments share.
#pragma once

#include "ir/tiles.hpp"
#include "trace/tracer.hpp"

namespace cubist::detail::trace {

ir::TileOperands operands_of(Tracer& tracer, const TileData& tile);

/// An integer of any type, modulo the count, as a u32.
ir::Value wrapped(Tracer& tracer, Handle index, u32 count);

/// Refuses a cube that is not made of whole planes, or of whole groups.
void require_whole(Tracer& tracer, u32 units, std::string_view what);

}  // namespace cubist::detail::trace
