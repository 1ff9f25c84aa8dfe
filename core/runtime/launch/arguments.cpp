#include "runtime/launch/arguments.hpp"

#include "ir/fail.hpp"
#include "runtime/memory/allocation.hpp"
#include "runtime/memory/tensor_runs.hpp"
#include "trace/literal.hpp"

#include <cubist/runtime/tensor_parameters.hpp>

#include <algorithm>

namespace cubist::runtime {
namespace {

static_assert(max_rank == ir::max_tensor_rank);

/// See cubist_tensor_form.
bool is_regular(const detail::TensorBytes& tensor) {
  const u32 last = tensor.shape.size() - 1;
  if (tensor.count() == 0 || address_of(tensor.bytes) % 16 != 0) return false;
  for (u32 axis = 0; axis < last; ++axis) {
    const u64 stride = tensor.strides[axis] * tensor.bytes.lane_size;
    if (tensor.shape[axis] > 1 && (stride == 0 || stride % 16 != 0 || stride >> 40 != 0))
      return false;
  }
  return tensor.shape[last] == 1 || tensor.strides[last] == 1;
}

void require_mappable(const Arguments& arguments, const detail::TensorBytes& tensor) {
  for (u32 axis = 0; axis < tensor.shape.size(); ++axis) {
    if (tensor.shape[axis] <= INT32_MAX) continue;
    arguments.refuse_argument(fmt::format(
        "has {} elements on axis {}, and a tensor map takes less than 2^31; reshape or slice it",
        tensor.shape[axis], axis));
  }
}

}  // namespace

ir::TensorKind kind_of(const detail::TensorBytes& tensor) {
  const u32 rank = tensor.shape.size();
  const u64 count = tensor.count();
  ir::TensorKind kind{.rank = static_cast<u8>(rank),
                      .is_contiguous = tensor.is_contiguous(),
                      .has_unit_stride = rank > 0 && tensor.strides[rank - 1] == 1,
                      .has_huge_count = count > UINT32_MAX};
  if (!kind.is_contiguous) kind.run_count = static_cast<u8>(runs_of(tensor).lengths.size());
  u64 greatest = std::max(count, tensor.bytes.count);
  for (u32 axis = 0; axis < rank; ++axis) {
    const auto bit = static_cast<u8>(1U << axis);
    if (tensor.shape[axis] > UINT32_MAX) kind.huge_extents |= bit;
    if (tensor.strides[axis] > UINT32_MAX) kind.huge_strides |= bit;
    greatest = std::max({greatest, tensor.shape[axis], tensor.strides[axis]});
  }
  kind.is_wide = greatest > ir::max_small_size;
  return kind;
}

void Arguments::count_one() {
  if (++count_with_plain_ <= ir::max_parameters) return;
  refusals_.refuse(
      ErrorCode::unsupported,
      fmt::format("it has more than {} parameters; pass some in a buffer", ir::max_parameters));
}

void Arguments::add(const ir::Parameter& parameter, const Given& given) {
  count_one();
  parameters_[count_] = parameter;
  given_[count_++] = given;
}

void Arguments::add_plain(std::span<const u64> words) {
  count_one();
  for (const u64 word : words) key_.add(word, position_);
}

u64 Arguments::bits_in(ir::Scalar type, const detail::Literal& value) const {
  if (fits(type, value, tracing::Fit::exact)) return bits_of(type, value);
  refuse_argument(fmt::format("is {}, which does not fit {}; declare a type that holds it",
                              to_string(value), ir::to_string(type)));
}

void Arguments::add_number(ir::ParameterKind kind, ir::Scalar type, const detail::Literal& value) {
  add({.scalar = type, .kind = kind, .width = 1},
      {.bits = bits_in(type, value), .position = position_});
}

void Arguments::add_memory(ir::Parameter parameter, const detail::Bytes& bytes,
                           const detail::TensorBytes* tensor) {
  if (!parameter.is_vector && bytes.width != 1) {
    refuse_argument("holds vectors; take a Slice of Vec, or pass vectorized(1)");
  }
  u64 address = 0;
  if (bytes.count != 0) {
    const OpenDevice& owner = *bytes.allocation->device;
    if (&owner != &refusals_.device) {
      refuse_argument(
          fmt::format("is a buffer on {}{}; allocate one here, and use copy_from", owner.info.id,
                      owner.info.id == refusals_.device.info.id ? " of another Config" : ""));
    }
    address = address_of(bytes);
  }
  bool is_aligned = (address & (parameter.align - 1U)) == 0;
  if (parameter.kind == ir::ParameterKind::tensor_map) {
    require_mappable(*this, *tensor);
    is_aligned = parameter.is_regular = parameter.is_regular && is_regular(*tensor);
  }
  if (!is_aligned) parameter.align = parameter.least_align();
  add(parameter, {.bytes = &bytes, .tensor = tensor, .position = position_});
}

void Arguments::bind_placeholder(const detail::PlaceholderId& placeholder, ir::Scalar type) {
  if (bindings_.bind(placeholder, type)) return;
  refuse_argument("has the wrong type: " + bindings_.fault_of(placeholder, type));
}

void Arguments::add_placeholder_number(const detail::PlaceholderId& placeholder,
                                       const detail::Literal& value) {
  waiting_.push_back({&placeholder, count_, value});
  add({.kind = ir::ParameterKind::scalar, .width = 1}, {.position = position_});
}

void Arguments::type_waiting_numbers() {
  for (const auto& [placeholder, index, value] : waiting_) {
    position_ = given_[index].position;
    const ir::Scalar type = parameters_[index].scalar = bindings_.type_of(*placeholder);
    if (type == ir::Scalar{}) {
      refuse_argument(
          fmt::format("is an {}, whose type no slice gives; declare a fixed type, and cast it",
                      tracing::name_of(*placeholder)));
    }
    given_[index].bits = bits_in(type, value);
  }
}

}  // namespace cubist::runtime

