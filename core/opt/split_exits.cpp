#include "ir/rewriter.hpp"
#include "opt/passes.hpp"

#include <algorithm>
#include <ranges>
#include <span>
#include <utility>

namespace cubist::opt {
namespace {

using namespace ir;

/// Whether the last three ops leave the loop unless `a && b`, where `b` is under a branch.
bool ends_with_short_circuit(std::span<const Op> ops) {
  if (ops.size() < 3) return false;
  const Op &branch = ops[ops.size() - 3], &negation = ops[ops.size() - 2], &exit = ops.back();
  if (branch.code != Opcode::if_ || negation.code != Opcode::not_ || exit.code != Opcode::break_if)
    return false;
  const auto is_made_here = [&](Value value) {
    return value == branch.result() || value == negation.result();
  };
  const Region& otherwise = branch.regions[1];
  return otherwise.ops.empty() && otherwise.yields == branch.operands &&
         negation.operands == branch.results && exit.operands[0] == negation.result() &&
         std::ranges::none_of(std::span(exit.operands).subspan(1), is_made_here);
}

class Splitter : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  void visit(Op op) override {
    if (op.code == Opcode::loop) split(op.regions[0]);
    keep(std::move(op));
  }

  // It goes backwards, since `a` may be such a branch too.
  void split(Region& body) {
    std::vector<Op> rest = std::exchange(body.ops, {});
    std::vector<std::pair<Value, Value>> outcomes;
    const auto take = [&] {
      body.ops.push_back(std::move(rest.back()));
      rest.pop_back();
    };
    while (!rest.empty()) {
      if (!ends_with_short_circuit(rest)) {
        take();
        continue;
      }
      Op exit = rest.back(), negation = rest[rest.size() - 2];
      take();
      take();
      Op branch = std::move(rest.back());
      rest.pop_back();
      Region& second = branch.regions[0];
      outcomes.emplace_back(branch.result(), second.yields[0]);
      std::move(second.ops.rbegin(), second.ops.rend(), std::back_inserter(body.ops));
      negation.operands = branch.operands;
      exit.operands[0] = negation.results[0] = kernel.add_value(Scalar::bool_);
      rest.push_back(std::move(negation));
      rest.push_back(std::move(exit));
    }
    std::ranges::reverse(body.ops);
    for (const auto& [both, second] : std::views::reverse(outcomes)) replace(both, second);
  }
};

}  // namespace

void split_exits(Kernel& kernel) { Splitter(kernel).run(); }

}  // namespace cubist::opt
