// The values of a random program while it is traced: what its ops take, and where their results go.
#pragma once

#include "ir/builder.hpp"
#include "random/program.hpp"

#include <map>

namespace cubist::conformance::random {

using ir::Opcode;
using ir::Scalar;
using ir::Type;
using ir::Value;

/// The kernel's parameters are buffers, in this order. The last is the scratch again, or is empty.
enum BufferRoot : u32 { input_root, scratch_root, results_root, alias_root };

inline constexpr u32 input_bytes = 4096;
inline constexpr u32 max_type_bytes = 64;
inline constexpr u32 buffer_alignment = 16;

/// Random bytes, with many of those that make the extremes of numbers.
std::vector<u8> edgy_bytes(Dice& dice, u32 count);

/// The rows of ops.def with this effect whose results follow exactly from their operands.
std::vector<Opcode> exact_ops(cubist_effect effect);

class Values {
 public:
  Values(ir::Builder& builder, const Program& traced);

  ir::Builder& out;
  const Program& program;
  /// The unit in its cube, the cube in the grid, and the unit in the grid.
  const Value unit, cube, position;
  /// Of the loops around.
  std::vector<Value> counters;

  Value number(u64 bits) { return out.constant(Scalar::u32, bits); }
  /// Builds where every unit starts. That keeps what no statement uses out of the kernel.
  void at_start(const std::function<void()>& build) { out.append_at(start_depth_, build); }

  /// Mostly one of the program's few own types, so that statements feed each other.
  Type draw_type(Dice& dice, cubist_type_class kinds) const;

  /// Read from the input. It needs no variable.
  Value fresh(Dice& dice, Type type);
  /// Small whole numbers, which floats add up exactly in any order.
  Value fresh_whole(Dice& dice, Type type);
  Value operand(Dice& dice, Type type);
  /// Mostly below `count`.
  Value index(Dice& dice, u32 count);
  /// Any u32. One that is uniform is so in the whole cube, if the counters are.
  Value choice(Dice& dice, bool is_uniform);
  Value condition(Dice& dice, bool is_uniform);

  /// Applies one of the exact ops, and keeps its result.
  void apply(Dice& dice, Opcode code);
  /// Adds the value to the unit's checksum.
  void count(Value value);
  /// Counts the value, and assigns it to a variable.
  void keep(Dice& dice, Value value);
  void count_variables();
  void store_checksum();

 private:
  /// Where the device may flush subnormals, a float near them becomes a zero.
  Value kept_clear(Value value);
  u32 variable(Dice& dice, Type type);
  Value constant(Dice& dice, Type type);
  Value read_input(Value at, Type type);
  /// As unsigned integers, without the bits that devices may differ in.
  Value exact_bits(Value value);

  std::size_t start_depth_;
  u32 checksum_;
  std::vector<Type> own_types_;
  /// By a number made of the type, and of which of its variables it is.
  std::map<u64, u32> variables_;
};

}  // namespace cubist::conformance::random
