#include "lower/expand.hpp"
#include "lower/stages.hpp"

namespace cubist::lower {
namespace {

using namespace ir;

/// Whether the op moves whole, aligned words of narrow lanes.
bool moves_words(const Kernel& kernel, const Op& op) {
  if (!is_access(op.code)) return false;
  const Type type = type_of(kernel, op).value_or(Type());
  return type.is_narrow() && type.bytes() >= 4 && op.align() >= 4 &&
         kernel.roots[op.root()].space != Space::local;
}

Values as_words(Builder& out, const Op& op) {
  const Type type = type_of(out.kernel, op).value_or(Type());
  const Type words(Scalar::u32, type.bytes() / 4);
  const u32 per_word = 32 / type.bits();
  const auto shift_of = [&](u32 lane) { return lane % per_word * type.bits(); };
  Values parts;
  if (!op.results.empty()) {
    const Value loaded = out.emit(op.code, words, op.operands, op.attributes);
    for (u32 lane = 0; lane < type.lanes; ++lane) {
      const Value word = out.extract(loaded, lane / per_word);
      parts.push_back(
          out.convert(out.with(Opcode::shr_unchecked, word, shift_of(lane)), type.scalar));
    }
    return {out.construct(parts)};
  }
  for (u32 lane = 0; lane < type.lanes; ++lane) {
    const Value wide_lane = out.convert(out.extract(op.operands[1], lane), Scalar::u32);
    const Value bits =
        type.is_signed() ? out.with(Opcode::and_, wide_lane, type.mask()) : wide_lane;
    const Value placed = out.with(Opcode::shl_unchecked, bits, shift_of(lane));
    if (lane % per_word == 0) parts.push_back(out.constant(Scalar::u32, 0));
    parts.back() = out.apply(Opcode::or_, {parts.back(), placed});
  }
  Values operands = op.operands;
  operands[1] = out.construct(parts);
  out.emit_effect(op.code, operands, op.attributes);
  return {};
}

}  // namespace

void lower_narrow_accesses(Kernel& kernel, const Target& target) {
  expand_ops(kernel, target, [&](const Op& op) { return moves_words(kernel, op); }, as_words);
}

}  // namespace cubist::lower
