// Vulkan does not say which unit holds which element of a cooperative matrix, so a few products
// show it. They cannot tell one row, column or step of the depth from another, and need not: any
// numbering gives the same product, if all three matrices keep to it.
#pragma once

#include <cubist/sdk/shapes.hpp>

#include <optional>
#include <span>

namespace cubist::vulkan {

/// The operands of those products: for each trial and each lane a record, in which each shape has
/// the operands of its `matrix_mma`. A slot is a lane, and above its bits one of its elements.
class Trials {
 public:
  static constexpr std::uint32_t slot_bits = 12, most_elements = 1U << slot_bits;
  /// One for slot 0 of `a`, one for each bit of its slots, and one to check the outcome.
  static constexpr std::uint32_t count = slot_bits + 2;

  Trials(std::vector<cubist_matrix_shape> shapes, std::uint32_t plane_dim);

  std::uint32_t record_bytes() const { return record_bytes_; }
  std::span<std::byte> bytes() { return bytes_; }

  /// Once the sums have replaced `c`: the shapes that some layouts explain, with those.
  std::vector<cubist_matrix_shape> explain() const;
  /// The shapes whose sums are those of `b` as a tile, times `a` as a tile and then as it is held.
  /// That shows that their numbering is the driver's own. Opaque ones have had all three as tiles.
  std::vector<cubist_matrix_shape> with_tile_products(bool are_opaque) const;

 private:
  struct Matrix {
    std::size_t shape;
    std::uint32_t trial;
    cubist_matrix_role role;
  };

  std::size_t offset(Matrix matrix, std::uint32_t slot) const;
  void set(Matrix matrix, std::uint32_t slot, std::uint32_t number);
  bool holds(Matrix matrix, std::uint32_t slot, std::uint32_t number) const;
  int bits_of(std::size_t shape, cubist_matrix_role role) const;

  std::optional<cubist_matrix_shape> with_layouts(std::size_t shape) const;
  /// Whether the last trial has added one product for each of these.
  bool has_products(std::size_t shape, std::span<const cubist_matrix_shape> laid_out) const;

  std::vector<cubist_matrix_shape> shapes_;
  std::uint32_t plane_dim_;
  /// In a record, by shape and role.
  std::vector<std::array<std::uint32_t, 3>> starts_;
  std::uint32_t record_bytes_ = 0;
  std::vector<std::byte> bytes_;
};

}  // namespace cubist::vulkan
