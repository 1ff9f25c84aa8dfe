#pragma once

#include <cubist/host.hpp>

namespace cubist::kernels {

/// Takes any tensor, or a buffer as a tensor of rank 1. Vectors count as their lanes.
class TensorArgument : public AnyTensorBuffer {
 public:
  TensorArgument(const AnyTensorBuffer& tensor) : AnyTensorBuffer(tensor.vectorized(1)) {}
  TensorArgument(const AnyBuffer& buffer) : TensorArgument(buffer.tensor({buffer.size()})) {}
  template <class T>
  TensorArgument(const TensorBuffer<T>& tensor) : TensorArgument(AnyTensorBuffer(tensor)) {}
  template <class T>
  TensorArgument(const Buffer<T>& buffer) : TensorArgument(AnyBuffer(buffer)) {}
};

}  // namespace cubist::kernels
