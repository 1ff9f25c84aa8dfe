// A kernel's parameters, by their index. Each may be declared in any block, and any number of
// times.
#pragma once

#include <cubist/trace/tiles.hpp>

namespace cubist::detail::trace {

/// Counts through them, for a function that takes them in order.
u32 next_parameter();
Scalar parameter_type(u32 index);

Handle scalar_parameter(u32 index);
/// For a tensor, this is all the memory that it reaches.
Handle slice_parameter(u32 index);

/// An integer, and what the launch has computed to divide by it.
struct DivisorData {
  Handle value, multiplier, first_shift, second_shift;
};

DivisorData divisor_parameter(u32 index);
Handle quotient(Handle dividend, const DivisorData& divisor);

struct TensorData;

std::shared_ptr<const TensorData> tensor_parameter(u32 index);
u32 tensor_rank(const TensorData& tensor);
bool tensor_is_contiguous(const TensorData& tensor);
Handle tensor_slice(const TensorData& tensor, Site where);
/// The axis may be a device value.
Handle tensor_extent(const TensorData& tensor, Handle axis, Scalar type, Site where);
Handle tensor_stride(const TensorData& tensor, Handle axis, Scalar type, Site where);
StoragePointer tensor_storage(std::shared_ptr<const TensorData> tensor, u32 rank, Site where);
/// Its elements in row-major order.
StoragePointer tensor_elements(const TensorData& tensor);

TensorMapData tensor_map_parameter(u32 index);

}  // namespace cubist::detail::trace
