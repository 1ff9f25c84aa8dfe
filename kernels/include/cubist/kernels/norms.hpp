// Of floats. `out` has the shape of `x`, and a negative axis counts from the last.
#pragma once

#include <cubist/kernels/tensor_argument.hpp>

namespace cubist::kernels {

/// A line with a NaN or +infinity, or with nothing but -infinity, gives NaNs.
void softmax(const TensorArgument& x, int axis, const TensorArgument& out);

struct NormOptions {
  /// Each has one axis, as long as the one that is normalised.
  std::optional<TensorArgument> weight{}, bias{};
  /// 0 or more.
  f64 epsilon = 1e-5;
  int axis = -1;
};

/// `(x - mean) / sqrt(variance + epsilon) * weight + bias`
void layer_norm(const TensorArgument& x, const TensorArgument& out);
void layer_norm(const TensorArgument& x, const NormOptions& options, const TensorArgument& out);
/// `x / sqrt(mean(x * x) + epsilon) * weight + bias`
void rms_norm(const TensorArgument& x, const TensorArgument& out);
void rms_norm(const TensorArgument& x, const NormOptions& options, const TensorArgument& out);

}  // namespace cubist::kernels
