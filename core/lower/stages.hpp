// The stages of lowering, each in the file of its name and in the order in which they run. A stage
// emits only base ops and those of later stages. It may use variables and nested exits.
#pragma once

#include "lower/target.hpp"
#include "opt/passes.hpp"

namespace cubist::lower {

/// For a kernel that cannot tell, picks another of the target's plane sizes where that is faster.
void choose_plane_size(ir::Kernel& kernel, const Target& target);

/// Does the asynchronous copies that the target lacks at once, in the unit that starts them.
void lower_copies(ir::Kernel& kernel, const Target& target);

/// Builds barrier objects from `sync_cube` where the whole cube waits together, and else from
/// atomics.
void lower_barrier_objects(ir::Kernel& kernel, const Target& target);

/// Lays fragments out, and gives their products to the target's matrix units or to arithmetic.
void lower_matrices(ir::Kernel& kernel, const Target& target);

/// Converts small integers that are packed in words to floats by masks and a subtraction, two at a
/// time where the target has pairs of that type.
void lower_packed_integers(ir::Kernel& kernel, const Target& target);

/// Makes one vector access of scalar ones that are neighbours, where that is aligned.
void merge_accesses(ir::Kernel& kernel);

/// Makes the cube one-dimensional and of whole planes, and terminates the padding.
void lower_topology(ir::Kernel& kernel, const Target& target);

/// Turns `pow` and `powi` with a constant exponent from -1 to 4 into products or a quotient.
void lower_small_powers(ir::Kernel& kernel, const Target& target);

/// Computes with small floats in f32, and holds them as unsigned integers.
void lower_small_floats(ir::Kernel& kernel, const Target& target);

/// Moves aligned vectors of narrow lanes as 32-bit words.
void lower_narrow_accesses(ir::Kernel& kernel, const Target& target);

/// Turns guarded accesses into branches. A long run of checked loads shares one.
void lower_bounds_checks(ir::Kernel& kernel, const Target& target);

/// Builds plane ops from ballots and shuffles; in planes of one unit, from nothing.
void lower_planes(ir::Kernel& kernel, const Target& target);

/// Builds atomics from compare-exchange, and their orders from fences.
void lower_atomics(ir::Kernel& kernel, const Target& target);

/// Builds an exact `fma` from sums and products, where the target has none.
void lower_fma(ir::Kernel& kernel, const Target& target);

/// Expands math functions.
void lower_math(ir::Kernel& kernel, const Target& target);

/// Makes division and roots exact, where the target's are not. An `fma` that it lacks now belongs
/// to a math function, so it gets a cheaper form that is nearly exact.
void lower_float_gaps(ir::Kernel& kernel, const Target& target);

/// Expands the integer ops that count, reverse, rotate, saturate or multiply widely.
void lower_integers(ir::Kernel& kernel, const Target& target);

/// Gives division, shifts and casts their defined edges, and expands min, floor and their like.
void lower_arithmetic(ir::Kernel& kernel, const Target& target);

/// Splits vectors into lanes, but for the accesses and ops that the target takes whole.
void lower_vectors(ir::Kernel& kernel, const Target& target);

/// Does 8- and 16-bit work in 32 bits.
void lower_narrow_types(ir::Kernel& kernel, const Target& target);

/// Turns a division by a constant into a product. NVIDIA's compilers leave it a division, even
/// by 2. It needs lowered and optimised IR, and leaves it so.
void lower_constant_divisors(ir::Kernel& kernel, const Target& target);

/// Optimises. That may turn a local array or a variable into a vector or a small float that passes
/// through a region, which no plugin is asked to do, so those are lowered again.
void optimize_lowered(ir::Kernel& kernel, const Target& target,
                      opt::LocalArrays arrays = opt::LocalArrays::split);

/// Notes on each barrier which units arrive. Where the target cannot run that, or units poll a
/// barrier object, the kernel is made resumable and optimised again.
void lower_barriers(ir::Kernel& kernel, const Target& target);

}  // namespace cubist::lower
