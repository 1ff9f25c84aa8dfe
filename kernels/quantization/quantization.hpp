// What matmul needs of quantised tensors.
#pragma once

#include "common/checks.hpp"

#include <cubist/kernels/quantization.hpp>

namespace cubist::kernels {

/// Its tensors suit its shape.
void check_parts(const Checks& check, const Quantized& tensor);

struct Coding {
  QuantizedType type;
  u32 block;

  bool operator==(const Coding&) const = default;
};

/// A kernel's parameter for {batch, lines, length}. Its elements are vectors along the lines.
struct QuantizedLines {
  struct Word : AnyInteger<> {};
  struct Scale : AnyFloat<> {};

  View<const Vec<Word>, 3> words;
  View<const Scale, 3> scales;
  Coding coding;

  template <class T>
  View<const Vec<T>, 3> view() const {
    return dequantized<Vec<T>>(words, coding.type, scales, {1, 1, coding.block});
  }
};

/// The argument for that. A line may end in a vector that it only partly uses.
struct QuantizedArgument {
  AnyTensorBuffer words, scales;
  Coding coding;
};

/// The scales with the tensor's own leading axes, and the blocks that they go with.
AnyTensorBuffer scales_by_line(const Quantized& tensor);
Coding coding_of(const Quantized& tensor);
/// Of values and scales that have three axes, with up to so many values in each vector.
QuantizedArgument quantized_argument(const AnyTensorBuffer& values, const AnyTensorBuffer& scales,
                                     Coding coding, u32 most_lanes);
u32 values_per_byte(QuantizedType type);
/// The most that a stored value times its scale can have.
u32 significant_bits(const Quantized& tensor);

}  // namespace cubist::kernels
