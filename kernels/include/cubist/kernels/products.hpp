// Matmul, and what is made of it.
#pragma once

#include <cubist/kernels/quantization.hpp>

namespace cubist::kernels {

namespace detail {

/// Computes a small float in f32, so that it is rounded once.
template <FloatType T, class Function>
Val<T> widely(const Val<T>& x, const Function& function) {
  if (!sdk::Type(element_type<Lane<T>>()).is_small_float()) return function(x);
  return Val<T>(function(lang::cast<f32>(x)));
}

}  // namespace detail

// Activations, for an epilogue or for `map`.

template <FloatType T>
Val<T> relu(Val<T> x) {
  return maximum(x, 0);
}

template <FloatType T>
Val<T> gelu(Val<T> x) {
  return detail::widely(x, [](auto y) { return 0.5 * y * (1 + erf(y * 0.7071067811865476)); });
}

/// The approximation that GPT-2 has.
template <FloatType T>
Val<T> gelu_tanh(Val<T> x) {
  return detail::widely(x, [](auto y) {
    return 0.5 * y * (1 + tanh(y * (0.7978845608028654 + 0.035677408136300125 * y * y)));
  });
}

template <FloatType T>
Val<T> silu(Val<T> x) {
  return detail::widely(x, [](auto y) { return y / (1 + exp(-y)); });
}

/// `out = activation(product * scale * a_scales * b_scales + bias) + residual`, in the product's
/// own kernel. It is computed in f32, or in f64 if the sums or a tensor hold that, or if f32 does
/// not hold `scale`. The tensors are broadcast to the shape of `out`, and `residual` may be `out`
/// itself.
struct Epilogue {
  f64 scale = 1;
  std::optional<TensorArgument> a_scales{}, b_scales{}, bias{};
  /// One of those above, or any function or lambda of this form that captures nothing.
  F32 (*activation)(F32) = nullptr;
  std::optional<TensorArgument> residual{};
};

/// `a` is {..., m, k}, `b` is {..., k, n}, and `out` is {..., m, n}, to whose leading axes theirs
/// are broadcast. To transpose one, permute it. The factors are both floats or both integers.
/// Sums of integers wrap only if `out` holds integers.
void matmul(const TensorArgument& a, const TensorArgument& b, const TensorArgument& out);
void matmul(const TensorArgument& a, const TensorArgument& b, const Epilogue& epilogue,
            const TensorArgument& out);

/// The same with quantised weights, which are {n, k}, so that their blocks lie along the depth.
void matmul(const TensorArgument& a, const Quantized& weights, const TensorArgument& out);
void matmul(const TensorArgument& a, const Quantized& weights, const Epilogue& epilogue,
            const TensorArgument& out);

/// Each pair is for the height and the width.
struct ConvolutionOptions {
  std::array<u32, 2> stride{1, 1}, padding{0, 0}, dilation{1, 1};
  Epilogue epilogue{};
};

/// `images` and `out` are {count, height, width, channels}, and `filters` is {channels of out,
/// height, width, channels of images}. Filters are not flipped. Permute tensors of another order.
void conv2d(const TensorArgument& images, const TensorArgument& filters, const TensorArgument& out);
void conv2d(const TensorArgument& images, const TensorArgument& filters,
            const ConvolutionOptions& options, const TensorArgument& out);

struct AttentionOptions {
  /// The last query then sees all the keys, and each one before it sees one fewer. A query that
  /// sees none gives zeros.
  bool causal = false;
  /// Above 0. By default, 1 / sqrt(head size).
  std::optional<f64> scale{};
};

/// `softmax(q * transpose(k) * scale) * v`. Each tensor is {batch, heads, length, head size}. Where
/// `k` and `v` have fewer heads, each serves a run of those of `q`.
void attention(const TensorArgument& q, const TensorArgument& k, const TensorArgument& v,
               const TensorArgument& out);
void attention(const TensorArgument& q, const TensorArgument& k, const TensorArgument& v,
               const AttentionOptions& options, const TensorArgument& out);

}  // namespace cubist::kernels
