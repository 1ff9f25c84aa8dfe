#include "random/values.hpp"

#include "ir/verify.hpp"

#include <bit>
#include <cmath>
#include <stdexcept>

namespace cubist::conformance::random {
namespace {

Scalar draw_scalar(Dice& dice, u32 kinds, bool has_f64) {
  for (;;) {
    const sdk::ScalarInfo row = dice.pick(sdk::all_scalars);
    // There are many small floats, and they are slow to compile.
    if (Type(row.scalar).is_small_float() && !dice.one_in(3)) continue;
    if ((row.type_class & kinds) != 0 && (has_f64 || row.scalar != Scalar::f64)) return row.scalar;
  }
}

Type fitted(Scalar scalar, u32 lanes) {
  return {scalar, std::min(lanes, max_type_bytes / Type(scalar).bytes())};
}

/// The type for a letter of a signature, where T is `type`. It may well be one that the op refuses.
Type type_for(char letter, Type type, Scalar other) {
  switch (letter) {
    case 'T': return type;
    case 'E': return type.element();
    case 'B': return type.with(Scalar::bool_);
    case 'P': return type.with(Scalar::e2m1x2);
    case 'b': return Scalar::bool_;
    case 'u': return Scalar::u32;
    case 'x': return other;
    default: return type.with(other);
  }
}

/// A kernel of one op, whose types and attributes are drawn until the verifier takes them.
ir::Kernel draw_form(Dice& dice, const Values& values, Opcode code) {
  const sdk::OpInfo& row = sdk::info(code);
  for (int attempt = 0; attempt < 10000; ++attempt) {
    ir::Kernel form{.plane_dim = values.out.kernel.plane_dim};
    ir::Op op{.code = code};
    const Type type = values.draw_type(dice, row.types);
    const Scalar other = values.draw_type(dice, CUBIST_CLASS_DATA).scalar;
    for (const char letter : row.signature.substr(0, row.signature.find('>'))) {
      op.operands.push_back(form.add_value(type_for(letter, type, other)));
    }
    op.results = {form.add_value(type_for(row.signature.back(), type, other))};
    for (std::size_t i = 0; i < ir::attribute_names(code).size(); ++i) {
      op.attributes[i] = dice.below(8);
    }
    const bool is_identity = row.signature.size() == 3 && row.signature[2] != row.signature[0] &&
                             form.types[0] == form.types[1];
    if (is_identity || !ir::find_op_fault(form, op).empty()) continue;
    form.body.ops = {op};
    return form;
  }
  throw std::logic_error("random programs cannot guess a valid form of " + std::string(row.name));
}

bool may_give_either_zero(Opcode code) {
  const Opcode applied = sdk::applied_by(code);
  return applied == Opcode::min || applied == Opcode::max || applied == Opcode::minimum ||
         applied == Opcode::maximum;
}

Value cube_in_grid(ir::Builder& out, const Program& program) {
  return out.emit(Opcode::cube_id, Scalar::u32, {}, {program.cube_count.y > 1 ? 1U : 0U});
}

}  // namespace

std::vector<u8> edgy_bytes(Dice& dice, u32 count) {
  constexpr std::array<u8, 8> edges{0, 0, 0, 1, 0x7f, 0x80, 0xff, 0xff};
  std::vector<u8> bytes(count);
  bool is_edgy = false;
  for (u32 i = 0; i < count; ++i) {
    if (i % 8 == 0) is_edgy = dice.one_in(3);
    bytes[i] = is_edgy ? dice.pick(edges) : static_cast<u8>(dice.bits());
  }
  return bytes;
}

std::vector<Opcode> exact_ops(cubist_effect effect) {
  std::vector<Opcode> codes;
  for (const sdk::OpInfo& row : sdk::all_ops) {
    // Constants, arguments and `construct` are made as operands.
    const bool is_special =
        row.signature == "*" || row.signature == ">T" || sdk::is_tile_op(row.code);
    const bool may_vary =
        sdk::is_math(row.code) || row.code == Opcode::dot2 || row.facts.is_unchecked;
    if (row.effect == effect && !is_special && !may_vary) codes.push_back(row.code);
  }
  return codes;
}

Values::Values(ir::Builder& builder, const Program& traced)
    : out(builder),
      program(traced),
      unit(out.emit(Opcode::unit_id, Scalar::u32)),
      cube(cube_in_grid(out, program)),
      position(
          out.apply(Opcode::add, {out.with(Opcode::mul, cube, program.units_in_cube()), unit})),
      start_depth_(out.depth()),
      checksum_(out.kernel.add_variable(Scalar::u32)) {
  out.set(checksum_, position);
  Dice dice(program.seed);
  const u32 lanes = dice.pick(std::array{2U, 2U, 2U, 2U, 2U, 4U, 4U, 4U, 4U, 4U, 8U, 16U});
  own_types_ = {Scalar::u32, draw_scalar(dice, CUBIST_CLASS_INTEGER, program.limits.has_f64),
                draw_scalar(dice, CUBIST_CLASS_FLOAT, program.limits.has_f64),
                fitted(draw_scalar(dice, CUBIST_CLASS_DATA, program.limits.has_f64), lanes)};
}

Type Values::draw_type(Dice& dice, cubist_type_class kinds) const {
  if (dice.one_in(8)) {
    const Scalar scalar = draw_scalar(dice, kinds, program.limits.has_f64);
    return fitted(scalar, dice.one_in(4) ? own_types_.back().lanes : 1);
  }
  const Type own = dice.pick(own_types_);
  return (sdk::info(own.scalar).type_class & kinds) != 0 ? own : draw_type(dice, kinds);
}

Value Values::read_input(Value at, Type type) {
  const Value inside = out.with(Opcode::rem, at, input_bytes / type.bytes());
  return out.emit(Opcode::load, type, {inside},
                  {input_root, type.bytes(), 0, std::min(type.bytes(), buffer_alignment)});
}

Value Values::fresh(Dice& dice, Type type) {
  if (type.is_bool()) return out.with(Opcode::lt, fresh(dice, type.with(Scalar::i8)), 0);
  if (!type.is_packed() && dice.one_in(3)) return fresh_whole(dice, type);
  // Devices treat a value in another way where it is uniform.
  const u32 level = dice.below(6);
  const Value at = level == 0   ? out.emit(Opcode::plane_id, Scalar::u32)
                   : level == 1 ? cube
                                : position;
  return read_input(out.with(Opcode::add, at, dice.below(input_bytes)), type);
}

Value Values::fresh_whole(Dice& dice, Type type) {
  const Value at = out.with(Opcode::add, position, dice.below(input_bytes));
  const Value whole = read_input(at, type.with(Scalar::i8));
  // The nearest that ue8m0 has to 0 is a subnormal f32.
  const bool needs_one = type.scalar == Scalar::ue8m0 && !program.limits.keeps_subnormals;
  return out.convert(needs_one ? out.with(Opcode::max, whole, 1) : whole, type.scalar);
}

u32 Values::variable(Dice& dice, Type type) {
  const u64 key = static_cast<u64>(type.scalar) << 16 | u64{type.lanes} << 1 | dice.below(2);
  const auto [entry, is_new] = variables_.try_emplace(key);
  u32& variable = entry->second;
  if (is_new) {
    variable = out.kernel.add_variable(type);
    Dice own(program.seed + key);
    at_start([&] { out.set(variable, own.one_in(6) ? constant(own, type) : fresh(own, type)); });
  }
  return variable;
}

Value Values::constant(Dice& dice, Type type) {
  if (type.is_float()) {
    constexpr std::array<double, 10> edges{0.0, -0.0, 1, -1, 2, 0.5, 2.5, INFINITY, NAN, 1e-40};
    const double some = (dice.below(2001) - 1000.0) / 24;
    return out.real(type, dice.one_in(2) ? dice.pick(edges) : some);
  }
  const u64 power = u64{1} << dice.below(type.bits()), top = type.mask() / 2;
  return out.constant(
      type, dice.pick(std::array<u64, 10>{0, 1, type.mask(), top, top + 1, power, power - 1,
                                          dice.below(10), dice.below(70), dice.bits()}));
}

Value Values::operand(Dice& dice, Type type) {
  if (dice.one_in(5)) return constant(dice, type);
  if (type == Type(Scalar::u32) && dice.one_in(5)) return index(dice, 40);
  if (!type.is_vector() || !dice.one_in(8)) return out.get(variable(dice, type));
  ir::Values lanes;
  while (lanes.size() < type.lanes) lanes.push_back(operand(dice, type.element()));
  return out.emit(Opcode::construct, type, lanes);
}

Value Values::index(Dice& dice, u32 count) {
  const u32 beyond = count + count / 8 + 1;
  const auto any = [&] { return out.get(variable(dice, Scalar::u32)); };
  const auto regular = [&] { return counters.empty() || dice.one_in(3) ? unit : counters.back(); };
  switch (dice.below(6)) {
    case 0: return number(dice.below(beyond));
    case 1: {
      const Value start = regular();
      return out.with(Opcode::add, start, dice.below(5) - 2);
    }
    case 2: {
      const Value start = regular();
      return out.with(Opcode::rem, out.with(Opcode::mul, start, 1 + dice.below(3)), beyond);
    }
    case 3: return out.with(Opcode::and_, any(), std::bit_ceil(count) - 1);
    case 4: return out.with(Opcode::sub, out.with(Opcode::rem, any(), beyond), 1);
    default: return out.with(Opcode::rem, choice(dice, false), count);
  }
}

Value Values::choice(Dice& dice, bool is_uniform) {
  if (!is_uniform && dice.one_in(2)) return out.with(Opcode::shr, out.get(checksum_), 7);
  Value at = out.with(Opcode::add, cube, dice.below(input_bytes));
  for (const Value counter : counters) at = out.apply(Opcode::add, {at, counter});
  if (!is_uniform || dice.one_in(2)) {
    Value part = dice.one_in(3) ? out.emit(Opcode::plane_id, Scalar::u32) : unit;
    // x * (x + 1) is even, so this is uniform in fact, and yet the compiler cannot prove it.
    if (is_uniform) {
      part = out.apply(Opcode::mul, {part, out.with(Opcode::add, part, 1)});
      part = out.with(Opcode::and_, part, 1);
    }
    at = out.apply(Opcode::add, {at, part});
  }
  return out.with(Opcode::rem, read_input(at, Scalar::u32), 251);
}

Value Values::condition(Dice& dice, bool is_uniform) {
  if (is_uniform || dice.one_in(2)) {
    const Value drawn = choice(dice, is_uniform);
    return out.with(Opcode::eq, out.with(Opcode::rem, drawn, 2 + dice.below(2)), 1);
  }
  if (dice.one_in(3)) return out.with(Opcode::lt, unit, dice.below(program.units_in_cube() + 1));
  if (dice.one_in(3)) return out.get(variable(dice, Scalar::bool_));
  const Type type = draw_type(dice, CUBIST_CLASS_NUMBER).element();
  return out.apply(Opcode::lt, {kept_clear(operand(dice, type)), kept_clear(operand(dice, type))});
}

void Values::apply(Dice& dice, Opcode code) {
  const ir::Kernel form = draw_form(dice, *this, code);
  const ir::Op& op = form.body.ops.front();
  ir::Values operands;
  for (const char letter : sdk::info(code).signature.substr(0, op.operands.size())) {
    const Type type = form.types[operands.size()];
    const bool is_lane = letter == 'u' && op.effect() == CUBIST_EFFECT_PLANE;
    // A product of many may pass through the subnormals.
    const bool is_factor = op.effect() == CUBIST_EFFECT_PLANE &&
                           sdk::applied_by(code) == Opcode::mul && type.is_float() &&
                           !program.limits.keeps_subnormals;
    operands.push_back(is_lane     ? index(dice, out.kernel.plane_dim)
                       : is_factor ? fresh_whole(dice, type)
                                   : kept_clear(operand(dice, type)));
  }
  if (code == Opcode::bitcast) {
    operands[0] = out.bitcast(exact_bits(operands[0]), form.types[0].scalar);
  }
  const Type type = form.types[op.result()];
  Value result = kept_clear(out.emit(code, type, operands, op.attributes));
  if (type.is_float() && may_give_either_zero(code)) {
    const Value zero = out.constant(type, 0);
    result = out.select(out.apply(Opcode::eq, {result, zero}), zero, result);
  }
  keep(dice, result);
}

// Far enough that the last bits of a sum are no subnormals either.
Value Values::kept_clear(Value value) {
  const Type type = out.type(value);
  const sdk::ScalarInfo& format = sdk::info(type.scalar);
  if (program.limits.keeps_subnormals || format.exponent_bits < 8) return value;
  const u32 place = type.scalar == Scalar::tf32 ? 23 : format.fraction_bits;
  const u64 least = u64{type.bits() == 64 ? 56U : 27U} << place;
  const Value bits = out.bitcast(value, ir::integer(type.bits(), false));
  if (type.scalar == Scalar::ue8m0)
    return out.bitcast(out.with(Opcode::max, bits, least), type.scalar);
  const Value is_near = out.with(Opcode::lt, out.with(Opcode::and_, bits, type.mask() >> 1), least);
  const Value zero = out.with(Opcode::and_, bits, (type.mask() >> 1) + 1);
  return out.bitcast(out.select(is_near, zero, bits), type.scalar);
}

Value Values::exact_bits(Value value) {
  const Type type = out.type(value);
  if (type.is_bool()) {
    const Value one = out.constant(type.with(Scalar::u32), 1);
    return out.select(value, one, out.constant(out.type(one), 0));
  }
  Value bits = out.bitcast(value, ir::integer(type.bits(), false));
  if (!type.is_float()) return bits;
  const Value ones = out.constant(out.type(bits), type.mask());
  bits = out.select(out.apply(Opcode::ne, {value, value}), ones, bits);
  if (!type.is_small_float()) return bits;
  const sdk::SmallFormat format(type.scalar);
  return out.with(Opcode::and_, bits, (u64{format.all_ones()} * 2 + 1) << format.unused_low_bits);
}

void Values::count(Value value) {
  const Value bits = exact_bits(value);
  Value sum = out.get(checksum_);
  const auto add = [&](Value word) {
    sum = out.apply(Opcode::xor_, {sum, out.convert(word, Scalar::u32)});
    sum = out.with(Opcode::mul, sum, 0x9e3779b1);
  };
  for (u32 lane = 0; lane < out.type(bits).lanes; ++lane) {
    const Value word = out.extract(bits, lane);
    add(word);
    if (out.type(word).bits() == 64) add(out.with(Opcode::shr, word, 32));
  }
  // Else two wrong signs would cancel.
  out.set(checksum_, out.apply(Opcode::xor_, {sum, out.with(Opcode::shr, sum, 15)}));
}

void Values::keep(Dice& dice, Value value) {
  count(value);
  out.set(variable(dice, out.type(value)), value);
}

void Values::count_variables() {
  for (const auto& [key, variable] : variables_) count(out.get(variable));
}

void Values::store_checksum() {
  out.emit_effect(Opcode::store, {position, out.get(checksum_)}, {results_root, 4, 0, 4});
}

}  // namespace cubist::conformance::random
