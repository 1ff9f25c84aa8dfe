#include "ir/rewriter.hpp"
#include "schedule/passes.hpp"
#include "schedule/program.hpp"

#include <algorithm>
#include <utility>

namespace cubist::schedule {
namespace {

using namespace ir;

/// More math functions than these are worth a branch.
constexpr u32 most_functions = 1;

class Predicator : public Rewriter {
 public:
  explicit Predicator(Kernel& rewritten)
      : Rewriter(rewritten), constants_(find_constants(kernel)) {}

 private:
  void visit(Op op) override {
    const bool was_in_map = std::exchange(is_in_map_, is_in_map_ || is_map(op));
    for (Region& region : op.regions) rewrite(region);
    is_in_map_ = was_in_map;
    if (!is_in_map_ || op.code != Opcode::if_ || !can_predicate(op)) return append(std::move(op));

    const Value condition = op.operands[0];
    const std::set<Value> loaded = guard(op.regions[0], condition);
    guard(op.regions[1], apply(Opcode::not_, {condition}));
    for (std::size_t i = 0; i < op.results.size(); ++i) {
      const Value then = op.regions[0].yields[i], otherwise = op.regions[1].yields[i];
      // A load that is skipped gives 0 by itself.
      const bool is_load =
          loaded.contains(then) && otherwise < constants_.size() && constants_[otherwise] == 0;
      replace(op.results[i],
              is_load ? then : select(broadcast(condition, type(then).lanes), then, otherwise));
    }
  }

  static bool can_predicate(const Op& branch) {
    u32 functions = 0;
    for (const Region& region : branch.regions) {
      for (const Op& op : region.ops) {
        functions += op.family() == Family::math ? 1U : 0U;
        if (op.effect() != CUBIST_EFFECT_PURE && op.family() != Family::memory) return false;
      }
    }
    return functions <= most_functions;
  }

  /// Appends the branch's ops, and gives what it loads.
  std::set<Value> guard(Region& branch, Value condition) {
    std::set<Value> loaded;
    for (Op& op : branch.ops) {
      if (is_guarded(op)) {
        op.operands.back() = apply(Opcode::and_, {condition, op.operands.back()});
      } else if (op.family() == Family::memory) {
        op.code = is_load(op) ? Opcode::load_if : Opcode::store_if;
        op.operands.push_back(condition);
      }
      if (is_load(op)) loaded.insert(op.result());
      append(std::move(op));
    }
    return loaded;
  }

  std::vector<std::optional<u64>> constants_;
  bool is_in_map_ = false;
};

}  // namespace

void predicate_maps(Kernel& kernel) { Predicator(kernel).run(); }

}  // namespace cubist::schedule
