#include "ir/rewriter.hpp"
#include "opt/passes.hpp"

#include <algorithm>

namespace cubist::opt {
namespace {

using namespace ir;

/// About what a branch costs, in ops.
constexpr u32 max_cost = 8;

u32 cost_of(const Op& op) {
  if (op.effect() != CUBIST_EFFECT_PURE) return max_cost + 1;
  if (op.operands.empty()) return 0;
  switch (op.code) {
    case Opcode::min:
    case Opcode::max:
    case Opcode::abs:
    case Opcode::shl:
    case Opcode::shr: return 1;
    case Opcode::fdiv:
    case Opcode::sqrt: return max_cost + 1;
    default: return info(op.code).set == CUBIST_SET_BASE ? 1 : max_cost + 1;
  }
}

class IfConverter : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void visit(Op op) override {
    u64 cost = 0;
    for (Region& region : op.regions) {
      rewrite(region);
      for (const Op& inner : region.ops) cost += cost_of(inner);
    }
    // A target need not be able to select other types.
    const bool can_select =
        std::ranges::all_of(op.results, [&](Value result) { return type(result).is_base(); });
    if (op.code != Opcode::if_ || cost > max_cost || !can_select) return append(std::move(op));

    const Values then = splice(op.regions[0]);
    const Values otherwise = splice(op.regions[1]);
    for (std::size_t i = 0; i < op.results.size(); ++i) {
      replace(op.results[i], apply(Opcode::select, {op.operands[0], then[i], otherwise[i]}));
    }
  }
};

}  // namespace

void convert_ifs(Kernel& kernel) { IfConverter(kernel).run(); }

}  // namespace cubist::opt
