#include "lower/multiples.hpp"

#include "ir/levels.hpp"

#include <algorithm>

namespace cubist::lower {

using namespace ir;

std::vector<u8> find_multiples(const Kernel& kernel) {
  constexpr u8 highest = 16;
  const auto constants = find_constants(kernel);
  const auto of_plain_op = [&](const Op& op, const Levels& multiples) -> u64 {
    const auto of = [&](std::size_t i) -> u64 {
      return kernel.types[op.operands[i]].is_integer() ? multiples[op.operands[i]] : 1;
    };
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
