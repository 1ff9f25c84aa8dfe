#include "common/layout.hpp"

#include "common/numbers.hpp"

#include <cubist/kernels/elementwise.hpp>

#include <algorithm>
#include <map>

namespace cubist::kernels {
namespace {

constexpr u32 vector_bytes = 16;

u64 end_of(const AnyTensorBuffer& tensor) {
  return tensor.position() + tensor.buffer().size() * size_of(tensor.type());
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
  const AnyTensorBuffer made = tensor.device().alloc_tensor(once.type(), once.shape());
  copy(once, made);
  return made.broadcast(tensor.shape());
}

/// Whether a device's copy engine can take it, by the rules of docs/tiles.md.
bool suits_tensor_map(const AnyTensorBuffer& tensor) {
  const Dims shape = tensor.shape(), strides = tensor.strides();
  const u32 last = tensor.rank() - 1;
  u64 steps = 0;
  for (u32 axis = 0; axis < last; ++axis) {
    if (shape[axis] <= 1) continue;
    if (strides[axis] == 0) return false;
    steps |= strides[axis];
  }
  return (shape[last] == 1 || strides[last] == 1) &&
         (steps * size_of(tensor.type()) | tensor.position()) % vector_bytes == 0;
}

}  // namespace

Strided& Strided::move_last(u32 axis) {
  for (; axis + 1 < shape.size(); ++axis) {
    std::swap(shape[axis], shape[axis + 1]);
    std::swap(strides[axis], strides[axis + 1]);
  }
  return *this;
}

Strided& Strided::add_axis(u32 axis) {
  for (Dims* dims : {&shape, &strides}) {
    u64 carried = 1;
    for (u32 place = axis; place < dims->size(); ++place) std::swap(carried, (*dims)[place]);
    dims->push_back(carried);
  }
  return *this;
}

Strided& Strided::broadcast(const Dims& to) {
  if (shape == to) return *this;
  const u32 added = to.size() - shape.size();
  Dims steps;
  for (u32 axis = 0; axis < to.size(); ++axis) {
    steps.push_back(axis >= added && shape[axis - added] == to[axis] ? strides[axis - added] : 0);
  }
  shape = to;
  strides = steps;
  return *this;
}

Strided& Strided::keep_apart_from(const AnyTensorBuffer& out) {
  if (memory().overlaps(out)) *this = copy_of(tensor());
  return *this;
}

Strided& Strided::keep_same_as_or_apart_from(const AnyTensorBuffer& out) {
  if (!memory().overlaps(out)) return *this;
  const bool is_same = out.position() == memory().position() && out.strides() == strides &&
                       size_of(out.type()) == size_of(memory().type());
  return is_same ? *this : keep_apart_from(out);
}

void merge(std::span<Strided> tensors, u32 leading, u32 kept) {
  const Strided& first = tensors[0];
  const u32 rank = first.shape.size();
  if (rank == kept) {
    for (Strided& tensor : tensors) {
      for (u32 axis = 0; axis < leading; ++axis) tensor.add_axis(0);
    }
    return;
  }

  Dims axes;
  for (u32 axis = 0; axis + kept < rank; ++axis) {
    if (first.shape[axis] == 1) continue;
    axes.push_back(axis);
    for (u32 i = axes.size() - 1; i > 0 && first.strides[axes[i - 1]] < first.strides[axis]; --i) {
      std::swap(axes[i - 1], axes[i]);
    }
  }

  // Each run of axes is named by its last.
  Dims extents, lasts;
  for (const u64 axis : axes) {
    const u32 run = lasts.size() - 1;
    const auto follows = [&](const Strided& tensor) {
      return tensor.strides[lasts[run]] == first.shape[axis] * tensor.strides[axis];
    };
    if (!lasts.empty() && std::ranges::all_of(tensors, follows)) {
      extents[run] *= first.shape[axis];
      lasts[run] = axis;
    } else {
      extents.push_back(first.shape[axis]);
      lasts.push_back(axis);
    }
  }

  for (Strided& tensor : tensors) {
    Dims shape, strides;
    const auto add = [&](u64 extent, u64 stride) {
      shape.push_back(extent);
      strides.push_back(stride);
    };
    for (u32 run = lasts.size(); run < leading; ++run) add(1, 1);
    for (u32 run = 0; run < lasts.size(); ++run) add(extents[run], tensor.strides[lasts[run]]);
    for (u32 axis = rank - kept; axis < rank; ++axis) add(tensor.shape[axis], tensor.strides[axis]);
    tensor.shape = shape;
    tensor.strides = strides;
  }
}

void for_each_batch(std::span<Strided> tensors, u32 leading, u32 kept,
                    const Callback<void(std::span<Strided>)>& visit) {
  merge(tensors, leading, kept);
  const Dims& shape = tensors[0].shape;
  if (shape.size() == leading + kept) return visit(tensors);
  const u64* shortest = std::min_element(shape.begin(), shape.end() - kept);
  for (u64 index = 0; index < *shortest; ++index) {
    std::vector<Strided> fewer;
    for (const Strided& whole : tensors)
      fewer.emplace_back(whole.tensor().at(shortest - shape.begin(), index));
    for_each_batch(fewer, leading, kept, visit);
  }
}

AnyTensorBuffer transposed(const AnyTensorBuffer& tensor) {
  return Strided(tensor).transpose().tensor();
}

AnyTensorBuffer with_new_axis(const AnyTensorBuffer& tensor, u32 axis) {
  return Strided(tensor).add_axis(axis).tensor();
}

u32 common_width(TensorList tensors, u32 limit) {
  for (const AnyTensorBuffer& tensor : tensors) {
    if (tensor.empty()) return 1;
    const u32 aligned = 1U << std::countr_zero(tensor.position() | vector_bytes);
    limit = tensor.widest_vector(std::clamp(aligned / size_of(tensor.type()), 1U, limit));
  }
  return limit;
}

// Steps go forward from the first byte of `a`, and back from the last of `b`, and may meet.
bool share_elements(const AnyTensorBuffer& a, const AnyTensorBuffer& b) {
  if (!a.overlaps(b)) return false;
  Steps steps;
  u64 reach = 0;
  for (const AnyTensorBuffer& tensor : {a, b}) {
    const u64 size = size_of(tensor.type());
    steps[1] += size - 1;
    for (u32 axis = 0; axis < tensor.rank(); ++axis) {
      steps[tensor.strides()[axis] * size] += tensor.shape()[axis] - 1;
    }
    reach += end_of(tensor) - 1 - tensor.position();
  }
  steps.erase(0);
  return adds_up(steps, steps.begin(), reach, end_of(b) - 1 - a.position());
}

AnyTensorBuffer contiguous(const AnyTensorBuffer& tensor) {
  if (tensor.is_contiguous()) return tensor;
  const AnyTensorBuffer made = tensor.device().alloc_tensor(tensor.type(), tensor.shape());
  copy(tensor, made);
  return made;
}

AnyTensorBuffer for_tensor_map(const AnyTensorBuffer& tensor) {
  if (suits_tensor_map(tensor)) return tensor;
  const AnyTensorBuffer made = tensor.device().alloc_pitched(tensor.type(), tensor.shape());
  copy(tensor, made);
  return made;
}

AnyTensorBuffer apart_from(const AnyTensorBuffer& out, const AnyTensorBuffer& tensor) {
  return tensor.overlaps(out) ? copy_of(tensor) : tensor;
}

}  // namespace cubist::kernels
