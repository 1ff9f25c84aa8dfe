#pragma once

#include <cubist/runtime/event.hpp>

#include <cstddef>
#include <initializer_list>
#include <memory>
#include <span>
#include <vector>

namespace cubist {

namespace runtime {
class Allocation;
}

class Device;
class Dims;
template <class T>
class TensorBuffer;
class AnyTensorBuffer;

namespace detail {

/// Part of an allocation, without its element type.
struct Bytes {
  std::shared_ptr<runtime::Allocation> allocation;
  u64 offset = 0;
  u64 count = 0;  ///< of elements
  u32 lane_size = 1;
  u32 width = 1;

  u64 scalars() const { return count * width; }
  u64 size() const { return scalars() * lane_size; }

  Bytes slice(u64 first, u64 length) const;
  Bytes vectorized(u32 new_width) const;
  Bytes reinterpreted(u32 new_lane_size) const;
  void read(void* to, u64 scalar_count) const;
  void write(const void* from, u64 scalar_count) const;
  Event read_async(void* to, u64 scalar_count) const;
  Event write_async(const void* from, u64 scalar_count) const;
  void map(Action<void*> use) const;
  void* address() const;
  /// The address as a number, to compare with others. It gives no right to the memory.
  u64 position() const;
  Device device() const;
  void copy_from(const Bytes& source) const;
  void fill(const void* lane) const;
  void clear() const;
};

/// The elements of a std::vector<bool>, as the bools that it does not hold.
std::unique_ptr<bool[]> unpack(const std::vector<bool>& values);

}  // namespace detail

/// Elements in a device's memory. Copies and slices share it, and it lives until the last of them
/// is gone and the work that uses it has finished. Transfers take their turn among the launches.
template <class T>
class Buffer {
 public:
  /// Empty, and usable on any device.
  Buffer() : bytes_{nullptr, 0, 0, sizeof(Lane<T>), 1} {}
  explicit Buffer(detail::Bytes bytes) : bytes_(std::move(bytes)) {}

  Buffer(const Buffer&) = default;
  Buffer& operator=(const Buffer&) = default;
  Buffer(Buffer&& other) noexcept : Buffer() { std::swap(bytes_, other.bytes_); }
  Buffer& operator=(Buffer&& other) noexcept {
    bytes_ = Buffer(std::move(other)).bytes_;
    return *this;
  }

  /// In elements, which are whole vectors for a Buffer<Vec<T>>.
  std::size_t size() const { return bytes_.count; }
  bool empty() const { return size() == 0; }
  u32 width() const { return bytes_.width; }

  Buffer slice(std::size_t offset, std::size_t count) const {
    return Buffer(bytes_.slice(offset, count));
  }

  /// The same memory as vectors of `width` lanes, which must divide its length.
  Buffer<Vec<Lane<T>>> vectorized(u32 width) const
    requires(!StructType<T>)
  {
    return Buffer<Vec<Lane<T>>>(bytes_.vectorized(width));
  }

  /// The same bytes as scalars of another type, of which they must fill a whole number.
  template <class U>
  Buffer<U> reinterpret() const {
    static_assert(!is_vec<U>, "reinterpret as scalars, and call vectorized on the buffer");
    static_cast<void>(detail::scalar_of<U>());
    return Buffer<U>(bytes_.reinterpreted(sizeof(U)));
  }

  /// The same memory as a row-major tensor, which must have as many elements.
  TensorBuffer<T> tensor(const Dims& shape) const;
  /// With strides, which count elements. The tensor must end inside the buffer.
  TensorBuffer<T> tensor(const Dims& shape, const Dims& strides) const;

  /// Waits for the work before it.
  std::vector<Lane<T>> read() const {
    if constexpr (BoolType<T>) {
      std::vector<u8> stored(bytes_.scalars());
      bytes_.read(stored.data(), stored.size());
      return {stored.begin(), stored.end()};
    } else {
      std::vector<Lane<T>> values(bytes_.scalars());
      read(values);
      return values;
    }
  }

