// Writes PTX, with one file for each family of ops.
#pragma once

#include "frame.hpp"

namespace cubist::cuda {

/// All that one cube does.
void emit_cube(Frame& frame);

void emit_pure(Frame& frame, const sdk::Op& op);
/// Between any two types, bitcasts too.
void emit_conversion(Frame& frame, const sdk::Op& op);
/// Two 16-bit registers as one, the first in its low half; and back.
std::string join_halves(Frame& frame, const std::vector<std::string>& halves);
void split_halves(Frame& frame, const std::vector<std::string>& halves, const std::string& pair);
void emit_access(Frame& frame, const sdk::Op& op);
void emit_fence(Frame& frame, const sdk::Op& op);
void emit_plane_op(Frame& frame, const sdk::Op& op);
void emit_assembly(Frame& frame, const sdk::Op& op);

/// The name of the kernel's one parameter.
inline constexpr const char* argument_block = "cubist_arguments";

}  // namespace cubist::cuda
