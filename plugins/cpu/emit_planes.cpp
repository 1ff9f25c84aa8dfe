#include "emit.hpp"

namespace cubist::cpu {

using namespace sdk;

namespace {

/// What changes no value: -0 is that for a sum, since 0 would change a -0.
llvm::Value* neutral(Opcode code, Type type, llvm::Type* lanes) {
  if (type.is_float()) {
    if (code == Opcode::add) return llvm::ConstantFP::getNegativeZero(lanes);
    return code == Opcode::mul ? llvm::ConstantFP::get(lanes, 1) : llvm::ConstantFP::getQNaN(lanes);
  }
  const std::uint64_t highest = type.is_signed() ? type.mask() >> 1 : type.mask();
  if (code == Opcode::min) return llvm::ConstantInt::get(lanes, highest);
  if (code == Opcode::max) return llvm::ConstantInt::get(lanes, ~highest & type.mask());
  return llvm::ConstantInt::get(lanes, code == Opcode::mul ? 1 : 0);
}

llvm::Value* reduce(Frame& frame, Opcode code, Value operand) {
  Builder& out = frame.out;
  const Type type = frame.kernel.type(operand);
  llvm::Value* total = frame.wide(operand);
  if (frame.mask != nullptr) {
    total = out.CreateSelect(frame.mask, total, neutral(code, type, total->getType()));
  }
  for (std::uint32_t distance = 1; distance < frame.plane_dim; distance *= 2) {
    llvm::SmallVector<int> partners;
    for (std::uint32_t lane = 0; lane < frame.plane_dim; ++lane) {
      partners.push_back(static_cast<int>(lane ^ distance));
    }
    total = emit_arithmetic(out, code, type, type, total->getType(),
                            {total, out.CreateShuffleVector(total, partners)});
  }
  return out.CreateExtractElement(total, std::uint64_t{0});
}

llvm::Value* shuffle(Frame& frame, const Op& op) {
  Builder& out = frame.out;
  const Value value = op.operands[0], from = op.operands[1];
  if (frame.kernel.is_plane_uniform(value)) return frame.get(value);
  llvm::Value* values = frame.wide(value);
  llvm::Value* lanes = out.CreateAnd(frame.get_as(op.results[0], from), frame.plane_dim - 1);
  if (frame.is_uniform(op.results[0])) return out.CreateExtractElement(values, lanes);

  // LLVM knows this pattern as one permutation.
  llvm::Value* result = llvm::PoisonValue::get(values->getType());
  for (std::uint64_t lane = 0; lane < frame.plane_dim; ++lane) {
    llvm::Value* picked = out.CreateExtractElement(values, out.CreateExtractElement(lanes, lane));
    result = out.CreateInsertElement(result, picked, lane);
  }
  return result;
}

}  // namespace

llvm::Value* emit_plane_op(Frame& frame, const Op& op) {
  if (code(op) == Opcode::shuffle_unchecked) return shuffle(frame, op);
  if (code(op) != Opcode::ballot) return reduce(frame, applied_by(code(op)), op.operands[0]);
  llvm::Value* lanes = frame.both(frame.mask, frame.wide(op.operands[0]));
  return frame.out.CreateZExt(frame.bits_of(lanes), frame.type_of(op.results[0]));
}

}  // namespace cubist::cpu
