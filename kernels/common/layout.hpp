// Brings tensors of any shape and strides into the few forms that the kernels take.
#pragma once

#include <cubist/host.hpp>

namespace cubist::kernels {

using Tensors = std::vector<AnyTensorBuffer>;

/// The tensors agree on all but their last `kept` axes. The others become as few as possible, but
/// at least one, in the order of the first tensor's memory.
Tensors merged(const Tensors& tensors, u32 kept);

/// The same with exactly `leading` axes before the kept ones. If the strides need more, `visit` is
/// called for one part after another.
void for_each_batch(const Tensors& tensors, u32 leading, u32 kept,
                    const std::function<void(const Tensors&)>& visit);

AnyTensorBuffer with_axis_last(const AnyTensorBuffer& tensor, u32 axis);
/// With its last two axes swapped.
AnyTensorBuffer transposed(const AnyTensorBuffer& tensor);
/// With a new axis of the extent 1 at that place.
AnyTensorBuffer with_new_axis(const AnyTensorBuffer& tensor, u32 axis);
/// The same bits as another type of that size.
inline AnyTensorBuffer as_type(const AnyTensorBuffer& tensor, ElementType type) {
  return {type, tensor.bytes()};
}

/// The most lanes, up to a limit, that the shape, the strides and the address of each tensor allow
/// in an aligned vector of up to 16 bytes.
u32 common_width(const Tensors& tensors, u32 limit = max_vector_width);
/// Whether a device's copy engine can take it, by the rules of docs/tiles.md.
bool suits_tensor_map(const AnyTensorBuffer& tensor);

/// Whether a byte is in an element of each. Tensors that only interleave share none.
bool share_elements(const AnyTensorBuffer& a, const AnyTensorBuffer& b);

// Each gives the tensor itself if that will do, and else a copy.
AnyTensorBuffer contiguous(const AnyTensorBuffer& tensor);
AnyTensorBuffer for_tensor_map(const AnyTensorBuffer& tensor);
AnyTensorBuffer apart_from(const AnyTensorBuffer& out, const AnyTensorBuffer& tensor);
/// For a kernel that may work in place.
AnyTensorBuffer same_as_or_apart_from(const AnyTensorBuffer& out, const AnyTensorBuffer& tensor);

}  // namespace cubist::kernels
