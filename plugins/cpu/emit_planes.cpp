#include "emit.hpp"

namespace cubist::cpu {

using namespace sdk;

namespace {

llvm::Value* sum(Frame& frame, Value operand) {
  Builder& out = frame.out;
  const Type type = frame.kernel.type(operand);
  llvm::Value* total = frame.wide(operand);
  if (frame.mask != nullptr) {  // adding -0 changes no float, not even a zero
    llvm::Value* nothing = type.is_float() ? llvm::ConstantFP::getNegativeZero(total->getType())
                                           : llvm::Constant::getNullValue(total->getType());
    total = out.CreateSelect(frame.mask, total, nothing);
  }
  for (std::uint32_t distance = 1; distance < frame.plane_dim; distance *= 2) {
    llvm::SmallVector<int> partners;
    for (std::uint32_t lane = 0; lane < frame.plane_dim; ++lane) {
      partners.push_back(static_cast<int>(lane ^ distance));
    }
    total = emit_arithmetic(out, Opcode::add, type, type, total->getType(),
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
  if (code(op) == Opcode::plane_sum) return sum(frame, op.operands[0]);
  if (code(op) == Opcode::shuffle_unchecked) return shuffle(frame, op);
  llvm::Value* lanes = frame.both(frame.mask, frame.wide(op.operands[0]));
  return frame.out.CreateZExt(frame.bits_of(lanes), frame.type_of(op.results[0]));
}

}  // namespace cubist::cpu
