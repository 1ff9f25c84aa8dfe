// Between f32 and the bits of the small floats, which are held in a u32.
#pragma once

#include "ir/builder.hpp"

namespace cubist::lower {

/// Rounds as the op `convert` does.
ir::Value encode(ir::Builder& out, ir::Value x, ir::Scalar small);
/// It ignores the bits that the format does not use.
ir::Value decode(ir::Builder& out, ir::Value bits, ir::Scalar small);

// Rounding to odd sets the last bit of an inexact f32, so that rounding on from there gives what
// rounding once would have.

/// Any number, on its way to `small`.
ir::Value to_odd_f32(ir::Builder& out, ir::Value number, ir::Scalar small);
/// `a * b + c` for the values of 16-bit floats, on its way back.
ir::Value fma_to_odd(ir::Builder& out, ir::Value a, ir::Value b, ir::Value c);

}  // namespace cubist::lower
