#include <cubist/runtime/device.hpp>

#include "ir/fail.hpp"
#include "ir/kernel.hpp"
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
u64 times(u64 a, u64 b) { return b != 0 && a > max_count / b ? max_count : a * b; }

u64 count_of(const Dims& shape) {
  u64 count = 1, room = 1;
  for (const u64 extent : shape) {
    count = times(count, extent);
    room = times(room, std::max<u64>(extent, 1));
  }
  if (room == max_count) {
    fail(invalid, "the shape {} is too large; keep a tensor below 2^54 elements", text(shape));
  }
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

/// The elements from the first through the last.
u64 span_of(const Dims& shape, const Dims& strides) {
  if (count_of(shape) == 0) return 0;
  u64 span = 1;
  for (u32 axis = 0; axis < shape.size(); ++axis) span += times(shape[axis] - 1, strides[axis]);
  return span;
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

void Dims::push_back(detail::Dim number) {
  if (size_ == max_rank) fail(invalid, "a tensor has at most {} axes; merge some", max_rank);
  numbers_[size_++] = number.value;
}

void Dims::refuse_axis(std::size_t axis) const {
  fail(invalid, "there is no axis {} at rank {}; count from 0 up to rank()", axis, size_);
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
  if (shape.size() != strides.size()) {
    fail(invalid, "tensor({}, {}): pass a stride for each axis", text(shape), text(strides));
  }
  bytes.count = span_of(shape, strides);
  if (bytes.count <= memory.count) return;
  fail(invalid, "tensor({}, {}) reaches over {} elements, and the buffer has {}; pass a larger one",
       text(shape), text(strides), bytes.count, memory.count);
}

u64 TensorBytes::count() const {
  u64 product = 1;
  for (const u64 extent : shape) product *= extent;
  return product;
}

bool TensorBytes::is_contiguous() const {
  const Dims steps = runtime::runs_of(*this).strides;
  return steps.empty() || steps == Dims{1};
}

u32 TensorBytes::widest_vector(u32 limit) const {
  if (limit == 0) fail(invalid, "widest_vector(0): the limit must be 1 or more");
  for (u32 width = std::bit_floor(std::min(limit, max_vector_width)); width > 0; width /= 2) {
    if (vector_obstacle(*this, width).empty()) return width;
  }
  fail(invalid, "widest_vector({}): {}, so the width stays {}; allow that", limit,
       vector_obstacle(*this, 1), bytes.width);
}

TensorBytes TensorBytes::permute(const Dims& axes) const {
  TensorBytes result = *this;
  for (u32 axis = 0; axis < std::max(shape.size(), axes.size()); ++axis) {
    if (axes.size() != shape.size() || std::ranges::count(axes, axis) != 1 ||
        axes[axis] >= shape.size()) {
      fail(invalid, "permute({}): the tensor has rank {}; name each of its axes once, from 0 on",
           text(axes), shape.size());
    }
    result.shape[axis] = shape[axes[axis]];
    result.strides[axis] = strides[axes[axis]];
  }
  return result;
}

TensorBytes TensorBytes::slice(const Dims& origin, const Dims& size) const {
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
  if (count_of(size) == 0) first = 0;
  return {bytes.slice(first, bytes.count - first), size, strides};
}

TensorBytes TensorBytes::slice(u64 axis, u64 offset, u64 length, u64 step) const {
  const u64 extent = shape[axis];
  const u64 reach = length == 0 ? 0 : times(length - 1, step) + 1;
  if (step == 0 || offset > extent || reach > extent - offset) {
    fail(invalid,
         "slice({}, {}, {}, {}): the axis has {} elements; pass an offset and a count that fit, "
         "and a step of 1 or more",
         axis, offset, length, step, extent);
  }
  Dims origin = std::vector<u64>(shape.size()), size = shape;
  origin[axis] = offset;
  size[axis] = reach;
  TensorBytes result = slice(origin, size);
  result.shape[axis] = length;
  if (length > 1) result.strides[axis] *= step;
  return result;
}

TensorBytes TensorBytes::at(u64 axis, u64 index) const {
  if (index >= shape[axis]) {
    fail(invalid, "at({}, {}): the axis has {} elements; pass an index below that", axis, index,
         shape[axis]);
  }
  std::vector<u64> extents(shape.begin(), shape.end()), steps(strides.begin(), strides.end());
  extents.erase(extents.begin() + static_cast<std::ptrdiff_t>(axis));
  steps.erase(steps.begin() + static_cast<std::ptrdiff_t>(axis));
  return {slice(axis, index, 1, 1).bytes, extents, steps};
}

TensorBytes TensorBytes::broadcast(const Dims& to) const {
  Dims steps = std::vector<u64>(to.size());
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
  return {bytes, to, steps};
}

// Each new axis must lie within one run.
TensorBytes TensorBytes::reshape(const Dims& to) const {
  if (count_of(to) != count()) {
    fail(invalid, "reshape({}): the tensor has {} elements, in the shape {}; keep their number",
         text(to), count(), text(shape));
  }
  if (is_contiguous()) return {bytes, to};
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
  return {bytes, to, steps};
}

TensorBytes TensorBytes::vectorized(u32 width) const {
  if (width == bytes.width) return *this;
  bytes.slice(0, 0).vectorized(width);  // refuses what is no width
  if (const std::string obstacle = vector_obstacle(*this, width); !obstacle.empty()) {
    fail(invalid, "vectorized({}): {}; use width {}, which widest_vector() gives", width, obstacle,
         widest_vector(std::max(width, bytes.width)));
  }
  Dims extents = shape, steps = strides;
  const u32 last = shape.size() - 1;
  for (u32 axis = 0; axis < last; ++axis) steps[axis] = strides[axis] * bytes.width / width;
  extents[last] = shape[last] * bytes.width / width;
  steps[last] = 1;
  return {bytes.vectorized(width), extents, steps};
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
