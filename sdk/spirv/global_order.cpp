#include "global_order.hpp"

#include <algorithm>

namespace cubist::spirv {
namespace {

using sdk::Opcode;

class Finder {
 public:
  explicit Finder(const sdk::Reader& kernel) : kernel_(kernel) {}

  std::set<const sdk::Op*> found;

  /// A fence counts, since a barrier passes on what it has acquired.
  bool touches_global(const sdk::Op& outer) const {
    return sdk::contains(outer, [&](const sdk::Op& op) {
      if (!sdk::is_access(sdk::code(op))) return sdk::code(op) == Opcode::fence;
      const cubist_root& root = kernel_.access(op).root;
      return root.space == CUBIST_SPACE_GLOBAL && !sdk::never_changes(root);
    });
  }

  /// Takes and gives whether an access may be waiting for a barrier.
  bool follow(std::span<const sdk::Op> ops, bool is_pending) {
    for (const sdk::Op& op : ops) {
      switch (sdk::code(op)) {
        case Opcode::sync_cube:
        case Opcode::sync_plane:
          if (is_pending) found.insert(&op);
          is_pending = is_pending && sdk::code(op) == Opcode::sync_plane;
          break;
        case Opcode::if_: {
          const bool after_first = follow(sdk::ops(op.regions[0]), is_pending);
          is_pending = follow(sdk::ops(op.regions[1]), is_pending) || after_first;
          break;
        }
        case Opcode::loop:
          is_pending = is_pending || touches_global(op);
          follow(sdk::ops(op.regions[0]), is_pending);
          break;
        default: is_pending = is_pending || touches_global(op);
      }
    }
    return is_pending;
  }

 private:
  const sdk::Reader& kernel_;
};

}  // namespace

std::set<const sdk::Op*> find_global_barriers(const sdk::Reader& kernel) {
  Finder finder(kernel);
  const std::span<const sdk::Op> body = sdk::ops(kernel.body());
  const auto touches = [&](const sdk::Op& op) { return finder.touches_global(op); };
  finder.follow({body.begin(), std::find_if(body.rbegin(), body.rend(), touches).base()}, false);
  return std::move(finder.found);
}

}  // namespace cubist::spirv
