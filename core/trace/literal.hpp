#pragma once

#include "ir/kernel.hpp"

#include <cubist/trace/values.hpp>

namespace cubist::detail::trace {

bool fits(ir::Type type, Literal number, Fit fit);

/// The number as a constant of this type, before it is cut to the type's width.
u64 bits_of(ir::Type type, Literal number);

std::string to_string(Literal number);

}  // namespace cubist::detail::trace
