// Arrays and slices.

#include "trace/term.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

namespace cubist::detail::trace {
namespace {

using ir::Type;
using ir::Value;

Handle add_array(Tracer& tracer, ir::Space space, Element element, u64 count,
                 const u8* data = nullptr) {
  Span span{.element = {element.type, element.width != 0 ? element.width : tracer.default_width()},
            .struct_size = element.struct_size,
            .is_checked = tracer.signature.shape.is_checked,
            .static_length = count};
  if (count > ir::max_small_size / span.element_size()) {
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
  return tracer.add_span(span);
}

Value at_most(ir::Builder& out, Value index, Value length) {
  return out.convert(out.apply(Opcode::min, widened(out, index, length)), out.type(length).scalar);
}

}  // namespace

Handle new_array(Storage storage, Element element, u64 count, Site where) {
  const ir::Space space = storage == Storage::shared ? ir::Space::shared : ir::Space::local;
  return add_array(Tracer::at(where), space, element, count);
}

Handle new_constant(Element element, const void* data, u64 count, Site where) {
  return add_array(Tracer::at(where), ir::Space::constant, element, count,
                   static_cast<const u8*>(data));
}

void fill_shared(Handle array, Literal value, Site where) {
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
                           Site where) {
  Span span = tracer.span(array);
  const u64 count = span.static_length.value_or(0);
  // At the kernel's very start, no unit has terminated.
  tracer.out.append_at(1, [&] {
    Tracer start(tracer.out, tracer.signature);
    span.length = start.out.constant(Scalar::u32, count);
    const Handle slice = start.add_span(span);
    const Handle filler = broadcast(make_lane(), span.element.lanes, where);
    const Term own(position(Position::unit_in_cube, std::nullopt, Scalar::u32, where));
    count_up(own, word(count), start.out.kernel.unit_count(), where,
             [&](Handle i) { assign(reference(slice, i, where), filler); });
    emit_effect(Opcode::sync_cube, where);
  });
}

Handle subslice(Handle slice, Handle offset, Handle count, Site where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  Span span = tracer.span(slice);
  const Value skipped = at_most(out, tracer.read(offset), span.length);
  const Value wanted = tracer.read(count);
  span.start = start_of(out, span, skipped);
  span.length = at_most(out, wanted, out.apply(Opcode::sub, {span.length, skipped}));
  span.align = ir::align_after(span.align, span.element_size());
  const auto first = tracer.slot(offset).host.index, limit = tracer.slot(count).host.index;
  if (span.static_length && first && limit) {
    span.static_length =
        std::min(*limit, *span.static_length - std::min(*first, *span.static_length));
  } else {
    span.static_length.reset();
  }
  if (out.type(wanted).bits() <= 32 && !out.type(wanted).is_signed()) span.large_parameter.reset();
  return tracer.add_span(span);
}

Handle vectorized(Handle slice, u32 width, Site where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  if (!std::has_single_bit(width) || width > max_vector_width) {
    tracer.refuse(fmt::format("vectorized({}): the width must be a power of two from 1 to {}",
                              width, max_vector_width));
  }
  Span span = tracer.span(slice);
  const u32 old_width = span.element.lanes;
  if (width == old_width) return tracer.add_span(span);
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
  return tracer.add_span(span);
}

Handle unchecked(Handle slice, Site where) {
  Tracer& tracer = Tracer::at(where);
  Span span = tracer.span(slice);
  span.is_checked = false;
  return tracer.add_span(span);
}

u32 slice_width(Handle slice, Site where) { return Tracer::at(where).span(slice).element.lanes; }

Handle length(Handle slice, Scalar type, Site where) {
  Tracer& tracer = Tracer::at(where);
  const Span& span = tracer.span(slice);
  if (type == Scalar::u32 && span.large_parameter) {
    u32& width =
        tracer.narrow_forms.lengths.emplace(*span.large_parameter, max_vector_width).first->second;
    width = std::min<u32>(width, span.element.lanes);
  }
  return tracer.add(tracer.out.convert(span.length, type));
}

std::optional<u64> static_length(Handle slice, Site where) {
  return Tracer::at(where).span(slice).static_length;
}

Bounds bounds_of(Handle slice, Site where) {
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

}  // namespace cubist::detail::trace
