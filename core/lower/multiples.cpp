#include "lower/multiples.hpp"

#include "ir/levels.hpp"

#include <algorithm>

namespace cubist::lower {

using namespace ir;

static u64 multiple_of(const Interface& interface, Field field) {
  if (field.part != Part::extent && field.part != Part::stride) return 1;
  const Parameter& tensor = interface.parameters[field.parameter];
  if (tensor.regularity.is_regular == 0) return 1;
  const bool is_inner = field.axis == tensor.passed_axis(tensor.tensor.rank - 1U);
  // An axis of one element may have any stride, but it is only ever multiplied by 0.
  const bool is_aligned =
      field.part == Part::stride ? !is_inner : is_inner && tensor.regularity.has_whole_rows != 0;
  return is_aligned ? max_vector_alignment / size_of(tensor.scalar) : 1;
}

std::vector<u8> find_multiples(const Kernel& kernel) {
  constexpr u8 highest = 32;
  const auto constants = find_constants(kernel);
  const auto of_plain_op = [&](const Op& op, const Levels& multiples) -> u64 {
    const auto of = [&](std::size_t i) -> u64 {
      return kernel.types[op.operands[i]].is_integer() ? multiples[op.operands[i]] : 1;
    };
    if (op.code == CoreOp::parameter)
      return multiple_of(*kernel.interface, Field::from(op.attribute("field")));
    switch (op.code) {
      case Opcode::constant: return align_after(highest, op.attribute("bits"));
      case Opcode::convert:
      case Opcode::bitcast: return of(0);
      case Opcode::add:
      case Opcode::sub:
      case Opcode::rem:
      case Opcode::min:
      case Opcode::max: return std::min(of(0), of(1));
      case Opcode::select: return std::min(of(1), of(2));
      case Opcode::and_: return std::max(of(0), of(1));
      case Opcode::mul: return of(0) * of(1);
      case Opcode::shl:
      case Opcode::shl_unchecked: return of(0) << (constants[op.operands[1]].value_or(0) & 7);
      default: return 1;
    }
  };
  return find_levels(
      kernel,
      {.lowest = 1, .highest = highest, .follows_conditions = false, .of_plain_op = of_plain_op});
}

}  // namespace cubist::lower
