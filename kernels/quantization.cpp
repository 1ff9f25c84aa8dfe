#include "quantization.hpp"

#include "numbers.hpp"
#include "reduce.hpp"

#include <cubist/kernels/elementwise.hpp>

#include <cmath>

namespace cubist::kernels {
namespace {

using Real = AnyFloat<0>;
using Scale = QuantizedLines::Scale;

struct Format {
  ElementType stored;
  u32 bits;
  f32 greatest;
};

Format format_of(QuantizedType type) {
  switch (type) {
    case QuantizedType::i8: return {ElementType::i8, 8, 127};
    case QuantizedType::i4: return {ElementType::u8, 4, 7};
    case QuantizedType::i2: return {ElementType::u8, 2, 1};
    case QuantizedType::e4m3: return {ElementType::e4m3, 8, 448};
    case QuantizedType::e5m2: return {ElementType::e5m2, 8, 57344};
    case QuantizedType::e2m1: return {ElementType::u8, 4, 6};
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

/// In the low bits.
U32 code_of(const F32& value, QuantizedType type) {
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

void encode(View<const Real, 3> in, View<const Scale, 3> scales, View<Vec<u8>, 3> bytes,
            Divisor<u32> vectors, Coding coding) {
  const auto [batch, line, vector] = own_vector(vectors);
  const u32 bits = format_of(coding.type).bits, per_byte = values_per_byte(coding.type);
  std::vector<U8> made;
  for (u32 byte = 0; byte < bytes.width(); ++byte) {
    U32 codes;
    for (u32 i = 0; i < per_byte; ++i) {
      const U32 place = (vector * bytes.width() + byte) * per_byte + i;
      const F32 value(in.read_checked({batch, line, place}));
      const F32 scale(scales.read_checked({batch, line, place / coding.block}));
      codes |= code_of(select(scale > 0, value / scale, 0), coding.type) << i * bits;
    }
    made.emplace_back(codes);
  }
  bytes.write_checked({batch, line, vector}, vec(made));
}

void decode(QuantizedLines in, View<Vec<Real>, 3> out, Divisor<u32> vectors) {
  const auto [batch, line, vector] = own_vector(vectors);
  const Val<Vec<Real>> values = in.view<Real>().read_checked({batch, line, vector});
  const u32 pieces = values.width() / out.width();
  for (u32 piece = 0; piece < pieces; ++piece) {
    std::vector<Val<Real>> lanes;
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
TensorBuffer<f32> block_sizes(const AnyTensorBuffer& x, const Quantized& out) {
  constexpr Reduction greatest{Combine::max, ElementType::f32, true};
  const TensorBuffer<f32> sizes =
      out.scales.buffer().device().alloc_tensor<f32>(out.scales.shape());
  if (out.block == 0) {
    reduce_last_axis(contiguous(merged({x}, 0)[0]).reshape({x.size()}), greatest,
                     sizes.reshape({1}));
    return sizes;
  }
  const Tensors lines = merged({x, sizes}, 1);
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

void check_parts(const Checks& check, const Quantized& tensor) {
  const auto [values, scales] = shapes_of(check, tensor.type, tensor.shape, tensor.block);
  check.shape("the quantised tensor's `values`", tensor.values, values);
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
  return {as_type(values, ElementType::u8).vectorized(bytes), scales, coding};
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
  if (x.empty()) return fill(0, out.scales);
  const AnyTensorBuffer from = apart_from(out.scales, apart_from(out.values, x));
  const auto scale_for = [](auto size, auto greatest, auto least_normal, auto half_step) {
    // The difference turns an infinity into a NaN, which no type of scale saturates.
    // NOLINTNEXTLINE(misc-redundant-expression)
    const auto scale = size / greatest + (size - size);
    // A subnormal scale has few bits, so it is rounded up, or it would clip its block.
    return select(scale < least_normal, scale + half_step, scale);
  };
  const sdk::ScalarInfo& format = sdk::info(out.scales.type());
  const f32 least_normal =
      format.exponent_bits < 8 ? std::ldexp(4.0f, -(1 << format.exponent_bits) / 2) : 0;
  map(scale_for, block_sizes(from, out), format_of(out.type).greatest, least_normal,
      std::ldexp(least_normal, -1 - static_cast<int>(format.fraction_bits)), out.scales);
  const Tensors all{from, scales_by_line(out), as_type(out.values, ElementType::u8)};
  for_each_batch(all, 2, 1, [&](const Tensors& batch) {
    const AnyTensorBuffer bytes = batch[2].vectorized(common_width({batch[2]}, 4));
    x.buffer().device().launch<encode>(grid_for(bytes), batch[0], batch[1], bytes, bytes.shape()[2],
                                       coding_of(out));
  });
}

void dequantize(const Quantized& x, const TensorArgument& out) {
  const Checks check("dequantize");
  check_parts(check, x);
  check.floats("out", out);
  check.shape("out", out, x.shape);
  check.writable(out);
  if (out.empty()) return;
  const Tensors all{out, apart_from(out, x.values), apart_from(out, scales_by_line(x))};
  for_each_batch(all, 2, 1, [&](const Tensors& batch) {
    const QuantizedArgument in =
        quantized_argument(batch[1], batch[2], coding_of(x), 16 / size_of(out.type()));
    const u32 width = common_width({batch[0]}, in.words.width() * values_per_byte(x.type));
    out.buffer().device().launch<decode>(grid_for(in.words), in, batch[0].vectorized(width),
                                         in.words.shape()[2]);
  });
}

}  // namespace cubist::kernels
