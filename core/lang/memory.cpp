// Parameters, arrays, slices and their elements.
#include <cubist/lang/range.hpp>
#include <cubist/lang/slice.hpp>
#include <cubist/lang/topology.hpp>

#include "lang/tracer.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace cubist::lang::detail {
namespace {

using ir::Type;
using ir::Value;

Type in_memory(Type type) { return type.is_bool() ? type.with(Scalar::u8) : type; }

const Span& span_of(Tracer& tracer, Handle slice) {
  return tracer.spans[tracer.slot(slice).target];
}

Handle add_span(Tracer& tracer, const Span& span) {
  tracer.spans.push_back(span);
  return tracer.add_reference(static_cast<u32>(tracer.spans.size() - 1));
}

Handle add_array(Tracer& tracer, ir::Space space, Type type, u64 count, const u8* data = nullptr) {
  if (count > max_small_size / type.bytes()) {
    tracer.refuse(fmt::format("{} elements are too many for a {} array; use a buffer", count,
                              ir::to_string(space)));
  }
  const u64 size = count * type.bytes();
  // As aligned as it can be without padding, up to a cache line.
  const auto align = static_cast<u32>(ir::align_after(128, size));
  ir::Root root{.space = space, .size = size, .align = align};
  if (space == ir::Space::constant) root.data.assign(data, data + size);
  return add_span(tracer, {.root = tracer.out.kernel.add_root(std::move(root)),
                           .element = type,
                           .length = tracer.out.constant(Scalar::u32, count),
                           .align = align,
                           .is_checked = tracer.signature.shape.is_checked,
                           .static_length = count});
}

/// Compares in a type that holds both. A negative index becomes too large for any length.
ir::Values widened(ir::Builder& out, Value index, Value length) {
  const Scalar wide = ir::integer(std::max(out.type(index).bits(), out.type(length).bits()), false);
  return {out.convert(index, wide), out.convert(length, wide)};
}

Value at_most(ir::Builder& out, Value index, Value length) {
  return out.convert(out.apply(Opcode::min, widened(out, index, length)), out.type(length).scalar);
}

/// Where element `index` starts, in scalars from the root.
Value scalar_offset(ir::Builder& out, const Span& span, Value index) {
  const Value offset =
      out.apply(Opcode::mul, {index, out.constant(out.type(index), span.element.lanes)});
  return span.start ? out.apply(Opcode::add, {*span.start, offset}) : offset;
}

Place place_of(Tracer& tracer, const Span& span, Value index) {
  ir::Builder& out = tracer.out;
  const Value position = out.convert(index, out.type(span.length).scalar);
  const Type type = span.element;
  return {.type = type,
          .index = span.start ? scalar_offset(out, span, position) : position,
          .guard = span.is_checked
                       ? std::optional(out.apply(Opcode::lt, widened(out, index, span.length)))
                       : std::nullopt,
          .attributes = {span.root, span.start ? type.element().bytes() : type.bytes(), 0,
                         ir::align_after(span.align, type.bytes())}};
}

void emit_store(ir::Builder& out, const Place& place, Value value) {
  if (place.type.is_bool()) {
    const Type bytes = in_memory(place.type);
    value = out.apply(Opcode::select, {value, out.constant(bytes, 1), out.constant(bytes, 0)});
  }
  ir::Values operands{place.index, value};
  if (place.guard) operands.push_back(*place.guard);
  out.emit_effect(place.guard ? Opcode::store_if : Opcode::store, operands, place.attributes);
}

Handle scalar_parameter(Tracer& tracer, const Parameter& parameter) {
  ir::Builder& out = tracer.out;
  const Type type = parameter.scalar;
  const Value passed =
      out.emit(Opcode::argument, type.bits() < 32 ? Scalar::u32 : type, {}, {parameter.offset});
  return cast(tracer.add(passed), parameter.scalar, {});
}

}  // namespace

