// What a matrix unit's shape says of each of its three matrices.
#pragma once

#include <cubist/abi/plugin.h>
#include <cubist/sdk/ops.hpp>

#include <algorithm>
#include <array>
#include <bit>
#include <vector>

namespace cubist::sdk {

/// In the order of the operands of `matrix_mma`.
inline constexpr std::array operand_roles{CUBIST_ROLE_C, CUBIST_ROLE_A, CUBIST_ROLE_B};

constexpr Type type_in(const cubist_matrix_shape& shape, cubist_matrix_role role) {
  return static_cast<Scalar>(shape.scalars[role]);
}

constexpr std::uint32_t rows_in(const cubist_matrix_shape& shape, cubist_matrix_role role) {
  return role == CUBIST_ROLE_B ? shape.depth : shape.rows;
}

constexpr std::uint32_t columns_in(const cubist_matrix_shape& shape, cubist_matrix_role role) {
  return role == CUBIST_ROLE_A ? shape.depth : shape.columns;
}

constexpr std::uint32_t elements_in(const cubist_matrix_shape& shape, cubist_matrix_role role) {
  return rows_in(shape, role) * columns_in(shape, role);
}

/// The 32-bit words that each unit of a plane holds.
constexpr std::uint32_t words_in(const cubist_matrix_shape& shape, cubist_matrix_role role,
                                 std::uint32_t plane_dim) {
  return elements_in(shape, role) * type_in(shape, role).bytes() / 4 / plane_dim;
}

/// With no layouts yet.
constexpr cubist_matrix_shape matrix_shape(Scalar a, Scalar b, Scalar c, std::uint32_t rows,
                                           std::uint32_t columns, std::uint32_t depth) {
  const auto number = [](auto value) { return static_cast<std::uint16_t>(value); };
  return {.scalars = {number(a), number(b), number(c)},
          .rows = number(rows),
          .columns = number(columns),
          .depth = number(depth),
          .is_group = 0,
          .layouts = {}};
}

/// From the bits of `row * columns + column` that a lane sets, and then those that an element does.
inline cubist_matrix_layout matrix_layout(const std::vector<int>& bits) {
  cubist_matrix_layout layout{};
  std::ranges::transform(bits, layout.bits, [](int bit) { return static_cast<std::uint8_t>(bit); });
  return layout;
}

/// Each lane holds `run` neighbours, the next lane holds those that follow, and so on round.
inline cubist_matrix_layout dealt_layout(std::uint32_t elements, std::uint32_t plane_dim,
                                         std::uint32_t run = 1) {
  std::vector<int> bits;
  const auto add = [&](std::uint32_t from, std::uint32_t to) {
    for (; from < to; from *= 2) bits.push_back(std::countr_zero(from));
  };
  add(run, run * plane_dim);
  add(1, run);
  add(run * plane_dim, elements);
  return matrix_layout(bits);
}

}  // namespace cubist::sdk
