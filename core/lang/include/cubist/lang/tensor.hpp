// Tensors inside a kernel.
#pragma once

#include <cubist/lang/view.hpp>
#include <cubist/trace/parameters.hpp>

namespace cubist::lang {

template <class T>
class Tensor;

namespace detail {

template <class T>
using TensorBase = std::conditional_t<std::is_const_v<T>, Named<TensorData>, Tensor<const T>>;

}  // namespace detail

/// A kernel parameter that takes a `TensorBuffer` of any rank. The kernel is compiled for each
/// rank, but the shape and strides are run-time values. They count elements, which for a `Vec` are
/// whole vectors. To reach the elements, call `view` or `linear`.
template <class T>
class Tensor : public detail::TensorBase<T> {
  using Base = detail::TensorBase<T>;
  using Scalar = detail::Scalar;

 public:
  using Base::target;
  Tensor(std::shared_ptr<const detail::TensorData> data, Where where)
      : Base(std::move(data), where) {}
  Tensor(const Tensor& other, Where where = Where::current()) : Base(other, where) {}

  Tensor& operator=(Tensor other) {
    detail::Named<detail::TensorData>::operator=({other, Where()});
    return *this;
  }

  /// Returns the number of axes, as a host number.
  u32 rank(Where where = Where::current()) const { return detail::tensor_rank(*target(where)); }
  /// Returns the number of lanes in each element, which is 1 for scalars.
  u32 width(Where where = Where::current()) const { return as_slice(where).width(where); }
  /// Returns whether the tensor is row-major without gaps. This is known while tracing.
  bool is_contiguous(Where where = Where::current()) const {
    return detail::tensor_is_contiguous(*target(where));
  }

  /// Returns the extent of an axis. `axis` may be a device value, and gives 0 if there is no such
  /// axis. A launch is refused if the extent does not fit 32 bits; use `shape64` then.
  U32 shape(detail::Index axis) const {
    return U32(detail::tensor_extent(*target(axis.where), axis.handle, Scalar::u32, axis.where));
  }
  U64 shape64(detail::Index axis) const {
    return U64(detail::tensor_extent(*target(axis.where), axis.handle, Scalar::u64, axis.where));
  }
  /// Returns the stride of an axis, by the rules of `shape`. `stride64` is the 64-bit form.
  U32 stride(detail::Index axis) const {
    return U32(detail::tensor_stride(*target(axis.where), axis.handle, Scalar::u32, axis.where));
  }
  U64 stride64(detail::Index axis) const {
    return U64(detail::tensor_stride(*target(axis.where), axis.handle, Scalar::u64, axis.where));
  }
  /// Returns the number of elements, the product of the shape. `len64` is the 64-bit form.
  U32 len(Where where = Where::current()) const { return linear(where).len(where); }
  U64 len64(Where where = Where::current()) const { return linear(where).len64(where); }

  /// Returns a view with the tensor's shape. `Rank` must equal `rank()`.
  template <std::size_t Rank>
  View<T, Rank> view(Where where = Where::current()) const {
    return {detail::tensor_storage(target(where), Rank, where), where};
  }

  /// Returns the elements in row-major order as a view of one axis, whatever the rank. Axes that
  /// follow each other in memory are merged, and no access needs a division.
  View<T, 1> linear(Where where = Where::current()) const {
    return {detail::tensor_elements(*target(where)), where};
  }

  /// Returns the memory from the first element through the last, including any gaps.
  Slice<T> as_slice(Where where = Where::current()) const {
    return Slice<T>(detail::tensor_slice(*target(where), where));
  }
};

}  // namespace cubist::lang
