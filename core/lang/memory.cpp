// Parameters, arrays and slices.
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

Handle add_span(Tracer& tracer, const Span& span) {
  tracer.spans.push_back(span);
  return tracer.add_reference(static_cast<u32>(tracer.spans.size() - 1));
}

Handle add_array(Tracer& tracer, ir::Space space, Element element, u64 count,
                 const u8* data = nullptr) {
  Span span{.element = {element.type, element.width != 0 ? element.width : tracer.default_width()},
            .struct_size = element.struct_size,
            .is_checked = tracer.signature.shape.is_checked,
            .static_length = count};
  if (count > max_small_size / span.element_size()) {
    tracer.refuse(fmt::format("{} elements are too many for a {} array; use a buffer", count,
                              ir::to_string(space)));
  }
  const u64 size = count * span.element_size();
  // As aligned as it can be without padding, up to a cache line.
  span.align = ir::align_after(128, size);
  ir::Root root{.space = space, .size = size, .align = static_cast<u32>(span.align)};
  if (space == ir::Space::constant) root.data.assign(data, data + size);
  // Each call of a helper that has a table would otherwise bring its own copy.
  const std::vector<ir::Root>& roots = tracer.out.kernel.roots;
  const auto same = std::ranges::find_if(roots, [&](const ir::Root& other) {
    return other.space == ir::Space::constant && other.space == space && other.data == root.data;
  });
  span.root = same != roots.end() ? static_cast<u32>(same - roots.begin())
                                  : tracer.out.kernel.add_root(std::move(root));
  span.length = tracer.out.constant(Scalar::u32, count);
  return add_span(tracer, span);
}

Value at_most(ir::Builder& out, Value index, Value length) {
  return out.convert(out.apply(Opcode::min, widened(out, index, length)), out.type(length).scalar);
}

Handle scalar_parameter(Tracer& tracer, const Parameter& parameter) {
  ir::Builder& out = tracer.out;
  const Type type = parameter.scalar;
  const bool is_whole = type.is_base() && !type.is_bool();
  const Value passed =
      out.emit(Opcode::argument, is_whole ? type : Scalar::u32, {}, {parameter.offset});
  if (!type.is_small_float()) return tracer.add(convert(out, passed, type.scalar));
  return tracer.add(out.bitcast(out.convert(passed, ir::integer(type.bits(), false)), type.scalar));
}

/// Takes the next parameter as a span of these elements and this alignment.
Handle slice_parameter(Tracer& tracer, Span span) {
  const u32 number = tracer.parameters_taken++;
  const Parameter& parameter = tracer.signature.parameters[number];
  const LaunchShape& shape = tracer.signature.shape;
  span.root = tracer.out.kernel.add_root({.align = static_cast<u32>(span.align),
                                          .offset = parameter.offset,
                                          .is_read_only = parameter.is_read_only,
                                          .is_unaliased = shape.is_unaliased});
  const u64 length_offset = parameter.offset + offsetof(SliceArgument, length);
  span.length = shape.is_large
                    ? tracer.out.emit(Opcode::argument, Scalar::u64, {}, {length_offset})
                    : tracer.out.emit(Opcode::argument, Scalar::u32, {},
                                      {length_offset, max_small_size / span.element_size()});
  span.is_checked = shape.is_checked;
  if (shape.is_large) span.large_parameter = number;
  return add_span(tracer, span);
}

}  // namespace

Handle next_parameter() {
  Tracer& tracer = Tracer::at();
  const Parameter& parameter = tracer.signature.parameters[tracer.parameters_taken];
  if (parameter.width == 0) {
    ++tracer.parameters_taken;
    return scalar_parameter(tracer, parameter);
  }
  const Type element(parameter.scalar, parameter.width);
  const u32 align = parameter.is_aligned ? std::min(element.bytes(), max_vector_alignment)
                                         : element.element().bytes();
  return slice_parameter(tracer, {.element = element, .align = align});
}

