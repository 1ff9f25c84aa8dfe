// What the library must give, in f64 on the host. The tests and the benchmark check against it.
#pragma once

#include "host_tensor.hpp"

#include <cubist/kernels.hpp>

namespace cubist::oracle {

struct Exact {
  f64 value;
  /// How far the arithmetic may stray, before the result is rounded to its type.
  f64 slack = 0;
};

struct Oracle {
  std::function<Exact(const Dims& coordinates)> at;
  /// It is quickest to ask along this one.
  std::optional<u32> axis{};
};

/// Describes the first wrong element; empty if there is none. Of a tensor with more than `most`
/// elements, it takes about so many: runs at its start, at its end, and at random.
std::string mismatch(const HostTensor& out, const Oracle& oracle, u64 most = UINT64_MAX);

enum class Reduction : u8 { sum, mean, prod, min, max, argmin, argmax };

/// For a result that keeps the axis.
Oracle reduced(const HostTensor& x, u32 axis, Reduction reduction);
Oracle scanned(const HostTensor& x, u32 axis, kernels::ScanOptions options = {});
/// Of the values, which may be the keys themselves.
Oracle sorted(const HostTensor& keys, const HostTensor& values, u32 axis, bool descending = false);

Oracle softmax(const HostTensor& x, u32 axis);
Oracle normalized(const HostTensor& x, const kernels::NormOptions& options, bool centres);

Oracle product(const HostTensor& a, const HostTensor& b);
Oracle convolved(const HostTensor& images, const HostTensor& filters,
                 const kernels::ConvolutionOptions& options);
/// The activation is the host's form of the epilogue's.
Oracle finished(const Oracle& sums, const kernels::Epilogue& epilogue,
                f64 (*activation)(f64) = nullptr);

/// Attention as users' kernels vary it.
struct Variant {
  /// A query sees only so many of its last keys.
  u64 window = UINT64_MAX;
  /// Unless it is 0, a score `s` becomes `cap * tanh(s / cap)`.
  f64 cap = 0;
  /// Of each math function, relative to its result.
  f64 function_error = 0;
};

Oracle attended(const HostTensor& q, const HostTensor& k, const HostTensor& v,
                const kernels::AttentionOptions& options, Variant variant = {});

f64 gelu(f64 x);

}  // namespace cubist::oracle
