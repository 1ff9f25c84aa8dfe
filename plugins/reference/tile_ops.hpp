// The ops that sdk::is_tile_op names. An asynchronous one moves its data at once, but its accesses
// are in a stream of their own, and so race with all that does not wait for them.
#pragma once

#include "accesses.hpp"
#include "barriers.hpp"

#include <cubist/sdk/forms.hpp>

#include <deque>

namespace cubist::reference {

/// Such an op in one plane.
struct TileCall {
  const Instruction& op;
  const TileOp& tile_op;
  const Program& program;
  u64* registers;
  u32 first_unit;
  Mask active;

  u64 attribute(sdk::AttributeName name) const {
    return sdk::attribute(op.code, tile_op.attributes, name);
  }
  /// The results follow the operands.
  u64& value(u64 i, u32 lane) const {
    return registers[u64{program.listed[tile_op.first + i].name} * program.layout.batch_dim + lane];
  }
  u32 word(u64 i, u32 lane) const { return static_cast<u32>(value(i, lane)); }
  Type type(u64 i) const { return static_cast<Scalar>(program.listed[tile_op.first + i].scalar); }

  /// The one with this form, whose operands start at `first`.
  sdk::TilePlace tile(sdk::AttributeName form, u32 first, u32 lane) const {
    return {sdk::form_in<cubist_tile_form>(attribute(form)), word(first, lane),
            word(first + 1, lane)};
  }
};

/// The ends of some asynchronous work that has not been waited for, the oldest first.
struct Batches {
  std::deque<Clock> ends;
  u32 finished = 0;

  /// Takes all but the last few.
  Clock wait(u64 pending) {
    Clock all;
    for (; ends.size() > pending; ends.pop_front(), ++finished) all.join(ends.front());
    return all;
  }
};

class Copies {
 public:
  Copies(const u8* arguments, Order& order, Accesses& accesses, Barriers& barriers)
      : arguments_(arguments), order_(order), accesses_(accesses), barriers_(barriers) {}

  void start_cube() { batches_.clear(); }
  /// A copy, or an op on a barrier object other than a wait.
  void run(const TileCall& call, u32 lane);

 private:
  void copy_vector(const TileCall& call, u32 lane);
  void copy_box(const TileCall& call, u32 lane);

  const u8* arguments_;
  Order& order_;
  Accesses& accesses_;
  Barriers& barriers_;
  /// For each unit.
  std::map<u32, Batches> batches_;
};

class Matrices {
 public:
  Matrices(const Layout& layout, Order& order, Accesses& accesses, Faults& faults)
      : plane_dim_(layout.plane_dim),
        lane_steps_(layout.lane_steps),
        order_(order),
        accesses_(accesses),
        faults_(faults) {}

  void start_cube() { batches_.clear(); }
  void end_cube(u32 unit_count);
  void run(const TileCall& call);
  /// Before an op takes what may be the result of a `group_mma`.
  void settle(u64& value, const Event& event);

 private:
  struct Matrix;
  struct Spot {
    u32 row, column;
  };

  struct GroupCall {
    Event event;
    bool is_hint;
    std::array<u32, 4> tiles;
    /// That have made it so far.
    u32 units;
  };

  Spot spot_of(cubist_fragment_form form, u32 element, u32 lane) const;
  /// Calls `visit(element, lane, spot)` for each.
  void for_each_element(cubist_fragment_form form, const auto& visit) const;
  Matrix take(const TileCall& call, sdk::AttributeName form, u32& operand) const;
  void give(const TileCall& call, sdk::AttributeName form, const Matrix& matrix, u64 tag = 0) const;
  void access(const TileCall& call);
  Matrix read(const TileCall& call, u64 root, sdk::TilePlace tile, Spot start, Spot size);
  void multiply_in_group(const TileCall& call);
  void note_group_call(const TileCall& call, u32 tile_operands);

  u32 plane_dim_;
  decltype(Layout::lane_steps) lane_steps_;
  Order& order_;
  Accesses& accesses_;
  Faults& faults_;
  /// For each plane, by its first unit.
  std::map<u32, Batches> batches_;
  std::map<u32, std::size_t> calls_made_;
  /// For each group.
  std::map<u32, std::vector<GroupCall>> group_calls_;
};

}  // namespace cubist::reference
