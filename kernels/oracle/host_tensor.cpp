#include "host_tensor.hpp"

#include "common/numbers.hpp"

#include <cstring>

namespace cubist::oracle {
namespace {

/// Calls `visit` with a value of that type.
template <class Visit>
auto with_type(ElementType type, const Visit& visit) {
  switch (type) {
    case ElementType::bool_:  // NOLINT(bugprone-branch-clone): the types differ
    case ElementType::u8: return visit(u8());
    case ElementType::i8: return visit(i8());
    case ElementType::i16: return visit(i16());
    case ElementType::u16: return visit(u16());
    case ElementType::i32: return visit(i32());
    case ElementType::u32: return visit(u32());
    case ElementType::i64: return visit(i64());
    case ElementType::u64: return visit(u64());
    case ElementType::f32: return visit(f32());
    case ElementType::f64: return visit(f64());
    case ElementType::f16: return visit(f16());
    case ElementType::bf16: return visit(bf16());
    case ElementType::e4m3: return visit(e4m3());
    case ElementType::e5m2: return visit(e5m2());
    default: throw std::invalid_argument("the oracle lacks this type");
  }
}

}  // namespace

HostTensor::HostTensor(const AnyTensorBuffer& tensor)
    : type_(tensor.type()),
      shape_(tensor.shape()),
      bytes_(std::make_shared<std::vector<u8>>(tensor.size() * size_of(type_))) {
  const ElementType bits = kernels::bits_type(type_);
  with_type(bits, [&]<class T>(T) {
    const std::vector<T> values = tensor.reinterpret(bits).as<T>().read();
    std::ranges::copy(std::as_bytes(std::span(values)),
                      std::as_writable_bytes(std::span(*bytes_)).begin());
  });
}

f64 HostTensor::operator[](u64 position) const {
  return with_type(type_, [&](auto value) {
    std::memcpy(&value, &bytes_->at(position * sizeof value), sizeof value);
    return static_cast<f64>(value);
  });
}

f64 HostTensor::at(const Dims& coordinates) const {
  const u64* coordinate = coordinates.end() - shape_.size();
  u64 position = 0;
  for (const u64 extent : shape_) {
    position = position * extent + (extent == 1 ? 0 : *coordinate);
    ++coordinate;
  }
  return (*this)[position];
}

std::vector<f64> HostTensor::line(u32 axis, Dims coordinates) const {
  std::vector<f64> values;
  u64& along = coordinates[coordinates.size() - shape_.size() + axis];
  for (along = 0; along < shape_[axis]; ++along) values.push_back(at(coordinates));
  return values;
}

void write(const AnyTensorBuffer& tensor, const std::function<f64()>& next) {
  with_type(tensor.type(), [&]<class T>(T) {
    std::vector<T> values(tensor.size());
    for (T& value : values) value = static_cast<T>(next());
    const bool has_bools = tensor.type() == ElementType::bool_;
    (has_bools ? tensor.reinterpret(ElementType::u8) : tensor).as<T>().write(values);
  });
}

Dims coordinates_of(u64 position, const Dims& shape) {
  Dims coordinates = shape;
  for (u32 axis = shape.size(); axis-- > 0; position /= shape[axis]) {
    coordinates[axis] = position % shape[axis];
  }
  return coordinates;
}

}  // namespace cubist::oracle
