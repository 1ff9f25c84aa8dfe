#pragma once

#include "ir/kernel.hpp"

namespace cubist::ir {

/// Bytes that differ for two kernels whose text does, and are several times as quick to make. They
/// are for hashing, and cannot be read back.
std::string fingerprint(const Kernel& kernel);

}  // namespace cubist::ir
