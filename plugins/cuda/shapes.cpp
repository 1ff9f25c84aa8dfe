#include "shapes.hpp"

#include "architecture.hpp"

#include <algorithm>
#include <bit>

namespace cubist::cuda {
namespace {

using sdk::Scalar;

cubist_matrix_layout layout(std::vector<int> lanes, int in_word, int first_in_word,
                            std::vector<int> words) {
  for (int bit = 0; bit < in_word; ++bit) lanes.push_back(first_in_word + bit);
  lanes.insert(lanes.end(), words.begin(), words.end());
  return sdk::matrix_layout(lanes);
}

/// Four neighbouring lanes share a row of `a` and of `c`, or a column of `b`, a word at a time. A
/// unit's next word of `a` or `c` is 8 rows down, and then come the next four words of the depth.
cubist_matrix_shape shape(Scalar a, Scalar b, Scalar c, std::uint32_t depth) {
  const int in_word = std::countr_zero(std::max(32 / sdk::Type(a).bits(), 1U));
  const int row = std::countr_zero(depth);
  cubist_matrix_shape made = sdk::matrix_shape(a, b, c, 16, 8, depth);
  made.layouts[CUBIST_ROLE_A] =
      layout({in_word, in_word + 1, row, row + 1, row + 2}, in_word, 0, {row + 3, in_word + 2});
  made.layouts[CUBIST_ROLE_B] =
      layout({3 + in_word, 4 + in_word, 0, 1, 2}, in_word, 3, {5 + in_word});
  made.layouts[CUBIST_ROLE_C] = layout({1, 2, 3, 4, 5}, 1, 0, {6});
  return made;
}

}  // namespace

std::vector<cubist_matrix_shape> matrix_shapes(std::uint32_t architecture,
                                               std::uint32_t ptx_version) {
  std::vector<cubist_matrix_shape> shapes;
  const auto add = [&](std::uint32_t since, Scalar a, Scalar b, Scalar c, std::uint32_t depth) {
    if (architecture < since) return;
    const bool is_recent = ptx_version >= fp8_mma_version, is_byte = sdk::Type(a).bits() == 8;
    const bool is_float = sdk::Type(a).is_float();
    cubist_matrix_shape made = shape(a, b, c, depth);
    if (is_recent || !(is_byte && is_float)) shapes.push_back(made);
    if (architecture != hopper || depth * sdk::Type(a).bytes() != 32) return;
    made.rows = sdk::group_rows;
    made.is_group = 1;
    if (is_recent || is_float || a == b) shapes.push_back(made);
  };
  for (const std::uint32_t depth : {16U, 8U}) {
    add(depth == 8 ? 75 : 80, Scalar::f16, Scalar::f16, Scalar::f32, depth);
    add(depth == 8 ? 75 : 80, Scalar::f16, Scalar::f16, Scalar::f16, depth);
    add(80, Scalar::bf16, Scalar::bf16, Scalar::f32, depth);
  }
  add(80, Scalar::tf32, Scalar::tf32, Scalar::f32, 8);
  for (const Scalar a : {Scalar::e4m3, Scalar::e5m2}) {
    for (const Scalar b : {Scalar::e4m3, Scalar::e5m2}) add(89, a, b, Scalar::f32, 32);
  }
  for (const std::uint32_t depth : {32U, 16U}) {
    for (const Scalar a : {Scalar::i8, Scalar::u8}) {
      for (const Scalar b : {Scalar::i8, Scalar::u8}) add(80, a, b, Scalar::i32, depth);
    }
  }
  add(90, Scalar::f64, Scalar::f64, Scalar::f64, 8);
  return shapes;
}

bool has_wgmma(const GroupProduct& product) {
  const auto is_readable = [](const GroupProduct::Side& side, std::uint32_t breadth) {
    const cubist_tile_form tile = side.tile;
    if (tile.swizzle == 0 || 1U << tile.align_bits < 8U * tile.swizzle) return false;
    const bool keeps_to_panels =
        2 * breadth % tile.swizzle == 0 || tile.swizzle % (2 * breadth) == 0;
    return side.has_depth_in_rows || (sdk::element_of(tile).bytes() == 2 && keeps_to_panels);
  };
  const bool has_fine_steps =
      sdk::type_in(product.shape, CUBIST_ROLE_C).is_float() || product.columns <= 32;
  return product.columns <= 256 && (has_fine_steps || product.columns % 16 == 0) &&
         is_readable(product.b, product.columns) &&
         (!product.has_a_tile || is_readable(product.a, sdk::group_rows));
}

}  // namespace cubist::cuda
