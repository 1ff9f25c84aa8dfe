// Control flow on the device.
#pragma once

#include <cubist/lang/val.hpp>
#include <cubist/trace/control.hpp>

namespace cubist::lang {

namespace detail {

struct ExitOptions {
  /// The exit is meant for the device loop, though a plain loop stands between the two.
  bool past_plain_loops = false;
};

}  // namespace detail

/// Leaves the innermost device loop: a `While`, or a `for` over a `range` or a slice.
void Break(Where where = Where::current());
/// Write `Break({.past_plain_loops = true})` to leave the device loop from a plain C++ loop inside
/// it. `Break()` is refused there, because it cannot act on the plain loop.
void Break(detail::ExitOptions options, Where where = Where::current());
/// Skips to the next iteration of the innermost device loop.
void Continue(Where where = Where::current());
/// Write `Continue({.past_plain_loops = true})` to do that from a plain C++ loop inside the device
/// loop.
void Continue(detail::ExitOptions options, Where where = Where::current());
/// Ends the calling unit, as `return` does in a CUDA kernel.
void Terminate(Where where = Where::current());

namespace detail {

/// Drives the hidden `for` of If: once through the first branch, once through the `else`.
class IfBlock : Block {
 public:
  explicit IfBlock(Operand<bool> condition);

  bool is_running() const { return is_open(); }
  bool is_in_first_branch() const { return is_in_first_branch_; }
  void advance();

 private:
  void start_else();

  u64 steps_at_start_ = 0;
  bool is_in_first_branch_ = true;
};

/// Drives the hidden `for` of While, so that the condition is traced inside the loop.
class WhileBlock : Block {
 public:
  explicit WhileBlock(Where where = Where::current());

  bool is_running() const { return is_open(); }
  bool test(Operand<bool> condition);
  void advance() { end_round(); }
};

struct AndLeft : Shortcut {
  AndLeft(const Bool& left, Where at = Where::current()) : Shortcut(left.handle(), false, at) {}
};

struct OrLeft : Shortcut {
  OrLeft(const Bool& left, Where at = Where::current()) : Shortcut(left.handle(), true, at) {}
};

/// The same for a host value. Where that decides, C++ still evaluates the right side, which lands
/// in a region that never runs.
class HostShortcut : Block {
 public:
  Handle finish(Handle right);

 protected:
  HostShortcut(bool left, bool decided_by, Where where);

 private:
  bool left_;
};

template <bool DecidedBy>
struct HostLeft : HostShortcut {
  template <class Flag>
    requires(!AnyVal<Flag>) && std::is_constructible_v<bool, Flag>
  HostLeft(Flag&& flag, Where at = Where::current())  // NOLINT(bugprone-forwarding-*)
      : HostShortcut(static_cast<bool>(flag), DecidedBy, at) {
    static_assert(std::is_convertible_v<Flag, bool>,
                  "beside a device value, C++ evaluates the right side even if this is empty; "
                  "test it in a native if");
  }
};

}  // namespace detail

/// Logical and. It short-circuits on the device, but host code on its right side always runs while
/// the kernel is traced.
inline Bool operator&&(detail::AndLeft left, const Bool& right) {
  return Bool(left.finish(right.handle()));
}
/// Logical or. It short-circuits on the device, as `&&` does.
inline Bool operator||(detail::OrLeft left, const Bool& right) {
  return Bool(left.finish(right.handle()));
}

Bool operator&&(const Bool& left, bool right);
Bool operator||(const Bool& left, bool right);

// For a variable on the right, the built-in operator is viable, and only an exact bool outranks it.
inline Bool operator&&(bool left, Bool& right) { return right && left; }
inline Bool operator||(bool left, Bool& right) { return right || left; }

// As templates, these take no host value on the right.
template <BoolType T>
Val<T> operator&&(detail::HostLeft<false> left, const Val<T>& right) {
  return Val<T>(left.finish(right.handle()));
}
template <BoolType T>
Val<T> operator||(detail::HostLeft<true> left, const Val<T>& right) {
  return Val<T>(left.finish(right.handle()));
}

}  // namespace cubist::lang
