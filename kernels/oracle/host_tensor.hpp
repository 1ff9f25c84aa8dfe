#pragma once

#include <cubist/host.hpp>

namespace cubist::oracle {

/// A copy of a tensor on the host, whose elements are seen as f64.
class HostTensor {
 public:
  HostTensor(const AnyTensorBuffer& tensor);

  ElementType type() const { return type_; }
  const Dims& shape() const { return shape_; }
  u64 size() const { return bytes_->size() / size_of(type_); }

  /// In row-major order.
  f64 operator[](u64 position) const;
  /// It is broadcast, so there may be more coordinates than axes.
  f64 at(const Dims& coordinates) const;
  /// Through these coordinates.
  std::vector<f64> line(u32 axis, Dims coordinates) const;

 private:
  ElementType type_;
  Dims shape_;
  std::shared_ptr<std::vector<u8>> bytes_;
};

/// In row-major order, each rounded to the tensor's type.
void write(const AnyTensorBuffer& tensor, const std::function<f64()>& next);

/// Of a position in row-major order.
Dims coordinates_of(u64 position, const Dims& shape);

}  // namespace cubist::oracle
