// The families of ops, each in the file of its name.
#pragma once

#include "frame.hpp"

namespace cubist::spirv {

/// What older headers lack.
namespace newer {
inline constexpr auto maximally_reconverges = static_cast<spv::ExecutionMode>(6023);
inline constexpr auto fast_math_default = static_cast<spv::ExecutionMode>(6028);
inline constexpr auto float_controls2 = static_cast<spv::Capability>(6029);
inline constexpr auto has_fma = static_cast<spv::Capability>(6030);
inline constexpr auto fma = static_cast<spv::Op>(4427);
inline constexpr auto has_matrices = static_cast<spv::Capability>(6022);
inline constexpr auto matrix_type = static_cast<spv::Op>(4456);
inline constexpr auto matrix_load = static_cast<spv::Op>(4457);
inline constexpr auto matrix_store = static_cast<spv::Op>(4458);
inline constexpr auto matrix_multiply_add = static_cast<spv::Op>(4459);
inline constexpr auto has_bf16 = static_cast<spv::Capability>(5116);
inline constexpr auto has_bf16_matrices = static_cast<spv::Capability>(5118);
inline constexpr std::uint32_t bf16_encoding = 0;
inline constexpr std::uint32_t a_is_signed = 1, b_is_signed = 2, sums_are_signed = 4 | 8;
}  // namespace newer

class Memory;

/// The kernel's body, through its last return.
void emit_control(Frame& frame, Memory& memory);

Id emit_pure(Frame& frame, const sdk::Op& op);
/// Nothing, unless the op only joins the two halves of a word or of a pair of f16.
std::optional<Id> emit_whole_pair(Frame& frame, const sdk::Op& op);

/// Loads, stores and atomics.
void emit_access(Frame& frame, Memory& memory, const sdk::Op& op);

/// `sync_cube`, `sync_plane` and `fence`.
void emit_barrier(Frame& frame, const sdk::Op& op, bool orders_global_memory);

/// The ops with the effect of a plane, and the unit's place in its cube.
Id emit_plane_op(Frame& frame, const sdk::Op& op);

void emit_matrix_product(Frame& frame, const sdk::Op& op);
void emit_tile_product(Frame& frame, Memory& memory, const sdk::Op& op);
void emit_tile_store(Frame& frame, Memory& memory, const sdk::Op& op);

/// The same bool, by way of a ballot that no compiler can see through.
Id through_plane(Frame& frame, Id condition);

inline bool involves_plane(const sdk::Op& op) {
  return sdk::info(sdk::code(op)).effect == CUBIST_EFFECT_PLANE ||
         sdk::code(op) == Opcode::sync_plane;
}

}  // namespace cubist::spirv
