// A kernel as the interpreter runs it: a flat list of instructions on scalar registers.
#pragma once

#include <cubist/sdk/ops.hpp>

#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace cubist::reference {

using sdk::Opcode;
using sdk::Scalar;
using sdk::Type;
using u8 = std::uint8_t;
using u16 = std::uint16_t;
using u32 = std::uint32_t;
using u64 = std::uint64_t;
using i64 = std::int64_t;

inline constexpr u32 max_cube_dim = 1024;

/// Consecutive units of a cube run together as a batch of whole planes. A mask has a bit for each.
using Mask = u64;
inline constexpr u32 max_batch = 64;

constexpr Mask first_units(u32 count) { return count < 64 ? (Mask{1} << count) - 1 : ~Mask{0}; }
constexpr u32 first_of(Mask units) { return static_cast<u32>(std::countr_zero(units)); }
constexpr bool has(Mask units, u32 unit) { return ((units >> unit) & 1) != 0; }

template <class Visit>
void for_each_unit(Mask units, const Visit& visit) {
  for (; units != 0; units &= units - 1) visit(first_of(units));
}

/// Holds a scalar's bits for each unit, extended with zeros.
using Register = u32;

enum class Step : u16 {
  compute,  ///< an op whose result depends only on its operands
  input,    ///< a constant, an argument or a position
  plane,
  access,
  note_bounds,
  fence,
  sync_plane,
  sync_cube,
  terminate_if,
  tile,    ///< its link names a TileOp
  settle,  ///< its operand may come from a `group_mma`
  // These go forward to the instruction that the link names.
  jump,
  jump_if,
  jump_unless,
  /// Goes back likewise.
  repeat,
};

struct Instruction {
  Step step{};
  Opcode code{};
  Scalar operand_type{};  ///< of the first operand; for an access, what it moves
  Scalar result_type{};
  u32 place = 0;  ///< an index into Program::places
  Register result = 0;
  std::array<Register, 4> operands{};
  std::array<u64, 5> attributes{};

  /// Jumps and tile ops keep it in place of attributes.
  u64 link() const { return attributes.front(); }
};

/// What does not fit an Instruction.
struct TileOp {
  std::array<u64, sdk::max_attributes> attributes{};
  /// In Program::listed, where the results follow the operands.
  u64 first = 0;
  u32 operand_count = 0;
  u32 result_count = 0;
};

struct ListedRegister {
  Register name;
  u32 scalar;
};

/// An instruction's registers in one batch, and the units that run it.
struct Operands {
  u64* result;
  const u64* a;
  const u64* b;
  const u64* c;
  Mask active;

  /// The active units in which the bool holds.
  Mask where(const u64* condition) const {
    Mask units = 0;
    for_each_unit(active, [&](u32 unit) { units |= condition[unit] << unit; });
    return units;
  }
};

struct Root {
  cubist_space space{};
  /// The size of the smallest piece that an access moves.
  u32 grain = 8;
  /// Global: in the argument block, of the address. Else in the memory of its space.
  u64 offset = 0;
  u64 size = 0;
};

struct Layout {
  std::array<u32, 3> cube_dim{};
  u32 plane_dim = 1;
  u32 batch_dim = 1;
  u32 register_count = 0;
  u32 shared_bytes = 0;
  u32 local_bytes = 0;
  /// Lowered code is exempt from the checker's rules: it may, say, read the whole word around a
  /// byte, or let a unit run to the end in place of terminating.
  u32 is_traced = 0;
  /// If the target has a matrix unit: the row and the column that each bit of a lane adds in its
  /// sums.
  std::array<std::array<u32, 2>, 6> lane_steps{};

  u32 unit_count() const { return cube_dim[0] * cube_dim[1] * cube_dim[2]; }
};

struct Program {
  Layout layout;
  std::string name;
  std::string constants;
  std::vector<Root> roots;
  std::vector<Instruction> instructions;
  std::vector<TileOp> tile_ops;
  std::vector<ListedRegister> listed;
  /// Each is "file:line". None has the index 0.
  std::vector<std::string> places{""};
};

std::string to_bytes(const Program& program);
Program from_bytes(std::string_view bytes);
/// For people to read.
std::string to_text(const Program& program);

}  // namespace cubist::reference
