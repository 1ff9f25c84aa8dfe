#pragma once

#include "schedule/elements.hpp"

namespace cubist::schedule {

/// Writes a program anew for the units of a cube. Each unit computes all the scalars, and one of
/// them has the effects. What becomes of the blocks is up to the schedule.
class Translator {
 public:
  Translator(Writer& writer, const Program& translated)
      : out(writer), program(translated), scalars(translated.kernel.types.size()) {}
  virtual ~Translator() = default;

  Writer& out;
  const Program& program;
  /// What stands for each of the program's scalars.
  Values scalars;

  virtual void write(const Op& statement);
  void write_region(const Region& region) { write_ops(region.ops); }
  void write_ops(std::span<const Op> ops);

 protected:
  virtual void write_block_op(const Op& op) = 0;
  virtual void write_if(const Op& branch);
  virtual void write_loop(const Op& loop);
  virtual void write_break(const Op& exit);

  /// Waits for the units that compute, and orders their accesses.
  virtual void sync() {}
  /// Nothing if there is only one unit.
  virtual std::optional<Value> is_first_unit() { return std::nullopt; }
  /// Gives all units the first one's value.
  virtual Value from_first_unit(Value value) { return value; }

  // Results and parameters get their values through a home, which for a scalar is a variable.
  /// It reads all of `from` before it writes any home.
  void pass(const Values& to, const Values& from);
  void receive(const Values& values);
  virtual void pass_blocks(const Values& /*to*/, const Values& /*from*/) {}
  virtual void receive_block(Value /*block*/) {}
  /// Nothing uses the block from here on.
  virtual void retire(Value /*block*/) {}
  void retire_all(const void* statement_or_region);

  void copy(const Op& op);

 private:
  void write_effect(const Op& op);
  u32 variable_of(Value value);

  std::map<Value, u32> variables_;
};

}  // namespace cubist::schedule
