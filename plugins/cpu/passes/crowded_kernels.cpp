#include "passes/crowded_kernels.hpp"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/Local.h>

#include <vector>

// The limits are high, because a smaller kernel compiles quickly as it is, and these changes can
// cost it a tenth of its speed.
namespace cubist::cpu {

void spill_idle_values(llvm::Function& function) {
  constexpr std::size_t most_blocks_for_a_use = 16, most_blocks_waited = 120'000;
  llvm::DenseMap<const llvm::BasicBlock*, std::size_t> positions;
  for (const auto& [position, block] : llvm::enumerate(function)) positions[&block] = position;

  std::vector<llvm::Instruction*> idle;
  std::size_t blocks_waited = 0;
  for (llvm::Instruction& value : llvm::instructions(function)) {
    const std::size_t made = positions[value.getParent()];
    std::size_t last_use = made;
    for (const llvm::User* user : value.users()) {
      last_use = std::max(last_use, positions[llvm::cast<llvm::Instruction>(user)->getParent()]);
    }
    if (!llvm::isa<llvm::AllocaInst>(value) &&
        last_use - made > most_blocks_for_a_use * value.getNumUses()) {
      idle.push_back(&value);
      blocks_waited += last_use - made;
    }
  }
  if (blocks_waited <= most_blocks_waited) return;
  for (llvm::Instruction* value : idle) llvm::DemoteRegToStack(*value);
}

void unmask_scatters(llvm::Function& function) {
  constexpr std::size_t most_masked = 96;
  const auto mask_of = [](llvm::CallInst& scatter) -> llvm::Use& {
    return scatter.getArgOperandUse(scatter.arg_size() - 1);
  };
  std::vector<llvm::IntrinsicInst*> masked;
  for (llvm::Instruction& instruction : llvm::instructions(function)) {
    auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&instruction);
    if (call != nullptr && call->getIntrinsicID() == llvm::Intrinsic::masked_scatter &&
        !llvm::isa<llvm::Constant>(mask_of(*call))) {
      masked.push_back(call);
    }
  }
  if (masked.size() <= most_masked) return;

  llvm::IRBuilder<> out(&function.getEntryBlock().front());
  llvm::Value* nowhere = out.CreateAlloca(out.getInt64Ty());
  for (llvm::IntrinsicInst* scatter : masked) {
    llvm::Use &addresses = scatter->getArgOperandUse(1), &mask = mask_of(*scatter);
    const auto lanes = llvm::cast<llvm::VectorType>(mask->getType())->getElementCount();
    out.SetInsertPoint(scatter);
    addresses = out.CreateSelect(mask, addresses, out.CreateVectorSplat(lanes, nowhere));
    mask = llvm::Constant::getAllOnesValue(mask->getType());
  }
}

}  // namespace cubist::cpu
