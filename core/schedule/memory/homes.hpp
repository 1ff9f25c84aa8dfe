// Where blocks lie when they are kept in memory.
#pragma once

#include "schedule/pool.hpp"
#include "schedule/program.hpp"
#include "schedule/writer.hpp"

namespace cubist::schedule::memory {

/// A matrix in a root, row after row.
struct Home {
  u32 root = 0;
  Scalar scalar{};
  u32 rows = 0, columns = 0;
  /// In elements.
  u32 pitch = 0;

  Value index(Writer& out, Value row, Value column) const {
    return out.add(out.times(row, pitch), column);
  }
  /// The element that lies `skip` after an index.
  Value read(Writer& out, Value at, u64 skip = 0, std::optional<Value> guard = {}) const;
  void write(Writer& out, Value at, Value element, u64 skip = 0,
             std::optional<Value> guard = {}) const;
};

/// Counts who has each home, so that a result can take the place of an operand that ends there.
class Homes {
 public:
  Homes(ir::Kernel& kernel, ir::Space space) : pool_(kernel, space) {}

  /// It has one holder.
  Home take(Scalar scalar, u32 rows, u32 columns);
  void hold(const Home& home) { ++counts_[home.root].holders; }
  void release(const Home& home);
  bool has_one_holder(const Home& home) const { return counts_.at(home.root).holders == 1; }

  // A reserved home stays out of the pool, but its holder may hand it on.
  void reserve(const Home& home) { ++counts_[home.root].reservations; }
  void end_reservation(const Home& home);

 private:
  struct Claims {
    u32 holders = 0, reservations = 0;
  };

  Pool pool_;
  std::map<u32, Claims> counts_;
};

/// So many of an extent's first positions; nothing for all of them.
using Count = std::optional<Value>;

/// Calls `visit(position)` so that the lanes cover the positions below a count. `unroll` is the
/// loop's attribute: a loop that takes little of the time is not worth more code, which slows the
/// rest.
void for_lanes(Writer& out, u32 lanes, u32 count, const std::function<void(Value)>& visit,
               u64 unroll = 0);

/// Calls `visit(number, size)` for the pieces of an extent: in a loop for the whole ones, and then
/// for what is left. It skips those that lie past the first `needed` positions.
void for_pieces(Writer& out, u32 extent, u32 size, Count needed,
                const std::function<void(Value, u32)>& visit);

/// So many rows of sums are in registers at once. With two or four registers for each, they nearly
/// fill 16 or 32.
inline constexpr u32 register_rows = 6;

/// Calls `visit(row)` for the rows that are needed, and for those that share registers with them.
void for_rows(Writer& out, u32 rows, Count needed, const std::function<void(Value)>& visit);

}  // namespace cubist::schedule::memory
