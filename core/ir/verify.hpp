#pragma once

#include "ir/kernel.hpp"

namespace cubist::ir {

/// How deep regions may nest. Passes recurse, so this bounds their stack.
inline constexpr u32 max_depth = 512;
[[noreturn]] void refuse_depth(Location location);

/// Throws `invalid_kernel` at the first broken rule of scope, structure, type or attribute.
void verify(const Kernel& kernel);

/// What is wrong with the types or attributes of one op without regions; empty if nothing is.
std::string find_op_fault(const Kernel& kernel, const Op& op);
/// Its part for the ops on barrier objects, asynchronous copies, clusters and matrices.
const char* find_tile_op_fault(const Kernel& kernel, const Op& op);
/// Its part for the ops on blocks, which stand in these other ops.
const char* find_block_op_fault(const Kernel& kernel, const Op& op,
                                std::span<const Op* const> parents);
/// Refuses what cannot stand beside blocks.
void verify_block_kernel(const Kernel& kernel);
/// Its part for where a value of that type is in memory.
const char* place_fault(Type type, u64 stride, u64 offset, u64 align);

}  // namespace cubist::ir
