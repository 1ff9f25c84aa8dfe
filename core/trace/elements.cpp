// Reading and writing elements, their fields and their lanes.

#include "trace/tracer.hpp"

#include <fmt/format.h>

namespace cubist::detail::trace {
namespace {

using ir::Type;
using ir::Value;

Type in_memory(Type type) { return type.is_bool() ? type.with(Scalar::u8) : type; }

/// Ends the operands with the guard, if there is one, and tells a checker whether it holds.
void add_guard(ir::Builder& out, const Place& place, ir::Values& operands) {
  if (place.is_checked) operands.push_back(place.is_inside);
  if (place.is_checked && place.expects_misses) return;
  out.emit_effect(Opcode::note_bounds, {place.is_inside}, {place.is_checked ? 1U : 0U});
}

}  // namespace

Handle add_reference_to(Tracer& tracer, const Place& place) {
  const Handle handle = tracer.add(tracer.out.kernel.add_value(place.type));  // only for its type
  Slot& slot = tracer.slot(handle);
  slot.origin.place = place;
  slot.origin.is_reference = true;
  return handle;
}

Place place_of(Tracer& tracer, Handle reference) {
  const Slot& slot = tracer.slot(reference);
  if (const Place* place = slot.origin.referent()) return *place;
  tracer.refuse("this names a variable, and not memory; use the ref(i) of a slice");
}

ir::Values widened(ir::Builder& out, Value index, Value length) {
  const Scalar wide = ir::integer(std::max(out.type(index).bits(), out.type(length).bits()), false);
  return {out.convert(index, wide), out.convert(length, wide)};
}

Value start_of(ir::Builder& out, const Span& span, Value index) {
  const Value offset = out.with(Opcode::mul, index, span.element.lanes);
  return span.start ? out.apply(Opcode::add, {*span.start, offset}) : offset;
}

Value emit_load(ir::Builder& out, const Place& place) {
  ir::Values operands{place.index};
  add_guard(out, place, operands);
  const Value value = out.emit(place.is_checked ? Opcode::load_if : Opcode::load,
                               in_memory(place.type), operands, place.attributes());
  return convert(out, value, place.type.scalar);
}

void emit_store(ir::Builder& out, const Place& place, Value value) {
  ir::Values operands{place.index, convert(out, value, in_memory(place.type).scalar)};
  add_guard(out, place, operands);
  out.emit_effect(place.is_checked ? Opcode::store_if : Opcode::store, operands,
                  place.attributes());
}

Handle host_index(Literal number, Site where) {
  const Scalar type = number.bits <= UINT32_MAX ? Scalar::u32 : Scalar::u64;
  const Handle index = literal(type, number, Fit::count, where);
  Tracer::at().slot(index).host.index = number.bits;
  return index;
}

Handle reference(Handle slice, Handle index, Site where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  const Span& span = tracer.span(slice);
  const Value wanted = tracer.read(index);
  const Value position = out.convert(wanted, out.type(span.length).scalar);
  const u32 size = span.element_size();
  return add_reference_to(tracer,
                          {.type = span.element,
                           .index = span.start ? start_of(out, span, position) : position,
                           .is_inside = out.apply(Opcode::lt, widened(out, wanted, span.length)),
                           .is_checked = span.is_checked,
                           .root = span.root,
                           .stride = span.start ? size / span.element.lanes : size,
                           .align = ir::align_after(span.align, size)});
}

Handle lane_reference(Handle vector, Handle lane, Site where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  Place place = place_of(tracer, vector);
  const Value wanted = tracer.read(lane);
  const Value exists =
      out.apply(Opcode::lt, widened(out, wanted, out.constant(Scalar::u32, place.type.lanes)));
  place.type = place.type.element();
  place.is_inside = out.apply(Opcode::and_, {place.is_inside, exists});
  const u64 size = place.type.bytes();
  const Value first = out.with(Opcode::mul, place.index, place.stride / size);
  place.index = out.apply(Opcode::add, {first, out.convert(wanted, out.type(first).scalar)});
  place.stride = place.align = size;
  return add_reference_to(tracer, place);
}

Handle snapshot(Handle reference) {
  Tracer& tracer = Tracer::at();
  const Value value = tracer.read(reference);
  Slot& slot = tracer.slot(reference);
  slot.binding.value = value;
  slot.origin.is_reference = false;
  tracer.lost_stores.forget_reads(reference.slot);
  return reference;
}

void protect(Handle snapshot) {
  Slot& slot = Tracer::at().slot(snapshot);
  slot.origin.is_protected = slot.origin.place || slot.origin.field;
}

void keep(void* object, void (*destroy)(void*)) {
  Tracer::active()->kept_objects.emplace_back(object, destroy);
}

Handle take(Handle value, Site where) {
  Tracer& tracer = Tracer::at(where);
  const Handle result = copy(value, where);
  if (const Slot& source = tracer.slot(value); source.origin.is_protected) {
    tracer.slot(result).origin.place = source.origin.place;
    tracer.slot(result).origin.field = source.origin.field;
  }
  return result;
}

void store(Handle element, Handle value) {
  Tracer& tracer = Tracer::at();
  const Slot& target = tracer.slot(element);
  if (target.origin.is_reference) return assign(element, value);
  if (target.origin.field) {
    tracer.write(element, value);
    return assign(*target.origin.field, element);
  }
  if (!target.origin.place) {
    tracer.out.location = tracer.slot(value).home.location;
    tracer.refuse(
        "this assigns to a temporary, and so does nothing; assign to a variable or to "
        "`slice[i]`, and change a lane with insert");
  }
  tracer.out.location = target.home.location;
  const Place place = *target.origin.place;
  tracer.write(element, value);
  emit_store(tracer.out, place, tracer.read(element));
}

Handle atomic(Opcode code, Handle reference, std::initializer_list<Handle> operands, u32 order,
              Site where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  const Place place = place_of(tracer, reference);
  if (out.kernel.roots[place.root].space == ir::Space::local) {
    tracer.refuse("no other unit sees a local array, so it has no atomics; write `a[i] += x`");
  }
  // Those that only move bits exist for integers alone.
  const bool moves_bits = ir::info(code).types == CUBIST_CLASS_INTEGER && place.type.is_float();
  const Scalar type = moves_bits ? ir::integer(place.type.bits(), false) : place.type.scalar;
  ir::Values values{place.index};
  for (const Handle operand : operands) values.push_back(out.bitcast(tracer.read(operand), type));

  const auto access = [&] {
    if (code != Opcode::atomic_store) return out.emit(code, type, values, place.attributes(order));
    out.emit_effect(code, values, place.attributes(order));
    return values[1];
  };
  out.emit_effect(Opcode::note_bounds, {place.is_inside}, {place.is_checked ? 1U : 0U});
  if (!place.is_checked) return tracer.add(out.bitcast(access(), place.type.scalar));
  out.open();
  ir::Region inside = out.close({access()});
  out.open();
  ir::Region outside = out.close({out.constant(type, 0)});
  const Value old = out.emit_if(place.is_inside, std::move(inside), std::move(outside))[0];
  return tracer.add(out.bitcast(old, place.type.scalar));
}

Leaves struct_literal(Layout layout, const void* data, Site where) {
  Leaves leaves;
  for (const auto& [offset, type] : layout) {
    const Literal number(type, static_cast<const std::byte*>(data) + offset);
    leaves.push_back(literal(type, number, Fit::exact, where));
  }
  return leaves;
}

Leaves struct_reference(Layout layout, Handle reference) {
  Tracer& tracer = Tracer::at();
  Place place = place_of(tracer, reference);
  const u64 align = place.align;
  Leaves leaves;
  for (const auto& [offset, type] : layout) {
    place.type = type;
    place.offset = offset;
    place.align = ir::align_after(align, offset);
    leaves.push_back(add_reference_to(tracer, place));
  }
  return leaves;
}

Leaves snapshot(Leaves reference) {
  for (const Handle leaf : reference) snapshot(leaf);
  return reference;
}

void protect(const Leaves& snapshot) {
  for (const Handle leaf : snapshot) protect(leaf);
}

Leaves take(Leaves value, Site where) {
  for (Handle& leaf : value) {
    leaf = take(leaf, where);
    Tracer::at().lost_stores.note_leaf(leaf.slot, value[0].slot, static_cast<u32>(value.size()));
  }
  return value;
}

Handle snapshot_of_variable(Handle variable) {
  const Handle value = value_before_update(variable);
  Tracer::at().slot(value).origin.field = variable;
  return value;
}

Leaves snapshot_of_variable(Leaves variable) {
  for (Handle& leaf : variable) leaf = snapshot_of_variable(leaf);
  return variable;
}

Leaves select(Handle condition, Leaves a, const Leaves& b, Site where) {
  for (std::size_t i = 0; i < a.size(); ++i)
    a[i] = apply(Opcode::select, {condition, a[i], b[i]}, where);
  return a;
}

Leaves copy(Leaves value, Site where) {
  for (Handle& leaf : value) leaf = copy(leaf, where);
  return value;
}

void assign(const Leaves& variable, const Leaves& value) {
  for (std::size_t i = 0; i < variable.size(); ++i) assign(variable[i], value[i]);
}

void store(const Leaves& element, const Leaves& value) {
  for (std::size_t i = 0; i < element.size(); ++i) store(element[i], value[i]);
}

Leaves leaves_at(const Leaves& whole, Layout layout, u64 offset, u64 size) {
  Leaves leaves;
  for (std::size_t i = 0; i < layout.size(); ++i) {
    if (layout[i].offset >= offset && layout[i].offset < offset + size) leaves.push_back(whole[i]);
  }
  return leaves;
}

void refuse_item(u64 index, u64 count, Site where) {
  Tracer::at(where).refuse(fmt::format("there is no item {} in an array of {}", index, count));
}

void fence(u32 order, u32 scope, Site where) {
  ir::Builder& out = Tracer::at(where).out;
  if (order != CUBIST_ORDER_RELAXED) out.emit_effect(Opcode::fence, {}, {order, scope});
}

}  // namespace cubist::detail::trace
