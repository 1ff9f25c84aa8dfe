// A matmul or a convolution, in the one form that all their kernels take.
#pragma once

#include "common/choice.hpp"
#include "common/layout.hpp"
#include "common/long_sums.hpp"
#include "common/numbers.hpp"
#include "quantization/quantization.hpp"

#include <cubist/kernels/products.hpp>

namespace cubist::kernels::product {

struct A : AnyNumber<> {};
struct B : AnyNumber<> {};
struct Sum : AnyNumber<> {};
struct Out : AnyNumber<> {};

struct Product {
  /// {batch, rows, depth}; or images, whose windows are the rows.
  AnyTensorBuffer a;
  /// {batch, columns, depth}
  AnyTensorBuffer b;
  /// {batch, rows, columns}, as the epilogue's tensors are.
  AnyTensorBuffer out;
  const Epilogue& epilogue;
  ElementType sum_type;
  std::optional<Windows<2>> windows{};

  u64 batches() const { return out.shape()[0]; }
  u64 rows() const { return out.shape()[1]; }
  u64 columns() const { return out.shape()[2]; }
  u64 depth() const { return (windows ? b : a).shape()[2]; }
  /// The most terms that a kernel should add one after another. Integers lose nothing.
  u32 run() const { return is_float(sum_type) ? longest_run(out.type()) : INT32_MAX; }
};

inline bool is_depth_last(const AnyTensorBuffer& factor) {
  const Dims shape = factor.shape(), strides = factor.strides();
  return shape[1] == 1 || (shape[2] > 1 && strides[2] <= strides[1]);
}

/// Along an axis of the images, which has room for one.
inline u64 window_count(const Windows<2>& windows, u32 axis, u64 extent) {
  const u64 reach = u64{windows.size[axis] - 1} * windows.dilation[axis] + 1;
  return (extent + 2ULL * windows.padding[axis] - reach) / windows.stride[axis] + 1;
}

// Each offers the kernels of its kind that suit the product, the likeliest first.

/// For every device.
void offer_blocked(const Machine& machine, const Product& product, Choice& choice);
/// For a few rows, where all that counts is to read `b` once.
void offer_skinny(const Machine& machine, const Product& product, Choice& choice);
inline constexpr u64 most_skinny_rows = 8;
/// The same, where `b` holds the bytes of quantised values, whose count is that of `a`.
void multiply_quantized(const Product& product, const AnyTensorBuffer& scales, Coding coding);
/// For more rows than that takes. The arguments are matmul's, and have been checked.
void multiply_expanded(const AnyTensorBuffer& a, const Quantized& weights, const Epilogue& epilogue,
                       const AnyTensorBuffer& out, ElementType sum);

/// Picks among those.
void multiply(const Product& product);

/// The epilogue's tensors, which need not be there.
inline auto tensors_of(const Epilogue& epilogue) {
  return std::array{&epilogue.a_scales, &epilogue.b_scales, &epilogue.bias, &epilogue.residual};
}

/// Where `out` holds floats, it is one in which no sum of so many products wraps.
ElementType sum_type_of(ElementType a, ElementType b, u64 depth, const AnyTensorBuffer& out);

/// Checks the types and `out` too.
void check_epilogue(const Checks& check, const Epilogue& epilogue, ElementType a, ElementType b,
                    const AnyTensorBuffer& out);

/// One of a checked epilogue's tensors, in the shape of `out`, and safe to read as that is written.
Strided fitted(const AnyTensorBuffer& tensor, const AnyTensorBuffer& out);

/// The epilogue with `change(tensor)` in the place of each of its tensors.
template <class Change>
Epilogue with_tensors(const Epilogue& epilogue, const Change& change) {
  const auto changed = [&](const std::optional<TensorArgument>& tensor) {
    return tensor ? std::optional<TensorArgument>(change(*tensor)) : std::nullopt;
  };
  return {epilogue.scale,         changed(epilogue.a_scales), changed(epilogue.b_scales),
          changed(epilogue.bias), epilogue.activation,        changed(epilogue.residual)};
}

}  // namespace cubist::kernels::product
