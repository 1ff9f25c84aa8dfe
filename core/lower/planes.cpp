#include "ir/uniformity.hpp"
#include "lower/expand.hpp"
#include "lower/stages.hpp"

namespace cubist::lower {
namespace {

using namespace ir;

u64 low_bits(u32 count) { return ~u64{0} >> (64 - count); }

class PlaneOps {
 public:
  explicit PlaneOps(Builder& out)
      : out_(out),
        plane_dim_(out.kernel.plane_dim),
        mask_type_(plane_dim_ > 32 ? Scalar::u64 : Scalar::u32) {}

  /// Moves a value as 32-bit words.
  Value shuffle_words(Value value, Value from) {
    const Type type = out_.type(value);
    const auto move = [&](Value word) {
      return out_.emit(Opcode::shuffle_unchecked, Scalar::u32, {word, from});
    };
    if (type.is_bool()) {
      const Value word = out_.apply(Opcode::select, {value, number(1), number(0)});
      return out_.apply(Opcode::ne, {move(word), number(0)});
    }
    const Value bits = out_.bitcast(value, integer(type.bits(), false));
    if (type.bits() == 32) return out_.bitcast(move(bits), type.scalar);

    const auto move_low = [&](Value wide_bits) {
      return out_.convert(move(out_.convert(wide_bits, Scalar::u32)), Scalar::u64);
    };
    const Value high = out_.with(Opcode::shl, move_low(out_.with(Opcode::shr, bits, 32)), 32);
    return out_.bitcast(out_.apply(Opcode::or_, {high, move_low(bits)}), type.scalar);
  }

  Value shuffle(Value value, Value from) {
    const Value exists = out_.with(Opcode::lt, from, plane_dim_);
    const Value active = active_lanes();
    const Value bit = out_.apply(Opcode::shr, {active, out_.convert(from, mask_type_)});
    const Value is_active = out_.apply(
        Opcode::or_, {is_whole(active), out_.with(Opcode::ne, out_.with(Opcode::and_, bit, 1), 0)});
    const Value is_valid = out_.apply(Opcode::and_, {exists, is_active});
    return out_.apply(Opcode::select, {is_valid, fetch(value, from), value});
  }

  Value elect() {
    const Value first = out_.apply(Opcode::trailing_zeros, {active_lanes()});
    return out_.apply(Opcode::eq, {out_.convert(first, Scalar::u32), lane()});
  }

  Value any(Value condition) {
    return out_.with(Opcode::ne, out_.emit(Opcode::ballot, mask_type_, {condition}), 0);
  }

  /// Groups of lanes double until they are the plane, and each unit holds its group's total. With
  /// a start, it gives that combined with the groups before the unit's.
  Value combine(Opcode code, Value value, std::optional<Value> start) {
    const Value active = active_lanes();
    const auto join_groups = [&](bool may_lack_units) {
      Value total = value, prefix = start.value_or(value);
      for (u32 size = 1; size < plane_dim_; size *= 2) {
        const Value partner = out_.with(Opcode::xor_, lane(), size);
        const auto [other, exists] =
            may_lack_units ? from_group(total, active, partner, size)
                           : Fetched{fetch(total, partner), out_.constant(Scalar::bool_, 1)};
        total = out_.select(exists, out_.apply(code, {total, other}), total);
        const Value is_before = out_.with(Opcode::ne, out_.with(Opcode::and_, lane(), size), 0);
        const Value counts = out_.apply(Opcode::and_, {exists, is_before});
        prefix = out_.select(counts, out_.apply(code, {prefix, other}), prefix);
      }
      return start ? prefix : total;
    };
    return choose(
        out_, is_whole(active), [&] { return join_groups(false); },
        [&] { return join_groups(true); });
  }

 private:
  struct Fetched {
    Value value, exists;
  };

  Value number(u64 value) { return out_.constant(Scalar::u32, value); }
  Value lane() { return out_.emit(Opcode::lane_id, Scalar::u32); }

  Value fetch(Value value, Value from) {
    return out_.emit(Opcode::shuffle_unchecked, out_.type(value), {value, from});
  }

  Value active_lanes() {
    return out_.emit(Opcode::ballot, mask_type_, {out_.constant(Scalar::bool_, 1)});
  }

  Value is_whole(Value active) { return out_.with(Opcode::eq, active, low_bits(plane_dim_)); }

  /// Every active unit in the partner's group of `size` holds that group's total, so any will do.
  Fetched from_group(Value total, Value active, Value partner, u32 size) {
    const Value first = out_.with(Opcode::and_, partner, ~u64{size - 1});
    const Value shifted = out_.apply(Opcode::shr, {active, out_.convert(first, mask_type_)});
    const Value members = out_.with(Opcode::and_, shifted, low_bits(size));
    const Value skipped = out_.convert(out_.apply(Opcode::trailing_zeros, {members}), Scalar::u32);
    return {fetch(total, out_.apply(Opcode::add, {first, skipped})),
            out_.with(Opcode::ne, members, 0)};
  }

  Builder& out_;
  u32 plane_dim_;
  Scalar mask_type_;
};

std::optional<Value> start_of_scan(Builder& out, const Op& op) {
  if (op.code != Opcode::plane_scan_sum && op.code != Opcode::plane_scan_product) return {};
  if (op.attribute("exclusive") == 0) return op.operands[0];
  const Type type = out.type(op.result());
  if (op.code == Opcode::plane_scan_sum) return out.constant(type, 0);
  return type.is_float() ? out.real(type, 1) : out.constant(type, 1);
}

Value alone(Builder& out, const Op& op) {
  if (op.code == Opcode::plane_elect) return out.constant(Scalar::bool_, 1);
  if (op.code != Opcode::ballot) return start_of_scan(out, op).value_or(op.operands[0]);
  const Type mask = out.type(op.result());
  return out.apply(Opcode::select, {op.operands[0], out.constant(mask, 1), out.constant(mask, 0)});
}

Value expand(Builder& out, const Op& op) {
  if (out.kernel.plane_dim == 1) return alone(out, op);
  PlaneOps plane(out);
  switch (op.code) {
    case Opcode::plane_elect: return plane.elect();
    case Opcode::plane_any: return plane.any(op.operands[0]);
    case Opcode::shuffle: return plane.shuffle(op.operands[0], op.operands[1]);
    case Opcode::shuffle_unchecked: return plane.shuffle_words(op.operands[0], op.operands[1]);
    default: return plane.combine(sdk::applied_by(op.code), op.operands[0], start_of_scan(out, op));
  }
}

/// Where no unit can be missing, the care for missing ones folds away.
void fold_whole_ballots(Kernel& kernel) {
  const auto constants = find_constants(kernel);
  Uniformity(kernel).walk(kernel.body, [&](Op& op, Uniformity::Control control) {
    if (op.code != Opcode::ballot || constants[op.operands[0]] != 1) return;
    if (!control.has_whole_planes()) return;
    op.code = Opcode::constant;
    op.operands.clear();
    op.attributes = {low_bits(kernel.plane_dim)};
  });
}

}  // namespace

void lower_planes(Kernel& kernel, const Target& target) {
  const auto selects = [](const Op& op) { return op.effect() == CUBIST_EFFECT_PLANE; };
  expand_scalar_ops(kernel, target, selects, expand);
  if (kernel.plane_dim == 1) erase_ops(kernel, Opcode::sync_plane);
  fold_whole_ballots(kernel);
}

}  // namespace cubist::lower
