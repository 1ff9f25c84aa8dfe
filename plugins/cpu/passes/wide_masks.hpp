#pragma once

#include <llvm/IR/Function.h>

namespace cubist::cpu {

/// Holds each mask in lanes of 32 bits, as AVX2's comparisons give them and its blends take them.
/// LLVM would pack it into 16 after each comparison, and spread it again for each use.
void widen_masks(llvm::Function& function);

}  // namespace cubist::cpu
