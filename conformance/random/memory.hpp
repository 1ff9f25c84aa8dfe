// The statements of a random program that touch memory, each in a way that cannot race.
#pragma once

#include "random/values.hpp"

#include <tuple>

namespace cubist::conformance::random {

u64 scratch_bytes(const Program& program);

/// The results are each unit's checksum, and then the targets of the grid's atomics.
u64 result_words(const Program& program);

/// What the results start as: a whole number as f32, and nearly one as f64.
inline constexpr u32 first_result_word = 0x432a0000;

class Memory {
 public:
  explicit Memory(Values& values);

  // See Statement::Kind.
  void look_up(Dice& dice);
  void own_memory(Dice& dice);
  void own_atomic(Dice& dice);
  void grid_atomic(Dice& dice);
  void plane_exchange(Dice& dice);
  void cube_exchange(Dice& dice);
  void cube_atomic(Dice& dice);

 private:
  enum class Owner : u8 { unit, cube, grid };

  /// Element i is the root's element `first + i * step`, counted from `offset` bytes on.
  struct Array {
    Type type;
    u32 count = 0;
    u64 root = 0, offset = 0;
    Value first = 0;
    u32 step = 1;
  };

  /// Statements that ask for the same get the same array, and it is filled.
  /// `writer` is the one atomic op that may change it, or else `store`.
  Array array(Owner owner, ir::Space space, Type type, Opcode writer = Opcode::store);
  Array allocate(Dice& dice, Owner owner, ir::Space space, Type type);
  void fill(Dice& dice, const Array& array, Owner owner, Opcode writer);

  /// With a bounds check. Gives the op's result, if it has one.
  std::optional<Value> access(Dice& dice, Opcode code, const Array& array, Value index,
                              ir::Values operands, u64 order = CUBIST_ORDER_RELAXED);
  void load(Dice& dice, const Array& array, u32 count);
  std::optional<Value> atomic(Dice& dice, Opcode code, const Array& array);
  Type atomic_type(Dice& dice, Opcode code) const;

  Values& values_;
  ir::Builder& out_;
  std::map<std::tuple<Owner, ir::Space, Scalar, u32, Opcode>, Array> arrays_;
  u64 scratch_end_ = 0, results_end_;
};

}  // namespace cubist::conformance::random
