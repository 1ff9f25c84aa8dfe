#pragma once

#include <cubist/cubist.hpp>
#include <cubist/kernels/tensor_argument.hpp>

namespace cubist::kernels {

/// A tensor whose elements are stored values times scales, as a kernel's `dequantized` reads them.
struct Quantized {
  QuantizedType type;
  Dims shape;
  /// So many elements along the last axis share a scale; with 0, the whole tensor does.
  u32 block;
  /// Of the type itself if that has 8 bits. Else of u8, each with 2 or 4 values of the last axis,
  /// the first in its lowest bits.
  AnyTensorBuffer values;
  /// Floats: one for each block, ragged ones too, or one in all.
  AnyTensorBuffer scales;
};

/// With any contents.
Quantized alloc_quantized(const Device& device, QuantizedType type, const Dims& shape, u32 block,
                          ElementType scale_type = ElementType::f32);

/// A scale takes its block's greatest size to the type's greatest value. Values round to the
/// nearest, and ties to even. Finite values come back finite: a scale stops growing where its own
/// type or that of `x` ends, and then clips its block. A block with a NaN or an infinity gets a NaN
/// for its scale, if the scales' type has one, and so comes back as NaNs.
void quantize(const TensorArgument& x, const Quantized& out);
/// A finite value that is too large for the type of `out` gives that type's largest.
void dequantize(const Quantized& x, const TensorArgument& out);

}  // namespace cubist::kernels
