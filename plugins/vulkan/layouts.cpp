#include "layouts.hpp"

#include <algorithm>
#include <cstring>

namespace cubist::vulkan {
namespace {

constexpr auto role_a = CUBIST_ROLE_A, role_b = CUBIST_ROLE_B, role_c = CUBIST_ROLE_C;
constexpr std::uint32_t check = Trials::count - 1;

// In all trials but the last, `a` has a single 1. `b` has 1 in slot 0, and a mark for each bit.
std::uint32_t trial_of(int bit) { return static_cast<std::uint32_t>(bit) + 1; }
std::uint32_t mark_of(int bit) { return static_cast<std::uint32_t>(bit) + 2; }

/// For the last trial. They are so small that every sum is exact in f16.
std::uint32_t scattered(cubist_matrix_role role, std::uint32_t slot) {
  const std::uint32_t mixed = (slot * 3 + role + 1) * 0x9E3779B1U;
  return (mixed ^ (mixed >> 15)) * 0x85EBCA6BU >> 30;
}

/// The bits of a small whole number.
std::uint32_t encode(sdk::Type type, std::uint32_t number) {
  if (!type.is_float() || number == 0) return number;
  const sdk::ScalarInfo& format = sdk::info(type.scalar);
  const std::uint32_t exponent = std::bit_width(number) - 1;
  const std::uint32_t bias = (1U << (format.exponent_bits - 1)) - 1;
  const std::uint64_t fraction = std::uint64_t{number - (1U << exponent)} << format.fraction_bits;
  return (bias + exponent) << format.fraction_bits |
         static_cast<std::uint32_t>(fraction >> exponent);
}

/// `row * columns + column`.
std::uint32_t place_of(const cubist_matrix_layout& layout, std::uint32_t slot) {
  std::uint32_t place = 0;
  for (int bit = 0; slot >> bit != 0; ++bit) place |= (slot >> bit & 1) << layout.bits[bit];
  return place;
}

}  // namespace

Trials::Trials(std::vector<cubist_matrix_shape> shapes, std::uint32_t plane_dim)
    : shapes_(std::move(shapes)), plane_dim_(plane_dim), starts_(shapes_.size()) {
  for (std::size_t shape = 0; shape < shapes_.size(); ++shape) {
    for (const cubist_matrix_role role : sdk::operand_roles) {
      starts_[shape].at(role) = record_bytes_;
      record_bytes_ += 4 * sdk::words_in(shapes_[shape], role, plane_dim);
    }
  }
  bytes_.resize(std::size_t{count} * plane_dim * record_bytes_);
  for (std::size_t shape = 0; shape < shapes_.size(); ++shape) {
    for (int bit = -1; bit < bits_of(shape, role_a); ++bit) {
      set({shape, trial_of(bit), role_a}, bit < 0 ? 0 : 1U << bit, 1);
      for (int marked = -1; marked < bits_of(shape, role_b); ++marked) {
        set({shape, trial_of(bit), role_b}, marked < 0 ? 0 : 1U << marked, mark_of(marked));
      }
    }
    for (const cubist_matrix_role role : sdk::operand_roles) {
      for (std::uint32_t slot = 0; slot < sdk::elements_in(shapes_[shape], role); ++slot) {
        set({shape, check, role}, slot, scattered(role, slot));
      }
    }
  }
}

int Trials::bits_of(std::size_t shape, cubist_matrix_role role) const {
  return std::countr_zero(sdk::elements_in(shapes_[shape], role));
}

std::size_t Trials::offset(Matrix matrix, std::uint32_t slot) const {
  const std::size_t record = matrix.trial * plane_dim_ + slot % plane_dim_;
  const std::size_t size = sdk::type_in(shapes_[matrix.shape], matrix.role).bytes();
  return record * record_bytes_ + starts_[matrix.shape].at(matrix.role) + slot / plane_dim_ * size;
}

void Trials::set(Matrix matrix, std::uint32_t slot, std::uint32_t number) {
  const sdk::Type type = sdk::type_in(shapes_[matrix.shape], matrix.role);
  const std::uint32_t bits = encode(type, number);
  std::memcpy(&bytes_[offset(matrix, slot)], &bits, type.bytes());
}

bool Trials::holds(Matrix matrix, std::uint32_t slot, std::uint32_t number) const {
  const sdk::Type type = sdk::type_in(shapes_[matrix.shape], matrix.role);
  const std::uint32_t bits = encode(type, number);
  return std::memcmp(&bytes_[offset(matrix, slot)], &bits, type.bytes()) == 0;
}

std::optional<cubist_matrix_shape> Trials::with_layouts(std::size_t shape) const {
  cubist_matrix_shape found = shapes_[shape];
  const int column_bits = std::countr_zero(found.columns),
            depth_bits = std::countr_zero(found.depth);
  const auto label = [&](cubist_matrix_role role, int bit, int place) {
    found.layouts[role].bits[bit] = static_cast<std::uint8_t>(place);
  };
  // Neighbours in memory are a word or a pair of a unit's own, and then those of the next units.
  // So a plane's accesses to a swizzled tile fall in different banks.
  const auto bit_at = [&](cubist_matrix_role role, int turn) {
    const int lanes = std::countr_zero(plane_dim_);
    const int own =
        std::min(sdk::type_in(found, role).bytes() == 1 ? 2 : 1, bits_of(shape, role) - lanes);
    return turn < own ? lanes + turn : turn < own + lanes ? turn - own : turn;
  };
  int rows = 0, columns = 0, steps = 0;
  for (int turn = 0; turn < bits_of(shape, role_c); ++turn) {
    const int bit = bit_at(role_c, turn);
    // With its 1 in slot 0, `a` copies the first row of `b`.
    for (int marked = 0; marked < bits_of(shape, role_b); ++marked) {
      if (!holds({shape, trial_of(-1), role_c}, 1U << bit, mark_of(marked))) continue;
      label(role_b, marked, columns);
      label(role_c, bit, columns++);
    }
    // With it in another row, the copy lands there.
    for (int own = 0; own < bits_of(shape, role_a); ++own) {
      if (!holds({shape, trial_of(own), role_c}, 1U << bit, mark_of(-1))) continue;
      label(role_a, own, depth_bits + rows);
      label(role_c, bit, column_bits + rows++);
    }
  }
  // With it in another column, another row of `b` is copied.
  for (int turn = 0; turn < bits_of(shape, role_a); ++turn) {
    const int bit = bit_at(role_a, turn);
    for (int marked = 0; marked < bits_of(shape, role_b); ++marked) {
      if (!holds({shape, trial_of(bit), role_c}, 0, mark_of(marked))) continue;
      label(role_b, marked, column_bits + steps);
      label(role_a, bit, steps++);
    }
  }
  const bool is_whole =
      rows == std::countr_zero(found.rows) && columns == column_bits && steps == depth_bits;
  return is_whole ? std::optional(found) : std::nullopt;
}

bool Trials::has_products(std::size_t shape, std::span<const cubist_matrix_shape> laid_out) const {
  std::vector<std::uint32_t> sums(sdk::elements_in(laid_out[0], role_c));
  for (const cubist_matrix_shape& term : laid_out) {
    const auto by_place = [&](cubist_matrix_role role) {
      std::vector<std::uint32_t> numbers(sdk::elements_in(term, role));
      for (std::uint32_t slot = 0; slot < numbers.size(); ++slot) {
        numbers[place_of(term.layouts[role], slot)] = scattered(role, slot);
      }
      return numbers;
    };
    const std::vector<std::uint32_t> a = by_place(role_a), b = by_place(role_b);
    for (std::uint32_t slot = 0; slot < sums.size(); ++slot) {
      const std::uint32_t place = place_of(term.layouts[role_c], slot);
      const std::uint32_t row = place / term.columns, column = place % term.columns;
      for (std::uint32_t k = 0; k < term.depth; ++k) {
        sums[slot] += a[row * term.depth + k] * b[k * term.columns + column];
      }
    }
  }
  for (std::uint32_t slot = 0; slot < sums.size(); ++slot) {
    if (!holds({shape, check, role_c}, slot, sums[slot] + scattered(role_c, slot))) return false;
  }
  return true;
}

std::vector<cubist_matrix_shape> Trials::with_tile_products(bool are_opaque) const {
  std::vector<cubist_matrix_shape> right;
  for (std::size_t shape = 0; shape < shapes_.size(); ++shape) {
    const auto in_tile = [&](cubist_matrix_shape own, cubist_matrix_role role) {
      own.layouts[role] = sdk::dealt_layout(sdk::elements_in(own, role), plane_dim_,
                                            4 / sdk::type_in(own, role).bytes());
      return own;
    };
    cubist_matrix_shape second = in_tile(shapes_[shape], role_b);
    if (are_opaque) second = in_tile(in_tile(second, role_a), role_c);
    if (has_products(shape, std::array{in_tile(second, role_a), second}))
      right.push_back(shapes_[shape]);
  }
  return right;
}

std::vector<cubist_matrix_shape> Trials::explain() const {
  std::vector<cubist_matrix_shape> explained;
  for (std::size_t shape = 0; shape < shapes_.size(); ++shape) {
    const auto laid_out = with_layouts(shape);
    if (laid_out && has_products(shape, {&*laid_out, 1})) explained.push_back(*laid_out);
  }
  return explained;
}

}  // namespace cubist::vulkan
