#pragma once

#include <llvm/IR/Function.h>

namespace cubist::cpu {

/// Does 32-bit arithmetic in lanes of 16 bits where all its values are sure to fit those, as sums
/// of pixels do. That takes half as many registers and instructions.
void shorten_lanes(llvm::Function& function);

}  // namespace cubist::cpu
