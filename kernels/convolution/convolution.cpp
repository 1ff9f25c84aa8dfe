// A product with a row for each window, which the kernels read straight from the images.
#include "matmul/product.hpp"

#include <cubist/kernels/elementwise.hpp>

namespace cubist::kernels {
namespace {

Windows<2> checked_windows(const Checks& check, const Dims& images, const Dims& filters,
                           const ConvolutionOptions& options) {
  if (images[3] != filters[3]) {
    check.refuse(
        "the images are {} and the filters {}; give both the same channels, on the last axis",
        text(images), text(filters));
  }
  Windows<2> windows{
      .padding = options.padding, .stride = options.stride, .dilation = options.dilation};
  for (u32 axis = 0; axis < 2; ++axis) {
    if (options.stride.at(axis) == 0 || options.dilation.at(axis) == 0) {
      check.refuse("a stride or a dilation is 0; pass 1 or more");
    }
    const u64 size = filters[axis + 1], room = images[axis + 1] + 2ULL * options.padding.at(axis);
    if (size == 0 || size > room || room > INT32_MAX ||
        (size - 1) * options.dilation.at(axis) >= room) {
      check.refuse(
          "filters of {} with the dilation {} do not fit images of {} with the padding {}; "
          "pass smaller filters that are not empty, or more padding",
          text(filters), text(options.dilation), text(images), text(options.padding));
    }
    windows.size.at(axis) = static_cast<u32>(size);
  }
  return windows;
}

/// Whether the pixels of all the images lie in even steps, as the rows of a matrix do.
bool has_even_rows(const AnyTensorBuffer& tensor) {
  const Dims shape = tensor.shape(), strides = tensor.strides();
  std::optional<u64> next;
  for (u32 axis = 3; axis-- > 0;) {
    if (shape[axis] == 1) continue;
    if (next && strides[axis] != *next) return false;
    next = strides[axis] * shape[axis];
  }
  return true;
}

AnyTensorBuffer as_matrix(const AnyTensorBuffer& tensor) {
  Strided rows = has_even_rows(tensor) ? Strided(tensor) : Strided(contiguous(tensor));
  merge({&rows, 1}, 2, 1);
  return rows.tensor();
}

}  // namespace

void conv2d(const TensorArgument& images, const TensorArgument& filters,
            const TensorArgument& out) {
  conv2d(images, filters, {}, out);
}

void conv2d(const TensorArgument& images, const TensorArgument& filters,
            const ConvolutionOptions& options, const TensorArgument& out) {
  const Checks check("conv2d");
  check.rank("images", images, 4, "count, height, width, channels");
  check.rank("filters", filters, 4, "channels of out, height, width, channels of images");
  const Dims shape = images.shape();
  const Windows<2> windows = checked_windows(check, shape, filters.shape(), options);
  const u64 columns = filters.shape()[0];
  check.shape("out", out,
              {shape[0], product::window_count(windows, 0, shape[1]),
               product::window_count(windows, 1, shape[2]), columns});
  product::check_epilogue(check, options.epilogue, images.type(), filters.type(), out);
  if (out.empty()) return;
  const u64 depth = filters.size() / columns;
  if (std::max({out.size() / columns, columns, depth}) > INT32_MAX) {
    check.refuse(
        "the filters are {} and out is {}; pass fewer than 2^31 pixels, filters, and elements of a "
        "filter",
        text(filters.shape()), text(out.shape()));
  }

  const Epilogue epilogue =
      product::with_tensors(options.epilogue, [&](const AnyTensorBuffer& tensor) {
        return as_matrix(product::fitted(tensor, out).tensor());
      });
  const auto convolve = [&](const AnyTensorBuffer& results) {
    const AnyTensorBuffer from = apart_from(out, images);
    product::multiply({from.strides()[3] > 1 ? contiguous(from) : from,
                       contiguous(apart_from(out, filters)).reshape({1, columns, depth}),
                       as_matrix(results), epilogue,
                       product::sum_type_of(images.type(), filters.type(), depth, out), windows});
  };
  if (has_even_rows(out)) return convolve(out);
  const AnyTensorBuffer results = out.device().alloc_tensor(out.type(), out.shape());
  convolve(results);
  copy(results, out);
}

}  // namespace cubist::kernels
