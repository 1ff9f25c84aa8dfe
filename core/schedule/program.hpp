// What is known of a kernel with blocks, whose exits are flat and which has no variables.
#pragma once

#include "ir/levels.hpp"

#include <map>

namespace cubist::schedule {

using ir::CoreOp;
using ir::Op;
using ir::Opcode;
using ir::Region;
using ir::Scalar;
using ir::Type;
using ir::Value;
using ir::Values;

inline bool is_map(const Op& op) { return op.code == CoreOp::block_map; }
inline bool is_dot(const Op& op) { return op.code == CoreOp::block_dot; }
inline bool is_load(const Op& op) { return op.code == Opcode::load || op.code == Opcode::load_if; }
inline bool is_store(const Op& op) {
  return op.code == Opcode::store || op.code == Opcode::store_if;
}
inline bool is_guarded(const Op& op) {
  return op.code == Opcode::load_if || op.code == Opcode::store_if;
}

/// Of a `block_map`, with bool for the elements if it has none.
Type size_of_map(const Op& map);
/// Whether a `block_dot` is given the transpose of its first (0) or second (1) factor.
inline bool is_transposed(const Op& dot, u32 side) {
  return (dot.attribute("transposed") >> side & 1) != 0;
}

/// Whether it is a loop whose iterations follow each other, unlike those of `blocks_of`.
bool is_ordered_loop(const Op& op);
/// A loop's `break_if`; null unless it has just one.
const Op* only_exit(const Op& loop);

/// Visits the op, and every op in its regions.
template <class Visit>
void walk_op(const Op& op, const Visit& visit) {
  visit(op);
  for (const Region& region : op.regions) ir::walk(region, visit);
}

/// The values that the op and its regions take from outside.
std::set<Value> inputs_of(const Op& op);

/// How a statement uses a block. A statement is an op that is not inside a `block_map`.
struct Use {
  enum class Kind : u8 {
    aligned,   ///< each element of a map reads the one at its own place
    gathered,  ///< any other `block_at`
    left_factor,
    right_factor,
    whole,  ///< by any other op, or by a yield of that statement
  };

  const Op* statement;
  Kind kind;

  bool is_factor() const { return kind == Kind::left_factor || kind == Kind::right_factor; }
  bool is_element() const { return kind == Kind::aligned || kind == Kind::gathered; }
  bool needs_tile() const { return is_factor() || kind == Kind::gathered; }
};

class Program {
 public:
  explicit Program(const ir::Kernel& analysed);

  const ir::Kernel& kernel;

  Type type(Value value) const { return kernel.types[value]; }
  /// Null for a region's parameter.
  const Op* maker(Value value) const { return makers_[value]; }
  /// Null unless an op of that code made it.
  const Op* made_by(Value value, Opcode code) const;
  std::optional<u64> constant(Value value) const { return constants_[value]; }
  /// A power of two that divides an integer.
  u32 multiple(Value value) const { return multiples_[value]; }
  /// Whether a scalar can be computed ahead of time, since it depends on no block and on no memory
  /// that the kernel writes.
  bool is_early(Value value) const { return early_[value] != 0; }

  /// The `if` or the loop that a statement stands in; null in the kernel's body.
  const Op* parent(const Op& statement) const { return statements_.at(&statement).parent; }
  const Region& region_of(const Op& statement) const { return *statements_.at(&statement).region; }
  /// The statement, or the one around it, that stands directly in the region.
  const Op* standing_in(const Region& region, const Op& statement) const;
  /// In program order, without the `if`s and the loops.
  const std::vector<const Op*>& block_ops() const { return block_ops_; }

  const std::vector<Use>& uses(Value block) const { return blocks_.at(block).uses; }
  /// In the block's own region; null if that yields the block.
  const Op* last_user(Value block) const { return blocks_.at(block).last_user; }
  /// The blocks that nothing uses after this statement; for a region, after its yield.
  Values ending_at(const void* statement_or_region) const;
  /// The products of its region that take the same first factor in the same way, itself included.
  std::vector<const Op*> sharing_first_factor(const Op& dot) const;
  /// Whether the `block_at` in that map reads the element at the map's own position.
  bool is_aligned(const Op& element, const Op& map) const;
  /// Where the part of a block starts that the map reads element by element, if that is constant.
  std::optional<std::array<u32, 2>> part_start(const Op& element, const Op& map) const;

  /// Whether the statement touches memory that an earlier one may have written, or the reverse.
  bool follows_conflict(const Op& statement) const { return statements_.at(&statement).conflicts; }
  /// Whether nothing else touches what the statement writes, nor does it write that again.
  bool writes_alone(const Op& statement) const;
  /// Whether what the map reads is unchanged until that statement, and its regions, have run.
  bool can_read_at(const Op& map, const Op& statement) const;
  /// Whether the map loads a block for each step of a loop, in a kernel with products, and could do
  /// so ahead of time. A GPU holds too few such cubes to hide a load that is made in its place.
  bool is_stream(const Op& map) const;

 private:
  using Roots = std::set<u64>;
  struct Touched {
    Roots reads, writes;
  };
  struct Statement {
    const Op* parent = nullptr;
    const Region* region = nullptr;
    Touched own;
    Roots written_by_end;
    bool conflicts = false;
  };
  struct Block {
    const Region* region = nullptr;
    std::vector<Use> uses;
    const Op* last_user = nullptr;
  };

  void add_statements(const Region& region, const Op* parent);
  void add_use(Value value, const Op& statement, Use::Kind kind);
  Touched touched_by(const Op& op) const;
  bool overlap(const Roots& a, const Roots& b) const;
  void find_conflicts(const Region& region, Touched& before);
  void find_early_values(const Roots& written);

  std::vector<const Op*> makers_, block_ops_;
  std::vector<std::optional<u64>> constants_;
  ir::Levels multiples_, early_;
  std::map<const Op*, Statement> statements_;
  std::map<Value, Block> blocks_;
  std::multimap<const void*, Value> endings_;
};

/// The block whose element a map's value is, at the same position or at the transposed one.
std::optional<Value> source_of(const Program& program, const Op& map, Value element,
                               bool is_transposed);
/// The block that a map only copies, or only transposes.
std::optional<Value> copied_by(const Program& program, const Op* map, bool is_transposed);

}  // namespace cubist::schedule
