#pragma once

#include <cubist/sdk/types.hpp>

namespace cubist::ir {

/// The most rows or columns of a block, and its most elements.
inline constexpr std::uint32_t max_block_side = 1 << 15, max_block_elements = 1 << 20;

/// One of the ABI's types, or a block: a matrix of scalars that a whole cube holds.
struct Type : sdk::Type {
  /// Both are 0 unless it is a block.
  std::uint16_t rows = 0, columns = 0;

  using sdk::Type::Type;
  constexpr Type() = default;
  constexpr Type(sdk::Type plain) : sdk::Type(plain) {}

  static constexpr Type block(sdk::Scalar scalar, std::uint64_t rows, std::uint64_t columns) {
    Type type(scalar);
    type.rows = static_cast<std::uint16_t>(rows);
    type.columns = static_cast<std::uint16_t>(columns);
    return type;
  }

  // NOLINTBEGIN(bugprone-derived-method-shadowing-base-method): these know of blocks too.
  constexpr bool operator==(const Type&) const = default;
  constexpr bool operator==(const sdk::Type& plain) const { return *this == Type(plain); }
  constexpr bool operator==(sdk::Scalar other) const { return *this == Type(other); }

  constexpr Type element() const { return scalar; }
  constexpr Type with(sdk::Scalar other) const { return {other, lanes}; }

  constexpr bool is_block() const { return rows != 0; }
  constexpr bool is_base() const { return !is_block() && sdk::Type::is_base(); }
  // NOLINTEND(bugprone-derived-method-shadowing-base-method)
  constexpr std::uint32_t element_count() const { return std::uint32_t{rows} * columns; }
};

constexpr bool is_block_size(std::uint64_t rows, std::uint64_t columns) {
  return rows - 1 < max_block_side && columns - 1 < max_block_side &&
         rows * columns <= max_block_elements;
}

}  // namespace cubist::ir
