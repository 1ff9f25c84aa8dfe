#include "ir/rewriter.hpp"
#include "opt/passes.hpp"

#include <algorithm>
#include <utility>

namespace cubist::opt {
namespace {

using namespace ir;

/// A value that is remembered may hold registers for longer.
constexpr std::size_t max_known = 16;

class Reuser : public Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  struct Place {
    u64 root, stride, offset;
    Value index;
    std::optional<Value> guard;
    Type type;
    bool operator==(const Place&) const = default;
  };
  /// What the place holds, where its guard lets a unit reach it.
  struct Known {
    Place place;
    Value value;
    bool is_stored;
  };

  void visit(Op op) override {
    if (op.family() == Family::memory) return access(std::move(op));
    const auto before = op.code == Opcode::if_ ? known_ : std::vector<Known>();
    for (Region& region : op.regions) {
      known_ = before;
      rewrite(region);
    }
    // After a barrier or an atomic, a unit may see what others have stored.
    if (op.effect() > CUBIST_EFFECT_PARTIAL && op.code != Opcode::break_if) known_.clear();
    append(std::move(op));
  }

  void access(Op op) {
    const Root& root = kernel.roots[op.root()];
    const bool is_store = op.results.empty();
    const Value value = is_store ? op.operands[1] : op.result();
    Place place{op.root(), op.stride(), op.offset(), op.operands[0], std::nullopt, type(value)};
    if (op.code == Opcode::load_if || op.code == Opcode::store_if) place.guard = op.operands.back();

    if (is_store) {
      std::erase_if(known_, [&](const Known& known) {
        return may_overlap(root, kernel.roots[known.place.root]);
      });
    }
    // Loads of what never changes are merged already. A driver merges those of shared and local
    // arrays, unless they have guards.
    if (root.is_invariant() || (root.space != Space::global && !place.guard))
      return append(std::move(op));
    if (const auto known = std::ranges::find(known_, place, &Known::place);
        !is_store && known != known_.end()) {
      return replace(value, as_loaded(*known));
    }
    if (known_.size() == max_known) known_.erase(known_.begin());
    known_.push_back({place, value, is_store});
    append(std::move(op));
  }

  Value as_loaded(const Known& known) {
    const Place& place = known.place;
    if (!known.is_stored || !place.guard) return known.value;
    return select(broadcast(*place.guard, place.type.lanes), known.value, constant(place.type, 0));
  }

  std::vector<Known> known_;
};

}  // namespace

void reuse_loads(Kernel& kernel) { Reuser(kernel).run(); }

}  // namespace cubist::opt
