#include "passes/wide_masks.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/ADT/SetVector.h>
#include <llvm/Analysis/VectorUtils.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/IRBuilder.h>

#include <vector>

namespace cubist::cpu {
namespace {

bool is_mask(const llvm::Value* value) {
  const auto* type = llvm::dyn_cast<llvm::FixedVectorType>(value->getType());
  return type != nullptr && type->getElementType()->isIntegerTy(1) && type->getNumElements() >= 8;
}

llvm::Type* type_for(const llvm::Value& mask) { return mask.getType()->getWithNewBitWidth(32); }

class Widener {
 public:
  explicit Widener(llvm::Function& function) : out_(function.getContext()) {}

  void run(llvm::Function& function) {
    std::vector<llvm::Instruction*> masks;
    for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal(&function)) {
      for (llvm::Instruction& instruction : *block) {
        if (is_mask(&instruction)) masks.push_back(&instruction);
      }
    }
    for (llvm::Instruction* mask : masks) wide_[mask] = widen(*mask);
    for (llvm::Instruction* mask : masks) {
      auto* phi = llvm::dyn_cast<llvm::PHINode>(mask);
      for (unsigned i = 0; phi != nullptr && i < phi->getNumIncomingValues(); ++i) {
        llvm::cast<llvm::PHINode>(wide_[phi])
            ->addIncoming(of(phi->getIncomingValue(i)), phi->getIncomingBlock(i));
      }
    }
    for (llvm::Instruction* mask : masks) narrow_at_uses(*mask);
    for (llvm::Instruction* mask : replaced_)
      mask->replaceAllUsesWith(llvm::PoisonValue::get(mask->getType()));
    for (llvm::Instruction* mask : replaced_) mask->eraseFromParent();
  }

 private:
  /// Only a constant has no wide twin, or a value in a block that nothing reaches.
  llvm::Value* of(llvm::Value* mask) {
    if (llvm::isa<llvm::Constant>(mask)) return out_.CreateSExt(mask, type_for(*mask));
    llvm::Value* wide = wide_.lookup(mask);
    return wide != nullptr ? wide : llvm::PoisonValue::get(type_for(*mask));
  }

  llvm::Value* widen(llvm::Instruction& mask) {
    out_.SetInsertPoint(&mask);
    if (llvm::Value* twin = twin_of(mask)) {
      replaced_.insert(&mask);
      return twin;
    }
    out_.SetInsertPoint(mask.getNextNode());
    return out_.CreateSExt(&mask, type_for(mask));
  }

  /// The same op on wide masks, if there is one.
  llvm::Value* twin_of(llvm::Instruction& mask) {
    const auto operand = [&](unsigned place) { return of(mask.getOperand(place)); };
    if (llvm::isa<llvm::PHINode>(mask)) return out_.CreatePHI(type_for(mask), 2);
    if (llvm::isa<llvm::FreezeInst>(mask)) return out_.CreateFreeze(operand(0));
    if (mask.isBitwiseLogicOp()) {
      llvm::Value* first = operand(0);
      return out_.CreateBinOp(llvm::cast<llvm::BinaryOperator>(mask).getOpcode(), first,
                              operand(1));
    }
    if (llvm::isa<llvm::SelectInst>(mask)) {
      llvm::Value *choice = mask.getOperand(0), *first = operand(1), *second = operand(2);
      return out_.CreateSelect(is_mask(choice) ? out_.CreateIsNeg(of(choice)) : choice, first,
                               second);
    }
    llvm::Value* scalar = llvm::getSplatValue(&mask);
    return scalar != nullptr ? out_.CreateVectorSplat(
                                   llvm::cast<llvm::VectorType>(mask.getType())->getElementCount(),
                                   out_.CreateSExt(scalar, out_.getInt32Ty()))
                             : nullptr;
  }

  void narrow_at_uses(llvm::Instruction& mask) {
    llvm::Value* wide = wide_[&mask];
    for (llvm::Use& use : llvm::make_early_inc_range(mask.uses())) {
      auto* user = llvm::cast<llvm::Instruction>(use.getUser());
      if (user == wide || replaced_.contains(user) || llvm::isa<llvm::PHINode>(user)) continue;
      // Within a block, LLVM sees the comparison itself.
      if (!replaced_.contains(&mask) && user->getParent() == mask.getParent()) continue;
      out_.SetInsertPoint(user);
      use = out_.CreateIsNeg(wide);
    }
  }

  llvm::IRBuilder<> out_;
  llvm::DenseMap<llvm::Value*, llvm::Value*> wide_;
  llvm::SetVector<llvm::Instruction*> replaced_;
};

}  // namespace

void widen_masks(llvm::Function& function) { Widener(function).run(function); }

}  // namespace cubist::cpu
