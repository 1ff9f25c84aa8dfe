#include "schedule/passes.hpp"
#include "schedule/program.hpp"
#include "schedule/writer.hpp"

#include <algorithm>
#include <bit>
#include <limits>

namespace cubist::schedule {
namespace {

using namespace ir;

/// A power of two, a multiple of a matrix unit's side, or for a long one, a few times a power of
/// two.
u32 padded(u32 extent) {
  if (extent <= 16) return std::bit_ceil(extent);
  return static_cast<u32>(round_up(extent, extent <= 256 ? 16 : std::bit_ceil(extent) / 8));
}

Type padded(Type type) {
  return type.is_block() ? Type::block(type.scalar, padded(type.rows), padded(type.columns)) : type;
}

/// The padding may hold anything. It has no effects, and is masked before it is added to anything.
class Padder : Writer {
 public:
  explicit Padder(Kernel& changed) : Writer(changed), program_(changed) {}

  void run() {
    kernel.body = copied(kernel.body);
    for (Type& type : kernel.types) type = padded(type);
  }

 private:
  using Axes = std::array<bool, 2>;

  Region copied(const Region& old) {
    open();
    for (const Op& op : old.ops) {
      location = op.location;
      Op copy{op.code, op.operands, op.results,   op.attributes,
              {},      op.location, op.precision, op.text};
      if (is_map(op)) {
        copy = padded_map(op);
      } else if (is_dot(op)) {
        for (u32 side = 0; side < 2; ++side) {
          const bool is_depth_down = is_transposed(op, side) == (side == 0);
          copy.operands[side] =
              masked(op.operands[side], {is_depth_down, !is_depth_down}, Opcode::mul);
        }
      } else if (op.code == CoreOp::block_reduce) {
        const bool is_down = type(op.result()).columns == type(op.operands[0]).columns;
        copy.operands[0] =
            masked(op.operands[0], {is_down, !is_down}, static_cast<Opcode>(op.attribute("op")));
      } else {
        for (const Region& inner : op.regions) copy.regions.push_back(copied(inner));
      }
      append(std::move(copy));
    }
    Region fresh = close(old.yields);
    fresh.parameters = old.parameters;
    return fresh;
  }

  /// Nothing if those axes have no padding.
  std::optional<Value> is_inside(const Values& position, Type size, Axes axes) {
    std::optional<Value> holds;
    for (u32 axis = 0; axis < 2; ++axis) {
      const u32 extent = axis == 0 ? size.rows : size.columns;
      if (!axes.at(axis) || padded(extent) == extent) continue;
      const Value own = is_below(position[axis], extent);
      holds = holds ? both(*holds, own) : own;
    }
    return holds;
  }

  /// What changes no sum of products (`mul`), or no reduction by that op.
  Value nothing_for(Opcode code, Type element) {
    if (element.is_float() && code != Opcode::mul)
      return real(element, code == Opcode::add ? -0.0 : std::numeric_limits<f64>::quiet_NaN());
    const u64 highest = element.is_signed() ? element.mask() >> 1 : element.mask();
    return constant(element, code == Opcode::min   ? highest
                             : code == Opcode::max ? ~highest & element.mask()
                                                   : 0);
  }

  Value masked(Value block, Axes axes, Opcode code) {
    const Type own = type(block), size = padded(own);
    if ((!axes[0] || size.rows == own.rows) && (!axes[1] || size.columns == own.columns))
      return block;
    return block_of(*this, size, [&](const Values& at) {
      const Value element = emit(opcode(CoreOp::block_at), own.element(), {block, at[0], at[1]});
      return select(is_inside(at, own, axes).value_or(0), element,
                    nothing_for(code, own.element()));
    });
  }

  Op padded_map(const Op& old) {
    const Type own = size_of_map(old), size = padded(own);
    Op map = old;
    if (size == own) return map;
    map.attribute("rows") = size.rows;
    map.attribute("columns") = size.columns;
    Region& body = map.regions[0];
    const Values position = body.parameters;
    std::set<Value> aligned;
    bool gathers = false;
    walk(old.regions[0], [&](const Op& op) {
      if (op.code != CoreOp::block_at) return;
      if (program_.is_aligned(op, old)) aligned.insert(op.result());
      gathers |= !aligned.contains(op.result());
    });

    open();
    if (gathers) keep_inside(body, own, aligned);
    Values yields = body.yields;
    const auto first_effect = std::ranges::find_if(
        body.ops, [](const Op& op) { return op.effect() > CUBIST_EFFECT_PARTIAL; });
    std::for_each(body.ops.begin(), first_effect, [&](Op& op) { append(std::move(op)); });
    body.ops.erase(body.ops.begin(), first_effect);
    if (!body.ops.empty()) {
      Op branch{.code = Opcode::if_,
                .operands = {is_inside(position, own, {true, true}).value_or(0)},
                .location = location};
      Region outside;
      for (Value& value : yields) {
        outside.yields.push_back(constant(type(value), 0));
        value = branch.results.emplace_back(kernel.add_value(type(value)));
      }
      branch.regions = {{{}, std::move(body.ops), body.yields}, std::move(outside)};
      append(std::move(branch));
    }
    body = close(yields);
    body.parameters = position;
    return map;
  }

  /// The padding gathers what the nearest element does, since other places may not exist.
  void keep_inside(Region& body, Type size, const std::set<Value>& aligned) {
    const std::map<Value, Value> nearest{
        {body.parameters[0], with(Opcode::min, body.parameters[0], size.rows - 1U)},
        {body.parameters[1], with(Opcode::min, body.parameters[1], size.columns - 1U)}};
    walk(body, [&](Op& op) {
      if (op.code == CoreOp::block_at && aligned.contains(op.result())) return;
      const auto replace = [&](Values& values) {
        for (Value& value : values) value = nearest.contains(value) ? nearest.at(value) : value;
      };
      replace(op.operands);
      for (Region& inner : op.regions) replace(inner.yields);
    });
  }

  const Program program_;
};

}  // namespace

void pad_blocks(Kernel& kernel) {
  Padder(kernel).run();
  predicate_maps(kernel);
}

}  // namespace cubist::schedule
