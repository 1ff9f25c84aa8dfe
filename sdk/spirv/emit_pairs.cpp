// The IR takes a pair of f16 to a word and back by its halves, and NVIDIA's compiler keeps all
// those steps. So the writer finds the halves that only join up again, and casts the whole.
#include "emit.hpp"

namespace cubist::spirv {
namespace {

constexpr std::uint64_t half_bits = 16, half_mask = 0xffff;

/// Of a 32-bit integer, or of a pair of f16.
struct Half {
  Value whole;
  std::uint64_t lane;
};

bool has_constant(const sdk::Reader& kernel, const sdk::Op* op, std::array<Opcode, 2> codes,
                  std::uint64_t bits) {
  return op != nullptr && (sdk::code(*op) == codes[0] || sdk::code(*op) == codes[1]) &&
         kernel.type(op->results[0]).bits() == 32 && kernel.constant(op->operands[1]) == bits;
}

bool is_masked(const sdk::Reader& kernel, const sdk::Op* op) {
  return has_constant(kernel, op, {Opcode::and_, Opcode::and_}, half_mask);
}

/// What a value has in its low 16 bits.
std::optional<Half> half_in(const sdk::Reader& kernel, Value value) {
  const sdk::Op* op = kernel.maker(value);
  const auto keeps_bits = [&] {
    if (op == nullptr || op->operand_count == 0) return false;
    const Type from = kernel.type(op->operands[0]), to = kernel.type(value);
    if (sdk::code(*op) == Opcode::bitcast) return to.bits() == half_bits;
    return is_masked(kernel, op) || (sdk::code(*op) == Opcode::convert && from.is_integer() &&
                                     to.is_integer() && from.bits() + to.bits() == 32 + half_bits);
  };
  while (keeps_bits()) op = kernel.maker(value = op->operands[0]);
  if (has_constant(kernel, op, {Opcode::shr, Opcode::shr_unchecked}, half_bits))
    return Half{op->operands[0], 1};
  const Type type = kernel.type(value);
  if (op != nullptr && sdk::code(*op) == Opcode::extract && type == Scalar::f16)
    return Half{op->operands[0], sdk::attribute(*op, "lane")};
  return type.is_integer() && type.bits() == 32 ? std::optional(Half{value, 0}) : std::nullopt;
}

std::optional<Value> whole_of(const sdk::Reader& kernel, Value low, Value high) {
  const std::optional<Half> first = half_in(kernel, low), second = half_in(kernel, high);
  if (!first || !second || first->whole != second->whole || first->lane != 0 || second->lane != 1)
    return std::nullopt;
  return first->whole;
}

std::optional<Value> joined_by(const sdk::Reader& kernel, const sdk::Op& op) {
  if (sdk::code(op) == Opcode::construct && kernel.type(op.results[0]) == Type(Scalar::f16, 2))
    return whole_of(kernel, op.operands[0], op.operands[1]);
  for (std::uint32_t side = 0; side < 2 && sdk::code(op) == Opcode::or_; ++side) {
    const sdk::Op *low = kernel.maker(op.operands[side]),
                  *high = kernel.maker(op.operands[1 - side]);
    const bool is_extended = low != nullptr && sdk::code(*low) == Opcode::convert &&
                             kernel.type(low->operands[0]) == Scalar::u16;
    if ((is_extended || is_masked(kernel, low)) &&
        has_constant(kernel, high, {Opcode::shl, Opcode::shl_unchecked}, half_bits)) {
      return whole_of(kernel, op.operands[side], high->operands[0]);
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<Id> emit_whole_pair(Frame& frame, const sdk::Op& op) {
  const std::optional<Value> whole = joined_by(frame.kernel, op);
  if (!whole) return std::nullopt;
  const Type from = frame.kernel.type(*whole), to = frame.kernel.type(op.results[0]);
  if (from.is_vector() == to.is_vector()) return frame[*whole];
  return frame.emit(spv::Op::OpBitcast, to, {frame[*whole]});
}

}  // namespace cubist::spirv
