// Philox4x32-10. An element's bits depend on the seed, its type and its place in row-major order,
// and not on the device or the strides.
#pragma once

#include <cubist/kernels/tensor_argument.hpp>

namespace cubist::kernels {

/// Two calls are independent if either number differs.
struct Seed {
  u64 key = 0;
  u64 stream = 0;
};

/// From `low` up to and without `high`. The range must lie within that of the type, and have a
/// value of it. For integers, both ends are whole and within 2^53 of 0.
void uniform(Seed seed, f64 low, f64 high, const TensorArgument& out);
/// Values lie within 5.8 deviations of the mean, or 8.6 in f64, and the type must reach that far.
void normal(Seed seed, f64 mean, f64 deviation, const TensorArgument& out);
/// 1 with that probability, and else 0. `out` may hold bools.
void bernoulli(Seed seed, f64 probability, const TensorArgument& out);

}  // namespace cubist::kernels
