// Tensors on the host.
#pragma once

#include <cubist/runtime/buffer.hpp>

#include <array>
#include <concepts>

namespace cubist {

/// The greatest number of axes that a tensor can have.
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

/// A list with one non-negative integer for each axis of a tensor, such as its shape or its
/// strides. Write it in braces, as in `{2, 3}`, or pass any range of integers.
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

  /// Appends a number. Throws if the list already has `max_rank` of them.
  void push_back(detail::Dim number) {
    if (size_ == max_rank) refuse_more();
    numbers_[size_++] = number.value;
  }

  /// Returns the number of axes.
  u32 size() const { return size_; }
  bool empty() const { return size_ == 0; }
  /// Returns the number for an axis. Throws if there is no such axis.
  u64 operator[](std::size_t axis) const { return numbers_[checked(axis)]; }
  u64& operator[](std::size_t axis) { return numbers_[checked(axis)]; }
  const u64* begin() const { return numbers_.data(); }
  const u64* end() const { return begin() + size_; }

  friend bool operator==(const Dims&, const Dims&) = default;

 private:
  std::size_t checked(std::size_t axis) const {
    if (axis >= size_) refuse_axis(axis, size_);
    return axis;
  }
  [[noreturn]] static void refuse_axis(std::size_t axis, u32 rank);
  [[noreturn]] static void refuse_more();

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

  u64 count() const {
    u64 product = 1;
    for (const u64 extent : shape) product *= extent;
    return product;
  }
  bool is_contiguous() const;
  u32 widest_vector(u32 limit) const;

  // These work in place, since each copy counts the memory's owners atomically.
  void permute(const Dims& axes);
  void slice(const Dims& origin, const Dims& size);
  void narrow(u64 axis, u64 offset, u64 length, u64 step);
  void fix(u64 axis, u64 index);
  void broadcast(const Dims& to);
  void reshape(const Dims& to);
  void vectorize(u32 width);

  void read(void* to, u64 scalar_count) const;
  void write(const void* from, u64 scalar_count) const;
};

/// The members that `TensorBuffer` and `AnyTensorBuffer` share. Those that return a tensor copy
/// nothing: the result refers to the same memory.
template <class Self>
class TensorBufferBase {
 public:
  /// Returns the number of axes.
  u32 rank() const { return tensor_.shape.size(); }
  /// Returns the extent of each axis, in elements. In a tensor of `Vec`, an element is a whole
  /// vector.
  Dims shape() const { return tensor_.shape; }
  /// Returns the distance between neighbours on each axis, in elements.
  Dims strides() const { return tensor_.strides; }
  /// Returns the number of elements, which is the product of the extents.
  std::size_t size() const { return tensor_.count(); }
  bool empty() const { return size() == 0; }
  /// Returns the number of lanes in each element, which is 1 unless the tensor is vectorised.
  u32 width() const { return tensor_.bytes.width; }

  /// Returns whether the tensor is row-major and has no gaps.
  bool is_contiguous() const { return tensor_.is_contiguous(); }
  /// Returns the greatest width, up to `limit`, that `vectorized` accepts for this tensor.
  u32 widest_vector(u32 limit = max_vector_width) const { return tensor_.widest_vector(limit); }

  /// Reorders the axes: axis `i` of the result is axis `axes[i]` of this tensor.
  Self permute(const Dims& axes) const { return with(&TensorBytes::permute, axes); }
  /// Returns the box that starts at the coordinates `origin` and has the shape `size`.
  Self slice(const Dims& origin, const Dims& size) const {
    return with(&TensorBytes::slice, origin, size);
  }
  /// Narrows one axis to `count` elements, which start at `offset` and lie `step` apart.
  Self slice(Dim axis, Dim offset, Dim count, Dim step = 1) const {
    return with(&TensorBytes::narrow, axis.value, offset.value, count.value, step.value);
  }
  /// Fixes the coordinate on `axis` at `index`, and returns a tensor of the remaining axes.
  Self at(Dim axis, Dim index) const { return with(&TensorBytes::fix, axis.value, index.value); }
  /// Repeats the tensor along its axes of extent 1, and along new leading axes, to fill `shape`.
  Self broadcast(const Dims& shape) const { return with(&TensorBytes::broadcast, shape); }
  /// Returns the same elements, in row-major order, in another shape. Throws if that would need a
  /// copy.
  Self reshape(const Dims& shape) const { return with(&TensorBytes::reshape, shape); }

  /// This is internal to Cubist, and not part of the stable API.
  const TensorBytes& bytes() const { return tensor_; }

 private:
  friend Self;
  explicit TensorBufferBase(const TensorBytes& tensor) : tensor_(tensor) {}
  TensorBufferBase(const Bytes& memory, const Dims& shape, const Dims& strides)
      : tensor_(memory, shape, strides) {}

  template <class Change, class... Arguments>
  Self with(Change change, const Arguments&... arguments) const {
    Self result = static_cast<const Self&>(*this);
    (result.tensor_.*change)(arguments...);
    return result;
  }

  TensorBytes tensor_;
};

}  // namespace detail

