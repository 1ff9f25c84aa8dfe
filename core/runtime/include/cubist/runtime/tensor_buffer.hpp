// Tensors on the host.
#pragma once

#include <cubist/runtime/buffer.hpp>

#include <array>
#include <concepts>

namespace cubist {

inline constexpr u32 max_rank = 8;

namespace detail {

[[noreturn]] void refuse_negative_dim(i64 number);

/// An integer of any type, which braces do not narrow.
struct Dim {
  template <std::integral N>
  Dim(N number) : value(static_cast<u64>(number)) {
    if constexpr (std::is_signed_v<N>) {
      if (number < 0) refuse_negative_dim(number);
    }
  }
  u64 value;
};

}  // namespace detail

/// A number for each axis of a tensor, from braces or from a range of integers.
class Dims {
 public:
  Dims() = default;
  Dims(std::initializer_list<detail::Dim> numbers) {
    for (const detail::Dim number : numbers) push_back(number);
  }
  template <class Range>
    requires std::integral<std::remove_cvref_t<decltype(*std::begin(std::declval<const Range&>()))>>
  Dims(const Range& numbers) {
    for (const auto number : numbers) push_back(number);
  }

  void push_back(detail::Dim number);

  u32 size() const { return size_; }
  bool empty() const { return size_ == 0; }
  u64 operator[](std::size_t axis) const { return numbers_[checked(axis)]; }
  u64& operator[](std::size_t axis) { return numbers_[checked(axis)]; }
  const u64* begin() const { return numbers_.data(); }
  const u64* end() const { return begin() + size_; }

  friend bool operator==(const Dims&, const Dims&) = default;

 private:
  std::size_t checked(std::size_t axis) const {
    if (axis >= size_) refuse_axis(axis);
    return axis;
  }
  [[noreturn]] void refuse_axis(std::size_t axis) const;

  std::array<u64, max_rank> numbers_{};
  u32 size_ = 0;
};

namespace detail {

/// A tensor without its element type. `bytes` runs from its first element through its last.
struct TensorBytes {
  Bytes bytes;
  Dims shape;
  Dims strides;

  TensorBytes(const Bytes& memory, const Dims& extents);
  TensorBytes(const Bytes& memory, const Dims& extents, const Dims& steps);
  // There is no move, so there is no tensor with a shape but no memory.
  TensorBytes(const TensorBytes&) = default;
  TensorBytes& operator=(const TensorBytes&) = default;

  u64 count() const;
  bool is_contiguous() const;
  u32 widest_vector(u32 limit) const;

  TensorBytes permute(const Dims& axes) const;
  TensorBytes slice(const Dims& origin, const Dims& size) const;
  TensorBytes slice(u64 axis, u64 offset, u64 length, u64 step) const;
  TensorBytes at(u64 axis, u64 index) const;
  TensorBytes broadcast(const Dims& to) const;
  TensorBytes reshape(const Dims& to) const;
  TensorBytes vectorized(u32 width) const;

  void read(void* to, u64 scalar_count) const;
  void write(const void* from, u64 scalar_count) const;
};

/// What TensorBuffer and AnyTensorBuffer share.
template <class Self>
class TensorBufferBase {
 public:
  u32 rank() const { return tensor_.shape.size(); }
  // These count elements, which are whole vectors for a Vec.
  Dims shape() const { return tensor_.shape; }
  Dims strides() const { return tensor_.strides; }
  /// The product of the shape.
  std::size_t size() const { return tensor_.count(); }
  bool empty() const { return size() == 0; }
  u32 width() const { return tensor_.bytes.width; }

  /// Row-major and without gaps.
  bool is_contiguous() const { return tensor_.is_contiguous(); }
  /// The greatest width up to `limit` that `vectorized` takes.
  u32 widest_vector(u32 limit = max_vector_width) const { return tensor_.widest_vector(limit); }

  // These name the same memory, and copy nothing.