  // The other side must have the buffer's length. Host memory is free again on return.
  void read(std::span<Lane<T>> to) const { bytes_.read(to.data(), to.size()); }
  void write(std::span<const Lane<T>> from) const { bytes_.write(from.data(), from.size()); }
  void write(std::initializer_list<Lane<T>> from) const { bytes_.write(from.begin(), from.size()); }
  void write(const std::vector<bool>& from) const
    requires BoolType<T>
  {
    bytes_.write(detail::unpack(from).get(), from.size());
  }

  // These may return at once. The host memory is in use until the event has been waited for, or
  // destroyed.
  [[nodiscard]] Event read_async(std::span<Lane<T>> to) const {
    return bytes_.read_async(to.data(), to.size());
  }
  [[nodiscard]] Event write_async(std::span<const Lane<T>> from) const {
    return bytes_.write_async(from.data(), from.size());
  }
  void write_async(const std::vector<Lane<T>>&& gone_too_soon) const = delete;

  /// Waits for the work before it, and calls `use` with the elements, to read and to write. They
  /// are copied there and back only where the host cannot reach them.
  void map(detail::Action<std::span<Lane<T>>> use) const {
    bytes_.map([&](void* first) { use({static_cast<Lane<T>*>(first), bytes_.scalars()}); });
  }

  /// The source may overlap this buffer, or be on another device.
  void copy_from(const Buffer& source) const { bytes_.copy_from(source.bytes_); }

  void fill(Lane<T> value) const { bytes_.fill(&value); }

  /// Of the first element, on the device. It is null if there is none. Outside `run_native`, the
  /// first call waits for any work on the buffer that had this memory before.
  Lane<T>* address() const { return static_cast<Lane<T>*>(bytes_.address()); }
  /// A default Buffer has none, and throws.
  Device device() const;

  const detail::Bytes& bytes() const { return bytes_; }

 private:
  detail::Bytes bytes_;
};

/// A buffer of scalars or vectors whose element type is known at run time.
class AnyBuffer {
 public:
  /// Empty, and of f32.
  AnyBuffer() : AnyBuffer(Buffer<f32>()) {}
  template <class T>
  AnyBuffer(const Buffer<T>& buffer) : AnyBuffer(detail::scalar_of<T>(), buffer.bytes()) {}
  AnyBuffer(ElementType type, detail::Bytes bytes) : type_(type), bytes_(std::move(bytes)) {}

  // There is no move, so there is no AnyBuffer with a length but no memory.
  AnyBuffer(const AnyBuffer&) = default;
  AnyBuffer& operator=(const AnyBuffer&) = default;

  ElementType type() const { return type_; }
  std::size_t size() const { return bytes_.count; }
  bool empty() const { return size() == 0; }
  u32 width() const { return bytes_.width; }

  AnyBuffer slice(std::size_t offset, std::size_t count) const {
    return {type_, bytes_.slice(offset, count)};
  }
  AnyBuffer vectorized(u32 width) const { return {type_, bytes_.vectorized(width)}; }
  AnyBuffer reinterpret(ElementType type) const;
  AnyTensorBuffer tensor(const Dims& shape) const;
  AnyTensorBuffer tensor(const Dims& shape, const Dims& strides) const;

  // Its bytes, as they lie in memory. The other side must have as many.
  void read(std::span<std::byte> to) const { bytes_.reinterpreted(1).read(to.data(), to.size()); }
  void write(std::span<const std::byte> from) const {
    bytes_.reinterpreted(1).write(from.data(), from.size());
  }

  /// The source must have the same type.
  void copy_from(const AnyBuffer& source) const {
    source.require(type_);
    bytes_.copy_from(source.bytes_);
  }

  void* address() const { return bytes_.address(); }
  Device device() const;

  /// The same memory. T must be its type; without Vec, the buffer is of its lanes.
  template <class T>
  Buffer<T> as() const {
    require(detail::scalar_of<T>());
    return Buffer<T>(is_vec<T> ? bytes_ : bytes_.vectorized(1));
  }

  const detail::Bytes& bytes() const { return bytes_; }

 private:
  void require(ElementType type) const;

  ElementType type_;
  detail::Bytes bytes_;
};

}  // namespace cubist
