// The meaning of the ops that compute values.
#pragma once

#include "program.hpp"

namespace cubist::reference {

/// What stands for "any value": unlike 0, it shows when code depends on it.
inline constexpr u64 junk = 0xdbdb'dbdb'dbdb'dbdb;

/// For Step::compute.
void evaluate(const Instruction& op, const Operands& operands);

/// The result of `code` on two scalars.
u64 apply(Opcode code, Scalar type, u64 a, u64 b);

/// The bits of a small whole number.
u64 bits_of(u32 number, Scalar type);

/// For Step::plane.
void evaluate_in_planes(const Instruction& op, const Operands& operands, u32 plane_dim);

}  // namespace cubist::reference
