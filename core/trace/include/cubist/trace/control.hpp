// Branches and loops.
#pragma once

#include <cubist/trace/values.hpp>

namespace cubist::detail::trace {

/// A region that is being traced. If it is still open when destroyed, the host's own control flow
/// has left it.
class Block {
 public:
  explicit Block(Site where) : where_(where) {}
  ~Block();
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  void open_if(Handle condition);
  void open_else();
  void open_loop(u32 unroll = 0);
  void open_scope(Handle has_left);
  void break_unless(Handle condition);
  void close();
  // These stand around the user's code in the open region. To see what that code does on the host,
  // a later trace may leave it out, or run a loop's twice.
  [[nodiscard]] bool enters_body();
  void leave_body();
  /// Leaves a loop's body and closes the loop, unless the body is to run again.
  void end_round();
  bool is_open() const { return is_open_; }
  Site where() const { return where_; }

 private:
  Site where_;
  bool is_open_ = false;
};

template <class AnyBlock, class Body>
void run_body(AnyBlock& block, Body&& body) {
  if (!block.enters_body()) return;
  body();
  block.leave_body();
}

template <class Then, class Otherwise>
void branch(Handle condition, Site where, Then&& then, Otherwise&& otherwise) {
  Block block(where);
  block.open_if(condition);
  run_body(block, then);
  block.open_else();
  run_body(block, otherwise);
  block.close();
}

/// `code` is `break_if` or `continue_if`. Unless `is_past_plain_loops`, a loop of the host must not
/// stand between the exit and its device loop.
void leave_iteration(Opcode code, bool is_past_plain_loops, Site where);
void terminate_unit(Site where);

/// The left side of `&&` or `||`. It is made before the right side is evaluated, which so lands in
/// a region of its own.
class Shortcut : Block {
 public:
  Shortcut(Handle left, bool decided_by, Site where);
  Handle finish(Handle right);

 private:
  Handle result_;
};

/// A stretch of code that can be left early.
class Scope : Block {
 public:
  explicit Scope(Site where);
  using Block::enters_body;
  using Block::leave_body;
  void finish();
  Handle handle() const { return has_left_; }

 private:
  Handle has_left_;
};

void leave(Handle scope, Site where);

/// The cases of a switch so far.
class Cases {
 public:
  Cases(Handle value, Site where);
  Handle matches(std::span<const Literal> labels, Site where);
  Handle matches_none(Site where);

 private:
  void require_open(Site where) const;

  Handle value_, has_matched_;
  std::vector<u64> labels_;
  bool has_default_ = false;
};

struct Bounds {
  Handle begin, end, step;
  /// 1 or -1 where the step is a host number of that sign; else the step's type decides.
  int direction = 0;
  bool is_unit_step = false;
  u32 unroll = 0;
  Site where;
};

/// Those of a slice's indices.
Bounds bounds_of(Handle slice, Site where);

/// It opens the loop, and `++` closes it.
class CountedLoop : Block {
 public:
  explicit CountedLoop(const Bounds& bounds);

  struct End {};
  bool operator!=(End /*end*/) const { return is_open(); }
  void operator++() { end_round(); }

  using Block::where;
  Handle counter() const { return counter_; }

 private:
  void open_and_step(const Bounds& bounds);

  Handle counter_;
};

/// A range of host numbers, in a type that holds them.
struct HostRange {
  HostRange(Literal begin, Literal end, Literal step, Site where);

  /// The counter as a u32 that can be made again in any type that holds its values.
  Handle index(const CountedLoop& loop) const;

  Bounds bounds;
  /// The index in the first round and in the last.
  Literal first, last;
};

}  // namespace cubist::detail::trace