Handle next_parameter() {
  Tracer& tracer = Tracer::at();
  const u32 number = tracer.parameters_taken++;
  const Parameter& parameter = tracer.signature.parameters[number];
  if (parameter.width == 0) return scalar_parameter(tracer, parameter);

  const LaunchShape& shape = tracer.signature.shape;
  const Type element(parameter.scalar, parameter.width);
  const u32 align = parameter.is_aligned ? std::min(element.bytes(), max_vector_alignment)
                                         : element.element().bytes();
  const u32 root = tracer.out.kernel.add_root({.align = align,
                                               .offset = parameter.offset,
                                               .is_read_only = parameter.is_read_only,
                                               .is_unaliased = shape.is_unaliased});
  const u64 length_offset = parameter.offset + offsetof(SliceArgument, length);
  const Value length = shape.is_large
                           ? tracer.out.emit(Opcode::argument, Scalar::u64, {}, {length_offset})
                           : tracer.out.emit(Opcode::argument, Scalar::u32, {},
                                             {length_offset, max_small_size / element.bytes()});
  return add_span(tracer,
                  {.root = root,
                   .element = element,
                   .length = length,
                   .align = align,
                   .is_checked = shape.is_checked,
                   .large_parameter = shape.is_large ? std::optional(number) : std::nullopt});
}

Handle new_array(Storage storage, Scalar type, u64 count, Where where) {
  const ir::Space space = storage == Storage::shared ? ir::Space::shared : ir::Space::local;
  return add_array(Tracer::at(where), space, type, count);
}

Handle new_constant(Scalar type, const void* data, u64 count, Where where) {
  return add_array(Tracer::at(where), ir::Space::constant, type, count,
                   static_cast<const u8*>(data));
}

void fill_local(Handle array, Handle value, Where where) {
  // Without a loop, a short array can stay in registers.
  constexpr u64 max_unrolled = 256;
  const u64 count = span_of(Tracer::at(where), array).static_length.value_or(0);
  const auto fill = [&](Handle at) { store(element(array, at, where), value); };
  if (count <= max_unrolled) {
    for (u64 i = 0; i < count; ++i) fill(index(Literal(i), where));
  } else {
    for (const U32& i : range(count, where)) fill(i.handle());
  }
}

void fill_shared(Handle array, Literal value, Where where) {
  Tracer& tracer = Tracer::at(where);
  if (tracer.is_in_loop()) {
    tracer.refuse(
        "a shared array is filled once, when its cube starts; declare it before the loop");
  }
  Span span = span_of(tracer, array);
  const u64 count = span.static_length.value_or(0);
  // At the kernel's very start, no unit has terminated.
  tracer.out.append_at(1, [&] {
    Tracer start(tracer.out, tracer.signature);
    span.length = start.out.constant(Scalar::u32, count);
    const Handle slice = add_span(start, span);
    const Handle lane = literal(span.element.scalar, value, Fit::exact, where);
    const Handle filler = broadcast(lane, span.element.lanes, where);
    for (const U32& i : range(unit_pos(where), count, cube_dim(), where)) {
      store(element(slice, i.handle(), where), filler);
    }
    sync_cube(where);
  });
}

Handle subslice(Handle slice, Handle offset, Handle count, Where where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  Span span = span_of(tracer, slice);
  const Value skipped = at_most(out, tracer.read(offset), span.length);
  const Value wanted = tracer.read(count);
  span.start = scalar_offset(out, span, skipped);
  span.length = at_most(out, wanted, out.apply(Opcode::sub, {span.length, skipped}));
  span.align = ir::align_after(span.align, span.element.bytes());
  span.static_length.reset();
  if (out.type(wanted).bits() <= 32 && !out.type(wanted).is_signed()) span.large_parameter.reset();
  return add_span(tracer, span);
}

Handle vectorized(Handle slice, u32 width, Where where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  if (!std::has_single_bit(width) || width > max_vector_width) {
    tracer.refuse(fmt::format("vectorized({}): the width must be a power of two from 1 to {}",
                              width, max_vector_width));
  }
  Span span = span_of(tracer, slice);
  const u32 old_width = span.element.lanes;
  if (width == old_width) return add_span(tracer, span);
  if (span.static_length) {
    const u64 scalars = *span.static_length * old_width;
    if (scalars % width != 0) {
      tracer.refuse(fmt::format("vectorized({}): length {} is not a multiple of {}; use width {}",
                                width, scalars, width, ir::align_after(width, scalars)));
    }
    span.static_length = scalars / width;
  }
  const Value ratio =
      out.constant(out.type(span.length), std::max(width, old_width) / std::min(width, old_width));
  span.length = out.apply(width > old_width ? Opcode::div : Opcode::mul, {span.length, ratio});
  span.element = Type(span.element.scalar, width);
  return add_span(tracer, span);
}

