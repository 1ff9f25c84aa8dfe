#pragma once

#include "ir/kernel.hpp"

#include <span>

namespace cubist::opt {

/// The bits that a scalar op gives for constant operands, where every device must agree on them.
/// `type` is T in the op's signature.
std::optional<u64> evaluate(ir::Opcode code, ir::Type type, ir::Type result,
                            std::span<const u64> operands);

}  // namespace cubist::opt
