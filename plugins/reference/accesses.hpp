#pragma once

#include "faults.hpp"
#include "memory.hpp"

#include <cubist/abi/plugin.h>

#include <map>

namespace cubist::reference {

/// Runs and checks the loads, stores and atomics of one launch.
class Accesses {
 public:
  Accesses(const Program& program, const cubist_launch& launch, Order& order, Faults& faults);

  void start_cube();

  /// For the active units of the batch that starts at `first_unit`.
  void run(const Instruction& op, const Operands& operands, u32 first_unit);

  /// One scalar in a root.
  struct Bytes {
    u64 root, offset;
    u32 count;
  };
  u64 load(Bytes bytes, const Event& event);
  void store(Bytes bytes, u64 bits, const Event& event);

 private:
  /// Where a root lies in this launch.
  struct Window {
    cubist_space space;
    Memory* memory = nullptr;
    u64 origin = 0;
    /// The bytes that may be touched: for a buffer its whole allocation, or in a lowered kernel
    /// what the launch's ranges say.
    u64 first = 0, size = 0;
    /// From one unit's copy to the next.
    u64 unit_stride = 0;
    /// Null where there can be no race.
    Shadow* shadow = nullptr;
  };

  Window global_window(const Root& root, const cubist_launch& launch);
  /// Checks the bounds, and gives the place in the window's memory.
  u64 locate(Bytes bytes, Use use, const Event& event) const;
  void note(Bytes bytes, u64 at, Use use, const Event& event);
  Shadow* shadow_of(const Memory& memory, const Root& root);

  const Layout& layout_;
  Order& order_;
  Faults& faults_;
  Memory shared_, local_, constants_;
  std::map<const Memory*, Shadow> shadows_;
  std::vector<Window> windows_;
};

}  // namespace cubist::reference
