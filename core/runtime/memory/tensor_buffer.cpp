#include <cubist/runtime/device.hpp>

#include "ir/fail.hpp"
#include "ir/kernel.hpp"
#include "runtime/memory/allocation.hpp"
#include "runtime/memory/tensor_runs.hpp"

#include <fmt/ranges.h>

#include <algorithm>
#include <bit>

namespace cubist {
namespace {

using detail::Bytes;
using detail::TensorBytes;

constexpr ErrorCode invalid = ErrorCode::invalid_argument;

/// Of the rows of a pitched tensor, in bytes. Tensor maps need the first, and caches like the
/// second.
constexpr u64 min_row_alignment = 16, max_row_alignment = 128;

/// Below this, a count still fits 64 bits as bytes of the widest vectors.
constexpr u64 max_count = u64{1} << 54;

std::string text(const Dims& dims) { return fmt::format("{{{}}}", fmt::join(dims, ", ")); }

/// Saturates at `max_count`.
u64 times(u64 a, u64 b) {
  u64 product = 0;
  return __builtin_mul_overflow(a, b, &product) ? max_count : std::min(product, max_count);
}

// These stand apart, so that a tensor that passes pays nothing for their text.

[[noreturn, gnu::noinline]] void refuse_size(const Dims& shape) {
  fail(invalid, "the shape {} is too large; keep a tensor below 2^54 elements", text(shape));
}

[[noreturn, gnu::noinline]] void refuse_strides(const TensorBytes& tensor, u64 room) {
  const std::string call = fmt::format("tensor({}, {})", text(tensor.shape), text(tensor.strides));
  if (tensor.shape.size() != tensor.strides.size())
    fail(invalid, "{}: pass a stride for each axis", call);
  fail(invalid, "{} reaches over {} elements, and the buffer has {}; pass a larger one", call,
       tensor.bytes.count, room);
}

u64 count_of(const Dims& shape) {
  u64 count = 1, room = 1;
  for (const u64 extent : shape) {
    count = times(count, extent);
    room = times(room, std::max<u64>(extent, 1));
  }
  if (room == max_count) refuse_size(shape);
  return count;
}

Dims row_major(const Dims& shape) {
  Dims strides = shape;
  u64 stride = 1;
  for (u32 axis = shape.size(); axis-- > 0;) {
    strides[axis] = stride;
    stride = times(stride, std::max<u64>(shape[axis], 1));
  }
  return strides;
}

/// The elements from the first through the last. Each new tensor pays for it, so it takes one pass.
inline u64 span_of(const Dims& shape, const Dims& strides) {
  u64 count = 1, span = 1;
  const u64* stride = strides.begin();
  for (const u64 extent : shape) {
    if (extent == 0) return count_of(shape);
    if (extent > 1) {
      count = times(count, extent);
      span += times(extent - 1, *stride);
    }
    ++stride;
  }
  if (count == max_count) refuse_size(shape);
  return span;
}

/// The greatest width of `limit` or less that the shape and the strides allow; 0 if the last axis
/// cannot change its width at all.
inline u32 widest_of(const TensorBytes& tensor, u32 limit) {
  if (tensor.shape.empty()) return 0;
  const u64 *extent = tensor.shape.begin(), *stride = tensor.strides.begin();
  u64 multiples = 0;
  for (; extent + 1 != tensor.shape.end(); ++extent, ++stride) {
    if (*extent > 1) multiples |= *stride;
  }
  if (*extent > 1 && *stride != 1) return 0;
  multiples |= *extent;
  return 1U << std::countr_zero(multiples * tensor.bytes.width | std::bit_floor(limit));
}

/// What keeps the last axis from being vectors of this width, or nothing.
std::string vector_obstacle(const TensorBytes& tensor, u32 width) {
  const u32 old_width = tensor.bytes.width, rank = tensor.shape.size();
  if (width == old_width) return "";
  if (rank == 0) return "a tensor of rank 0 has no last axis";
  const u64 extent = tensor.shape[rank - 1];
  if (extent > 1 && tensor.strides[rank - 1] != 1) {
    return fmt::format("the last axis has the stride {}, and not 1", tensor.strides[rank - 1]);
  }
  if (extent * old_width % width != 0) {
    return fmt::format("the last extent {} is not a multiple of {}", extent * old_width, width);
  }
  for (u32 axis = 0; axis + 1 < rank; ++axis) {
    const u64 stride = tensor.strides[axis] * old_width;
    if (tensor.shape[axis] <= 1 || stride % width == 0) continue;
    return fmt::format("the stride {} of axis {} is not a multiple of {}", stride, axis, width);
  }
  return "";
}

}  // namespace

void detail::refuse_negative_dim(i64 number) {
  fail(invalid, "a tensor's extents, strides, offsets and axes are 0 or more, and one is {}",
       number);
}

void Dims::refuse_more() { fail(invalid, "a tensor has at most {} axes; merge some", max_rank); }

void Dims::refuse_axis(std::size_t axis, u32 rank) {
  fail(invalid, "there is no axis {} at rank {}; count from 0 up to rank()", axis, rank);
}

runtime::Runs runtime::runs_of(const TensorBytes& tensor) {
  Runs runs;
  if (tensor.bytes.count == 0) return runs;
  for (u32 axis = 0; axis < tensor.shape.size(); ++axis) {
    const u64 extent = tensor.shape[axis], stride = tensor.strides[axis];
    const u32 count = runs.lengths.size();
    if (extent == 1) continue;
    if (count > 0 && runs.strides[count - 1] == extent * stride) {
      runs.lengths[count - 1] *= extent;
      runs.strides[count - 1] = stride;
    } else {
      runs.lengths.push_back(extent);
      runs.strides.push_back(stride);
    }
  }
  return runs;
}

TensorBytes::TensorBytes(const Bytes& memory, const Dims& extents)
    : bytes(memory), shape(extents), strides(row_major(extents)) {
  if (count_of(shape) == memory.count) return;
  fail(invalid,
       "tensor({}): the shape has {} elements and the buffer {}; make them equal, say with "
       "slice(offset, count)",
       text(shape), count_of(shape), memory.count);
}

TensorBytes::TensorBytes(const Bytes& memory, const Dims& extents, const Dims& steps)
    : bytes(memory), shape(extents), strides(steps) {
  if (shape.size() != strides.size()) refuse_strides(*this, memory.count);
  bytes.count = span_of(shape, strides);
  if (bytes.count > memory.count) refuse_strides(*this, memory.count);
}

bool TensorBytes::is_contiguous() const {
  u64 next = 1;
  for (const u64 *extent = shape.end(), *stride = strides.end(); extent != shape.begin();) {
    --extent, --stride;
    if (*stride != next && *extent != 1) return bytes.count == 0;
    next *= *extent;
  }
  return true;
}

u32 TensorBytes::widest_vector(u32 limit) const {
  if (limit == 0) fail(invalid, "widest_vector(0): the limit must be 1 or more");
  if (const u32 widest = widest_of(*this, std::min(limit, max_vector_width))) return widest;
  if (bytes.width <= limit) return bytes.width;
  fail(invalid, "widest_vector({}): {}, so the width stays {}; allow that", limit,
       vector_obstacle(*this, 1), bytes.width);
}

void TensorBytes::permute(const Dims& axes) {
  u32 named = 0;
  for (const u64 axis : axes) named |= axis < shape.size() ? 1U << axis : 0;
  if (axes.size() != shape.size() || named + 1 != 1U << shape.size()) {
    fail(invalid, "permute({}): the tensor has rank {}; name each of its axes once, from 0 on",
         text(axes), shape.size());
  }
  const Dims extents = shape, steps = strides;
  for (u32 axis = 0; axis < shape.size(); ++axis) {
    shape[axis] = extents[axes[axis]];
    strides[axis] = steps[axes[axis]];
  }
}

void TensorBytes::slice(const Dims& origin, const Dims& size) {
  bool fits = origin.size() == shape.size() && size.size() == shape.size();
  u64 first = 0;
  for (u32 axis = 0; fits && axis < shape.size(); ++axis) {
    fits = origin[axis] <= shape[axis] && size[axis] <= shape[axis] - origin[axis];
    first += origin[axis] * strides[axis];
  }
  if (!fits) {
    fail(invalid, "slice({}, {}): the tensor has the shape {}; pass an origin and a size that fit",
         text(origin), text(size), text(shape));
  }
  shape = size;
  bytes.count = span_of(shape, strides);
  if (bytes.count != 0) bytes.offset += first * bytes.width * bytes.lane_size;
}

void TensorBytes::narrow(u64 axis, u64 offset, u64 length, u64 step) {
  const u64 extent = shape[axis];
  const u64 reach = length == 0 ? 0 : times(length - 1, step) + 1;
  if (step == 0 || offset > extent || reach > extent - offset) {
    fail(invalid,
         "slice({}, {}, {}, {}): the axis has {} elements; pass an offset and a count that fit, "
         "and a step of 1 or more",
         axis, offset, length, step, extent);
  }
  if (length == extent && step == 1) return;
  const u64 first = offset * strides[axis];
  shape[axis] = length;
  if (length > 1) strides[axis] *= step;
  bytes.count = span_of(shape, strides);
  if (bytes.count != 0) bytes.offset += first * bytes.width * bytes.lane_size;
}

void TensorBytes::fix(u64 axis, u64 index) {
  if (index >= shape[axis]) {
    fail(invalid, "at({}, {}): the axis has {} elements; pass an index below that", axis, index,
         shape[axis]);
  }
  narrow(axis, index, 1, 1);
  Dims extents, steps;
  for (u32 other = 0; other < shape.size(); ++other) {
    if (other == axis) continue;
    extents.push_back(shape[other]);
    steps.push_back(strides[other]);
  }
  shape = extents;
  strides = steps;
}

void TensorBytes::broadcast(const Dims& to) {
  Dims steps;
  while (steps.size() < to.size()) steps.push_back(0);
  for (u32 back = 1; back <= shape.size(); ++back) {
    const u64 extent = shape[shape.size() - back];
    if (back > to.size() || (extent != 1 && extent != to[to.size() - back])) {
      fail(invalid,
           "broadcast({}): the tensor has the shape {}; only extents of 1 can change, and new axes "
           "go in front",
           text(to), text(shape));
    }
    if (extent == to[to.size() - back]) steps[to.size() - back] = strides[shape.size() - back];
  }
  bytes.count = span_of(to, steps);
  shape = to;
  strides = steps;
}

// Each new axis must lie within one run.
void TensorBytes::reshape(const Dims& to) {
  if (count_of(to) != count()) {
    fail(invalid, "reshape({}): the tensor has {} elements, in the shape {}; keep their number",
         text(to), count(), text(shape));
  }
  if (is_contiguous()) {
    shape = to;
    strides = row_major(to);
    return;
  }
  const runtime::Runs runs = runtime::runs_of(*this);
  Dims steps = to;
  u32 run = runs.lengths.size() - 1;
  u64 taken = 1;
  for (u32 axis = to.size(); axis-- > 0;) {
    if (taken == runs.lengths[run] && run > 0) {
      --run;
      taken = 1;
    }
    steps[axis] = taken * runs.strides[run];
    taken *= to[axis];
    if (runs.lengths[run] % taken == 0) continue;
    fail(invalid,
         "reshape({}): no strides give that order of the shape {} with the strides {}; copy it to "
         "a contiguous tensor first",
         text(to), text(shape), text(strides));
  }
  shape = to;
  strides = steps;
}

void TensorBytes::vectorize(u32 width) {
  if (width == bytes.width) return;
  if (width == 0 || widest_of(*this, std::min(width, max_vector_width)) != width) {
    bytes.slice(0, 0).vectorized(width);  // refuses what is no width
    fail(invalid, "vectorized({}): {}; use width {}, which widest_vector() gives", width,
         vector_obstacle(*this, width), widest_vector(std::max(width, bytes.width)));
  }
  const int shift = std::countr_zero(width);
  const auto scale = [&](u64& number) { number = number * bytes.width >> shift; };
  const u32 last = shape.size() - 1;
  for (u32 axis = 0; axis < last; ++axis) scale(strides[axis]);
  scale(shape[last]);
  strides[last] = 1;
  scale(bytes.count);
  bytes.width = width;
}

AnyTensorBuffer::AnyTensorBuffer(const AnyBuffer& buffer)
    : TensorBufferBase(buffer.bytes(), {buffer.size()}, {1}), type_(buffer.type()) {}

AnyTensorBuffer::AnyTensorBuffer(const AnyTensorBuffer& other, const Dims& shape,
                                 const Dims& strides)
    : TensorBufferBase(other.bytes().bytes, shape, strides), type_(other.type_) {}

AnyTensorBuffer AnyTensorBuffer::reinterpret(ElementType type) const {
  if (type < ElementType::bool_ || type > sdk::all_scalars.back().scalar) {
    fail(invalid, "reinterpret: {} is no ElementType", static_cast<int>(type));
  }
  if (size_of(type) != size_of(type_)) {
    fail(invalid,
         "reinterpret({}): the tensor holds {}; pass a type of the same size, or reinterpret its "
         "buffer()",
         ir::to_string(type), ir::to_string(type_));
  }
  return {type, bytes()};
}

Device AnyTensorBuffer::device() const { return bytes().bytes.device(); }

bool AnyTensorBuffer::is_read_only() const {
  const auto& allocation = bytes().bytes.allocation;
  return allocation != nullptr && allocation->is_read_only;
}

bool AnyTensorBuffer::overlaps(const AnyTensorBuffer& other) const {
  const Bytes &a = bytes().bytes, &b = other.bytes().bytes;
  if (a.count == 0 || b.count == 0 || a.allocation->device != b.allocation->device) return false;
  const u64 first = runtime::address_of(a), second = runtime::address_of(b);
  return first < second + b.size() && second < first + a.size();
}

AnyTensorBuffer AnyBuffer::tensor(const Dims& shape) const { return {type_, {bytes_, shape}}; }

AnyTensorBuffer AnyBuffer::tensor(const Dims& shape, const Dims& strides) const {
  return {type_, {bytes_, shape, strides}};
}

AnyTensorBuffer Device::alloc_tensor(ElementType type, const Dims& shape) const {
  return alloc(type, count_of(shape)).tensor(shape);
}

AnyTensorBuffer Device::alloc_pitched(ElementType type, const Dims& shape) const {
  if (shape.size() < 2 || count_of(shape) == 0) return alloc_tensor(type, shape);
  const u64 size = alloc(type, 0).bytes().lane_size;  // that refuses what is no type
  const u32 last = shape.size() - 1;
  const u64 row = shape[last] * size;
  Dims padded = shape;
  padded[last] =
      ir::round_up(row, std::clamp(std::bit_ceil(row), min_row_alignment, max_row_alignment)) /
      size;
  return alloc_tensor(type, padded).slice(last, 0, shape[last]);
}

}  // namespace cubist