  /// Axis i of the result is the axis `axes[i]`.
  Self permute(const Dims& axes) const { return with(tensor_.permute(axes)); }
  /// The box of this size at `origin`.
  Self slice(const Dims& origin, const Dims& size) const {
    return with(tensor_.slice(origin, size));
  }
  /// On one axis, `count` elements from `offset` on, which lie `step` apart.
  Self slice(Dim axis, Dim offset, Dim count, Dim step = 1) const {
    return with(tensor_.slice(axis.value, offset.value, count.value, step.value));
  }
  /// The other axes, where that one has this coordinate.
  Self at(Dim axis, Dim index) const { return with(tensor_.at(axis.value, index.value)); }
  /// Repeats along the axes of extent 1, and along new axes in front.
  Self broadcast(const Dims& shape) const { return with(tensor_.broadcast(shape)); }
  /// The same row-major order in another shape. One that no strides can give is refused.
  Self reshape(const Dims& shape) const { return with(tensor_.reshape(shape)); }

  const TensorBytes& bytes() const { return tensor_; }

 private:
  friend Self;
  explicit TensorBufferBase(const TensorBytes& tensor) : tensor_(tensor) {}

  Self with(const TensorBytes& tensor) const {
    Self result = static_cast<const Self&>(*this);
    result.tensor_ = tensor;
    return result;
  }

  TensorBytes tensor_;
};

}  // namespace detail

/// A buffer with a shape and strides. Its rank is known at run time.
template <class T>
class TensorBuffer : public detail::TensorBufferBase<TensorBuffer<T>> {
  static_assert(!StructType<T>, "a tensor holds scalars or vectors; keep structs in a Buffer");
  using Base = detail::TensorBufferBase<TensorBuffer>;

 public:
  /// Of shape {0}, and usable on any device.
  TensorBuffer() : TensorBuffer(Buffer<T>().tensor({0})) {}
  explicit TensorBuffer(const detail::TensorBytes& tensor) : Base(tensor) {}

  /// The memory from the first element through the last, with any gaps.
  Buffer<T> buffer() const { return Buffer<T>(this->bytes().bytes); }

  /// The same memory with vectors of `width` lanes along the last axis.
  TensorBuffer<Vec<Lane<T>>> vectorized(u32 width) const {
    return TensorBuffer<Vec<Lane<T>>>(this->bytes().vectorized(width));
  }

  // In row-major order. These wait for the work before them, and a write leaves the gaps alone.
  std::vector<Lane<T>> read() const {
    std::vector<std::conditional_t<BoolType<T>, u8, Lane<T>>> values(this->size() * this->width());
    this->bytes().read(values.data(), values.size());
    if constexpr (BoolType<T>) {
      return {values.begin(), values.end()};
    } else {
      return values;
    }
  }
  void read(std::span<Lane<T>> to) const { this->bytes().read(to.data(), to.size()); }
  void write(std::span<const Lane<T>> from) const { this->bytes().write(from.data(), from.size()); }
  void write(std::initializer_list<Lane<T>> from) const {
    this->bytes().write(from.begin(), from.size());
  }
  void write(const std::vector<bool>& from) const
    requires BoolType<T>
  {
    this->bytes().write(detail::unpack(from).get(), from.size());
  }
};

/// A tensor whose element type is known at run time.
class AnyTensorBuffer : public detail::TensorBufferBase<AnyTensorBuffer> {
 public:
  /// Of shape {0}, and of f32.
  AnyTensorBuffer() : AnyTensorBuffer(AnyBuffer().tensor({0})) {}
  template <class T>
  AnyTensorBuffer(const TensorBuffer<T>& tensor)
      : AnyTensorBuffer(detail::scalar_of<T>(), tensor.bytes()) {}
  AnyTensorBuffer(ElementType type, const detail::TensorBytes& tensor)
      : TensorBufferBase(tensor), type_(type) {}

  ElementType type() const { return type_; }
  AnyBuffer buffer() const { return {type_, bytes().bytes}; }
  AnyTensorBuffer vectorized(u32 width) const { return {type_, bytes().vectorized(width)}; }

  /// The same memory. T must be its type; without Vec, the tensor is of its lanes.
  template <class T>
  TensorBuffer<T> as() const {
    buffer().as<T>();  // refuses another type
    return TensorBuffer<T>(is_vec<T> ? bytes() : bytes().vectorized(1));
  }

 private:
  ElementType type_;
};

template <class T>
TensorBuffer<T> Buffer<T>::tensor(const Dims& shape) const {
  return TensorBuffer<T>(detail::TensorBytes(bytes_, shape));
}

template <class T>
TensorBuffer<T> Buffer<T>::tensor(const Dims& shape, const Dims& strides) const {
  return TensorBuffer<T>(detail::TensorBytes(bytes_, shape, strides));
}

}  // namespace cubist
