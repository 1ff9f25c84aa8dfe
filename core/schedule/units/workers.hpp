// Writes the code of the units that compute. A block is in their registers, in a tile, or in both.
#pragma once

#include "schedule/pool.hpp"
#include "schedule/translator.hpp"
#include "schedule/units/movers.hpp"
#include "schedule/units/opaque_sums.hpp"

namespace cubist::schedule::units {

class Workers : public Translator {
 public:
  Workers(Writer& writer, const Plan& own);

 protected:
  const Plan& plan;
  const Movers movers;
  Pool pool;
  /// This unit's shares, and the tiles, of the blocks that have been made.
  std::map<Value, Values> shares;
  std::map<Value, Tile> tiles;

  void write_block_op(const Op& op) override;
  void write_loop(const Op& loop) override;
  virtual void write_map(const Op& map);
  virtual void write_dot(const Op& dot);

  void sync() override { out.emit_effect(Opcode::sync_cube); }
  std::optional<Value> is_first_unit() override;
  Value from_first_unit(Value value) override;
  void pass_blocks(const Values& to, const Values& from) override;
  void receive_block(Value block) override;
  void retire(Value block) override;

  /// The unit's share of a block, from its tile if it must be.
  Values share_of(Value block);
  /// Also writes its tile, if it is to have one.
  void define(Value block, Values share);
  Factors factors_of(const Op& dot);
  /// What a product adds to.
  Values start_of(const Op& dot);
  /// Makes the tiles of one of a ring's stages those of its blocks.
  void use_stage(const Ring& ring, const Stages& stages, Value stage);

  /// Of the elements of a map in some of the unit's rows and columns, which are counted among its
  /// own. It gives the elements of each value that is `wanted`.
  std::vector<Values> write_elements(const Op& map, std::array<u32, 2> first,
                                     std::array<u32, 2> counts, const Values& wanted,
                                     bool skips_stores = false);

 private:
  Tile new_tile(Tile form);
  /// What a `block_at` reads for each of the unit's elements of a map; see `Plan::reads_own`.
  Values read_by(const Op& element, const Op& map);
  void load_now(const Load& load);
  /// Whether a variable has two of its elements, as a matrix unit takes them.
  bool is_in_pairs(Value block) const;
  void write_in_planes(const Op& dot);
  bool is_opaque(const Op& dot) const;
  Values with_sums(Values share, const OpaqueSums& sums);
  void write_reduction(const Op& op);
  Values combined_over_planes(Opcode code, const Share& share, u32 axis, Type result,
                              const Values& own);

  std::map<Value, std::vector<u32>> variables_;
  /// Of the products that add to them all through a loop, and of that loop's results.
  std::map<Value, OpaqueSums> opaque_sums_;
};

}  // namespace cubist::schedule::units
