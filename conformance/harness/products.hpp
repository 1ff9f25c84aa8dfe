// Matrices of small whole numbers, whose products are exact.
#pragma once

#include "harness/model.hpp"
#include "harness/tiles.hpp"

namespace cubist::conformance::products {

/// Its values are whole numbers that the type holds. Those of `u8` reach past the sign bit.
struct Matrix {
  Matrix(ElementType own_type, u32 row_count, u32 column_count, u64 seed)
      : type(own_type), rows(row_count), columns(column_count) {
    const int low = type == ElementType::u8 ? 0 : type == ElementType::i8 ? -128 : -4;
    values = small_numbers(std::size_t{rows} * columns, low, low == -4 ? 5 : low + 256, seed);
  }

  f64 operator()(u32 row, u32 column) const { return values[row * columns + column]; }

  AnyTensorBuffer upload(bool is_transposed = false) const {
    const u32 size = size_of(type);
    std::vector<u8> bytes(values.size() * size);
    for (u32 i = 0; i < values.size(); ++i) {
      const u64 bits = nearest(type, values[i]);
      const std::size_t place = is_transposed ? i % columns * rows + i / columns : i;
      std::memcpy(&bytes[place * size], &bits, size);
    }
    const AnyBuffer buffer = AnyBuffer(device().upload(bytes)).reinterpret(type);
    return is_transposed ? buffer.tensor({columns, rows}) : buffer.tensor({rows, columns});
  }

  ElementType type;
  u32 rows, columns;
  std::vector<f32> values;
};

/// An output matrix of any type.
class Result {
 public:
  Result(ElementType type, u32 rows, u32 columns)
      : type_(type),
        rows_(rows),
        columns_(columns),
        out_(std::size_t{rows} * columns * size_of(type)) {}

  AnyTensorBuffer tensor() const {
    return AnyBuffer(out_.buffer()).reinterpret(type_).tensor({rows_, columns_});
  }

  /// A zero has no sign here, since that depends on the order of a sum.
  std::vector<f64> read() const {
    const std::vector<u8> bytes = out_.read();
    std::vector<f64> values;
    for (std::size_t at = 0; at < bytes.size(); at += size_of(type_)) {
      u64 bits = 0;
      std::memcpy(&bits, &bytes[at], size_of(type_));
      values.push_back(static_cast<f64>(value_of(type_, bits)) + 0.0);
    }
    return values;
  }

  void check(const std::function<f64(u32, u32)>& expected) const {
    check_each(read(), [&](u32 i) { return expected(i / columns_, i % columns_) + 0.0; });
  }

 private:
  ElementType type_;
  u32 rows_, columns_;
  Output<u8> out_;
};

inline f64 product_at(const Matrix& a, const Matrix& b, u32 row, u32 column, u32 first = 0,
                      u32 end = ~0U) {
  const f32 *left = a.values.data(), *right = b.values.data();
  f64 sum = 0;
  for (u32 k = first; k < end && k < a.columns; ++k)
    sum += f64{left[row * a.columns + k]} * right[k * b.columns + column];
  return sum;
}

}  // namespace cubist::conformance::products
