#include "passes/huge_kernels.hpp"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/Instructions.h>
#include <llvm/IR/Module.h>

#include <map>

namespace cubist::cpu {
namespace {

/// A function that makes this call with its own parameters, but for those that must be constants.
/// With AVX-512, LLVM 19 cannot pass a mask of one lane to a function.
llvm::Type* passed_type(llvm::Type* type) {
  const auto* vector = llvm::dyn_cast<llvm::FixedVectorType>(type);
  const bool is_single = vector != nullptr && vector->getNumElements() == 1;
  return is_single && type->isIntOrIntVectorTy(1) ? type->getWithNewBitWidth(32) : type;
}

llvm::Function* wrapper_of(const llvm::CallInst& call, llvm::Module& module) {
  std::vector<llvm::Type*> types;
  for (const llvm::Use& argument : call.args()) types.push_back(passed_type(argument->getType()));
  auto* wrapper = llvm::Function::Create(llvm::FunctionType::get(call.getType(), types, false),
                                         llvm::Function::InternalLinkage, "masked", module);
  wrapper->addFnAttrs(
      llvm::AttrBuilder(module.getContext(), call.getFunction()->getAttributes().getFnAttrs()));
  auto* block = llvm::BasicBlock::Create(module.getContext(), "", wrapper);
  auto* own = llvm::cast<llvm::CallInst>(call.clone());
  own->dropUnknownNonDebugMetadata();
  own->setDebugLoc({});
  for (unsigned i = 0; i < own->arg_size(); ++i) {
    if (own->paramHasAttr(i, llvm::Attribute::ImmArg)) continue;
    own->setArgOperand(i, llvm::IRBuilder<>(block).CreateTrunc(wrapper->getArg(i),
                                                               own->getArgOperand(i)->getType()));
  }
  own->insertInto(block, block->end());
  llvm::ReturnInst::Create(module.getContext(), own->getType()->isVoidTy() ? nullptr : own, block);
  return wrapper;
}

/// For each masked access that the processor lacks, LLVM goes through the whole function again.
void outline_masked_accesses(llvm::Module& module) {
  for (llvm::Function& intrinsic : module) {
    if (!intrinsic.getName().starts_with("llvm.masked.")) continue;
    std::map<std::vector<llvm::Value*>, llvm::Function*> by_constants;
    for (llvm::User* user : llvm::SmallVector<llvm::User*>(intrinsic.users())) {
      auto& call = llvm::cast<llvm::CallInst>(*user);
      std::vector<llvm::Value*> constants;
      for (unsigned i = 0; i < call.arg_size(); ++i) {
        if (call.paramHasAttr(i, llvm::Attribute::ImmArg))
          constants.push_back(call.getArgOperand(i));
      }
      llvm::Function*& wrapper = by_constants[constants];
      if (wrapper == nullptr) wrapper = wrapper_of(call, module);
      for (llvm::Use& argument : call.args())
        argument = llvm::IRBuilder<>(&call).CreateZExt(argument, passed_type(argument->getType()));
      call.setCalledFunction(wrapper);
    }
  }
}

/// Selecting instructions takes time with the square of a block's length, at every level.
void split_long_blocks(llvm::Module& module) {
  constexpr std::size_t length = 256;
  for (llvm::Function& function : module) {
    std::vector<llvm::Instruction*> cuts;
    for (llvm::BasicBlock& block : function) {
      std::size_t count = 0;
      for (auto at = block.getFirstNonPHIOrDbgOrAlloca(); at != block.end(); ++at) {
        if (++count % length == 0) cuts.push_back(const_cast<llvm::Instruction*>(&*at));
      }
    }
    for (llvm::Instruction* cut : llvm::reverse(cuts)) cut->getParent()->splitBasicBlock(cut);
  }
}

// The weights are from timing kernels that are long runs of one kind of op.
std::uint32_t weight_of(const sdk::Op& op) {
  const sdk::Opcode code = sdk::code(op);
  switch (family(code)) {
    // Each value that a loop carries is a phi, which LLVM compares with the others.
    case sdk::Family::control: return 12 + (code == sdk::Opcode::loop ? 4 * op.operand_count : 0);
    case sdk::Family::memory:
      return code == sdk::Opcode::load || code == sdk::Opcode::store ? 8 : 12;
    case sdk::Family::atomic: return 48;  // it is a loop over the lanes, which LLVM unrolls
    default: return code == sdk::Opcode::sync_cube ? 24 : 1;
  }
}

}  // namespace

bool is_huge(const sdk::Reader& kernel) {
  constexpr std::uint32_t most_weight = 16000;
  std::uint64_t weight = 0;
  sdk::walk(kernel.body(), [&](const sdk::Op& op) { weight += weight_of(op); });
  return weight > most_weight;
}

void ease_code_generation(llvm::Module& module) {
  outline_masked_accesses(module);
  split_long_blocks(module);
}

}  // namespace cubist::cpu
