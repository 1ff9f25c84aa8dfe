#include "ir/rewriter.hpp"
#include "lower/expand.hpp"
#include "lower/stages.hpp"

namespace cubist::lower {
namespace {

using namespace ir;

/// The aligned 32-bit word that holds a narrow element.
struct Word {
  Value index;
  Attributes place;
  /// Of the element in the word, in bits.
  Value shift;
};

Word word_of(Builder& out, const Op& op) {
  Root& root = out.kernel.roots[op.root()];
  const bool is_global = root.space == Space::global;
  // A slice may start inside a word, which then begins before the root: its index wraps.
  const Value index = is_global ? out.convert(op.operands[0], Scalar::u64) : op.operands[0];
  const Scalar type = out.type(index).scalar;
  Value skew = out.constant(type, 0);
  if (is_global) {
    skew = out.with(Opcode::and_, out.emit(Opcode::argument, type, {}, {root.offset}), 3);
  } else {
    root.align = std::max(root.align, 4U);
    root.size = round_up(root.size, 4);
    if (root.space == Space::constant) root.data.resize(root.size);
  }
  const Value offset =
      out.with(Opcode::add, out.with(Opcode::mul, index, op.stride()), op.offset());
  const Value in_word = out.with(Opcode::and_, out.apply(Opcode::add, {offset, skew}), 3);
  return {.index = out.apply(Opcode::sub, {offset, in_word}),
          .place = {op.root(), 1, 0, 4},
          .shift = out.with(Opcode::mul, out.convert(in_word, Scalar::u32), 8)};
}

Value load_from_word(Builder& out, const Op& op) {
  const Word word = word_of(out, op);
  const Value bits = out.emit(Opcode::load, Scalar::u32, {word.index}, word.place);
  return out.convert(out.apply(Opcode::shr_unchecked, {bits, word.shift}),
                     out.type(op.result()).scalar);
}

void store_to_word(Builder& out, const Op& op) {
  const Word word = word_of(out, op);
  const Value mask = out.constant(Scalar::u32, out.type(op.operands[1]).mask());
  const auto placed = [&](Value bits) {
    return out.apply(Opcode::shl_unchecked, {out.apply(Opcode::and_, {bits, mask}), word.shift});
  };
  const Value others = out.apply(Opcode::not_, {placed(mask)});
  const Value element = placed(out.convert(op.operands[1], Scalar::u32));
  const auto merge = [&](Value old) {
    return out.apply(Opcode::or_, {out.apply(Opcode::and_, {old, others}), element});
  };
  if (out.kernel.roots[op.root()].space != Space::local) {  // other units own the other bytes
    update_atomically(out, Scalar::u32, word.index, word.place, merge);
    return;
  }
  const Value old = out.emit(Opcode::load, Scalar::u32, {word.index}, word.place);
  out.emit_effect(Opcode::store, {word.index, merge(old)}, word.place);
}

/// Whether the op only makes or moves narrow values, or converts them to or from 32 bits.
bool is_primitive(const Kernel& kernel, const Op& op) {
  if (op.code == Opcode::constant || op.effect() == CUBIST_EFFECT_CONTROL) return true;
  if (op.code != Opcode::convert) return false;
  const Type from = kernel.types[op.operands[0]], to = kernel.types[op.result()];
  return from.is_integer() && to.is_integer() && std::max(from.bits(), to.bits()) == 32;
}

Values expand(Builder& out, const Op& op) {
  switch (op.code) {
    case Opcode::load: return {load_from_word(out, op)};
    case Opcode::store: store_to_word(out, op); return {};
    case Opcode::bitcast: return {out.convert(op.operands[0], out.type(op.result()).scalar)};
    default: return {widen(out, op)};
  }
}

/// Holds the narrow types that the target lacks in 32 bits, extended by their sign.
class Eraser : public Rewriter {
 public:
  Eraser(Kernel& rewritten, const Target& target) : Rewriter(rewritten), before_(rewritten.types) {
    for (const sdk::ScalarInfo& scalar : sdk::all_scalars) {
      if (!Type(scalar.scalar).is_narrow() || target.takes(scalar.scalar)) continue;
      for (Type& type : kernel.types) {
        if (type == Type(scalar.scalar)) type = wide(type);
      }
    }
  }

 private:
  void visit(Op op) override {
    const bool is_made = op.code == Opcode::constant || op.code == Opcode::convert;
    if (!is_made || before_[op.result()] == type(op.result())) return keep(std::move(op));

    const Type narrow = before_[op.result()];
    if (op.code == Opcode::constant) {
      const auto bits = static_cast<u64>(narrow.extend(op.attribute("bits")));
      return replace(op.result(), constant(wide(narrow), bits));
    }
    const Value value = convert(op.operands[0], wide(narrow));
    const u32 spare = 32 - narrow.bits();
    replace(op.result(), narrow.is_signed() ? with(Opcode::shr_unchecked,
                                                   with(Opcode::shl_unchecked, value, spare), spare)
                                            : with(Opcode::and_, value, narrow.mask()));
  }

  std::vector<Type> before_;
};

}  // namespace

void lower_narrow_types(Kernel& kernel, const Target& target) {
  const auto selects = [&](const Op& op) {
    return has_narrow_type(kernel, op) && !is_primitive(kernel, op);
  };
  expand_ops(kernel, target, selects, expand);
  Eraser(kernel, target).run();
}

}  // namespace cubist::lower
