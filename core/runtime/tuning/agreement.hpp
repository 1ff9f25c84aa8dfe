#pragma once

#include "ir/kernel.hpp"

#include <string>

namespace cubist::runtime {

/// Where two results of one size differ by more than another order of sums explains; empty if
/// nowhere. Without a type, bytes are compared.
std::string disagreement(ir::Scalar scalar, std::string_view first, std::string_view second);

}  // namespace cubist::runtime
