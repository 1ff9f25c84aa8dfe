#pragma once

#include "ir/kernel.hpp"

#include <cubist/lang/trace.hpp>

namespace cubist::lang::detail {

bool fits(ir::Type type, Literal number, Fit fit);

/// The number as a constant of this type, before it is cut to the type's width.
u64 bits_of(ir::Type type, Literal number);

std::string to_string(Literal number);

/// The type of each placeholder, or 0.
using Bindings = std::array<Scalar, cubist::detail::placeholder_count>;

std::string placeholder_name(u32 placeholder);

/// Gives what is wrong with that, or nothing.
std::string bind_placeholder(Bindings& bindings, u32 placeholder, Scalar type);

}  // namespace cubist::lang::detail
