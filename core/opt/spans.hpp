// Builds code that finds, ahead of some ops, the bounds of the integers that they will compute.
#pragma once

#include "ir/copier.hpp"
#include "ir/uniformity.hpp"

#include <set>

namespace cubist::opt {

/// A copy of a kernel to look values up in, while the kernel itself is rewritten.
class Snapshot {
 public:
  explicit Snapshot(const ir::Kernel& kernel);
  Snapshot(const Snapshot&) = delete;
  Snapshot& operator=(const Snapshot&) = delete;

  /// Null unless a pure op makes the value.
  const ir::Op* maker(ir::Value value) const { return makers_[value]; }
  std::optional<u64> constant(ir::Value value) const;
  const ir::Uniformity& uniformity() const { return uniformity_; }

 private:
  ir::Region body_;
  std::vector<const ir::Op*> makers_;
  ir::Uniformity uniformity_;
};

/// For whom one test decides. `plane` is only for a whole kernel, with cubes of one dimension.
enum class Party : u8 { unit, plane, cube };

/// The ops that are looked ahead at.
struct Scope {
  const Snapshot& source;
  Party party;
  /// Null for a whole kernel.
  const ir::Op* loop = nullptr;
  /// The values that are not there yet. For a whole kernel that is all of them.
  std::set<ir::Value> inner{};
  /// The counters of inner loops that rise by 1, each with its first value and the one past its
  /// last. Only ops after such a loop's exit see them.
  std::map<ir::Value, std::pair<ir::Value, ir::Value>> counters{};
  /// The conditions of those exits.
  std::set<ir::Value> counters_exits{};
  /// For some remainders, a `sub` of a product with the quotient that has the same value.
  ir::StandIns remainders{};
  /// For signed divisions by a power of two, a shift or a mask that equals them from 0 up.
  ir::StandIns shifts{};
};

Scope scope_of(const ir::Op& loop, const Snapshot& source, Party party);

/// All that a value can be: `low`, plus up to `width`, where the sum wraps.
struct Span {
  ir::Value low;
  /// Unsigned. Without it the value is just `low`, and may have any type.
  std::optional<ir::Value> width{};
  /// The bools that must hold for the bounds to be right.
  std::set<ir::Value> premises{};
  bool varies_by_unit = false;
  /// With the iteration; or in a whole kernel, with the cube.
  bool moves = false;
  /// Whether the value stays within these bounds by wrapping around, as a remainder does.
  bool is_cyclic = false;
};

/// The least and the greatest of a span, in the order of its type.
struct Ends {
  ir::Value low, high;
};

/// What some ops may rely on.
struct Outlook {
  /// The values that equal others. For a condition, that is a new constant.
  ir::StandIns stand_ins;
  std::map<ir::Value, bool> outcomes;

  std::optional<bool> outcome_of(ir::Value condition) const {
    const auto found = outcomes.find(condition);
    return found != outcomes.end() ? std::optional(found->second) : std::nullopt;
  }

  /// Whether the op is a load or a store that no guard stops.
  bool is_unconditional(const ir::Op& op) const {
    if (op.code == ir::Opcode::load || op.code == ir::Opcode::store) return true;
    return op.family() == ir::Family::memory && outcome_of(op.operands.back()) == true;
  }
};

class Spans {
 public:
  /// `turn` is the u32 that counts the loop's iterations from 0.
  Spans(ir::Builder& out, const Scope& scope, Span turn = {})
      : out_(out), scope_(scope), turn_(std::move(turn)) {}

  std::optional<Span> of(ir::Value value) { return of(value, max_depth); }

  void bound(ir::Value value, const Span& span) { known_[value] = span; }
  /// From here on, the value is just `span.low`, which is a new one.
  void settle(ir::Value value, const Span& span) {
    bound(value, span);
    outlook.stand_ins[value] = span.low;
  }

  /// Adds the premise that the span does not wrap.
  Ends ends_of(const Span& span, std::set<ir::Value>& premises);
  Span difference(const Span& a, const Span& b);

  /// What a parameter of the loop gains in each iteration, or loses.
  struct Induction {
    ir::Value first, step;
    bool falls;
  };
  std::optional<Induction> induction_of(ir::Value parameter) const;

  /// It is the caller's to fill.
  Outlook outlook;

 private:
  static constexpr u32 max_depth = 32;

  std::optional<Span> of(ir::Value value, u32 depth);
  std::optional<Span> find(ir::Value value, u32 depth);
  std::optional<Span> of_counter(ir::Value first, ir::Value end, u32 depth);
  std::optional<Span> of_input(const ir::Op& op);
  std::optional<Span> of_arithmetic(const ir::Op& op, const std::vector<Span>& parts);
  Span sum(const Span& a, const Span& b);
  Span product(const Span& a, const Span& b, bool may_be_negative);
  std::optional<Span> converted(Span span, ir::Type to);
  ir::Value as_unsigned(ir::Value value);
  ir::Value high_of(const Span& span);
  /// `result` has all else.
  Span between(Span result, ir::Value low, ir::Value high);

  ir::Builder& out_;
  const Scope& scope_;
  Span turn_;
  std::map<ir::Value, std::optional<Span>> known_;
};

}  // namespace cubist::opt
