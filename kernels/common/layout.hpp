// Brings tensors of any shape and strides into the few forms that the kernels take.
#pragma once

#include "common/callback.hpp"

#include <cubist/host.hpp>

namespace cubist::kernels {

using TensorList = std::initializer_list<std::reference_wrapper<const AnyTensorBuffer>>;

/// A tensor on its way to the form that a kernel takes. Its axes change in place and unchecked,
/// because each new tensor costs a small call two atomic operations and a check of its shape.
class Strided {
 public:
  /// The tensor must outlive it.
  Strided(const AnyTensorBuffer& tensor)
      : shape(tensor.shape()), strides(tensor.strides()), given_(&tensor) {}
  Strided(const AnyTensorBuffer&& tensor)
      : shape(tensor.shape()),
        strides(tensor.strides()),
        made_(std::make_shared<AnyTensorBuffer>(tensor)),
        given_(made_.get()) {}

  Dims shape, strides;

  /// A tensor that has the same first element and the same type.
  const AnyTensorBuffer& memory() const { return *given_; }
  AnyTensorBuffer tensor() const { return {memory(), shape, strides}; }

  Strided& move_last(u32 axis);
  /// Swaps the last two axes.
  Strided& transpose() { return move_last(shape.size() - 2); }
  /// Puts an axis of the extent 1 at that place.
  Strided& add_axis(u32 axis);
  /// `Checks::broadcasts` must have allowed it.
  Strided& broadcast(const Dims& to);

  /// Becomes a copy if it overlaps `out`.
  Strided& keep_apart_from(const AnyTensorBuffer& out);
  /// The same for a kernel that may work in place.
  Strided& keep_same_as_or_apart_from(const AnyTensorBuffer& out);

 private:
  std::shared_ptr<const AnyTensorBuffer> made_;
  const AnyTensorBuffer* given_;
};

/// The tensors agree on all but their last `kept` axes. The others become as few as possible, but
/// at least `leading`, in the order of the first tensor's memory.
void merge(std::span<Strided> tensors, u32 leading, u32 kept);

/// The same with exactly `leading` axes before the kept ones. If the strides need more, `visit` is
/// called for one part after another.
void for_each_batch(std::span<Strided> tensors, u32 leading, u32 kept,
                    const Callback<void(std::span<Strided>)>& visit);

/// With its last two axes swapped.
AnyTensorBuffer transposed(const AnyTensorBuffer& tensor);
/// With a new axis of the extent 1 at that place.
AnyTensorBuffer with_new_axis(const AnyTensorBuffer& tensor, u32 axis);
/// Kernels have no placeholder for bools, and so take them as bytes.
inline AnyTensorBuffer bools_as_bytes(const AnyTensorBuffer& tensor) {
  return tensor.type() == ElementType::bool_ ? tensor.reinterpret(ElementType::u8) : tensor;
}

/// The most lanes, up to a limit, that the shape, the strides and the address of each tensor allow
/// in an aligned vector of up to 16 bytes.
u32 common_width(TensorList tensors, u32 limit = max_vector_width);

/// Whether a byte is in an element of each. Tensors that only interleave share none.
bool share_elements(const AnyTensorBuffer& a, const AnyTensorBuffer& b);

// Each gives the tensor itself if that will do, and else a copy.
AnyTensorBuffer contiguous(const AnyTensorBuffer& tensor);
AnyTensorBuffer for_tensor_map(const AnyTensorBuffer& tensor);
AnyTensorBuffer apart_from(const AnyTensorBuffer& out, const AnyTensorBuffer& tensor);

}  // namespace cubist::kernels
