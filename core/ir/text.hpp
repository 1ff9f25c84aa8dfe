// The text form of the IR, which docs/ir.md describes.
#pragma once

#include "ir/kernel.hpp"

#include <string>
#include <string_view>

namespace cubist::ir {

/// A kernel with an interface has this version. One without is of version 1.
inline constexpr u32 text_version = 2;

/// Values are numbered in order, so kernels of the same structure print the same.
std::string print(const Kernel& kernel, bool with_locations = true);

/// Gives a verified kernel. Errors name `file`, as do ops that have no location of their own.
Kernel parse(std::string_view text, const std::string& file = "<text>");
/// The same for a text of one kernel or more, up to `most`.
std::vector<Kernel> parse_all(std::string_view text, const std::string& file, std::size_t most);

}  // namespace cubist::ir
