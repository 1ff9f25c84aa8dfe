// Keys are integers, or floats of 16 bits or more. Equal keys keep their order, the two zeros are
// equal, and a NaN is the greatest. Values are of any type. All the tensors have one shape.
#pragma once

#include <cubist/kernels/tensor_argument.hpp>

namespace cubist::kernels {

struct SortOptions {
  int axis = -1;
  bool descending = false;
};

void sort(const TensorArgument& keys, const TensorArgument& out);
void sort(const TensorArgument& keys, const SortOptions& options, const TensorArgument& out);

/// Each value moves with its key.
void sort(const TensorArgument& keys, const TensorArgument& values, const TensorArgument& out_keys,
          const TensorArgument& out_values);
void sort(const TensorArgument& keys, const TensorArgument& values, const SortOptions& options,
          const TensorArgument& out_keys, const TensorArgument& out_values);

}  // namespace cubist::kernels
