// Guesses how the conditions in some ops will come out, and builds one test that proves them all.
// A wrong guess costs only speed: the test fails, and the ops run as they were written.
#pragma once

#include "opt/spans.hpp"

namespace cubist::opt {

class Forecast {
 public:
  Forecast(ir::Builder& out, const Scope& scope, Span turn = {})
      : out_(out), scope_(scope), spans_(out, scope, std::move(turn)) {}

  /// Gives the loop's counter a tighter span than its iterations do.
  void bound(ir::Value counter, const Span& span) { spans_.bound(counter, span); }
  /// Expects that accesses are in range. For a cube, also that it lies away from all edges.
  void cover(const ir::Region& region);
  /// Expects that a loop's exit is not taken, and says whether the test proves that.
  bool rule_out(ir::Value exit) { return expect(exit, false, Kind::exit) == false; }

  /// What the ops may use where the test holds.
  const Outlook& outlook() const { return spans_.outlook; }
  ir::Value test();
  /// Whether the test makes a position's quotient the same for all of the party.
  bool has_found_rows() const { return has_found_rows_; }
  /// Whether the test decides a branch, a select or a clamp.
  bool has_found_edges() const { return has_found_edges_; }

 private:
  enum class Kind : u8 { exit, check, branch };

  void cover(const ir::Region& region, bool may_miss);
  void cover_branch(const ir::Op& op, bool may_miss);
  void cover_clamp(const ir::Op& op);
  void cover_quotient(const ir::Op& op);
  void cover_remainder(const ir::Op& op);
  void cover_sign(const ir::Op& op);
  /// Gives the outcome that the test proves, which need not be the likely one.
  std::optional<bool> expect(ir::Value condition, bool likely, Kind kind, u32 depth = 32);
  std::optional<bool> expect_comparison(const ir::Op& op, bool likely, Kind kind);
  std::optional<bool> expect_flag(ir::Value flag, bool likely, u32 depth);
  /// Whether the condition may be what keeps an access in range.
  bool is_about_positions(ir::Value condition, u32 depth = 8);
  void require_less(const Span& a, const Span& b, bool strictly);

  ir::Builder& out_;
  const Scope& scope_;
  Spans spans_;
  /// The `and` and `or` ops that have been looked into.
  std::set<ir::Value> opened_;
  std::set<ir::Value> premises_;
  bool has_found_rows_ = false, has_found_edges_ = false;
};

}  // namespace cubist::opt