/// A buffer with a shape and strides, from `Device::alloc_tensor` or `Buffer::tensor`. Its rank is
/// known at run time. A kernel takes it as a `Tensor`, a `View` or a `TensorMap`.
///
/// It inherits `rank`, `shape`, `strides`, `size`, `empty`, `width`, `is_contiguous` and
/// `widest_vector`, which describe it. It also inherits `permute`, `slice`, `at`, `broadcast` and
/// `reshape`, which return another tensor over the same memory. docs/tensors.md explains them.
template <class T>
class TensorBuffer : public detail::TensorBufferBase<TensorBuffer<T>> {
  static_assert(!StructType<T>, "a tensor holds scalars or vectors; keep structs in a Buffer");
  using Base = detail::TensorBufferBase<TensorBuffer>;

 public:
  /// Makes an empty tensor of shape `{0}`, which may be passed to a kernel on any device.
  TensorBuffer() : TensorBuffer(Buffer<T>().tensor({0})) {}
  /// This is internal to Cubist, and not part of the stable API.
  explicit TensorBuffer(const detail::TensorBytes& tensor) : Base(tensor) {}

  /// Returns the memory from the first element through the last, including any gaps.
  Buffer<T> buffer() const { return Buffer<T>(this->bytes().bytes); }

  /// Returns the same memory with vectors of `width` lanes along the last axis. That axis must have
  /// a stride of 1, and the width must divide its extent and the other strides.
  TensorBuffer<Vec<Lane<T>>> vectorized(u32 width) const {
    return TensorBuffer<Vec<Lane<T>>>(this->with(&detail::TensorBytes::vectorize, width).bytes());
  }

  /// Waits for the earlier work on the queue, and returns the elements in row-major order.
  std::vector<Lane<T>> read() const {
    std::vector<std::conditional_t<BoolType<T>, u8, Lane<T>>> values(this->size() * this->width());
    this->bytes().read(values.data(), values.size());
    if constexpr (BoolType<T>) {
      return {values.begin(), values.end()};
    } else {
      return values;
    }
  }
  /// Copies the elements to `to` in row-major order, and waits for the copy.
  void read(std::span<Lane<T>> to) const { this->bytes().read(to.data(), to.size()); }
  /// Copies values in row-major order into the tensor, and waits for the copy. Any gaps between the
  /// elements keep their contents.
  void write(std::span<const Lane<T>> from) const { this->bytes().write(from.data(), from.size()); }
  /// Copies the listed values into the tensor, in row-major order.
  void write(std::initializer_list<Lane<T>> from) const {
    this->bytes().write(from.begin(), from.size());
  }
  /// Copies a `std::vector<bool>` into a tensor of bools, in row-major order.
  void write(const std::vector<bool>& from) const
    requires BoolType<T>
  {
    this->bytes().write(detail::unpack(from).get(), from.size());
  }
};

/// A tensor whose element type is known only at run time. It inherits the same members as
/// `TensorBuffer`. To read or write it from the host, call `as` first.
class AnyTensorBuffer : public detail::TensorBufferBase<AnyTensorBuffer> {
 public:
  /// Makes an empty tensor of `f32`, with the shape `{0}`.
  AnyTensorBuffer() : AnyTensorBuffer(AnyBuffer().tensor({0})) {}
  /// Shares the memory, the shape and the strides of a typed tensor.
  template <class T>
  AnyTensorBuffer(const TensorBuffer<T>& tensor)
      : AnyTensorBuffer(detail::scalar_of<T>(), tensor.bytes()) {}
  /// Shares the memory of a buffer, as a tensor of one axis.
  explicit AnyTensorBuffer(const AnyBuffer& buffer);
  /// Gives the memory of a tensor another shape and other strides, as
  /// `other.buffer().tensor(shape, strides)` does.
  AnyTensorBuffer(const AnyTensorBuffer& other, const Dims& shape, const Dims& strides);
  /// This is internal to Cubist, and not part of the stable API.
  AnyTensorBuffer(ElementType type, const detail::TensorBytes& tensor)
      : TensorBufferBase(tensor), type_(type) {}

  /// Returns the type of the elements, or of their lanes if they are vectors.
  ElementType type() const { return type_; }
  /// Returns the memory from the first element through the last, including any gaps.
  AnyBuffer buffer() const { return {type_, bytes().bytes}; }
  /// Returns the same memory with vectors of `width` lanes along the last axis.
  AnyTensorBuffer vectorized(u32 width) const {
    return with(&detail::TensorBytes::vectorize, width);
  }
  /// Returns the same bits, in the same shape, as another type of the same size.
  AnyTensorBuffer reinterpret(ElementType type) const;

  /// Returns the device that holds the tensor. Throws for a default-constructed tensor.
  Device device() const;
  /// Whether its memory came from `Device::wrap_read_only`.
  bool is_read_only() const;
  /// Returns the address of the first element as a number, or 0 if there is none. Use it to test
  /// alignment. Unlike `Buffer::address`, it never waits, and gives no right to the memory.
  u64 position() const { return bytes().bytes.position(); }
  /// Whether the `buffer()`s of two tensors share a byte, if only in their gaps.
  bool overlaps(const AnyTensorBuffer& other) const;

  /// Returns the same memory as a typed tensor, and throws unless `T` matches `type()`. With `T` a
  /// `Vec`, the result keeps the width. Otherwise each lane becomes an element.
  template <class T>
  TensorBuffer<T> as() const {
    buffer().as<T>();  // refuses another type
    return TensorBuffer<T>(is_vec<T> ? bytes() : vectorized(1).bytes());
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
