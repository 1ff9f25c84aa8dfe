#include "ir/copier.hpp"
#include "schedule/passes.hpp"
#include "schedule/units/box.hpp"

#include <algorithm>

namespace cubist::schedule {
namespace {

using namespace ir;

/// More stores than this stay in several maps, since each is compared with all the others.
constexpr std::size_t most_stores = 8;

/// Whether the op is a map that does nothing but compute from blocks, and store.
bool only_stores(const Op& op) {
  return is_map(op) && op.results.empty() &&
         std::ranges::all_of(op.regions[0].ops, [](const Op& inner) {
           return inner.effect() <= CUBIST_EFFECT_PARTIAL || is_store(inner);
         });
}

class Merger {
 public:
  explicit Merger(Kernel& kernel) : kernel_(kernel), program_(kernel) {}

  void run() {
    std::vector<const Op*> waiting;
    for (const Op* op : program_.block_ops()) {
      if (!only_stores(*op)) continue;
      if (!waiting.empty() && can_wait(waiting, *op)) {
        moved_.insert(waiting.back());
      } else {
        waiting.clear();
      }
      waiting.push_back(op);
    }
    merge_in(kernel_.body);
  }

 private:
  bool can_wait(const std::vector<const Op*>& earlier, const Op& map) const {
    const Op& first = *earlier[0];
    if (&program_.region_of(first) != &program_.region_of(map) ||
        size_of_map(first) != size_of_map(map) || earlier.size() == most_stores) {
      return false;
    }
    // What lies between must not notice, nor want the registers or the tiles of the stored blocks.
    const auto is_passed = [&](const Op& op) {
      if (!is_map(op)) return op.effect() == CUBIST_EFFECT_PURE;
      return !op.results.empty() && !program_.follows_conflict(op) &&
             std::ranges::none_of(program_.uses(op.result()), &Use::needs_tile);
    };
    return std::all_of(earlier.back() + 1, &map, is_passed) &&
           std::ranges::all_of(earlier, [&](const Op* other) {
             return units::stores_are_apart(program_, *other, map);
           });
  }

  void merge_in(Region& region) {
    std::vector<Op> kept;
    std::optional<Region> waiting;
    for (Op& op : region.ops) {
      if (waiting && only_stores(op)) {
        Region& body = op.regions[0];
        Copier copier(kernel_);
        copier.bind(waiting->parameters, body.parameters);
        for (Op& inner : waiting->ops) inner = copier.copy(std::move(inner));
        body.ops.insert(body.ops.begin(), waiting->ops.begin(), waiting->ops.end());
        waiting.reset();
      }
      if (moved_.erase(&op) != 0) {
        waiting = std::move(op.regions[0]);
        continue;
      }
      for (Region& inner : op.regions) merge_in(inner);
      kept.push_back(std::move(op));
    }
    region.ops = std::move(kept);
  }

  Kernel& kernel_;
  const Program program_;
  /// The maps whose stores move to the next one that stores.
  std::set<const Op*> moved_;
};

}  // namespace

void merge_stores(Kernel& kernel) { Merger(kernel).run(); }

}  // namespace cubist::schedule