Handle next_parameter(u32 placeholder) {
  const Tracer& tracer = Tracer::at();
  bind_type(placeholder, tracer.signature.parameters[tracer.parameters_taken].scalar, {});
  return next_parameter();
}

Handle next_struct_slice(u32 size, u32 align) {
  return slice_parameter(
      Tracer::at(),
      {.element = Scalar::u8, .struct_size = size, .align = std::min(align, max_vector_alignment)});
}

Handle new_array(Storage storage, Element element, u64 count, Where where) {
  const ir::Space space = storage == Storage::shared ? ir::Space::shared : ir::Space::local;
  return add_array(Tracer::at(where), space, element, count);
}

Handle new_constant(Element element, const void* data, u64 count, Where where) {
  return add_array(Tracer::at(where), ir::Space::constant, element, count,
                   static_cast<const u8*>(data));
}

void fill_shared(Handle array, Literal value, Where where) {
  Tracer& tracer = Tracer::at(where);
  if (tracer.is_in_loop()) {
    tracer.refuse(
        "a shared array is filled once, when its cube starts; declare it before the loop");
  }
  const Scalar type = tracer.span(array).element.scalar;
  fill_when_cube_starts(
      tracer, array, [&] { return literal(type, value, Fit::exact, where); }, where);
}

void fill_when_cube_starts(Tracer& tracer, Handle array, const std::function<Handle()>& make_lane,
                           Where where) {
  Span span = tracer.span(array);
  const u64 count = span.static_length.value_or(0);
  // At the kernel's very start, no unit has terminated.
  tracer.out.append_at(1, [&] {
    Tracer start(tracer.out, tracer.signature);
    span.length = start.out.constant(Scalar::u32, count);
    const Handle slice = add_span(start, span);
    const Handle filler = broadcast(make_lane(), span.element.lanes, where);
    for (const U32& i : range(unit_pos(where), count, cube_dim(), where)) {
      assign(reference(slice, i.handle(), where), filler);
    }
    sync_cube(where);
  });
}

Handle subslice(Handle slice, Handle offset, Handle count, Where where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  Span span = tracer.span(slice);
  const Value skipped = at_most(out, tracer.read(offset), span.length);
  const Value wanted = tracer.read(count);
  span.start = start_of(out, span, skipped);
  span.length = at_most(out, wanted, out.apply(Opcode::sub, {span.length, skipped}));
  span.align = ir::align_after(span.align, span.element_size());
  const auto first = tracer.slot(offset).known_index, limit = tracer.slot(count).known_index;
  if (span.static_length && first && limit) {
    span.static_length =
        std::min(*limit, *span.static_length - std::min(*first, *span.static_length));
  } else {
    span.static_length.reset();
  }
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
  Span span = tracer.span(slice);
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
  Span span = tracer.span(slice);
  span.is_checked = false;
  return add_span(tracer, span);
}

u32 slice_width(Handle slice, Where where) { return Tracer::at(where).span(slice).element.lanes; }

Handle length(Handle slice, Scalar type, Where where) {
  Tracer& tracer = Tracer::at(where);
  const Span& span = tracer.span(slice);
  if (type == Scalar::u32 && span.large_parameter) {
    u32& width =
        tracer.narrow_forms.lengths.emplace(*span.large_parameter, max_vector_width).first->second;
    width = std::min<u32>(width, span.element.lanes);
  }
  return tracer.add(tracer.out.convert(span.length, type));
}

std::optional<u64> static_length(Handle slice, Where where) {
  return Tracer::at(where).span(slice).static_length;
}

Bounds bounds_of(Handle slice, Where where) {
  Tracer& tracer = Tracer::at(where);
  const Value length = tracer.span(slice).length;
  const Type type = tracer.out.type(length);
  return {.begin = tracer.add(tracer.out.constant(type, 0)),
          .end = tracer.add(length),
          .step = tracer.add(tracer.out.constant(type, 1)),
          .direction = 1,
          .is_unit_step = true,
          .where = where};
}

}  // namespace cubist::lang::detail
