// A negative axis counts from the last. Floats are combined in f32, or in f64 if either tensor
// holds that, and integers in 32 or 64 bits likewise. The error of a sum of floats does not grow
// with its length. For an output of floats, a device with f64 takes that for all products, and for
// sums of 32- and 64-bit integers.
#pragma once

#include <cubist/kernels/tensor_argument.hpp>

namespace cubist::kernels {

// `out` lacks the axis, or has the extent 1 on it. A NaN gives a NaN.
void sum(const TensorArgument& x, int axis, const TensorArgument& out);
void mean(const TensorArgument& x, int axis, const TensorArgument& out);
void prod(const TensorArgument& x, int axis, const TensorArgument& out);
void min(const TensorArgument& x, int axis, const TensorArgument& out);
void max(const TensorArgument& x, int axis, const TensorArgument& out);
// These give integers: the position of the first NaN, or else of the first that wins.
void argmin(const TensorArgument& x, int axis, const TensorArgument& out);
void argmax(const TensorArgument& x, int axis, const TensorArgument& out);

// Of all the elements, in row-major order. `out` has one.
void sum(const TensorArgument& x, const TensorArgument& out);
void mean(const TensorArgument& x, const TensorArgument& out);
void prod(const TensorArgument& x, const TensorArgument& out);
void min(const TensorArgument& x, const TensorArgument& out);
void max(const TensorArgument& x, const TensorArgument& out);
void argmin(const TensorArgument& x, const TensorArgument& out);
void argmax(const TensorArgument& x, const TensorArgument& out);

struct ScanOptions {
  Combine combine = Combine::sum;
  /// Each result then leaves its own element out. The first is 0 or 1, or for `min` and `max` the
  /// other extreme of the type of `out`.
  bool exclusive = false;
};

/// Running sums, or what the options say. `out` has the shape of `x`.
void scan(const TensorArgument& x, int axis, const TensorArgument& out);
void scan(const TensorArgument& x, int axis, const ScanOptions& options, const TensorArgument& out);

}  // namespace cubist::kernels
