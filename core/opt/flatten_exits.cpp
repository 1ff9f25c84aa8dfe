#include "ir/builder.hpp"
#include "opt/passes.hpp"

#include <algorithm>
#include <span>
#include <utility>

namespace cubist::opt {
namespace {

using namespace ir;

/// Whether the op is an exit of this kind, or holds one that no loop inside it catches.
bool escapes(const Op& op, Opcode exit) {
  if (op.code != Opcode::if_) return op.code == exit;
  return std::ranges::any_of(op.regions, [&](const Region& region) {
    return std::ranges::any_of(region.ops, [&](const Op& inner) { return escapes(inner, exit); });
  });
}

class Flattener : Builder {
 public:
  using Builder::Builder;

  void run() {
    refill(kernel.body, [&] { lift_terminates(kernel.body, std::nullopt); });
    flatten(kernel.body, Opcode::terminate_if);
  }

 private:
  /// The flags that stand for the exits nested in a loop's body, or in the kernel's.
  struct Scope {
    Opcode exit;
    u32 skips_rest;
    u32 leaves;
  };

  u32 cleared_flag() {
    const u32 flag = kernel.add_variable(Scalar::bool_);
    set(flag, constant(Scalar::bool_, 0));
    return flag;
  }

  void refill(Region& target, const auto& build) {
    open(target.ops.size());
    build();
    target.ops = close().ops;
  }

  /// In a loop, terminating becomes setting a flag and breaking; after it, the flag terminates.
  void lift_terminates(Region& from, std::optional<u32> flag) {
    const auto terminate_if = [&](Value condition) {
      if (flag) set(*flag, condition);
      emit_effect(flag ? Opcode::break_if : Opcode::terminate_if, {condition});
    };
    for (Op& op : std::exchange(from.ops, {})) {
      location = op.location;
      if (!contains(op, Opcode::terminate_if)) {
        append(std::move(op));
      } else if (op.code == Opcode::terminate_if) {
        terminate_if(op.operands[0]);
      } else if (op.code == Opcode::if_) {
        for (Region& branch : op.regions) refill(branch, [&] { lift_terminates(branch, flag); });
        append(std::move(op));
      } else {
        u32 terminates = 0;
        refill(op.regions[0], [&] {
          terminates = cleared_flag();
          lift_terminates(op.regions[0], terminates);
        });
        append(std::move(op));
        terminate_if(get(terminates));
      }
    }
  }

  static bool leaves_early(const Op& op, Opcode exit) {
    return escapes(op, exit) || escapes(op, Opcode::continue_if);
  }

  void flatten(Region& body, Opcode exit) {
    refill(body, [&] {
      std::vector<Op> ops = std::exchange(body.ops, {});
      for (auto op = ops.begin(); op != ops.end(); ++op) {
        location = op->location;
        if (op->code == exit || !leaves_early(*op, exit)) {
          pass_through(std::move(*op));
          continue;
        }
        // A unit that continues must skip all that follows, so that becomes nested too.
        const auto last = escapes(*op, Opcode::continue_if) ? ops.end() - 1 : op;
        const std::span group(op, last + 1);
        const bool leaves = std::ranges::any_of(group, [&](Op& one) { return escapes(one, exit); });
        const Scope scope{exit, cleared_flag(), cleared_flag()};
        guard(group, scope);
        if (leaves) emit_effect(exit, {get(scope.leaves)});
        op = last;
      }
    });
  }

  /// For an op that nothing leaves early, though loops inside it may have exits of their own.
  void pass_through(Op op) {
    for (Region& inner : op.regions) {
      flatten(inner, op.code == Opcode::loop ? Opcode::break_if : Opcode::terminate_if);
    }
    append(std::move(op));
  }

  /// Replaces exits by setting flags, and puts what follows each under those flags.
  void guard(std::span<Op> ops, const Scope& scope) {
    for (std::size_t i = 0; i < ops.size(); ++i) {
      Op& op = ops[i];
      location = op.location;
      if (!leaves_early(op, scope.exit)) {
        pass_through(std::move(op));
        continue;
      }
      if (op.code == Opcode::if_) {
        for (Region& branch : op.regions) refill(branch, [&] { guard(branch.ops, scope); });
        append(std::move(op));
      } else {
        set(scope.skips_rest, op.operands[0]);
        if (op.code == scope.exit) set(scope.leaves, op.operands[0]);
      }
      if (i + 1 < ops.size()) {
        const Value goes_on = apply(Opcode::not_, {get(scope.skips_rest)});
        emit_if(goes_on, region([&] { guard(ops.subspan(i + 1), scope); }));
      }
      return;
    }
  }
};

}  // namespace

void flatten_exits(Kernel& kernel) { Flattener(kernel).run(); }

}  // namespace cubist::opt
