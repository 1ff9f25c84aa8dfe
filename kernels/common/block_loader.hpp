#pragma once

#include <cubist/cubist.hpp>

namespace cubist::kernels {

/// Brings a block of a matrix into the registers of a cube, with neighbouring units on neighbouring
/// vectors. What lies outside the matrix is 0.
template <class T>
class BlockLoader {
 public:
  /// The size counts scalars.
  BlockLoader(const View<const Vec<T>, 2>& matrix, u32 rows, u32 columns)
      : matrix_(matrix), rows_(rows), vectors_(columns / matrix.width()) {
    const u32 bytes = size_of(element_type<T>()) * width();
    while (count_ * cube_dim() < rows * vectors_) {
      ++count_;
      if (size_of(element_type<T>()) < 4 && bytes >= 4) {
        words_.push_back(broadcast(U32(), bytes / 4));
      } else {
        values_.push_back(broadcast(Val<T>(), width()));
      }
    }
  }

  u32 width() const { return matrix_.width(); }

  /// The column is a multiple of the width.
  void fetch(const U32& first_row, const U32& first_column) {
    for_each_item([&](u32 item, const U32& row, const U32& vector) {
      const Val<Vec<T>> values =
          matrix_.read_checked({first_row + row, first_column / width() + vector});
      if (words_.empty()) {
        values_[item] = values;
      } else {
        words_[item] = reinterpret<Vec<u32>>(values);
      }
    });
  }

  /// Calls `visit(values, row, vector)` for what this unit has fetched.
  template <class Visit>
  void for_each(const Visit& visit) const {
    for_each_item([&](u32 item, const U32& row, const U32& vector) {
      visit(words_.empty() ? values_[item] : reinterpret<Vec<T>>(words_[item]), row, vector);
    });
  }

  void put(const Tile<T>& tile) const {
    for_each([&](const Val<Vec<T>>& values, const U32& row, const U32& vector) {
      tile.vectorized(width())[{row, vector}] = values;
    });
  }

 private:
  template <class Visit>
  void for_each_item(const Visit& visit) const {
    for (u32 item = 0; item < count_; ++item) {
      const u32 first = item * cube_dim();
      // Apart, the item's share of each is a constant, which an address takes for free.
      const bool splits = cube_dim() % vectors_ == 0 || vectors_ % cube_dim() == 0;
      const U32 number = splits ? unit_pos() : first + unit_pos();
      const U32 row = number / vectors_ + (splits ? first / vectors_ : 0);
      const U32 vector = number % vectors_ + (splits ? first % vectors_ : 0);
      if (first + cube_dim() <= rows_ * vectors_) {
        visit(item, row, vector);
      } else {
        If (row < rows_) {
          visit(item, row, vector);
        }
      }
    }
  }

  View<const Vec<T>, 2> matrix_;
  u32 rows_, vectors_, count_ = 0;
  /// It is one of these. A branch or a loop would take narrow lanes apart, and so wait for them.
  std::vector<Val<Vec<T>>> values_;
  std::vector<Val<Vec<u32>>> words_;
};

}  // namespace cubist::kernels
