// Literals, variables, operators and cells.
#include "trace/tracer.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace cubist::detail::trace {
namespace {

using ir::Type;
using ir::Value;

void require_fit(const Tracer& tracer, Type type, Literal number, Fit fit) {
  if (fits(type, number, fit)) return;
  if (number.is_float) {
    tracer.refuse(fmt::format("the float {} cannot stand beside {}; cast that to a float",
                              to_string(number), ir::to_string(type)));
  }
  const u64 bits = number.bits & type.mask();
  tracer.refuse(
      fmt::format("{} does not fit {}; use a type that holds it, or for its low bits write {}",
                  to_string(number), ir::to_string(type),
                  to_string(type.is_signed() ? Literal(type.extend(bits)) : Literal(bits))));
}

bool holds(Tracer& tracer, const Recipe& recipe, Type type) {
  if (!recipe.condition) {
    return std::ranges::all_of(recipe.extremes,
                               [&](Literal number) { return fits(type, number, Fit::exact); });
  }
  return std::ranges::all_of(recipe.choices, [&](Handle choice) {
    const Recipe* inner = tracer.slot(choice).binding.recipe;
    return inner == nullptr || holds(tracer, *inner, type);
  });
}

Handle follow(Tracer& tracer, const Recipe& recipe, Scalar type, Fit fit) {
  if (!recipe.condition) {
    for (const Literal number : recipe.extremes) require_fit(tracer, type, number, fit);
    return recipe.counter ? cast(*recipe.counter, type, {})
                          : literal(type, recipe.extremes[0], fit, {});
  }
  std::array parts{*recipe.condition, remake(recipe.choices[0], type, fit, {}),
                   remake(recipe.choices[1], type, fit, {})};
  u32 lanes = 1;
  for (const Handle part : parts) lanes = std::max(lanes, width(part, {}));
  for (Handle& part : parts) {
    if (width(part, {}) == 1) part = broadcast(part, lanes, {});
  }
  return apply(Opcode::select, {parts[0], parts[1], parts[2]}, {});
}

}  // namespace

Handle literal(Scalar type, Literal number, Fit fit, Site where) {
  Tracer& tracer = Tracer::at(where);
  require_fit(tracer, type, number, fit);
  return tracer.add(tracer.out.constant(type, bits_of(type, number)));
}

Handle adaptable(Literal number, Site where) {
  Tracer& tracer = Tracer::at(where);
  const Handle result = tracer.add_reference(0);  // it is only ever made again
  tracer.slot(result).binding.recipe =
      &tracer.recipes.emplace_back(Recipe{.extremes = {number, number}});
  return result;
}

Handle adaptable_choice(Handle condition, Handle a, Handle b, Scalar type, Site where) {
  Tracer& tracer = Tracer::at(where);
  const Recipe& recipe =
      tracer.recipes.emplace_back(Recipe{.condition = copy(condition, where), .choices = {a, b}});
  const Handle result = follow(tracer, recipe, type, Fit::count);
  tracer.slot(result).binding.recipe = &recipe;
  if (!holds(tracer, recipe, type)) {
    tracer.slot(result).host.refusal =
        "no one type of these numbers holds them all; name one, as in `I32 x = select(c, n, -1)`";
  }
  return result;
}

Handle remake(Handle value, Scalar type, Fit fit, Site where) {
  Tracer& tracer = Tracer::at(where);
  const Slot& slot = tracer.slot(value);
  if (slot.binding.recipe != nullptr) return follow(tracer, *slot.binding.recipe, type, fit);
  if (tracer.out.type(slot.binding.value).scalar == type) return copy(value, where);
  tracer.refuse("device types never convert implicitly; write a cast, as in F32(x)");
}

Handle copy(Handle value, Site where) {
  Tracer& tracer = Tracer::at(where);
  const Slot& source = tracer.slot(value);
  if (!source.binding.is_unsized || !tracer.is_in_own_block(source)) {
    return tracer.derive(tracer.read(value), {&value, 1});
  }
  const Handle result = tracer.add(source.binding.value);
  tracer.slot(result).binding.is_unsized = true;
  return result;
}

void assign(Handle variable, Handle value) {
  Tracer& tracer = Tracer::at();
  tracer.out.location = tracer.slot(value).home.location;  // operator= cannot ask where it is
  const Slot& target = tracer.slot(variable);
  if (target.origin.is_protected) {
    tracer.refuse(
        "this assigns through a C++ reference, such as `auto&&`, to a snapshot of an element or a "
        "field, so its memory does not change; to store, write `slice[i] = value` or name the "
        "element with `ref`, and for a copy write `auto`");
  }
  tracer.write(variable, value);
  if (target.origin.place && !target.origin.is_reference) {
    tracer.lost_stores.note_assignment(variable.slot, tracer.out.location);
  }
}

Handle apply(Opcode code, std::initializer_list<Handle> operands, Site where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  const ir::Values values = tracer.read_all(operands);
  const Type type = out.type(values.back());
  const auto result = [&](Value value) { return tracer.derive(value, operands); };
  if (type.is_float() && code == Opcode::div) code = Opcode::fdiv;
  if (type.is_float() && code == Opcode::rem) code = Opcode::frem;
  if (type.is_integer() && code == Opcode::neg) {
    return result(out.apply(Opcode::sub, {out.constant(type, 0), values[0]}));
  }
  if (type.is_bool() && (code == Opcode::eq || code == Opcode::ne)) {
    const Value differ = out.apply(Opcode::xor_, values);
    return result(code == Opcode::ne ? differ : out.apply(Opcode::not_, {differ}));
  }
  return result(out.apply(code, values));
}

Handle value_before_update(Handle target) {
  const Handle before = copy(target, {});
  Tracer::at().lost_stores.note_droppable(before.slot);
  return before;
}

Handle refer(Handle target, Site where) {
  Tracer& tracer = Tracer::at(where);
  return tracer.add_reference(tracer.slot(target).target);
}

void rebind(Handle reference, Handle to) {
  Tracer& tracer = Tracer::at();
  const Slot& source = tracer.slot(to);
  tracer.out.location = source.home.location;
  Slot& slot = tracer.slot(reference);
  if (!tracer.is_in_own_block(slot)) {
    tracer.refuse(
        "a slice, view, tile, barrier, tensor map or cell is rebound inside a deeper block, but "
        "what it names is fixed "
        "while tracing; select an offset or a value, or use it inside the block");
  }
  slot.target = source.target;
}

Handle new_cell(Handle value, Site where) {
  return Tracer::at(where).add_reference(copy(value, where).slot);
}

Handle cell_variable(Handle cell, Site where) {
  return {cell.trace, Tracer::at(where).slot(cell).target};
}

}  // namespace cubist::detail::trace
