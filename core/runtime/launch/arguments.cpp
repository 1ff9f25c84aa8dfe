#include "runtime/launch/arguments.hpp"

#include "ir/fail.hpp"
#include "runtime/memory/tensor_runs.hpp"
#include "trace/literal.hpp"

#include <cubist/runtime/tensor_parameters.hpp>

#include <algorithm>

namespace cubist::runtime {
namespace {

static_assert(max_rank == ir::max_tensor_rank);

/// See cubist_tensor_form. `inner` is the axis that counts as the last.
bool is_regular(const detail::TensorBytes& tensor, u32 inner) {
  if (tensor.count() == 0 || address_of(tensor.bytes) % 16 != 0) return false;
  for (u32 axis = 0; axis < tensor.shape.size(); ++axis) {
    if (axis == inner) continue;
    const u64 stride = tensor.strides[axis] * tensor.bytes.lane_size;
    if (tensor.shape[axis] > 1 && (stride == 0 || stride % 16 != 0 || stride >> 40 != 0))
      return false;
  }
  return tensor.shape[inner] == 1 || tensor.strides[inner] == 1;
}

}  // namespace

ir::TensorKind kind_of(const detail::TensorBytes& tensor) {
  const u32 rank = tensor.shape.size();
  const u64 *shape = tensor.shape.begin(), *strides = tensor.strides.begin();
  u64 count = 1, all_bits = tensor.bytes.count;
  bool is_row_major = true;
  for (u32 axis = rank; axis-- > 0; count *= shape[axis]) {
    is_row_major &= shape[axis] == 1 || strides[axis] == count;
    all_bits |= shape[axis] | strides[axis];
  }
  ir::TensorKind kind{.rank = static_cast<u8>(rank),
                      .is_contiguous = is_row_major || tensor.bytes.count == 0,
                      .has_unit_stride = rank > 0 && strides[rank - 1] == 1,
                      .is_wide = (all_bits | count) > ir::max_small_size,
                      .has_huge_count = count > UINT32_MAX};
  if (!kind.is_contiguous) kind.run_count = static_cast<u8>(runs_of(tensor).lengths.size());
  for (u32 axis = 0; kind.is_wide && axis < rank; ++axis) {
    const auto bit = static_cast<u8>(1U << axis);
    if (shape[axis] > UINT32_MAX) kind.huge_extents |= bit;
    if (strides[axis] > UINT32_MAX) kind.huge_strides |= bit;
  }
  return kind;
}

void Arguments::refuse_count() const {
  refusals_.refuse(
      ErrorCode::unsupported,
      fmt::format("it has more than {} parameters; pass some in a buffer", ir::max_parameters));
}

void Arguments::refuse_memory(const detail::Bytes& bytes, bool takes_vectors) const {
  if (!takes_vectors && bytes.width != 1)
    refuse_argument("holds vectors; take a Slice of Vec, or pass vectorized(1)");
  const std::string& owner = bytes.allocation->device->info.id;
  refuse_argument(fmt::format("is a buffer on {}{}; allocate one here, and use copy_from", owner,
                              owner == refusals_.device.info.id ? " of another Config" : ""));
}

void Arguments::fit_tensor_map(ir::Parameter& parameter, const detail::TensorBytes& tensor) const {
  for (u32 axis = 0; axis < tensor.shape.size(); ++axis) {
    if (tensor.shape[axis] <= INT32_MAX) continue;
    refuse_argument(fmt::format(
        "has {} elements on axis {}, and a tensor map takes less than 2^31; reshape or slice it",
        tensor.shape[axis], axis));
  }
  if (parameter.regularity.is_regular != 0 && is_regular(tensor, tensor.shape.size() - 1)) return;
  parameter.regularity = {};
  parameter.align = parameter.least_align();
}

void Arguments::find_regularity(ir::Parameter& parameter, const detail::TensorBytes& tensor) {
  parameter.regularity = {};
  const u32 rank = tensor.shape.size();
  if (parameter.is_vector || rank < 2 || rank > ir::max_tensor_map_rank) return;
  parameter.align = parameter.least_align();
  if (std::ranges::max(tensor.shape) > INT32_MAX) return;
  for (const u32 inner : {rank - 1, rank - 2}) {
    if (tensor.strides[inner] != 1 || !is_regular(tensor, inner)) continue;
    parameter.regularity = {
        .is_regular = 1,
        .is_transposed = inner + 1 != rank,
        .has_whole_rows = tensor.shape[inner] * tensor.bytes.lane_size % 16 == 0};
    parameter.align = parameter.best_align();
    return;
  }
}

u64 Arguments::bits_in(ir::Scalar type, const detail::Literal& value) const {
  if (fits(type, value, tracing::Fit::exact)) return bits_of(type, value);
  refuse_argument(fmt::format("is {}, which does not fit {}; declare a type that holds it",
                              to_string(value), ir::to_string(type)));
}

void Arguments::add_bits(ir::ParameterKind kind, ir::Scalar type, u64 bits) {
  new (&next_parameter()) ir::Parameter{.scalar = type, .kind = kind, .width = 1};
  given_[count_++] = {.bits = bits, .position = position_};
}

void Arguments::add_number(ir::ParameterKind kind, ir::Scalar type, const detail::Literal& value) {
  add_bits(kind, type, bits_in(type, value));
}

void Arguments::bind_placeholder(const detail::PlaceholderId& placeholder, ir::Scalar type) {
  if (bindings_.bind(placeholder, type)) return;
  refuse_argument("has the wrong type: " + bindings_.fault_of(placeholder, type));
}

void Arguments::add_placeholder_number(const detail::PlaceholderId& placeholder,
                                       const detail::Literal& value) {
  waiting_.push_back({&placeholder, count_, value});
  add_bits(ir::ParameterKind::scalar, {}, 0);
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

[[gnu::always_inline]] inline ir::Parameter& describe(runtime::Arguments& to, ParameterKind kind,
                                                      const Bytes& bytes, MemoryForm form) {
  const u32 natural = form.struct_align != 0 ? form.struct_align : bytes.width * bytes.lane_size;
  const bool is_map = kind == ParameterKind::tensor_map;
  return *new (&to.next_parameter()) ir::Parameter{
      .scalar = form.type,
      .kind = kind,
      .width = static_cast<u8>(bytes.width),
      .align = static_cast<u8>(std::min(is_map ? UINT32_MAX : natural, ir::max_vector_alignment)),
      .is_vector = form.is_vector,
      .is_read_only = form.is_read_only,
      .regularity = {.is_regular = is_map},
      .struct_size = form.struct_align != 0 ? bytes.lane_size : 0};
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
  describe(to, ParameterKind::slice, bytes, form);
  to.add_memory(bytes, nullptr);
}

void add_tensor(runtime::Arguments& to, const TensorBytes& tensor, MemoryForm form) {
  describe(to, ParameterKind::tensor, tensor.bytes, form).tensor = runtime::kind_of(tensor);
  to.add_memory(tensor.bytes, &tensor);
}

void add_tensor_map(runtime::Arguments& to, const TensorBytes& tensor, MemoryForm form) {
  describe(to, ParameterKind::tensor_map, tensor.bytes, form).tensor.rank =
      static_cast<u8>(tensor.shape.size());
  to.add_memory(tensor.bytes, &tensor);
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
