#include "quantization/quantization.hpp"

#include "common/formats.hpp"
#include "common/numbers.hpp"
#include "reduce/reduce.hpp"

#include <cubist/kernels/elementwise.hpp>

#include <cmath>

namespace cubist::kernels {
namespace {

/// What is quantised, and what that is computed in.
struct Plain : AnyFloat<> {};
struct Real : AnyFloat<> {};
using Scale = QuantizedLines::Scale;

struct Format {
  ElementType stored;
  u32 bits;
  f32 greatest;
  /// The most that a value adds to those of its scale.
  u32 significant_bits;
};

Format format_of(QuantizedType type) {
  switch (type) {
    case QuantizedType::i8: return {ElementType::i8, 8, 127, 7};
    case QuantizedType::i4: return {ElementType::u8, 4, 7, 3};
    case QuantizedType::i2: return {ElementType::u8, 2, 1, 0};
    case QuantizedType::e4m3: return {ElementType::e4m3, 8, 448, 4};
    case QuantizedType::e5m2: return {ElementType::e5m2, 8, 57344, 3};
    case QuantizedType::e2m1: return {ElementType::u8, 4, 6, 2};
  }
  Checks("Quantized").refuse("{} is no QuantizedType", static_cast<int>(type));
}

Dims with_last(Dims shape, u64 extent) {
  shape[shape.size() - 1] = extent;
  return shape;
}

u64 last_of(const Dims& shape) { return shape[shape.size() - 1]; }

/// Of the values and of the scales.
std::pair<Dims, Dims> shapes_of(const Checks& check, QuantizedType type, const Dims& shape,
                                u32 block) {
  if (shape.empty()) check.refuse("the shape {{}} has no axis for the blocks; use {{1}}");
  return {with_last(shape, ceil_div(last_of(shape), values_per_byte(type))),
          block == 0 ? Dims{1} : with_last(shape, ceil_div(last_of(shape), block))};
}

/// The largest scale of that type with which the greatest value is still a finite `plain`.
f64 largest_scale(ElementType scale, f64 greatest, ElementType plain) {
  f64 limit = largest_finite(plain) / greatest;
  if (std::fma(limit, greatest, -largest_finite(plain)) > 0) limit = std::nextafter(limit, 0);
  const f64 step =
      std::ldexp(1.0, std::ilogb(limit) - static_cast<int>(sdk::info(scale).fraction_bits));
  return std::min(std::floor(limit / step) * step, largest_finite(scale));
}

void choose_scales(Tensor<const Real> sizes, Tensor<Scale> scales, QuantizedType type,
                   ElementType plain) {
  const sdk::ScalarInfo& format = sdk::info(element_type<Scale>());
  const f64 greatest = format_of(type).greatest;
  const f64 least_normal = std::ldexp(4.0, -(1 << format.exponent_bits) / 2);
  const Val<Real> size = sizes.linear()[absolute_pos64()];
  const Val<Scale> nearest(
      lang::min(size / greatest, largest_scale(format.scalar, greatest, plain)));
  Val<Real> scale(nearest);
  // A subnormal scale has few bits, so it is rounded up, or it would clip its block.
  If (scale < least_normal && scale * greatest < size) {
    scale += std::ldexp(least_normal, -static_cast<int>(format.fraction_bits));
  }
  scales.linear()[absolute_pos64()] = Val<Scale>(select(size < highest_value<Real>(), scale, NAN));
}

/// In the low bits.
U32 code_of(const Val<Real>& value, QuantizedType type) {
  if (type == QuantizedType::e4m3) return U32(reinterpret<u8>(Val<e4m3>(value)));
  if (type == QuantizedType::e5m2) return U32(reinterpret<u8>(Val<e5m2>(value)));
  if (type == QuantizedType::e2m1) return U32(reinterpret<u8>(lang::cast<e2m1x2>(vec(value, 0))));
  const Format format = format_of(type);
  return U32(I32(round(clamp(value, -format.greatest, format.greatest)))) % (1U << format.bits);
}

/// The line and the place in it of this unit's vector.
Coords<3> own_vector(const Divisor<u32>& vectors) {
  return {cube_pos_y(), absolute_pos_x() / vectors, absolute_pos_x() % vectors};
}

void encode(View<const Plain, 3> in, View<const Scale, 3> scales, View<Vec<u8>, 3> bytes,
            Divisor<u32> vectors, Coding coding) {
  const auto [batch, line, vector] = own_vector(vectors);
  bind_type<Real>(sum_type({element_type<Plain>(), element_type<Scale>()}));
  const u32 bits = format_of(coding.type).bits, per_byte = values_per_byte(coding.type);
  std::vector<U8> made;
  for (u32 byte = 0; byte < bytes.width(); ++byte) {
    U32 codes;
    for (u32 i = 0; i < per_byte; ++i) {
      const U32 place = (vector * bytes.width() + byte) * per_byte + i;
      const Val<Real> value(in.read_checked({batch, line, place}));
      const Val<Real> scale(scales.read_checked({batch, line, place / coding.block}));
      codes |= code_of(select(scale > 0, value / scale, 0), coding.type) << i * bits;
    }
    made.emplace_back(codes);
  }
  bytes.write_checked({batch, line, vector}, vec(made));
}

/// Only what is infinite in the quantised tensor itself stays beyond the range of a `Plain`.
Val<Vec<Real>> read_saturated(const QuantizedLines& in, const Coords<3>& at) {
  const f64 largest = largest_finite(element_type<Plain>());
  Val<Vec<Real>> values = in.view<Real>().read_checked(at);
  If ((abs(values) > largest).any()) {
    // A finite scale times 0 is 0, and so is a finite value times that.
    QuantizedLines zeroed{in.words,
                          map_reads(in.scales, [](const Val<Scale>& scale) { return scale * 0; }),
                          in.coding};
    values =
        select(zeroed.view<Real>().read_checked(at) == 0, clamp(values, -largest, largest), values);
  }
  return values;
}

void decode(QuantizedLines in, View<Vec<Plain>, 3> out, Divisor<u32> vectors) {
  bind_type<Real>(sum_type({element_type<Plain>(), element_type<Scale>()}));
  const auto [batch, line, vector] = own_vector(vectors);
  const Val<Vec<Plain>> values(read_saturated(in, {batch, line, vector}));
  const u32 pieces = values.width() / out.width();
  for (u32 piece = 0; piece < pieces; ++piece) {
    std::vector<Val<Plain>> lanes;
    for (u32 lane = 0; lane < out.width(); ++lane)
      lanes.push_back(values.extract(piece * out.width() + lane));
    out.write_checked({batch, line, vector * pieces + piece}, vec(lanes));
  }
}

/// A unit for each vector of a tensor that is {batch, lines, vectors}.
Grid grid_for(const AnyTensorBuffer& tensor) {
  const Dims shape = tensor.shape();
  const u32 cube = Machine(tensor).usual_cube();
  return {.cube_count = {ceil_div(shape[1] * shape[2], cube), shape[0]}, .cube_dim = {cube}};
}

/// The greatest size in each block, in the shape of the scales.
AnyTensorBuffer block_sizes(const AnyTensorBuffer& x, const Quantized& out) {
  const Reduction greatest{Combine::max, sum_type({x.type(), out.scales.type()}), true};
  const AnyTensorBuffer sizes = out.scales.device().alloc_tensor(greatest.type, out.scales.shape());
  if (out.block == 0) {
    Strided all(x);
    merge({&all, 1}, 1, 0);
    reduce_last_axis(contiguous(all.tensor()).reshape({x.size()}), greatest, sizes.reshape({1}));
    return sizes;
  }
  std::array<Strided, 2> both{x, sizes};
  merge(both, 1, 1);
  const std::array lines{both[0].tensor(), both[1].tensor()};
  const u32 last = lines[0].rank() - 1;
  const u64 length = last_of(x.shape()), whole = length / out.block;
  const auto reduce = [&](u64 first, u64 count, u64 size) {
    if (count * size == 0) return;
    Dims shape = with_last(lines[0].shape(), count);
    shape.push_back(size);
    reduce_last_axis(lines[0].slice(last, first * out.block, count * size).reshape(shape), greatest,
                     with_new_axis(lines[1].slice(last, first, count), last + 1));
  };
  reduce(0, whole, out.block);
  reduce(whole, 1, length % out.block);
  return sizes;
}

}  // namespace

u32 values_per_byte(QuantizedType type) { return 8 / format_of(type).bits; }

u32 significant_bits(const Quantized& tensor) {
  const u32 fraction_bits = sdk::info(tensor.scales.type()).fraction_bits;
  return format_of(tensor.type).significant_bits + fraction_bits + 1;
}

void check_parts(const Checks& check, const Quantized& tensor) {
  const auto [values, scales] = shapes_of(check, tensor.type, tensor.shape, tensor.block);
  check.shape("the quantised tensor's `values`", tensor.values, values);
  check.length(tensor.values, last_of(tensor.shape));
  if (tensor.block != 0 || tensor.scales.size() != 1) {
    check.shape("the quantised tensor's `scales`", tensor.scales, scales);
  }
  check.floats("the quantised tensor's `scales`", tensor.scales);
  if (tensor.values.width() != 1 || tensor.scales.width() != 1) {
    check.refuse("the quantised tensor is made of vectors; pass scalars");
  }
  if (const ElementType stored = format_of(tensor.type).stored; tensor.values.type() != stored) {
    check.refuse("the quantised tensor's `values` holds {}; pass {}", text(tensor.values.type()),
                 text(stored));
  }
}

AnyTensorBuffer scales_by_line(const Quantized& tensor) {
  return tensor.block != 0 ? tensor.scales
                           : tensor.scales.reshape({1}).broadcast(with_last(tensor.shape, 1));
}

Coding coding_of(const Quantized& tensor) {
  return {tensor.type, tensor.block != 0 ? tensor.block : 1U << 31};
}

QuantizedArgument quantized_argument(const AnyTensorBuffer& values, const AnyTensorBuffer& scales,
                                     Coding coding, u32 most_lanes) {
  const u32 bytes = common_width({values}, std::max(most_lanes / values_per_byte(coding.type), 1U));
  return {values.reinterpret(ElementType::u8).vectorized(bytes), scales, coding};
}

Quantized alloc_quantized(const Device& device, QuantizedType type, const Dims& shape, u32 block,
                          ElementType scale_type) {
  const Checks check("alloc_quantized");
  const auto [values, scales] = shapes_of(check, type, shape, block);
  const Quantized made{type, shape, block, device.alloc_tensor(format_of(type).stored, values),
                       device.alloc_tensor(scale_type, scales)};
  check_parts(check, made);
  return made;
}

void quantize(const TensorArgument& x, const Quantized& out) {
  const Checks check("quantize");
  check_parts(check, out);
  check.floats("x", x);
  check.shape("x", x, out.shape);
  check.writable(out.values);
  check.writable(out.scales);
  if (share_elements(out.values, out.scales)) {
    check.refuse("the values and the scales overlap in the same memory; allocate one for each");
  }
  if (x.empty()) return fill(0, out.scales);
  const AnyTensorBuffer from = apart_from(out.scales, apart_from(out.values, x));
  launch_own<choose_scales>(x.device(), units(out.scales.size()), block_sizes(from, out),
                            out.scales, out.type, x.type());
  std::array<Strided, 3> all{from, scales_by_line(out), out.values.reinterpret(ElementType::u8)};
  for_each_batch(all, 2, 1, [&](std::span<Strided> batch) {
    const AnyTensorBuffer to = batch[2].tensor(), bytes = to.vectorized(common_width({to}, 4));
    launch_own<encode>(x.device(), grid_for(bytes), batch[0].tensor(), batch[1].tensor(), bytes,
                       bytes.shape()[2], coding_of(out));
  });
}

void dequantize(const Quantized& x, const TensorArgument& out) {
  const Checks check("dequantize");
  check_parts(check, x);
  check.floats("out", out);
  check.shape("out", out, x.shape);
  check.writable(out);
  if (out.empty()) return;
  const AnyTensorBuffer scales = scales_by_line(x);
  std::array<Strided, 3> all{out, x.values, scales};
  for (Strided& input : std::span(all).subspan(1)) input.keep_apart_from(out);
  for_each_batch(all, 2, 1, [&](std::span<Strided> batch) {
    const QuantizedArgument in = quantized_argument(batch[1].tensor(), batch[2].tensor(),
                                                    coding_of(x), 16 / size_of(out.type()));
    const AnyTensorBuffer to = batch[0].tensor();
    const u32 width = common_width({to}, in.words.width() * values_per_byte(x.type));
    launch_own<decode>(out.device(), grid_for(in.words), in, to.vectorized(width),
                       in.words.shape()[2]);
  });
}

}  // namespace cubist::kernels