Handle unchecked(Handle slice, Where where) {
  Tracer& tracer = Tracer::at(where);
  Span span = span_of(tracer, slice);
  span.is_checked = false;
  return add_span(tracer, span);
}

u32 slice_width(Handle slice, Where where) {
  return span_of(Tracer::at(where), slice).element.lanes;
}

Handle length(Handle slice, Scalar type, Where where) {
  Tracer& tracer = Tracer::at(where);
  const Span& span = span_of(tracer, slice);
  if (type == Scalar::u32 && span.large_parameter) {
    u32& width =
        tracer.narrow_forms.lengths.emplace(*span.large_parameter, max_vector_width).first->second;
    width = std::min<u32>(width, span.element.lanes);
  }
  return tracer.add(tracer.out.convert(span.length, type));
}

Bounds bounds_of(Handle slice, Where where) {
  Tracer& tracer = Tracer::at(where);
  const Value length = span_of(tracer, slice).length;
  const Type type = tracer.out.type(length);
  return {.begin = tracer.add(tracer.out.constant(type, 0)),
          .end = tracer.add(length),
          .step = tracer.add(tracer.out.constant(type, 1)),
          .direction = 1,
          .is_unit_step = true,
          .where = where};
}

Handle index(Literal number, Where where) {
  return literal(number.bits <= UINT32_MAX ? Scalar::u32 : Scalar::u64, number, Fit::count, where);
}

Handle element(Handle slice, Handle index, Where where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  const Place place = place_of(tracer, span_of(tracer, slice), tracer.read(index));
  ir::Values operands{place.index};
  if (place.guard) operands.push_back(*place.guard);
  const Type stored = in_memory(place.type);
  Value value =
      out.emit(place.guard ? Opcode::load_if : Opcode::load, stored, operands, place.attributes);
  if (place.type.is_bool()) value = out.apply(Opcode::ne, {value, out.constant(stored, 0)});
  const Handle snapshot = tracer.add(value);
  tracer.slot(snapshot).place = place;
  return snapshot;
}

void store(Handle element, Handle value) {
  Tracer& tracer = Tracer::at();
  const Slot& target = tracer.slot(element);
  if (!target.place) {
    tracer.out.location = tracer.slot(value).location;
    tracer.refuse(
        "this assigns to a temporary, and so does nothing; assign to a variable or to "
        "`slice[i]`, and change a lane with insert");
  }
  tracer.out.location = target.location;
  const Place place = *target.place;
  tracer.write(element, value);
  emit_store(tracer.out, place, tracer.read(element));
}

Handle atomic(Opcode code, Handle slice, Handle index, std::initializer_list<Handle> operands,
              Where where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  const Span& span = span_of(tracer, slice);
  if (out.kernel.roots[span.root].space == ir::Space::local) {
    tracer.refuse("no other unit sees a local array, so it has no atomics; write `a[i] += x`");
  }
  const Place place = place_of(tracer, span, tracer.read(index));
  // Those that only move bits exist for integers alone.
  const bool moves_bits = ir::info(code).types == CUBIST_CLASS_INTEGER && place.type.is_float();
  const Scalar type = moves_bits ? ir::integer(place.type.bits(), false) : place.type.scalar;
  ir::Values values{place.index};
  for (const Handle operand : operands) values.push_back(out.bitcast(tracer.read(operand), type));

  const auto access = [&] { return out.emit(code, type, values, place.attributes); };
  if (!place.guard) return tracer.add(out.bitcast(access(), place.type.scalar));
  out.open();
  ir::Region inside = out.close({access()});
  out.open();
  ir::Region outside = out.close({out.constant(type, 0)});
  const Value old = out.emit_if(*place.guard, std::move(inside), std::move(outside))[0];
  return tracer.add(out.bitcast(old, place.type.scalar));
}

}  // namespace cubist::lang::detail
