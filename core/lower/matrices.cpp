#include "ir/fail.hpp"
#include "ir/rewriter.hpp"
#include "lower/matrix/products.hpp"
#include "lower/matrix/view_accesses.hpp"
#include "lower/stages.hpp"

#include <algorithm>

namespace cubist::lower {
namespace {

using namespace ir;
using namespace matrix;

/// A wait counts all of a group's products, so either all are the target's own or none is.
bool takes_groups(const Kernel& kernel, const Target& target) {
  bool are_taken = target.takes(kernel, {.code = Opcode::group_wait});
  walk(kernel.body, [&](const Op& op) {
    if (op.code != Opcode::group_mma) return;
    are_taken &= native_op(kernel, target, GroupProduct(kernel, target, op)).has_value();
  });
  return are_taken;
}

class Expander : public Rewriter {
 public:
  Expander(Kernel& rewritten, const Target& target)
      : Rewriter(rewritten),
        context_{*this, target},
        takes_groups_(takes_groups(rewritten, target)) {}

 private:
  void visit(Op op) override {
    if (op.effect() >= CUBIST_EFFECT_WRITE) sources_.clear();
    if (!sdk::is_matrix_op(op.code)) {
      const bool has_regions = !op.regions.empty();
      keep(std::move(op));
      if (has_regions) sources_.clear();
      return;
    }
    location = op.location;
    switch (op.code) {
      case Opcode::fragment_position: return replace(op.result(), position(op));
      case Opcode::fragment_move: return replace(op.results, packed_early(op, move(op).values));
      case Opcode::fragment_reduce: return replace(op.results, reduce(op).values);
      case Opcode::fragment_load: {
        const Values loaded = load(context_, tile_of(op), layout(op, "fragment")).values;
        sources_.emplace(std::pair(loaded, op.attribute("fragment")), tile_of(op));
        return replace(op.results, loaded);
      }
      case Opcode::fragment_store: return store(context_, tile_of(op), held(op, "fragment", 2));
      case Opcode::fragment_mma: {
        const Held c = held(op, "c", 0), a = held(op, "a", c.values.size());
        const Held b = held(op, "b", c.values.size() + a.values.size());
        const std::optional<TileOperands> b_tile = source_of(b, op.attribute("b"));
        const std::optional<Held> whole =
            b_tile ? multiply_from_tiles(context_, c, a, source_of(a, op.attribute("a")), *b_tile)
                   : std::nullopt;
        return replace(op.results, whole ? whole->values : multiply(context_, c, a, b).values);
      }
      case Opcode::group_mma: return replace(op.results, group_product(op).values);
      // One lane may then tell other planes that this one has read the tiles.
      case Opcode::group_wait:
        return takes_groups_ ? append(std::move(op)) : emit_effect(Opcode::sync_plane);
      case Opcode::group_registers:
        if (context_.target.takes(kernel, op)) append(std::move(op));
        return;
      case Opcode::tile_mma:
      case Opcode::matrix_tile_mma:
      case Opcode::matrix_tile_store:
        if (context_.target.takes(kernel, op)) return append(std::move(op));
        [[fallthrough]];
      default:
        fail(ErrorCode::unsupported,
             "{}kernel {} has {}, which only lowering may make; compile the IR as it was traced",
             message_prefix(op.location), kernel.name, info(op.code).name);
    }
  }

  Layout layout(const Op& op, AttributeName name) const {
    return layout_of(form_in<cubist_fragment_form>(op.attribute(name)), context_.target);
  }

  Held held(const Op& op, AttributeName name, std::size_t first_operand) const {
    Held fragment{layout(op, name), {}};
    const auto first = op.operands.begin() + static_cast<std::ptrdiff_t>(first_operand);
    fragment.values.assign(first, first + std::ssize(fragment.layout.elements()));
    return fragment;
  }

  std::optional<TileOperands> source_of(const Held& fragment, u64 form) const {
    const auto found = sources_.find({fragment.values, form});
    return found != sources_.end() ? std::optional(found->second) : std::nullopt;
  }

  Value position(const Op& op) {
    const Layout own = layout(op, "fragment");
    const auto on_axis = [&](Position at) {
      return op.attribute("axis") == 0 ? at.row : at.column;
    };
    const Value of_lane = by_lane(*this, [&](u32 lane) { return on_axis(own.of_lane(lane)); });
    return with(Opcode::add, of_lane, on_axis(own.elements()[op.attribute("element")]));
  }

  Held move(const Op& op) {
    const Held from = held(op, "from", 0);
    const Position first{static_cast<u32>(op.attribute("row")),
                         static_cast<u32>(op.attribute("column"))};
    return rearranged(*this, from, layout(op, "fragment"), [&](Position at) {
      return Position{first.row + at.row, (first.column + at.column) % from.layout.size.column};
    });
  }

  /// A new factor for a group's product goes into its words here. Where that waits until the
  /// product, the wider values that it was cast from keep their registers meanwhile.
  Values packed_early(const Op& op, const Values& values) {
    const auto form = form_in<cubist_fragment_form>(op.attribute("fragment"));
    const Type type = element_of(form);
    if (!takes_groups_ || form.role != CUBIST_ROLE_A || type.bits() != 16) return values;
    Values result = values;
    for (std::size_t i = 0; i + 1 < values.size(); i += 2) {
      const Value word = context_.words.pack(*this, {values[i], values[i + 1]});
      std::ranges::copy(context_.words.unpack(*this, word, type.scalar), &result[i]);
    }
    return result;
  }

  Held reduce(const Op& op) {
    const Held from = held(op, "from", 0);
    Held total = rearranged(*this, from, layout(op, "fragment"));
    const auto add = [&](const Held& source, const std::function<Position(Position)>& partner) {
      const Held terms = rearranged(*this, source, total.layout, partner);
      for (std::size_t i = 0; i < terms.values.size(); ++i) {
        // In one order, so that the two of a pair are seen to be equal.
        const auto [first, second] = std::minmax(total.values[i], terms.values[i]);
        total.values[i] = apply(static_cast<Opcode>(op.attribute("op")), {first, second});
      }
    };
    precision = Precision::strict;
    for (u32 column = 8; column < from.layout.size.column; column += 8) {
      add(from, [&](Position at) { return at + Position{0, column}; });
    }
    for (u32 distance = 1; distance < 8; distance *= 2) {
      add(total, [&](Position at) { return Position{at.row, at.column ^ distance}; });
    }
    precision = Precision::standard;
    return total;
  }

  Held group_product(const Op& op) {
    const GroupProduct product(kernel, context_.target, op);
    auto native = takes_groups_ ? native_op(kernel, context_.target, product) : std::nullopt;
    return native ? multiply_in_group(context_, product, std::move(*native))
                  : multiply_by_planes(context_, product);
  }

  Context context_;
  bool takes_groups_;
  /// The tiles that fragments, of these values and forms, were loaded from since the last write.
  std::map<std::pair<Values, u64>, TileOperands> sources_;
};

}  // namespace

void lower_matrices(Kernel& kernel, const Target& target) {
  Target for_fragments = target;
  if (target.has_opaque_matrices) for_fragments.matrix_shapes.clear();
  widen_view_accesses(kernel, for_fragments);
  Expander(kernel, for_fragments).run();
}

}  // namespace cubist::lower
