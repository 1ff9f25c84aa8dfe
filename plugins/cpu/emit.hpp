// Generates LLVM IR, with one file for each family of ops.
#pragma once

#include "frame.hpp"

#include <cubist/abi/plugin.h>

namespace cubist::cpu {

/// What compile.hpp says that the object file defines.
void emit_module(const sdk::Reader& kernel, const cubist_target& target, llvm::Module& module);

/// Gives what follows the op's file and line, if the function has debug info.
void note_location(Frame& frame, const sdk::Op& op);

/// All that one cube does.
void emit_cube(Frame& frame);

/// An op without effects. It adds no block.
llvm::Value* emit_pure(Frame& frame, const sdk::Op& op);
/// One of those, on operands that are all scalars or all vectors.
llvm::Value* emit_arithmetic(Builder& out, sdk::Opcode code, sdk::Type type, sdk::Type result,
                             llvm::Type* result_type, llvm::ArrayRef<llvm::Value*> operands);

/// Gives null for a store.
llvm::Value* emit_access(Frame& frame, const sdk::Op& op);
void emit_fence(Frame& frame, const sdk::Op& op);
llvm::Value* emit_plane_op(Frame& frame, const sdk::Op& op);

/// How far apart the planes' copies of local memory are. Without a barrier they all share one.
std::uint64_t local_stride(const sdk::Reader& kernel);

}  // namespace cubist::cpu
