#pragma once

#include "ir/kernel.hpp"

namespace cubist::lower {

/// For each integer, a power of two up to 32 that divides it. The kernel's exits are flat.
std::vector<u8> find_multiples(const ir::Kernel& kernel);

}  // namespace cubist::lower
