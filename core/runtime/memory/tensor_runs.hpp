#pragma once

#include <cubist/runtime/tensor_buffer.hpp>

namespace cubist::runtime {

/// The same elements in the same order, on the fewest axes: those that follow each other in memory
/// are merged, and those of extent 1 left out.
struct Runs {
  Dims lengths;
  Dims strides;
};

/// An empty tensor has none.
Runs runs_of(const detail::TensorBytes& tensor);

}  // namespace cubist::runtime
