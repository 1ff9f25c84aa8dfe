#include "common/layout.hpp"

#include "common/numbers.hpp"

#include <cubist/kernels/elementwise.hpp>

#include <algorithm>
#include <map>

namespace cubist::kernels {
namespace {

constexpr u32 vector_bytes = 16;

std::uintptr_t address_of(const AnyTensorBuffer& tensor) {
  return tensor.buffer().bytes().position();
}

std::uintptr_t end_of(const AnyTensorBuffer& tensor) {
  return address_of(tensor) + tensor.buffer().size() * size_of(tensor.type());
}

bool overlap(const AnyTensorBuffer& a, const AnyTensorBuffer& b) {
  return !a.empty() && !b.empty() && address_of(a) < end_of(b) && address_of(b) < end_of(a);
}

/// How often each step may be taken, from the longest step down.
using Steps = std::map<u64, u64, std::greater<>>;

/// Whether the steps from `first` on can add up to the distance. `reach` is all of them together.
bool adds_up(const Steps& steps, Steps::const_iterator first, u64 reach, u64 distance) {
  if (first == steps.end()) return distance == 0;
  const auto [step, most] = *first;
  const u64 rest = reach - step * most;
  for (u64 taken = distance > rest ? ceil_div(distance - rest, step) : 0;
       taken <= std::min(most, distance / step); ++taken) {
    if (adds_up(steps, std::next(first), rest, distance - taken * step)) return true;
  }
  return false;
}

/// What is repeated by a stride of 0 is copied once.
AnyTensorBuffer copy_of(const AnyTensorBuffer& tensor) {
  AnyTensorBuffer once = tensor;
  for (u32 axis = 0; axis < tensor.rank(); ++axis) {
    if (tensor.strides()[axis] == 0) once = once.slice(axis, 0, 1);
  }
  const AnyTensorBuffer made = tensor.buffer().device().alloc_tensor(once.type(), once.shape());
  copy(once, made);
  return made.broadcast(tensor.shape());
}

}  // namespace

Tensors merged(const Tensors& tensors, u32 kept) {
  const Dims shape = tensors[0].shape(), order = tensors[0].strides();
  const u32 leading = shape.size() - kept;
  std::vector<u32> axes;
  for (u32 axis = 0; axis < leading; ++axis) {
    if (shape[axis] != 1) axes.push_back(axis);
  }
  std::ranges::sort(axes,
                    [&](u32 a, u32 b) { return std::pair(order[b], a) < std::pair(order[a], b); });

  // Each run of axes is named by its last.
  Dims extents, lasts;
  for (const u32 axis : axes) {
    const u32 run = lasts.size() - 1;
    const auto follows = [&](const AnyTensorBuffer& tensor) {
      const Dims strides = tensor.strides();
      return strides[lasts[run]] == shape[axis] * strides[axis];
    };
    if (!lasts.empty() && std::ranges::all_of(tensors, follows)) {
      extents[run] *= shape[axis];
      lasts[run] = axis;
    } else {
      extents.push_back(shape[axis]);
      lasts.push_back(axis);
    }
  }

  Tensors result;
  result.reserve(tensors.size());
  for (const AnyTensorBuffer& tensor : tensors) {
    const Dims own_shape = tensor.shape(), own_strides = tensor.strides();
    Dims new_shape = axes.empty() ? Dims{1} : extents, strides = axes.empty() ? Dims{1} : Dims();
    for (const u64 axis : lasts) strides.push_back(own_strides[axis]);
    for (u32 axis = leading; axis < shape.size(); ++axis) {
      new_shape.push_back(own_shape[axis]);
      strides.push_back(own_strides[axis]);
    }
    result.push_back(tensor.buffer().tensor(new_shape, strides));
  }
  return result;
}

void for_each_batch(const Tensors& tensors, u32 leading, u32 kept,
                    const std::function<void(const Tensors&)>& visit) {
  Tensors parts = merged(tensors, kept);
  if (parts[0].rank() <= leading + kept) {
    for (AnyTensorBuffer& part : parts) {
      while (part.rank() < leading + kept) part = with_new_axis(part, 0);
    }
    return visit(parts);
  }
  const Dims shape = parts[0].shape();
  const u64* shortest = std::min_element(shape.begin(), shape.end() - kept);
  for (u64 index = 0; index < *shortest; ++index) {
    Tensors fewer = parts;
    for (AnyTensorBuffer& part : fewer) part = part.at(shortest - shape.begin(), index);
    for_each_batch(fewer, leading, kept, visit);
  }
}

AnyTensorBuffer with_axis_last(const AnyTensorBuffer& tensor, u32 axis) {
  Dims axes;
  for (u32 other = 0; other < tensor.rank(); ++other) {
    if (other != axis) axes.push_back(other);
  }
  axes.push_back(axis);
  return tensor.permute(axes);
}

AnyTensorBuffer transposed(const AnyTensorBuffer& tensor) {
  return with_axis_last(tensor, tensor.rank() - 2);
}

AnyTensorBuffer with_new_axis(const AnyTensorBuffer& tensor, u32 axis) {
  const auto with = [&](const Dims& old) {
    Dims dims;
    for (u32 i = 0; i <= old.size(); ++i) dims.push_back(i == axis ? 1 : old[i < axis ? i : i - 1]);
    return dims;
  };
  return tensor.buffer().tensor(with(tensor.shape()), with(tensor.strides()));
}

u32 common_width(const Tensors& tensors, u32 limit) {
  for (const AnyTensorBuffer& tensor : tensors) {
    if (tensor.empty()) return 1;
    const u32 aligned = 1U << std::countr_zero(address_of(tensor) | vector_bytes);
    limit = tensor.widest_vector(std::clamp(aligned / size_of(tensor.type()), 1U, limit));
  }
  return limit;
}

bool suits_tensor_map(const AnyTensorBuffer& tensor) {
  const Dims shape = tensor.shape(), strides = tensor.strides();
  const u32 last = tensor.rank() - 1;
  for (u32 axis = 0; axis < last; ++axis) {
    const u64 bytes = strides[axis] * size_of(tensor.type());
    if (shape[axis] > 1 && (bytes == 0 || bytes % vector_bytes != 0)) return false;
  }
  return (shape[last] == 1 || strides[last] == 1) && address_of(tensor) % vector_bytes == 0;
}

// Steps go forward from the first byte of `a`, and back from the last of `b`, and may meet.
bool share_elements(const AnyTensorBuffer& a, const AnyTensorBuffer& b) {
  if (!overlap(a, b)) return false;
  Steps steps;
  u64 reach = 0;
  for (const AnyTensorBuffer& tensor : {a, b}) {
    const u64 size = size_of(tensor.type());
    steps[1] += size - 1;
    for (u32 axis = 0; axis < tensor.rank(); ++axis) {
      steps[tensor.strides()[axis] * size] += tensor.shape()[axis] - 1;
    }
    reach += end_of(tensor) - 1 - address_of(tensor);
  }
  steps.erase(0);
  return adds_up(steps, steps.begin(), reach, end_of(b) - 1 - address_of(a));
}

AnyTensorBuffer contiguous(const AnyTensorBuffer& tensor) {
  if (tensor.is_contiguous()) return tensor;
  const AnyTensorBuffer made = tensor.buffer().device().alloc_tensor(tensor.type(), tensor.shape());
  copy(tensor, made);
  return made;
}

AnyTensorBuffer for_tensor_map(const AnyTensorBuffer& tensor) {
  if (suits_tensor_map(tensor)) return tensor;
  const AnyTensorBuffer made =
      tensor.buffer().device().alloc_pitched(tensor.type(), tensor.shape());
  copy(tensor, made);
  return made;
}

AnyTensorBuffer apart_from(const AnyTensorBuffer& out, const AnyTensorBuffer& tensor) {
  return overlap(out, tensor) ? copy_of(tensor) : tensor;
}

AnyTensorBuffer same_as_or_apart_from(const AnyTensorBuffer& out, const AnyTensorBuffer& tensor) {
  if (!overlap(out, tensor)) return tensor;
  const bool is_same = address_of(out) == address_of(tensor) && out.strides() == tensor.strides() &&
                       size_of(out.type()) == size_of(tensor.type());
  return is_same ? tensor : copy_of(tensor);
}

}  // namespace cubist::kernels
