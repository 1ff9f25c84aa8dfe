// Tensors inside a kernel.
#pragma once

#include <cubist/lang/tensor_kind.hpp>
#include <cubist/lang/view.hpp>

namespace cubist::lang {

template <class T>
class Tensor;

namespace detail {

/// The parameters of a tensor.
struct TensorData {
  TensorKind kind;
  Handle slice;
  Coordinates shape, strides;
  StoragePointer linear;
};

Handle tensor_extent(const TensorData& tensor, Handle axis, Scalar type, Where where);
Handle tensor_stride(const TensorData& tensor, Handle axis, Scalar type, Where where);
StoragePointer tensor_storage(std::shared_ptr<const TensorData> tensor, u32 rank, Where where);

template <class T>
using TensorBase = std::conditional_t<std::is_const_v<T>, Named<TensorData>, Tensor<const T>>;

}  // namespace detail

/// A kernel parameter that takes a TensorBuffer. Its rank specialises the kernel, and its shape and
/// strides are run-time values, which count elements: whole vectors, for a Vec.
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

  // Plain values while tracing.
  u32 rank(Where where = Where::current()) const { return target(where)->kind.rank; }
  u32 width(Where where = Where::current()) const { return as_slice(where).width(where); }
  /// Row-major and without gaps.
  bool is_contiguous(Where where = Where::current()) const {
    return target(where)->kind.is_contiguous;
  }

  // A launch in which a 32-bit form would overflow is refused. A device value that names no axis
  // gives 0.
  U32 shape(detail::Index axis) const {
    return U32(detail::tensor_extent(*target(axis.where), axis.handle, Scalar::u32, axis.where));
  }
  U64 shape64(detail::Index axis) const {
    return U64(detail::tensor_extent(*target(axis.where), axis.handle, Scalar::u64, axis.where));
  }
  U32 stride(detail::Index axis) const {
    return U32(detail::tensor_stride(*target(axis.where), axis.handle, Scalar::u32, axis.where));
  }
  U64 stride64(detail::Index axis) const {
    return U64(detail::tensor_stride(*target(axis.where), axis.handle, Scalar::u64, axis.where));
  }
  /// The product of the shape.
  U32 len(Where where = Where::current()) const { return linear(where).len(where); }
  U64 len64(Where where = Where::current()) const { return linear(where).len64(where); }

  /// The rank must be the tensor's.
  template <std::size_t Rank>
  View<T, Rank> view(Where where = Where::current()) const {
    return {detail::tensor_storage(target(where), Rank, where), where};
  }

  /// The elements in row-major order, at any rank. Axes that follow each other in memory count as
  /// one, and no access divides.
  View<T, 1> linear(Where where = Where::current()) const { return {target(where)->linear, where}; }

  /// The memory from the first element through the last, with any gaps.
  Slice<T> as_slice(Where where = Where::current()) const {
    return Slice<T>(detail::refer(target(where)->slice, where));
  }
};

}  // namespace cubist::lang
