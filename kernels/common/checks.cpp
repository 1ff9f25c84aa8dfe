#include "common/checks.hpp"

#include "common/numbers.hpp"

#include <fmt/ranges.h>

namespace cubist::kernels {

std::string text(const Dims& dims) { return fmt::format("{{{}}}", fmt::join(dims, ", ")); }

void Checks::fail(const std::string& message) const {
  throw Error(ErrorCode::invalid_argument, fmt::format("{}: {}", function_, message));
}

u32 Checks::axis(int given, const AnyTensorBuffer& tensor) const {
  const auto count = static_cast<int>(tensor.rank());
  if (count == 0) refuse("the shape {{}} has no axis; reshape the tensor to {{1}}");
  if (given < -count || given >= count) {
    refuse("the shape {} has no axis {}; name one from {} to {}", text(tensor.shape()), given,
           -count, count - 1);
  }
  const auto found = static_cast<u32>(given < 0 ? given + count : given);
  length(tensor, tensor.shape()[found]);
  return found;
}

void Checks::length(const AnyTensorBuffer& tensor, u64 count) const {
  if (count <= INT32_MAX) return;
  refuse(
      "the shape {} has a line of {} elements; reshape it into lines of fewer than 2^31, and take "
      "one axis at a time",
      text(tensor.shape()), count);
}

void Checks::shape(std::string_view name, const AnyTensorBuffer& tensor, const Dims& wanted) const {
  if (tensor.shape() == wanted) return;
  refuse("{} has the shape {}; pass one of the shape {}", name, text(tensor.shape()), text(wanted));
}

void Checks::rank(std::string_view name, const AnyTensorBuffer& tensor, u32 wanted,
                  std::string_view axes) const {
  if (tensor.rank() == wanted) return;
  refuse("{} has the shape {}; reshape it to {{{}}}", name, text(tensor.shape()), axes);
}

void Checks::numbers(std::string_view name, const AnyTensorBuffer& tensor) const {
  if (is_float(tensor.type()) || is_integer(tensor.type())) return;
  refuse("{} holds {}; pass integers or floats", name, text(tensor.type()));
}

void Checks::floats(std::string_view name, const AnyTensorBuffer& tensor) const {
  if (!is_float(tensor.type())) refuse("{} holds {}; pass floats", name, text(tensor.type()));
}

void Checks::writable(const AnyTensorBuffer& out) const {
  if (out.empty()) return;
  if (out.is_read_only()) refuse("an output is read-only; pass one that may be written");
  if (out.is_contiguous()) return;
  // Each axis must step over all that those with shorter steps reach.
  const Dims shape = out.shape(), strides = out.strides();
  bool repeats = false;
  for (u32 axis = 0; axis < out.rank(); ++axis) {
    u64 reach = 0;
    for (u32 other = 0; other < out.rank(); ++other) {
      if (other != axis && strides[other] <= strides[axis])
        reach += (shape[other] - 1) * strides[other];
    }
    repeats |= shape[axis] > 1 && strides[axis] <= reach;
  }
  if (!repeats) return;
  refuse(
      "an output has the shape {} and the strides {}, so its elements overlap or interleave; "
      "allocate one",
      text(shape), text(strides));
}

void Checks::broadcasts(std::string_view name, const Dims& own, const Dims& shape) const {
  for (u32 back = 1; back <= own.size(); ++back) {
    const u64 extent = own[own.size() - back];
    if (back <= shape.size() && (extent == 1 || extent == shape[shape.size() - back])) continue;
    refuse(
        "{} has the shape {}, which does not broadcast to {}; from the last axis back, each "
        "extent must be equal or 1",
        name, text(own), text(shape));
  }
}

}  // namespace cubist::kernels
