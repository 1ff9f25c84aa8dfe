#include "ir/rewriter.hpp"
#include "lower/expand.hpp"
#include "lower/float_formats.hpp"
#include "lower/stages.hpp"

#include <algorithm>
#include <map>

namespace cubist::lower {
namespace {

using namespace ir;

bool only_moves(const Op& op) {
  switch (op.code) {
    case Opcode::constant:
    case Opcode::select:
    case Opcode::bitcast:
    case Opcode::construct:
    case Opcode::extract:
    case Opcode::shuffle:
    case Opcode::shuffle_unchecked: return true;
    default: return is_access(op.code) || op.effect() == CUBIST_EFFECT_CONTROL;
  }
}

bool computes_small_floats(const std::vector<Type>& types, const Op& op) {
  const auto is_small = [&](Value value) { return types[value].is_small_float(); };
  return !only_moves(op) &&
         (std::ranges::any_of(op.operands, is_small) || std::ranges::any_of(op.results, is_small));
}

/// Whether the vector op can stay, for `lower_vectors` to split.
bool is_taken_in_pairs(const Kernel& kernel, const Target& target, Op op) {
  if (!kernel.types[op.result()].is_vector()) return false;
  Kernel sample{.plane_dim = kernel.plane_dim};
  for (Values* values : {&op.operands, &op.results}) {
    for (Value& value : *values) value = sample.add_value({kernel.types[value].scalar, 2});
  }
  return target.takes(sample, op);
}

Scalar bits_type(Type type) { return integer(type.bits(), false); }

Value word_of(Builder& out, Value small) {
  return out.convert(out.bitcast(small, bits_type(out.type(small))), Scalar::u32);
}

Value from_word(Builder& out, Value word, Type small) {
  return out.bitcast(out.convert(word, bits_type(small)), small.scalar);
}

Value convert(Builder& out, Value value, Type to) {
  const Type from = out.type(value);
  if (from.is_small_float()) {
    const Value exact = to.scalar == Scalar::f32 ? decode(out, word_of(out, value), from.scalar)
                                                 : out.convert(value, Scalar::f32);
    return out.convert(exact, to.scalar);
  }
  if (from.scalar != Scalar::f32) return out.convert(to_odd_f32(out, value, to.scalar), to.scalar);
  return from_word(out, encode(out, value, to.scalar), to);
}

Value pack(Builder& out, const Op& op) {
  const auto half = [&](Value value) {
    return encode(out, to_odd_f32(out, value, Scalar::e2m1x2), Scalar::e2m1x2);
  };
  const Value high = out.with(Opcode::shl, half(op.operands[1]), 4);
  return from_word(out, out.apply(Opcode::or_, {high, half(op.operands[0])}), Scalar::e2m1x2);
}

Value through_f32(Builder& out, const Op& op) {
  const Type result = out.type(op.result());
  Values operands;
  for (Value operand : op.operands) {
    operands.push_back(out.type(operand).is_float() ? out.convert(operand, Scalar::f32) : operand);
  }
  if (op.precision == Precision::fast) out.precision = Precision::fast;
  if (!result.is_float()) return out.emit(op.code, result, operands, op.attributes);
  const bool rounds_once = op.code == Opcode::fma && result.bits() == 16;
  return out.convert(rounds_once ? fma_to_odd(out, operands[0], operands[1], operands[2])
                                 : out.emit(op.code, Scalar::f32, operands, op.attributes),
                     result.scalar);
}

Value expand(Builder& out, const Op& op) {
  const Type result = out.type(op.result());
  const Value value = op.operands[0];
  if (op.code == Opcode::convert) return convert(out, value, result);
  if (op.code == Opcode::pack) return pack(out, op);
  if (op.code == Opcode::unpack) {
    const Value half = out.with(Opcode::shr, word_of(out, value), 4 * op.attribute("half"));
    return out.convert(decode(out, half, Scalar::e2m1x2), result.scalar);
  }
  if ((op.code == Opcode::neg || op.code == Opcode::abs) && result.bits() == 16) {
    const Value word = word_of(out, value);
    return from_word(out,
                     op.code == Opcode::neg ? out.with(Opcode::xor_, word, 0x8000)
                                            : out.with(Opcode::and_, word, 0x7fff),
                     result);
  }
  return through_f32(out, op);
}

/// Whether it converts two 8-bit floats to f16 on a target that has pairs of those, but no such
/// conversion.
bool widens_pair(const Kernel& kernel, const Target& target, const Op& op) {
  const Type pair(Scalar::f16, 2);
  if (op.code != Opcode::convert || kernel.types[op.result()] != pair) return false;
  const Scalar from = kernel.types[op.operands[0]].scalar;
  Kernel sample{.plane_dim = kernel.plane_dim};
  const Value both = sample.add_value(pair), one = sample.add_value(from),
              wide = sample.add_value(Scalar::f32);
  return (from == Scalar::e4m3 || from == Scalar::e5m2) &&
         target.takes(sample, {Opcode::mul, {both, both}, {both}}) &&
         !target.takes(sample, {Opcode::convert, {one}, {wide}});
}

/// An e5m2 is the high byte of an f16. So is an e4m3 whose size has been moved down a bit, but for
/// its bias and its NaN.
Values widened_pair(Builder& out, const Op& op) {
  const auto placed = [&](u32 lane) {
    return out.with(Opcode::shl, word_of(out, out.extract(op.operands[0], lane)), 8 + 16 * lane);
  };
  const auto as_pair = [&](Value word) {
    return out.construct({from_word(out, word, Scalar::f16),
                          from_word(out, out.with(Opcode::shr, word, 16), Scalar::f16)});
  };
  const Value word = out.apply(Opcode::or_, {placed(0), placed(1)});
  if (out.type(op.operands[0]).scalar == Scalar::e5m2) return {as_pair(word)};
  const Value sizes = out.with(Opcode::shr, out.with(Opcode::and_, word, 0x7f007f00), 1);
  const Value nans = out.with(Opcode::and_, out.with(Opcode::add, sizes, 0x00800080), 0x40004000);
  const Value signs = out.with(Opcode::and_, word, 0x80008000);
  const Value small =
      as_pair(out.apply(Opcode::or_, {out.apply(Opcode::or_, {signs, sizes}), nans}));
  return {out.apply(Opcode::mul, {small, out.real(out.type(small), 256)})};
}

/// Holds small floats as their bits, and gives them their type only for the ops that compute.
class Eraser : public Rewriter {
 public:
  explicit Eraser(Kernel& rewritten) : Rewriter(rewritten) {
    walk(kernel.body, [&](const Op& op) {
      if (!computes_small_floats(kernel.types, op)) return;
      std::vector<Type>& types = signatures_[op.result()];
      for (Value operand : op.operands) types.push_back(type(operand));
      types.push_back(type(op.result()));
    });
    for (Type& type : kernel.types) {
      if (type.is_small_float()) type = type.with(bits_type(type));
    }
  }

