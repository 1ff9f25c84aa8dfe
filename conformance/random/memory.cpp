#include "random/memory.hpp"

#include <algorithm>
#include <span>
#include <utility>

namespace cubist::conformance::random {
namespace {

using ir::Space;

/// The elements that each unit has in an array of its own.
constexpr u32 own_count = 2;
/// The elements that many units' atomics contend for.
constexpr u32 contended_count = 4;
constexpr u32 contended_bytes = contended_count * sizeof(u64);

Space draw_shareable_space(Dice& dice) { return dice.one_in(3) ? Space::global : Space::shared; }

/// If it `commutes`, the order in which units apply it leaves no trace in memory.
Opcode draw_atomic(Dice& dice, bool commutes) {
  // Without the later ops, so that a seed keeps its program when one is added.
  const std::span ops(sdk::all_ops.begin(),
                      std::ranges::find_if(sdk::all_ops, sdk::is_tile_op, &sdk::OpInfo::code));
  for (;;) {
    const Opcode code = dice.pick(ops).code;
    if (sdk::is_atomic(code) && (!commutes || sdk::applied_by(code) != code)) return code;
  }
}

u64 checksum_bytes(const Program& program) {
  return ir::round_up(program.units() * sizeof(u32), buffer_alignment);
}

}  // namespace

// A statement adds at most one array, which may start a lane late.
u64 scratch_bytes(const Program& program) {
  return u64{count_statements(program.body)} * (program.units() * own_count + 1) * max_type_bytes;
}

u64 result_words(const Program& program) {
  const u64 contended = u64{count_statements(program.body)} * contended_bytes;
  return (checksum_bytes(program) + contended) / sizeof(u32);
}

Memory::Memory(Values& values)
    : values_(values), out_(values.out), results_end_(checksum_bytes(values.program)) {}

Memory::Array Memory::allocate(Dice& dice, Owner owner, Space space, Type type) {
  const Program& program = values_.program;
  const Value zero = values_.number(0);
  const auto take = [](u64& end, u64 bytes) {
    return std::exchange(end, end + ir::round_up(bytes, buffer_alignment));
  };
  if (owner == Owner::grid) {
    return {type, contended_count, results_root, take(results_end_, contended_bytes), zero};
  }
  // Then a vector is not aligned, and a narrow scalar does not start a word.
  const u64 skew = dice.one_in(4) ? type.element().bytes() : 0;
  if (space == Space::local) {
    const u32 count = 5;
    const u64 size = skew + u64{count} * type.bytes();
    return {type, count, out_.kernel.add_root({space, size, type.bytes()}), skew, zero};
  }
  const bool is_global = space == Space::global;
  const u32 units = is_global ? program.units() : program.units_in_cube();
  const u64 size = skew + u64{units} * (owner == Owner::unit ? own_count : 1) * type.bytes();
  const u64 root =
      is_global ? u32{scratch_root} : out_.kernel.add_root({space, size, type.bytes()});
  const u64 offset = skew + (is_global ? take(scratch_end_, size) : 0);
  if (owner == Owner::unit) {
    return {type, own_count, root, offset, is_global ? values_.position : values_.unit, units};
  }
  const u32 count = program.units_in_cube();
  return {type, count, root, offset,
          is_global ? out_.with(Opcode::mul, values_.cube, count) : zero};
}

void Memory::fill(Dice& dice, const Array& array, Owner owner, Opcode writer) {
  const auto fill_at = [&](Value index) {
    const bool is_whole = writer != Opcode::store && array.type.is_float();
    access(dice, Opcode::store_if, array, index,
           {is_whole ? values_.fresh_whole(dice, array.type) : values_.fresh(dice, array.type)});
  };
  if (owner == Owner::unit) {
    for (u32 i = 0; i < array.count; ++i) fill_at(values_.number(i));
  } else if (owner == Owner::cube) {
    fill_at(values_.unit);
    out_.emit_effect(Opcode::sync_cube);
  }
}

Memory::Array Memory::array(Owner owner, Space space, Type type, Opcode writer) {
  const auto [entry, is_new] = arrays_.try_emplace({owner, space, type.scalar, type.lanes, writer});
  Array& array = entry->second;
  if (is_new) {
    Dice dice(values_.program.seed + static_cast<u64>(space) + 8 * static_cast<u64>(type.scalar));
    values_.at_start([&] {
      array = allocate(dice, owner, space, type);
      fill(dice, array, owner, writer);
    });
  }
  return array;
}

std::optional<Value> Memory::access(Dice& dice, Opcode code, const Array& array, Value index,
                                    ir::Values operands, u64 order) {
  const Value guard = out_.with(Opcode::lt, index, array.count);
  Value at = out_.apply(Opcode::add, {array.first, out_.with(Opcode::mul, index, array.step)});
  // As in a launch with large buffers.
  if (array.root <= results_root && values_.program.seed % 4 == 0) {
    at = out_.convert(at, Scalar::u64);
  }
  operands.insert(operands.begin(), at);
  if (!sdk::is_atomic(code)) operands.push_back(guard);

  const u32 bytes = array.type.bytes();
  const bool is_aliased = array.root == scratch_root && values_.program.has_alias;
  const u64 root = is_aliased && dice.one_in(2) ? u64{alias_root} : array.root;
  const u64 align = ir::align_after(std::min(bytes, out_.kernel.roots[root].align), array.offset);
  const ir::Attributes attributes{root, bytes, array.offset, align, order};
  if (code == Opcode::load_if) return out_.emit(code, array.type, operands, attributes);
  const auto write = [&] { out_.emit_effect(code, operands, attributes); };
  if (code == Opcode::store_if) {
    write();
  } else if (code == Opcode::atomic_store) {
    out_.emit_if(guard, out_.region(write));
  } else {
    out_.open();
    ir::Region inside = out_.close({out_.emit(code, array.type, operands, attributes)});
    out_.open();
    ir::Region outside = out_.close({out_.constant(array.type, 0)});
    return out_.emit_if(guard, std::move(inside), std::move(outside))[0];
  }
  return std::nullopt;
}

void Memory::load(Dice& dice, const Array& array, u32 count) {
  values_.keep(dice, *access(dice, Opcode::load_if, array, values_.index(dice, count), {}));
}

Type Memory::atomic_type(Dice& dice, Opcode code) const {
  for (;;) {
    const Type type = values_.draw_type(dice, sdk::info(code).types);
    if (type.bits() == 64 && !values_.program.limits.has_atomic64) continue;
    if (type.is_base() && (type.scalar != Scalar::u32 || dice.one_in(4))) return type;
  }
}

std::optional<Value> Memory::atomic(Dice& dice, Opcode code, const Array& array) {
  const Value index = values_.index(dice, std::min(array.count, contended_count));
  ir::Values operands;
  // Else it would hardly ever find what it expects.
  if (code == Opcode::atomic_compare_exchange && dice.one_in(2)) {
    operands = {*access(dice, Opcode::load_if, array, values_.number(0), {})};
  }
  while (operands.size() + 1 < sdk::info(code).signature.find('>')) {
    operands.push_back(array.type.is_float() ? values_.fresh_whole(dice, array.type)
                                             : values_.operand(dice, array.type));
  }
  u64 order = dice.below(CUBIST_ORDER_ACQUIRE_RELEASE + 1);
  if (code == Opcode::atomic_load) order &= CUBIST_ORDER_ACQUIRE;
  if (code == Opcode::atomic_store) order &= CUBIST_ORDER_RELEASE;
  if (dice.one_in(4)) {
    out_.emit_effect(Opcode::fence, {},
                     {1 + dice.below(CUBIST_ORDER_ACQUIRE_RELEASE), dice.below(2)});
  }
  return access(dice, code, array, index, operands, order);
}

void Memory::look_up(Dice& dice) {
  const Type type = values_.draw_type(dice, CUBIST_CLASS_DATA);
  Array table{type, 1 + dice.below(40), input_root, 0, values_.number(0)};
  if (dice.one_in(3)) {
    table.offset = u64{dice.below(8)} * type.element().bytes();
  } else {
    const u32 size = table.count * type.bytes();
    table.root = out_.kernel.add_root({.space = Space::constant,
                                       .size = size,
                                       .align = type.bytes(),
                                       .data = edgy_bytes(dice, size)});
  }
  load(dice, table, table.count);
}

void Memory::own_memory(Dice& dice) {
  const Space space = dice.one_in(3) ? draw_shareable_space(dice) : Space::local;
  const Array own = array(Owner::unit, space, values_.draw_type(dice, CUBIST_CLASS_DATA));
  const Value index = values_.index(dice, own.count);
  access(dice, Opcode::store_if, own, index, {values_.operand(dice, own.type)});
  load(dice, own, own.count);
}

void Memory::own_atomic(Dice& dice) {
  const Opcode code = draw_atomic(dice, false);
  const Type type = atomic_type(dice, code);
  // Plain stores would bring subnormals, which a float's atomics may flush.
  const Array own =
      array(Owner::unit, draw_shareable_space(dice), type, type.is_float() ? code : Opcode::store);
  if (const auto old = atomic(dice, code, own)) values_.keep(dice, *old);
  load(dice, own, own.count);
}

void Memory::grid_atomic(Dice& dice) {
  const Opcode code = draw_atomic(dice, true);
  atomic(dice, code, array(Owner::grid, Space::global, atomic_type(dice, code), code));
}

void Memory::plane_exchange(Dice& dice) {
  const Space space = draw_shareable_space(dice);
  Array own = array(Owner::unit, space, values_.draw_type(dice, CUBIST_CLASS_DATA));
  access(dice, Opcode::store_if, own, values_.number(0), {values_.operand(dice, own.type)});
  out_.emit_effect(Opcode::sync_plane);
  // A shuffle reaches active units alone, and only their accesses are ordered.
  own.first = out_.apply(Opcode::shuffle, {own.first, values_.index(dice, out_.kernel.plane_dim)});
  load(dice, own, own.count);
  out_.emit_effect(Opcode::sync_plane);
}

// A cube's arrays are only written right before a barrier, so also what a unit left there before
// it terminated is ordered.
void Memory::cube_exchange(Dice& dice) {
  const Space space = draw_shareable_space(dice);
  const Array board = array(Owner::cube, space, values_.draw_type(dice, CUBIST_CLASS_DATA));
  access(dice, Opcode::store_if, board, values_.unit, {values_.operand(dice, board.type)});
  out_.emit_effect(Opcode::sync_cube);
  load(dice, board, board.count);
  out_.emit_effect(Opcode::sync_cube);
}

void Memory::cube_atomic(Dice& dice) {
  const Opcode code = draw_atomic(dice, true);
  const Space space = draw_shareable_space(dice);
  const Array board = array(Owner::cube, space, atomic_type(dice, code), code);
  atomic(dice, code, board);
  out_.emit_effect(Opcode::sync_cube);
  load(dice, board, contended_count);
  out_.emit_effect(Opcode::sync_cube);
}

}  // namespace cubist::conformance::random
