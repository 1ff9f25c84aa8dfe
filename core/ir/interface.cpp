#include "ir/interface.hpp"

#include "ir/kernel.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace cubist::ir {

static_assert(std::has_unique_object_representations_v<Parameter>);

u8 Parameter::best_align() const {
  if (kind == ParameterKind::tensor_map || regularity.is_regular != 0) return max_vector_alignment;
  return static_cast<u8>(std::min(element().bytes(), max_vector_alignment));
}

std::string to_string(const Parameter& parameter) {
  const std::string_view kind = parameter_kind_names.at(static_cast<u8>(parameter.kind));
  if (parameter.struct_size != 0)
    return fmt::format("{} of structs of {} bytes", kind, parameter.struct_size);
  const std::string_view lane = sdk::info(parameter.scalar).name;
  if (!parameter.is_vector) return fmt::format("{} of {}", kind, lane);
  return fmt::format("{} of {}x{}", kind, lane, parameter.width);
}

Packing::Packing(const Interface& interface) {
  for (const Part part : {Part::cube_count, Part::first_cube}) {
    for (u8 axis = 0; axis < 3; ++axis) add({.part = part, .axis = axis}, Scalar::u32);
  }
  const u64 max_size = interface.is_large ? 0 : max_small_size;
  add({.part = Part::unit_count}, Scalar::u64, max_size);
  for (std::size_t index = 0; index < interface.parameters.size(); ++index) {
    const Parameter& parameter = interface.parameters[index];
    for_each_field(parameter, [&](Part part, u32 axis, Scalar type) {
      const bool is_map = parameter.kind == ParameterKind::tensor_map;
      const bool is_padded = !is_map && parameter.regularity.is_regular != 0;
      const bool is_small = part == Part::extent
                                ? is_map || is_padded
                                : part == Part::stride && is_padded && !parameter.tensor.is_wide;
      const u64 max = part == Part::length ? max_size / parameter.element_size()
                      : is_small           ? INT32_MAX
                                           : 0;
      add({static_cast<u16>(index), part, static_cast<u8>(axis)}, type, max);
    });
  }
  if (interface.messages.empty()) return;
  add({.part = Part::prints}, Scalar::u64);
  add({.part = Part::failure}, Scalar::u64);
  add({.part = Part::first_message}, Scalar::u64, UINT32_MAX);
}

void Packing::add(Field field, Scalar type, u64 max) {
  const auto offset = static_cast<u32>(round_up(bytes_, packed_bytes(type)));
  places_[field.bits()] = {offset, type, max};
  bytes_ = offset + packed_bytes(type);
}

const Packing::Place* Packing::find(Field field) const {
  const auto found = places_.find(field.bits());
  return found != places_.end() ? &found->second : nullptr;
}

}  // namespace cubist::ir
