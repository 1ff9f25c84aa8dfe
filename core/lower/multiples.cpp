#include "lower/multiples.hpp"

#include <algorithm>
#include <utility>

namespace cubist::lower {

using namespace ir;

// Everything starts as the highest and only ever falls, so the search ends.
std::vector<u8> find_multiples(const Kernel& kernel) {
  constexpr u8 highest = 16;
  const auto constants = find_constants(kernel);
  std::vector<u8> multiples(kernel.types.size(), highest);
  bool has_changed = true;
  const auto lower = [&](Value value, u64 multiple) {
    if (multiple >= multiples[value]) return;
    multiples[value] = static_cast<u8>(multiple);
    has_changed = true;
  };
  const auto pass_on = [&](const Values& to, const Values& from, std::size_t first = 0) {
    for (std::size_t i = 0; i < to.size(); ++i) lower(to[i], multiples[from[first + i]]);
  };
  const auto of_plain_op = [&](const Op& op) -> u64 {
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
  while (std::exchange(has_changed, false)) {
    walk(kernel.body, [&](const Op& op) {
      if (op.regions.empty()) {
        for (const Value result : op.results) lower(result, of_plain_op(op));
      }
      for (const Region& region : op.regions) {
        pass_on(op.code == Opcode::loop ? region.parameters : op.results, region.yields);
        if (op.code != Opcode::loop) continue;
        pass_on(region.parameters, op.operands);
        for (const Op& exit : region.ops) {
          if (exit.code == Opcode::break_if) pass_on(op.results, exit.operands, 1);
        }
      }
    });
  }
  return multiples;
}

}  // namespace cubist::lower
