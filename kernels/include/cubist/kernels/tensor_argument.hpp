#pragma once

#include <cubist/host.hpp>

namespace cubist::kernels {

/// The parameter type of the library's functions. Any tensor converts to it implicitly, and so does
/// a buffer, which counts as a tensor of rank 1. A tensor of vectors is treated as one of scalars.
class TensorArgument : public AnyTensorBuffer {
 public:
  TensorArgument(const AnyTensorBuffer& tensor) : AnyTensorBuffer(tensor) { take_scalars(); }
  TensorArgument(const AnyBuffer& buffer) : AnyTensorBuffer(buffer) { take_scalars(); }
  template <class T>
  TensorArgument(const TensorBuffer<T>& tensor) : AnyTensorBuffer(tensor) {
    take_scalars();
  }
  template <class T>
  TensorArgument(const Buffer<T>& buffer) : TensorArgument(AnyBuffer(buffer)) {}

 private:
  void take_scalars() {
    if (width() != 1) AnyTensorBuffer::operator=(vectorized(1));
  }
};

}  // namespace cubist::kernels
