// What mixes a block's elements: products, transposition, reductions and scans.
#pragma once

#include <cubist/blocks/block.hpp>

namespace cubist::blocks {
namespace detail {

template <class A, class B>
auto sum_type() {
  static_assert(FloatType<A> == FloatType<B> && NumberType<A> && NumberType<B>,
                "a product is of floats or of integers; cast one side");
  constexpr bool is_wide = sizeof(A) == 8 || sizeof(B) == 8;
  if constexpr (FloatType<A>) {
    return std::conditional_t<is_wide, f64, f32>();
  } else {
    return std::conditional_t<is_wide, i64, i32>();
  }
}

template <class A, class B>
using SumOf = decltype(sum_type<A, B>());

/// A placeholder may stand for a wider type than its name shows, and then the sums are cast.
template <class T>
blocks::Block<T> block_of(Handle block, Where where) {
  const auto code = [&](std::span<const Handle> x, Handle /*row*/, Handle /*column*/) {
    return cast(x[0], scalar_of<T>(where), where);
  };
  return blocks::Block<T>(combine_blocks({block}, code, where));
}

}  // namespace detail

/// Returns the matrix product, on the device's matrix unit where that takes the types. Floats are
/// added in `f32` and integers in `i32`, or in 64 bits if a factor has those. `sum += dot(a, b)`
/// adds straight into `sum`. To get another type, name it, as in `dot<Sum>(a, b)`.
template <class Sum = void, class A, class B>
auto dot(const Block<A>& a, const Block<B>& b, Where where = Where::current()) {
  const detail::Handle product = detail::multiply_blocks(a.handle(), b.handle(), where);
  if constexpr (std::is_void_v<Sum>) {
    return detail::block_of<detail::SumOf<A, B>>(product, where);
  } else {
    return detail::block_of<Sum>(product, where);
  }
}

/// Returns a block-scaled product, as the MX formats and DeepSeek's fp8 need. For an m x k `a` and
/// a k x n `b`, the scales are m x s and s x n, and each covers k / s steps of the depth. One row
/// or column of scales is broadcast.
template <class A, class AScale, class B, class BScale>
auto dot_scaled(const Block<A>& a, const Block<AScale>& a_scales, const Block<B>& b,
                const Block<BScale>& b_scales, Where where = Where::current()) {
  using Sum = std::conditional_t<std::is_same_v<detail::SumOf<A, B>, f64>, f64, f32>;
  return detail::block_of<Sum>(detail::multiply_scaled_blocks(a.handle(), a_scales.handle(),
                                                              b.handle(), b_scales.handle(), where),
                               where);
}

/// Exchanges rows and columns. It costs nothing for a factor of `dot`.
template <class T>
Block<T> transpose(const Block<T>& x, Where where = Where::current()) {
  return Block<T>(detail::transposed_block(x.handle(), where));
}

#define CUBIST_BLOCK_FOLD(name, function, code, axis)                                 \
  template <NumberType T>                                                             \
  Block<T> name(const Block<T>& x, Where where = Where::current()) {                  \
    return Block<T>(detail::function(detail::Opcode::code, x.handle(), axis, where)); \
  }

// These combine each row into one element, and so return one column. Small types are added in 32
// bits. The order is up to the device.
CUBIST_BLOCK_FOLD(row_sum, reduce_block, add, 1)
CUBIST_BLOCK_FOLD(row_min, reduce_block, min, 1)
CUBIST_BLOCK_FOLD(row_max, reduce_block, max, 1)
// These combine each column, and so return one row.
CUBIST_BLOCK_FOLD(column_sum, reduce_block, add, 0)
CUBIST_BLOCK_FOLD(column_min, reduce_block, min, 0)
CUBIST_BLOCK_FOLD(column_max, reduce_block, max, 0)
// These are inclusive scans along each row, or down each column.
CUBIST_BLOCK_FOLD(row_scan_sum, scan_block, add, 1)
CUBIST_BLOCK_FOLD(row_scan_product, scan_block, mul, 1)
CUBIST_BLOCK_FOLD(row_scan_min, scan_block, min, 1)
CUBIST_BLOCK_FOLD(row_scan_max, scan_block, max, 1)
CUBIST_BLOCK_FOLD(column_scan_sum, scan_block, add, 0)
CUBIST_BLOCK_FOLD(column_scan_product, scan_block, mul, 0)
CUBIST_BLOCK_FOLD(column_scan_min, scan_block, min, 0)
CUBIST_BLOCK_FOLD(column_scan_max, scan_block, max, 0)

#undef CUBIST_BLOCK_FOLD

}  // namespace cubist::blocks
