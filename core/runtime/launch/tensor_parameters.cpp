#include <cubist/runtime/tensor_parameters.hpp>

#include "runtime/launch/arguments.hpp"
#include "runtime/memory/tensor_runs.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace cubist::detail {

using lang::detail::TensorKind;

static_assert(std::has_unique_object_representations_v<TensorKind> && max_rank <= 8);

TensorKind kind_of(const TensorBytes& tensor) {
  const u32 rank = tensor.shape.size();
  const u64 count = tensor.count();
  TensorKind kind{.rank = static_cast<u8>(rank),
                  .is_contiguous = tensor.is_contiguous(),
                  .has_unit_stride = rank > 0 && tensor.strides[rank - 1] == 1,
                  .has_huge_count = count > UINT32_MAX};
  if (!kind.is_contiguous)
    kind.run_count = static_cast<u8>(runtime::runs_of(tensor).lengths.size());
  u64 greatest = std::max(count, tensor.bytes.count);
  for (u32 axis = 0; axis < rank; ++axis) {
    const auto bit = static_cast<u8>(1U << axis);
    if (tensor.shape[axis] > UINT32_MAX) kind.huge_extents |= bit;
    if (tensor.strides[axis] > UINT32_MAX) kind.huge_strides |= bit;
    greatest = std::max({greatest, tensor.shape[axis], tensor.strides[axis]});
  }
  kind.is_wide = greatest > lang::max_small_size;
  return kind;
}

void add_tensor_layout(runtime::Arguments& to, const TensorBytes& tensor) {
  const TensorKind kind = kind_of(tensor);
  to.add_plain_number(std::bit_cast<u64>(kind));
  const Scalar type = kind.is_wide ? Scalar::u64 : Scalar::u32;
  for (u32 axis = 0; axis < kind.rank; ++axis) {
    to.add_scalar(type, Literal(tensor.shape[axis]));
    to.add_scalar(type, Literal(tensor.strides[axis]));
  }
  if (kind.is_contiguous) return;
  to.space_out(tensor);
  const runtime::Runs runs = runtime::runs_of(tensor);
  for (u32 run = kind.run_count; run-- > 0;) {
    to.add_scalar(type, Literal(runs.strides[run]));
    if (run > 0) to.add_divisor(type, Literal(runs.lengths[run]));
  }
}

bool is_regular(const TensorBytes& tensor) {
  const u32 last = tensor.shape.size() - 1;
  if (tensor.count() == 0 || runtime::address_of(tensor.bytes) % 16 != 0) {
    return false;
  }
  for (u32 axis = 0; axis < last; ++axis) {
    const u64 stride = tensor.strides[axis] * tensor.bytes.lane_size;
    if (tensor.shape[axis] > 1 && (stride == 0 || stride % 16 != 0 || stride >> 40 != 0))
      return false;
  }
  return tensor.shape[last] == 1 || tensor.strides[last] == 1;
}

void add_tensor_map_axes(runtime::Arguments& to, const TensorBytes& tensor) {
  to.add_plain_number(is_regular(tensor) ? 1 : 0);
  if (!tensor.is_contiguous()) to.space_out(tensor);
  for (u32 axis = 0; axis < tensor.shape.size(); ++axis) {
    if (tensor.shape[axis] > INT32_MAX) {
      to.refuse_argument(fmt::format(
          "has {} elements on axis {}, and a tensor map takes less than 2^31; reshape or slice it",
          tensor.shape[axis], axis));
    }
    to.add_scalar(Scalar::u64, Literal(tensor.shape[axis]));
    to.add_scalar(Scalar::u64, Literal(tensor.strides[axis]));
  }
}

void refuse_rank(runtime::Arguments& to, u32 wanted, u32 given) {
  to.refuse_argument(fmt::format(
      "has rank {}, and its parameter has rank {}; reshape it, or take a Tensor", given, wanted));
}

}  // namespace cubist::detail