 private:
  void visit(Op op) override {
    if (op.code == Opcode::bitcast) return define(op.result(), op.operands[0]);
    if (op.results.empty() || !signatures_.contains(op.result())) return keep(std::move(op));
    const std::vector<Type>& types = signatures_[op.result()];
    for (std::size_t i = 0; i < op.operands.size(); ++i) {
      op.operands[i] = bitcast(op.operands[i], types[i].scalar);
    }
    define(op.result(), emit(op.code, types.back(), op.operands, op.attributes));
  }

  void define(Value result, Value bits) { replace(result, bitcast(bits, type(result).scalar)); }

  /// By the result of each op that computes: the types of its operands, and then its own.
  std::map<Value, std::vector<Type>> signatures_;
};

}  // namespace

void lower_small_floats(Kernel& kernel, const Target& target) {
  if (std::ranges::none_of(kernel.types, &Type::is_small_float)) return;
  expand_ops(kernel, target, std::bind_front(widens_pair, std::cref(kernel), std::cref(target)),
             widened_pair);
  const auto selects = [&](const Op& op) {
    return computes_small_floats(kernel.types, op) && !is_taken_in_pairs(kernel, target, op);
  };
  expand_lanes(kernel, target, selects, expand);
  Eraser(kernel).run();
}

}  // namespace cubist::lower
