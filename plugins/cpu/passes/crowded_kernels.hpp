// What keeps the time to optimise a kernel with hundreds of branches in step with its size.
#pragma once

namespace llvm {
class Function;
}

namespace cubist::cpu {

/// The register allocator takes time for each block that each value lives through. If a crowd of
/// values wait long for their uses, this keeps them on the stack, where most would end up anyway.
void spill_idle_values(llvm::Function& function);

/// On a processor with no scatter, LLVM gives each lane of a masked one a branch of its own. If
/// there are many, this makes their inactive lanes store to the stack, which needs no branch.
void unmask_scatters(llvm::Function& function);

}  // namespace cubist::cpu
