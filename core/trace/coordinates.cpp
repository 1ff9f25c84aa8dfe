// The coordinates, extents and axes of views.
#include "ir/fail.hpp"
#include "trace/views.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace cubist::detail::trace {
namespace {

using ir::Value;

/// As a u32, a negative integer is this or more.
constexpr u32 least_negative = 1U << 31;

}  // namespace

Value as_unsigned(ir::Builder& out, Value index) {
  return out.convert(index, ir::integer(std::max(out.type(index).bits(), 32U), false));
}

void refuse_narrow_form(std::string_view fault, Site where) {
  fail(ErrorCode::invalid_argument, "{}{}", ir::message_prefix(Tracer::at(where).out.location),
       fault);
}

Handle new_name(Site where) { return Tracer::at(where).add_reference(0); }

Handle coordinate(Handle value, Scalar type, Site where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  Value given = tracer.read(value);
  const ir::Type wanted = type;
  if (out.type(given).bits() > wanted.bits()) {
    given = out.convert(given, ir::integer(64, wanted.is_signed()));
    given = out.with(Opcode::min, given, wanted.is_signed() ? INT32_MAX : UINT32_MAX);
    if (wanted.is_signed()) given = out.with(Opcode::max, given, static_cast<u64>(INT32_MIN));
  }
  return tracer.add(out.convert(given, type));
}

Handle displacement(Handle value, const ViewStorage& storage, u32 axis, Site where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  Value given = tracer.read(value);
  if (out.type(given).bits() == 64) {
    // One that is too far stops just outside, from where a box cannot wrap round to the start.
    given = out.convert(given, Scalar::u64);
    const Value extent = tracer.read(storage.extent(axis, Scalar::u32, where));
    const Value outside = out.convert(out.with(Opcode::max, extent, least_negative), Scalar::u64);
    const Value is_just_before =
        out.with(Opcode::lt, out.with(Opcode::add, given, least_negative), least_negative);
    given = out.select(is_just_before, given, out.apply(Opcode::min, {given, outside}));
  }
  return tracer.add(out.convert(given, Scalar::u32));
}

Coordinates displacements(Coordinates at, const ViewStorage& storage, Site where) {
  for (u32 axis = 0; axis < at.size(); ++axis)
    at[axis] = displacement(at[axis], storage, axis, where);
  return at;
}

Handle clamped_extent(Handle value, Site where) {
  Tracer& tracer = Tracer::at(where);
  Value given = tracer.read(value);
  if (tracer.out.type(given).is_signed()) given = tracer.out.with(Opcode::max, given, 0);
  return coordinate(tracer.add(given), Scalar::u32, where);
}

Handle saturated_product(Handle a, Handle b, Site where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  const ir::Values factors{tracer.read(a), tracer.read(b)};
  const Value wraps = out.with(Opcode::ne, out.apply(Opcode::mul_hi, factors), 0);
  const Value product = out.apply(Opcode::mul, factors);
  return tracer.add(out.select(wraps, out.constant(out.type(product), UINT64_MAX), product));
}

Handle extent_as(Handle extent, Scalar type, Site where) {
  Tracer& tracer = Tracer::at(where);
  const Value value = tracer.read(extent);
  if (tracer.out.type(value).bits() > ir::Type(type).bits()) {
    refuse_narrow_form(
        "this view's shape has 64 bits; use shape64() or len64(), and layouts that map to 64 bits",
        where);
  }
  return tracer.add(tracer.out.convert(value, type));
}

Handle is_within(const Coordinates& at, const Coordinates& shape, Site where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  std::optional<Handle> all;
  for (std::size_t axis = 0; axis < at.size(); ++axis) {
    const Value index = tracer.read(at[axis]);
    Value extent = tracer.read(shape[axis]);
    if (out.type(extent).is_signed()) extent = out.with(Opcode::max, extent, 0);
    ir::Values sides = widened(out, index, extent);
    if (out.type(index).is_signed() && out.type(sides[1]).bits() == 32) {
      sides[1] = out.with(Opcode::min, sides[1], least_negative);
    }
    all = both(all, tracer.add(out.apply(Opcode::lt, sides)), where);
  }
  return *all;
}

void require_narrow(const ViewStorage& storage, Site where) {
  for (u32 axis = 0; axis < storage.traits.rank; ++axis) storage.extent(axis, Scalar::u32, where);
}

Handle element_count(const ViewStorage& storage, Scalar type, Site where) {
  if (type == Scalar::u32 && storage.traits.is_huge) {
    refuse_narrow_form(
        "this view has 2^32 elements or more; use len64(), and call linear() on the tensor itself",
        where);
  }
  return storage.count(type, where);
}

u32 checked_axis(Literal axis, u32 rank, Site where) {
  if (axis.bits < rank) return static_cast<u32>(axis.bits);
  Tracer::at(where).refuse(fmt::format("there is no axis {} at rank {}; count from 0 up to rank()",
                                       to_string(axis), rank));
}

u64 array_length(std::span<const Literal> shape, Site where) {
  u64 count = 1;
  for (const Literal& extent : shape) {
    if (extent.bits > ir::max_small_size || count > ir::max_small_size) {
      Tracer::at(where).refuse(fmt::format(
          "an array cannot have the extent {} here; keep its shape from 0 up to 2^31 elements",
          to_string(extent)));
    }
    count *= extent.bits;
  }
  return count;
}

}  // namespace cubist::detail::trace
