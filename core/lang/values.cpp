// Literals, variables, operators and casts.
#include "lang/literal.hpp"
#include "lang/tracer.hpp"

#include <fmt/format.h>

#include <bit>

namespace cubist::lang::detail {
namespace {

using ir::Type;
using ir::Value;

void require_fit(const Tracer& tracer, Type type, Literal number, Fit fit) {
  if (fits(type, number, fit)) return;
  const u64 bits = number.bits & type.mask();
  tracer.refuse(
      fmt::format("{} does not fit {}; use a type that holds it, or for its low bits write {}",
                  to_string(number), ir::to_string(type),
                  to_string(type.is_signed() ? Literal(type.extend(bits)) : Literal(bits))));
}

Value convert(ir::Builder& out, Value value, Scalar to) {
  const Type from = out.type(value), result = from.with(to);
  if (from == result) return value;
  if (result.is_bool()) return out.apply(Opcode::ne, {value, out.constant(from, 0)});
  if (from.is_bool()) {
    const Value one = out.constant(result, bits_of(result, Literal(1)));
    return out.apply(Opcode::select, {value, one, out.constant(result, 0)});
  }
  const bool truncates = from.is_float() && result.is_integer();
  return out.emit(truncates ? Opcode::to_int : Opcode::convert, result, {value});
}

Handle follow(Tracer& tracer, const Recipe& recipe, Scalar type) {
  if (!recipe.condition) {
    for (const Literal number : recipe.extremes) require_fit(tracer, type, number, Fit::exact);
    return recipe.counter ? cast(*recipe.counter, type, {})
                          : literal(type, recipe.extremes[0], Fit::exact, {});
  }
  std::array parts{*recipe.condition, remake(recipe.choices[0], type, {}),
                   remake(recipe.choices[1], type, {})};
  u32 lanes = 1;
  for (const Handle part : parts) lanes = std::max(lanes, width(part, {}));
  for (Handle& part : parts) {
    if (width(part, {}) == 1) part = broadcast(part, lanes, {});
  }
  return apply(Opcode::select, {parts[0], parts[1], parts[2]}, {});
}

/// A value that is read only to be changed has not been used yet.
auto without_reading(Slot& slot, const auto& read) {
  const bool was_read = slot.is_read;
  const auto result = read();
  slot.is_read = was_read;
  return result;
}

void require_lane(const Tracer& tracer, Type type, u32 lane) {
  if (lane < type.lanes) return;
  tracer.refuse(fmt::format("there is no lane {} in a vector of {}; loop up to its width()", lane,
                            type.lanes));
}

}  // namespace

Handle literal(Scalar type, Literal number, Fit fit, Where where) {
  Tracer& tracer = Tracer::at(where);
  require_fit(tracer, type, number, fit);
  return tracer.add(tracer.out.constant(type, bits_of(type, number)));
}

Handle adaptable(Literal number, Where where) {
  Tracer& tracer = Tracer::at(where);
  const Handle result = tracer.add_reference(0);  // it is only ever made again
  tracer.slot(result).recipe = &tracer.recipes.emplace_back(Recipe{.extremes = {number, number}});
  return result;
}

Handle adaptable_choice(Handle condition, Handle a, Handle b, Scalar type, Where where) {
  Tracer& tracer = Tracer::at(where);
  const Recipe& recipe =
      tracer.recipes.emplace_back(Recipe{.condition = copy(condition, where), .choices = {a, b}});
  const Handle result = follow(tracer, recipe, type);
  tracer.slot(result).recipe = &recipe;
  return result;
}

Handle remake(Handle value, Scalar type, Where where) {
  Tracer& tracer = Tracer::at(where);
  const Slot& slot = tracer.slot(value);
  if (slot.recipe != nullptr) return follow(tracer, *slot.recipe, type);
  if (tracer.out.type(slot.value).scalar == type) return copy(value, where);
  tracer.refuse("device types never convert implicitly; write a cast, as in F32(x)");
}

Handle copy(Handle value, Where where) {
  Tracer& tracer = Tracer::at(where);
  const Slot& source = tracer.slot(value);
  if (!source.is_unsized || !tracer.is_in_own_block(source)) return tracer.add(tracer.read(value));
  const Handle result = tracer.add(source.value);
  tracer.slot(result).is_unsized = true;
  return result;
}

Handle broadcast(Handle value, u32 width, Where where) {
  Tracer& tracer = Tracer::at(where);
  if (width != 0 && (!std::has_single_bit(width) || width > max_vector_width)) {
    tracer.refuse(
        fmt::format("broadcast: the width must be a power of two from 1 to {}", max_vector_width));
  }
  const Value scalar = tracer.read(value);
  const Handle result = tracer.add(width == 0 ? scalar : tracer.out.broadcast(scalar, width));
  tracer.slot(result).is_unsized = width == 0;
  return result;
}

void assign(Handle variable, Handle value) {
  Tracer& tracer = Tracer::at();
  tracer.out.location = tracer.slot(value).location;  // operator= cannot ask where it is
  tracer.write(variable, value);
  if (Slot& target = tracer.slot(variable); target.place) target.assigned_at = tracer.out.location;
}

Handle apply(Opcode code, std::initializer_list<Handle> operands, Where where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  ir::Values values = tracer.read_all({operands.begin(), operands.size()});
  const Type type = out.type(values.back());
  if (type.is_float() && code == Opcode::div) code = Opcode::fdiv;
  if (type.is_float() && code == Opcode::rem) code = Opcode::frem;
  if (type.is_integer() && code == Opcode::neg) {
    return tracer.add(out.apply(Opcode::sub, {out.constant(type, 0), values[0]}));
  }
  if (type.is_bool() && (code == Opcode::eq || code == Opcode::ne)) {
    const Value differ = out.apply(Opcode::xor_, values);
    return tracer.add(code == Opcode::ne ? differ : out.apply(Opcode::not_, {differ}));
  }
  return tracer.add(out.apply(code, std::move(values)));
}

Handle update(Opcode code, Handle target, Handle operand, Where where) {
  return without_reading(Tracer::at(where).slot(target),
                         [&] { return apply(code, {target, operand}, where); });
}

Handle value_before_update(Handle target) {
  return without_reading(Tracer::at().slot(target), [&] { return copy(target, {}); });
}

Handle clamp(Handle value, Handle low, Handle high, Where where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  const ir::Values values = tracer.read_all(std::array{value, low, high});
  const auto limit = [&](Value x, Value bound, bool is_low) {
    if (out.type(x).is_integer()) return out.apply(is_low ? Opcode::max : Opcode::min, {x, bound});
    const Value passes =
        out.apply(Opcode::lt, is_low ? ir::Values{x, bound} : ir::Values{bound, x});
    const Value is_nan = out.apply(Opcode::ne, {bound, bound});
    return out.apply(Opcode::select, {out.apply(Opcode::or_, {passes, is_nan}), bound, x});
  };
  return tracer.add(limit(limit(values[0], values[1], true), values[2], false));
}

Handle cast(Handle value, Scalar type, Where where) {
  Tracer& tracer = Tracer::at(where);
  return tracer.add(convert(tracer.out, tracer.read(value), type));
}

Handle bitcast(Handle value, Scalar type, Where where) {
  Tracer& tracer = Tracer::at(where);
  return tracer.add(tracer.out.bitcast(tracer.read(value), type));
}

u32 width(Handle vector, Where where) {
  Tracer& tracer = Tracer::at(where);
  return tracer.out.type(tracer.read(vector)).lanes;
}

u32 default_width(Where where) { return Tracer::at(where).default_width(); }

Handle extract(Handle vector, u32 lane, Where where) {
  Tracer& tracer = Tracer::at(where);
  const Value value = tracer.read(vector);
  require_lane(tracer, tracer.out.type(value), lane);
  return tracer.add(tracer.out.extract(value, lane));
}

Handle insert(Handle vector, u32 lane, Handle value, Where where) {
  Tracer& tracer = Tracer::at(where);
  const Value old = without_reading(tracer.slot(vector), [&] { return tracer.read(vector); });
  const Type type = tracer.out.type(old);
  require_lane(tracer, type, lane);
  ir::Values lanes;
  for (u32 i = 0; i < type.lanes; ++i) {
    lanes.push_back(i == lane ? tracer.read(value) : tracer.out.extract(old, i));
  }
  return tracer.add(type.is_vector() ? tracer.out.emit(Opcode::construct, type, lanes) : lanes[0]);
}

Handle refer(Handle target, Where where) {
  Tracer& tracer = Tracer::at(where);
  return tracer.add_reference(tracer.slot(target).target);
}

void rebind(Handle reference, Handle to) {
  Tracer& tracer = Tracer::at();
  const Slot& source = tracer.slot(to);
  tracer.out.location = source.location;
  Slot& slot = tracer.slot(reference);
  if (!tracer.is_in_own_block(slot)) {
    tracer.refuse(
        "a slice or cell is rebound inside a deeper block, but what it names is fixed "
        "while tracing; select an offset or a value, or use it inside the block");
  }
  slot.target = source.target;
}

Handle new_cell(Handle value, Where where) {
  return Tracer::at(where).add_reference(copy(value, where).slot);
}

Handle cell_variable(Handle cell, Where where) {
  return {cell.trace, Tracer::at(where).slot(cell).target};
}

}  // namespace cubist::lang::detail
