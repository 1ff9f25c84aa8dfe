// Intel's matrix unit, which multiplies whole tiles.
#pragma once

#include <cubist/abi/plugin.h>

#include <cstdint>

namespace cubist::cpu::amx {

/// An object file defines this if its code uses the unit.
inline constexpr const char* symbol = "cubist_uses_amx";

/// Whether the operating system can save the unit's registers.
bool is_available();
/// Asks for the right to use them. That makes each signal's frame 8 KiB larger for the whole
/// process, so it waits until a kernel needs it.
void request_permission();

/// How a `tile_mma` is cut into registers, which have up to 16 rows of 16 words.
struct Cut {
  std::uint32_t rows, columns;
  /// Of a row of `a`, and so the rows of `b`.
  std::uint32_t words;
};

/// `depth_bytes` are those of a row of `a`.
Cut cut_for(std::uint64_t rows, std::uint64_t columns, std::uint64_t depth_bytes);

/// Whether the unit has the types of a `tile_mma`, and its sizes leave the registers full enough.
bool supports(const cubist_op_query& op);

}  // namespace cubist::cpu::amx
