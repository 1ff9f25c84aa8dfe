#include "ir/rewriter.hpp"
#include "opt/passes.hpp"

#include <map>
#include <tuple>

namespace cubist::opt {
namespace {

using namespace ir;

class Merger : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  using Key = std::tuple<Opcode, Values, Attributes, Scalar, u16, Precision, u64>;
  using Known = std::map<Key, Value>;

  void visit(Op op) override {
    for (Region& region : op.regions) {
      const std::size_t outer = scoped_.size();
      ++stretch_;
      rewrite(region);
      for (; scoped_.size() > outer; scoped_.pop_back()) known_.erase(scoped_.back());
    }
    const bool is_shuffle = op.code == Opcode::shuffle_unchecked;
    if (!is_shuffle && !is_repeatable(op)) {
      ++stretch_;
      return append(std::move(op));
    }

    const Type result = type(op.result());
    const auto [entry, is_new] =
        known_.emplace(Key(op.code, op.operands, op.attributes, result.scalar, result.lanes,
                           op.precision, is_shuffle ? stretch_ : 0),
                       op.result());
    if (!is_new) return replace(op.result(), entry->second);
    // Constants and inputs go to the outermost region, where one serves all branches.
    if (op.operands.empty()) return append_at(1, [&] { append(std::move(op)); });
    scoped_.push_back(entry);
    append(std::move(op));
  }

  bool is_repeatable(const Op& op) const {
    if (op.effect() <= CUBIST_EFFECT_PARTIAL) return true;
    return op.family() == Family::memory && op.effect() == CUBIST_EFFECT_READ &&
           kernel.roots[op.root()].is_invariant();
  }

  /// Counts the places where the plane's active units may change. Only between two of them does a
  /// shuffle give the same again.
  u64 stretch_ = 0;
  Known known_;
  std::vector<Known::iterator> scoped_;
};

}  // namespace

void merge_common_values(Kernel& kernel) { Merger(kernel).run(); }

}  // namespace cubist::opt