namespace cubist::detail {
namespace {

using ir::ParameterKind;

ir::Parameter parameter_for(ParameterKind kind, const Bytes& bytes, MemoryForm form) {
  ir::Parameter parameter{.scalar = form.type,
                          .kind = kind,
                          .width = static_cast<u8>(bytes.width),
                          .is_vector = form.is_vector,
                          .is_read_only = form.is_read_only,
                          .is_regular = kind == ParameterKind::tensor_map,
                          .struct_size = form.struct_align != 0 ? bytes.lane_size : 0};
  parameter.align = form.struct_align != 0
                        ? static_cast<u8>(std::min(form.struct_align, ir::max_vector_alignment))
                        : parameter.best_align();
  return parameter;
}

}  // namespace

void next_argument(runtime::Arguments& to) { to.next_argument(); }

void add_plain_number(runtime::Arguments& to, u64 bits) { to.add_plain({&bits, 1}); }

void add_scalar(runtime::Arguments& to, Scalar type, const Literal& value) {
  to.add_number(ParameterKind::scalar, type, value);
}

void add_divisor(runtime::Arguments& to, Scalar type, const Literal& value) {
  to.add_number(ParameterKind::divisor, type, value);
}

void add_slice(runtime::Arguments& to, const Bytes& bytes, MemoryForm form) {
  to.add_memory(parameter_for(ParameterKind::slice, bytes, form), bytes, nullptr);
}

void add_tensor(runtime::Arguments& to, const TensorBytes& tensor, MemoryForm form) {
  ir::Parameter parameter = parameter_for(ParameterKind::tensor, tensor.bytes, form);
  parameter.tensor = runtime::kind_of(tensor);
  to.add_memory(parameter, tensor.bytes, &tensor);
}

void add_tensor_map(runtime::Arguments& to, const TensorBytes& tensor, MemoryForm form) {
  ir::Parameter parameter = parameter_for(ParameterKind::tensor_map, tensor.bytes, form);
  parameter.tensor.rank = static_cast<u8>(tensor.shape.size());
  to.add_memory(parameter, tensor.bytes, &tensor);
}

void bind_placeholder(runtime::Arguments& to, const PlaceholderId& placeholder, Scalar given) {
  to.bind_placeholder(placeholder, given);
}

void add_placeholder_scalar(runtime::Arguments& to, const PlaceholderId& placeholder,
                            const Literal& value) {
  to.add_placeholder_number(placeholder, value);
}

void refuse_type(runtime::Arguments& to, Scalar wanted, Scalar given) {
  to.refuse_argument(
      fmt::format("holds {}, and its parameter takes {}; pass that, or take a placeholder type",
                  ir::to_string(given), ir::to_string(wanted)));
}

void refuse_rank(runtime::Arguments& to, u32 wanted, u32 given) {
  to.refuse_argument(fmt::format(
      "has rank {}, and its parameter has rank {}; reshape it, or take a Tensor", given, wanted));
}

void refuse_narrowing(const Literal& value) {
  fail(ErrorCode::invalid_argument,
       "the argument {} does not fit its plain parameter; declare a type that holds it",
       to_string(value));
}

}  // namespace cubist::detail
