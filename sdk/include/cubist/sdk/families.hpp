// What each op of ops.def is, beyond its row there. Neither an op's number nor its name says so.
#pragma once

#include <cubist/abi/plugin.h>
#include <cubist/sdk/types.hpp>

#include <initializer_list>

namespace cubist::sdk {

enum class Family : std::uint8_t {
  unknown,  ///< the op came after this header
  retired,  ///< no kernel has the op, but the ABI keeps its row
  control,
  variable,
  input,
  arithmetic,        ///< also bits, comparisons and `select`
  integer_function,  ///< such as `mul_hi` and `count_ones`
  math,              ///< a function that is not exact
  conversion,
  vector,
  memory,  ///< a plain load or store
  atomic,
  note,
  sync,
  plane,
  assembly,
  barrier,  ///< on a barrier object
  copy,     ///< `copy_async`, and the batches of all asynchronous copies
  tensor_copy,
  cluster,
  matrix,       ///< on fragments, or of a group that multiplies them
  matrix_unit,  ///< what the host makes of those for a target's hardware
  block,        ///< the host's own ops on blocks, which no plugin meets
};

struct OpFacts {
  Family family = Family::unknown;
  /// The cubist_features that it needs, whatever its types.
  std::uint64_t features = 0;
  /// Whether some operands give any result, so that only lowering makes it.
  bool is_unchecked = false;
};

/// Every op of ops.def has a lower number.
inline constexpr std::size_t opcode_limit = [] {
  std::size_t limit = 0;
#define CUBIST_OP(number, ...) limit = (number) < limit ? limit : (number) + 1;
#include <cubist/abi/ops.def>
  return limit;
}();

/// By opcode.
inline constexpr auto op_facts = [] {
  std::array<OpFacts, opcode_limit> table{};
  const auto declare = [&](OpFacts facts, std::initializer_list<Opcode> codes) {
    for (const Opcode code : codes) table[static_cast<std::size_t>(code)] = facts;
  };
  using enum Opcode;
  // clang-format off
  declare({Family::retired}, {barrier_poll});
  declare({Family::control}, {if_, loop, break_if, terminate_if, continue_if});
  declare({Family::variable}, {get, set});
  declare({Family::input}, {constant, argument, cube_id, plane_id, lane_id, unit_id, unit_pos});
  declare({Family::arithmetic},
          {add, sub, mul, neg, fdiv, fma, sqrt, div, rem, frem, abs, min, max, minimum, maximum,
           floor, ceil, round, trunc, dot2, and_, or_, xor_, not_, shl, shr, eq, ne, lt, le, select});
  declare({.family = Family::arithmetic, .is_unchecked = true},
          {div_unchecked, shl_unchecked, shr_unchecked});
  declare({Family::integer_function},
          {mul_hi, saturating_add, saturating_sub, dot4, trailing_zeros, leading_zeros, count_ones,
           reverse_bits, rotate_left});
  declare({Family::math},
          {exp, log, erf, tanh, exp2, expm1, log2, log1p, pow, powi, rsqrt, hypot, sin, cos, tan,
           asin, acos, atan, atan2, sinh, cosh, asinh, acosh, atanh});
  declare({Family::conversion}, {convert, to_int, bitcast, pack, unpack});
  declare({.family = Family::conversion, .is_unchecked = true}, {to_int_unchecked});
  declare({Family::vector}, {construct, extract});
  declare({Family::memory}, {load, store, load_if, store_if});
  declare({Family::atomic},
          {atomic_load, atomic_store, atomic_compare_exchange, atomic_exchange, atomic_add,
           atomic_min, atomic_max, atomic_and, atomic_or, atomic_xor});
  declare({Family::note}, {note_bounds});
  declare({Family::sync}, {fence, sync_cube});
  declare({Family::plane},
          {ballot, shuffle, plane_sum, plane_product, plane_min, plane_max, plane_scan_sum,
           plane_scan_product, plane_any, plane_elect, sync_plane});
  declare({.family = Family::plane, .is_unchecked = true}, {shuffle_unchecked});
  declare({Family::assembly, CUBIST_FEATURE_PTX}, {ptx});
  declare({Family::barrier},
          {barrier_init, barrier_arrive, barrier_expect, barrier_complete,
           barrier_arrive_after_copies, barrier_wait});
  declare({Family::barrier, CUBIST_FEATURE_CLUSTERS}, {barrier_arrive_remote});
  declare({Family::copy}, {copy_async, copy_commit, copy_wait});
  declare({Family::tensor_copy}, {tensor_store, tensor_load, tensor_im2col});
  declare({Family::tensor_copy, CUBIST_FEATURE_CLUSTERS}, {tensor_multicast});
  declare({Family::cluster, CUBIST_FEATURE_CLUSTERS}, {sync_cluster});
  declare({Family::matrix},
          {fragment_position, fragment_move, fragment_reduce, fragment_load, fragment_store,
           fragment_mma, group_mma, group_wait, group_registers});
  declare({Family::matrix_unit},
          {matrix_mma, matrix_group_mma, load_blocks, store_blocks, matrix_tile_mma, tile_mma, matrix_tile_store});
  // clang-format on
  return table;
}();

#define CUBIST_OP(number, NAME, name, ...) \
  static_assert(op_facts[number].family != Family::unknown, "declare the family of " #name);
#include <cubist/abi/ops.def>

/// `unknown` for a number that ops.def lacks.
constexpr Family family(Opcode code) {
  const auto number = static_cast<std::size_t>(code);
  return number < opcode_limit ? op_facts[number].family : Family::unknown;
}

/// A newer host may ask about ops that came after this header.
constexpr bool is_known(Opcode code) { return family(code) != Family::unknown; }

constexpr bool is_math(Opcode code) { return family(code) == Family::math; }
constexpr bool is_atomic(Opcode code) { return family(code) == Family::atomic; }
constexpr bool is_barrier_op(Opcode code) { return family(code) == Family::barrier; }
constexpr bool is_tensor_copy(Opcode code) { return family(code) == Family::tensor_copy; }

/// Whether it is a load, a store or an atomic, and so has a root, a stride, an offset and an align.
constexpr bool is_access(Opcode code) { return family(code) == Family::memory || is_atomic(code); }

constexpr bool is_matrix_op(Opcode code) {
  return family(code) == Family::matrix || family(code) == Family::matrix_unit;
}

/// Whether the op is about barrier objects, asynchronous copies, clusters or matrices.
constexpr bool is_tile_op(Opcode code) {
  return is_barrier_op(code) || family(code) == Family::copy || is_tensor_copy(code) ||
         family(code) == Family::cluster || is_matrix_op(code);
}

}  // namespace cubist::sdk
