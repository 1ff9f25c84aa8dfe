// The passes that make IR better, each in the file of its name.
//
// `flatten_exits` takes any kernel, and `promote_variables` any with flat exits. The others need
// both to have run.
#pragma once

#include "ir/kernel.hpp"

#include <functional>

namespace cubist::opt {

enum class LocalArrays : u8 { split, keep };

/// Runs the passes below, as far as `remove_dead_code`. The lowering pipeline places the others.
void optimize(ir::Kernel& kernel, LocalArrays arrays = LocalArrays::split);

/// Leaves `break_if` only directly in a loop, `terminate_if` only directly in the kernel's body,
/// and no `continue_if`. From then on whatever enters an `if` comes out at its end.
void flatten_exits(ir::Kernel& kernel);

/// Turns variables into results and loop parameters.
void promote_variables(ir::Kernel& kernel);

/// Turns local arrays that are indexed by constants alone into variables. Says whether it did.
bool split_local_arrays(ir::Kernel& kernel);

/// Folds constants, applies algebraic identities, and resolves control flow that is decided.
void simplify(ir::Kernel& kernel);

/// Merges ops that must give the same value.
void merge_common_values(ir::Kernel& kernel);

/// Folds comparisons, bounds checks among them, that ranges and enclosing conditions decide. It
/// also drops the side of an `and` that the other side implies.
void fold_by_ranges(ir::Kernel& kernel);

/// Turns an `if` of a few pure ops into selects.
void convert_ifs(ir::Kernel& kernel);

/// Moves pure ops out of the loops and the maps that do not change their operands.
void hoist_invariants(ir::Kernel& kernel);

/// Removes ops, results and loop parameters that no effect depends on.
void remove_dead_code(ir::Kernel& kernel);

inline constexpr u64 max_unrolled_copies = 64;

/// Turns a loop whose count is constant into straight code, if that is short or within the loop's
/// `unroll` hint. Says whether it did.
bool flatten_loops(ir::Kernel& kernel);

/// Adds a copy of the kernel for the cubes in which no unit is at an edge or out of bounds, and a
/// test that picks it. That copy lacks the branches, clamps and checks which the test decides.
void version_cubes(ir::Kernel& kernel, u64 max_shared_bytes);

/// How a target runs the planes of a cube.
enum class Planes : u8 { parallel, serial };

/// Puts an unrolled copy without bounds checks before each counted loop. The copy runs if a test
/// proves that all its accesses are in range, and the loop itself does what is left.
void version_loops(ir::Kernel& kernel, Planes planes);

/// Deals with the loops in which a cube's units share out a small shared array. Each gets a copy
/// without bounds checks, which a test of its end picks, and neither copy is unrolled.
void version_short_loops(ir::Kernel& kernel);

/// Gives a loop that runs while `a && b` an exit for each, in place of a branch around `b`.
void split_exits(ir::Kernel& kernel);

/// Turns a short `if` with a checked load, or a checked store to shared memory, into guards and
/// selects. A GPU can then start that load beside its neighbours, where a branch inside a branch
/// would make it wait for each in turn. For serial planes it takes an `if` that only loads, and
/// that tests loaded data, since a processor cannot predict that.
void predicate_loads(ir::Kernel& kernel, Planes planes);

/// Drops a load whose value the unit has just loaded or stored.
void reuse_loads(ir::Kernel& kernel);

/// Moves scalar loads of global memory above stores to other buffers, short branches, divisions and
/// math functions. A driver often does not, because it cannot tell buffers apart or sees a branch
/// there. Each load then waits in turn.
void start_loads_early(ir::Kernel& kernel);

/// Repeats the body of each loop that still has an `unroll` hint, with its exits.
void unroll_loops(ir::Kernel& kernel);

/// Moves the constant terms of each index to its end. Neighbouring accesses then share the rest,
/// and an instruction can add the constant for nothing.
void gather_offsets(ir::Kernel& kernel);

/// Turns a float's `min` or `max` into a comparison where one operand is never a NaN, as a running
/// maximum is. A processor has one instruction for that, and needs three to ignore a NaN.
void compare_extremes(ir::Kernel& kernel);

/// Makes `a * b + c` one `fma` in the types that have it, unless either op is strict.
void fuse_multiply_adds(ir::Kernel& kernel, const std::function<bool(ir::Type)>& has_fma);

/// Drops unused roots and gives the others their offsets. Shared arrays overlap where a barrier
/// lies between their uses.
void pack_memory(ir::Kernel& kernel);

}  // namespace cubist::opt
