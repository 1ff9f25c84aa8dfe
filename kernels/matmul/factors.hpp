// The factors of a product, as matrices that ordinary loads read.
#pragma once

#include "common/block_loader.hpp"
#include "matmul/product.hpp"

namespace cubist::kernels::product {

/// Sees images as a matrix with a row for each window.
struct Unfolding {
  /// Of the windows in an image, and the vectors in a pixel.
  Divisor<u32> height, width, channels;
  Windows<2> windows;
};

template <class T>
struct UnfoldedImages {
  View<const Vec<T>, 4> images;
  Unfolding how;

  u32 width() const { return images.width(); }
  Coords<2> shape() const {
    return {images.shape(0) * how.height.value() * how.width.value(),
            how.channels.value() * (how.windows.size[0] * how.windows.size[1])};
  }
  Val<Vec<T>> read(const Coords<2>& at) const {
    const Windows<2>& windows = how.windows;
    const U32 line = at[0] / how.width, tap = at[1] / how.channels;
    const auto pixel = [&](u32 axis, const U32& window, const U32& offset) {
      return window * windows.stride[axis] + offset * windows.dilation[axis] -
             windows.padding[axis];
    };
    return images.read_checked(
        {line / how.height, pixel(0, line % how.height, tap / windows.size[1]),
         pixel(1, at[0] % how.width, tap % windows.size[1]), at[1] % how.channels});
  }
};

/// A kernel's parameter for one factor.
template <class T>
struct Factor {
  /// {batch, breadth, depth} or {batch, depth, breadth}, as it lies in memory; or images.
  Tensor<const Vec<T>> tensor;
  bool is_depth_last;
  std::optional<Unfolding> unfolding;

  View<const Vec<T>, 2> matrix(const U32& batch) const {
    if (!unfolding) return tensor.template view<3>().at(0, batch);
    return virtual_view<const Vec<T>>(UnfoldedImages<T>{tensor.template view<4>(), *unfolding});
  }
};

/// Loads one block of a factor for each step through the depth.
template <class T>
struct FactorLoader : BlockLoader<T> {
  FactorLoader(const Factor<T>& factor, const U32& batch, const U32& own_first, u32 own_breadth,
               u32 own_depth)
      : BlockLoader<T>(factor.matrix(batch), factor.is_depth_last ? own_breadth : own_depth,
                       factor.is_depth_last ? own_depth : own_breadth),
        is_depth_last(factor.is_depth_last),
        breadth(own_breadth),
        depth(own_depth),
        first(own_first) {}

  void fetch_step(const U32& step) {
    is_depth_last ? this->fetch(first, step * depth) : this->fetch(step * depth, first);
  }

  bool is_depth_last;
  u32 breadth, depth;
  U32 first;
};

inline bool is_depth_last(const AnyTensorBuffer& factor) {
  const Dims shape = factor.shape(), strides = factor.strides();
  return shape[1] == 1 || (shape[2] > 1 && strides[2] <= strides[1]);
}

/// The argument for a Factor.
struct FactorArgument {
  AnyTensorBuffer tensor;
  bool is_depth_last;
  std::optional<std::tuple<u64, u64, u64, Windows<2>>> unfolding{};
};

inline FactorArgument matrix_argument(const AnyTensorBuffer& factor, u32 most_lanes) {
  const auto argument = [&](const AnyTensorBuffer& stored, bool depth_is_last) {
    return FactorArgument{stored.vectorized(common_width({stored}, most_lanes)), depth_is_last};
  };
  return is_depth_last(factor) ? argument(factor, true) : argument(transposed(factor), false);
}

/// Along an axis of the images, which has room for one.
inline u64 window_count(const Windows<2>& windows, u32 axis, u64 extent) {
  const u64 reach = u64{windows.size[axis] - 1} * windows.dilation[axis] + 1;
  return (extent + 2ULL * windows.padding[axis] - reach) / windows.stride[axis] + 1;
}

inline FactorArgument a_argument(const Product& product, u32 most_lanes) {
  if (!product.windows) return matrix_argument(product.a, most_lanes);
  const AnyTensorBuffer images = product.a.vectorized(common_width({product.a}, most_lanes));
  const Dims shape = images.shape();
  return {images, true,
          std::tuple(window_count(*product.windows, 0, shape[1]),
                     window_count(*product.windows, 1, shape[2]), shape[3], *product.windows)};
}

}  // namespace cubist::kernels::product
