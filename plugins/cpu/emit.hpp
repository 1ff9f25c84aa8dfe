// Generates LLVM IR, with one file for each family of ops.
#pragma once

#include "frame.hpp"

#include <cubist/abi/plugin.h>

namespace cubist::cpu {

/// What compile.hpp says that the object file defines.
void emit_module(const sdk::Reader& kernel, const cubist_target& target, llvm::Module& module);

llvm::GlobalVariable* add_constant(llvm::Module& module, llvm::Constant* value, const char* name);
/// A loop over the u32 values from `first` up to `end`, which may have wrapped. It runs at least
/// once.
void count_up(Builder& out, llvm::Value* first, llvm::Value* end,
              const std::function<void(llvm::Value*)>& body);

/// Gives what follows the op's file and line, if the function has debug info.
void note_location(Frame& frame, const sdk::Op& op);

/// All that one cube does.
void emit_cube(Frame& frame);
/// Whether the cube is one for the schedule's interior.
llvm::Value* emit_interior_test(Frame& frame);
/// All that an interior cube does, and all that one at an edge does.
void emit_interior(Frame& frame);
void emit_edge(Frame& frame);

/// An op without effects. It adds no block, unless its result is a float that differs by lane.
llvm::Value* emit_pure(Frame& frame, const sdk::Op& op);
/// One of those, on operands that are all scalars or all vectors.
llvm::Value* emit_arithmetic(Builder& out, sdk::Opcode code, sdk::Type type, sdk::Type result,
                             llvm::Type* result_type, llvm::ArrayRef<llvm::Value*> operands);

/// Gives null for a store.
llvm::Value* emit_access(Frame& frame, const sdk::Op& op);
llvm::Value* emit_atomic(Frame& frame, const sdk::Op& op);
void emit_fence(Frame& frame, const sdk::Op& op);
llvm::Value* emit_plane_op(Frame& frame, const sdk::Op& op);
void emit_tile_product(Frame& frame, const sdk::Op& op);

/// An index as a value and a small constant.
std::pair<sdk::Value, std::int32_t> split_constant(const sdk::Reader& kernel, sdk::Value index);
/// The index of an access in lane 0, in 64 bits. It has a stride.
llvm::Value* first_index(Frame& frame, const sdk::Access& access);
/// Of one index, or of a vector of them.
llvm::Value* address_of(const Frame& frame, const sdk::Access& access, llvm::Value* index);
/// Whether the lanes' places are known to follow each other. In local memory, the units' copies of
/// one element do.
bool is_adjacent(const Frame& frame, const sdk::Access& access, sdk::Type type);

/// Says whether the first op is a load that it has made together with some later ones, which read
/// the next elements of each lane. Their results are then defined.
bool emit_neighbours(Frame& frame, std::span<const sdk::Op> later);
/// How many elements apart the lanes' accesses are, if that is 2 to 4, as for pixels or points.
std::optional<std::uint32_t> small_pitch(const Frame& frame, const sdk::Access& access,
                                         sdk::Type type);
/// For each of `width` elements, from `first` elements past a scalar access on, a vector of the
/// lanes'. No guard applies.
std::vector<llvm::Value*> load_rows(Frame& frame, const sdk::Access& access, sdk::Type type,
                                    std::int64_t first, std::uint32_t width);

}  // namespace cubist::cpu
