// A product of many rows with quantised weights, which it expands into a temporary. A weight has
// the range and the precision of an f32, so no 16-bit float holds it. Where a matrix unit is worth
// it, each factor is therefore split into a sum of bf16 pieces, and the products of those pieces
// follow each other along the depth of one matmul.
#include "common/numbers.hpp"
#include "matmul/product.hpp"

namespace cubist::kernels::product {
namespace {

using Floats = Val<Vec<f32>>;
/// For each term of the product, the piece of one factor that it takes. Piece 0 is the greatest.
using Pieces = std::vector<u32>;

/// A bf16 has so many significant bits, and three hold any f32.
constexpr u32 piece_bits = 8, most_pieces = 3;
/// A term's depth is padded to whole vectors of 16 bytes.
constexpr u32 most_lanes = 8;
/// The weights are expanded a slab at a time, of about so many bytes, and of whole blocks.
constexpr u64 most_slab_bytes = 512 << 20, slab_columns = 256;

/// `out` is {lines, terms, depth}.
void write_pieces(const Floats& values, const View<Vec<bf16>, 3>& out, const Pieces& wanted) {
  const f32 largest = std::numeric_limits<bf16>::max();
  const auto is_finite = abs(values) < highest_value<f32>();
  Floats rest = select(is_finite, values, 0);
  std::vector<Floats> pieces;
  while (pieces.size() < most_pieces) {
    rest -= pieces.emplace_back(lang::cast<bf16>(clamp(rest, -largest, largest)));
  }
  for (u32 term = 0; term < wanted.size(); ++term) {
    // Only the last term has an infinity, or it would meet small pieces of either sign.
    const Floats own =
        term + 1 < wanted.size() ? pieces[wanted[term]] : select(is_finite, pieces[0], values);
    out.write_checked({cube_pos_y(), term, absolute_pos_x()}, lang::cast<bf16>(own));
  }
}

void split_rows(View<const Vec<A>, 2> a, View<Vec<bf16>, 3> out, Pieces wanted) {
  write_pieces(Floats(a.read_checked({cube_pos_y(), absolute_pos_x()})), out, wanted);
}

void split_weights(QuantizedLines b, View<Vec<bf16>, 3> out, Pieces wanted) {
  write_pieces(b.view<f32>().read_checked({0, cube_pos_y(), absolute_pos_x()}), out, wanted);
}

/// Gives {lines, terms * padded depth}. `source` has vectors of that width.
template <auto Kernel, class Source>
AnyTensorBuffer split(const Machine& machine, const Source& source, u32 width, u64 lines, u64 depth,
                      const Pieces& wanted) {
  const u64 padded = round_up(depth, most_lanes);
  const AnyTensorBuffer out =
      machine.device.alloc_tensor(ElementType::bf16, {lines, wanted.size(), padded});
  const u32 cube = power_within(padded / width, machine.limits.plane_dim, machine.usual_cube());
  const Grid grid{.cube_count = {ceil_div(padded / width, cube), lines}, .cube_dim = {cube}};
  launch_own<Kernel>(machine.device, grid, source, out.vectorized(width), wanted);
  return out.reshape({lines, wanted.size() * padded});
}

struct Terms {
  Pieces of_a, of_b;
};

/// Those that a result of this type shows. The smallest come first, so that the sum keeps them.
Terms terms_for(ElementType a, const Quantized& weights, ElementType out) {
  const u64 a_pieces = ceil_div(sdk::info(a).fraction_bits + 1, piece_bits);
  const u64 b_pieces = ceil_div(significant_bits(weights), piece_bits);
  Terms terms;
  for (u32 order = size_of(out) <= 2 ? 2 : most_pieces; order-- > 0;) {
    for (u32 i = 0; i <= order; ++i) {
      if (i >= a_pieces || order - i >= b_pieces) continue;
      terms.of_a.push_back(i);
      terms.of_b.push_back(order - i);
    }
  }
  return terms;
}

/// In the shape of `a`, but for its depth.
AnyTensorBuffer pieces_of(const Machine& machine, const AnyTensorBuffer& a, const Pieces& wanted) {
  Dims shape = a.shape();
  u64& depth = shape[shape.size() - 1];
  const u64 rows = a.size() / depth;
  const AnyTensorBuffer matrix = contiguous(a).reshape({rows, depth});
  const u32 width = common_width({matrix}, most_lanes);
  const AnyTensorBuffer pieces =
      split<split_rows>(machine, matrix.vectorized(width), width, rows, depth, wanted);
  depth = pieces.shape()[1];
  return pieces.reshape(shape);
}

AnyTensorBuffer pieces_of(const Machine& machine, const Quantized& b, const Pieces& wanted) {
  const QuantizedArgument source = quantized_argument(
      with_new_axis(b.values, 0), with_new_axis(scales_by_line(b), 0), coding_of(b), most_lanes);
  return split<split_weights>(machine, source, source.words.width() * values_per_byte(b.type),
                              b.shape[0], b.shape[1], wanted);
}

AnyTensorBuffer expanded(const Machine& machine, const Quantized& b, ElementType type) {
  const AnyTensorBuffer plain = machine.device.alloc_pitched(type, b.shape);
  dequantize(b, plain);
  return plain;
}

}  // namespace

void multiply_expanded(const AnyTensorBuffer& a, const Quantized& weights, const Epilogue& epilogue,
                       const AnyTensorBuffer& out, ElementType sum) {
  const Machine machine(out);
  const Epilogue whole = with_tensors(
      epilogue, [&](const AnyTensorBuffer& tensor) { return fitted(tensor, out).tensor(); });
  const u64 columns = weights.shape[0], depth = weights.shape[1];
  const Terms terms = terms_for(a.type(), weights, out.type());
  const u64 split_depth = terms.of_a.size() * round_up(depth, most_lanes);
  const bool splits = size_of(a.type()) <= 2 && depth > 0 && split_depth <= INT32_MAX &&
                      machine.shape_for(ElementType::bf16, ElementType::bf16, sum, false);
  const AnyTensorBuffer left = splits ? pieces_of(machine, a, terms.of_a) : apart_from(out, a);
  const AnyTensorBuffer values = apart_from(out, weights.values),
                        scales = apart_from(out, weights.scales);

  const u64 line_bytes = splits ? split_depth * sizeof(bf16) : depth * size_of(sum);
  const u64 slabs = std::max<u64>(ceil_div(columns * line_bytes, most_slab_bytes), 1);
  const u64 step = round_up(ceil_div(columns, slabs), slab_columns);
  for (u64 first = 0; first < columns; first += step) {
    const u64 count = std::min(step, columns - first);
    const Quantized slab{weights.type,
                         {count, depth},
                         weights.block,
                         values.slice(0, first, count),
                         weights.block != 0 ? scales.slice(0, first, count) : scales};
    const auto in_slab = [&](const AnyTensorBuffer& tensor) {
      return tensor.slice(out.rank() - 1, first, count);
    };
    const AnyTensorBuffer right =
        splits ? pieces_of(machine, slab, terms.of_b) : expanded(machine, slab, sum);
    matmul(left, transposed(right), with_tensors(whole, in_slab), in_slab(out));
  }
}

}  // namespace cubist::kernels::product
