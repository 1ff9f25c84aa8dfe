// What keeps the time to compile a huge kernel in step with its size.
#pragma once

#include <cubist/sdk/reader.hpp>

namespace llvm {
class Module;
}

namespace cubist::cpu {

/// LLVM's best passes take time with the square of a function's size: past this, seconds.
bool is_huge(const sdk::Reader& kernel);

void ease_code_generation(llvm::Module& module);

}  // namespace cubist::cpu
