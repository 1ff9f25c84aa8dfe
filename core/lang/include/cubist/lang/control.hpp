// Control flow on the device.
#pragma once

#include <cubist/lang/val.hpp>

namespace cubist::lang {

/// Leaves the innermost `While` or device `for`.
void Break(Where where = Where::current());
/// Goes on with its next iteration.
void Continue(Where where = Where::current());
/// Ends this unit.
void Terminate(Where where = Where::current());

namespace detail {

/// A region that is being traced. If it is still open when destroyed, native control flow left it.
class Block {
 public:
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

 protected:
  explicit Block(Where where) : where_(where) {}
  ~Block();

  void open_if(Handle condition);
  void open_else();
  void open_loop(u32 unroll = 0);
  void open_scope(Handle has_left);
  void break_unless(Handle condition);
  void close();
  bool is_open() const { return is_open_; }
  Where where() const { return where_; }

 private:
  Where where_;
  bool is_open_ = false;
};

/// Drives the hidden `for` of If: once through the first branch, once through the `else`.
class IfBlock : Block {
 public:
  explicit IfBlock(Operand<bool> condition);

  bool is_running() const { return is_open(); }
  bool is_in_first_branch() const { return is_in_first_branch_; }
  void advance();

 private:
  u64 steps_at_start_;
  bool is_in_first_branch_ = true;
};

/// Drives the hidden `for` of While, so that the condition is traced inside the loop.
class WhileBlock : Block {
 public:
  explicit WhileBlock(Where where = Where::current()) : Block(where) { open_loop(); }

  bool is_running() const { return is_open(); }
  bool test(Operand<bool> condition);
  void advance() { close(); }
};

/// The left side of `&&` or `||`. It is made before the right side is evaluated, which so lands in
/// a region of its own.
class Shortcut : Block {
 public:
  Bool finish(const Bool& right);

 protected:
  Shortcut(const Bool& left, bool decided_by, Where where);

 private:
  Handle result_;
};

struct AndLeft : Shortcut {
  AndLeft(const Bool& left, Where at = Where::current()) : Shortcut(left, false, at) {}
};

struct OrLeft : Shortcut {
  OrLeft(const Bool& left, Where at = Where::current()) : Shortcut(left, true, at) {}
};

}  // namespace detail

inline Bool operator&&(detail::AndLeft left, const Bool& right) { return left.finish(right); }
inline Bool operator||(detail::OrLeft left, const Bool& right) { return left.finish(right); }

// A host bool decides while tracing. By then C++ has traced the other side, whatever the bool is.
Bool operator&&(const Bool& left, bool right);
Bool operator||(const Bool& left, bool right);
inline Bool operator&&(bool left, const Bool& right) { return right && left; }
inline Bool operator||(bool left, const Bool& right) { return right || left; }

}  // namespace cubist::lang
