#include "passes/short_lanes.hpp"

#include <llvm/ADT/PostOrderIterator.h>
#include <llvm/IR/CFG.h>
#include <llvm/IR/ConstantRange.h>
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicInst.h>
#include <llvm/Transforms/Utils/Local.h>

#include <optional>

namespace cubist::cpu {
namespace {

constexpr unsigned long_bits = 32, short_bits = 16;

/// The range of a 32-bit value, and a 16-bit value whose sign extension it is.
struct Twin {
  llvm::ConstantRange range;
  llvm::Value* value;
};

bool fits(const llvm::ConstantRange& range) { return range.getMinSignedBits() <= short_bits; }

class Shortener {
 public:
  explicit Shortener(llvm::LLVMContext& context) : out_(context) {}

  void run(llvm::Function& function) {
    llvm::SmallVector<llvm::WeakTrackingVH> maybe_dead;
    for (llvm::BasicBlock* block : llvm::ReversePostOrderTraversal(&function)) {
      for (llvm::Instruction& op : *block) {
        if (!op.getType()->isVectorTy() || !op.getType()->isIntOrIntVectorTy(long_bits)) continue;
        out_.SetInsertPoint(&op);
        const auto twin = shortened(op);
        if (!twin) continue;
        maybe_dead.push_back(twin->value);
        llvm::Value* extended = &op;
        if (!op.isCast()) {
          extended = out_.CreateSExt(twin->value, op.getType());
          op.replaceAllUsesWith(extended);
          maybe_dead.append({&op, extended});
        }
        twins_.try_emplace(extended, *twin);
      }
    }
    llvm::RecursivelyDeleteTriviallyDeadInstructionsPermissive(maybe_dead);
  }

 private:
  std::optional<Twin> twin_of(llvm::Value* value) const {
    if (const auto found = twins_.find(value); found != twins_.end()) return found->second;
    const auto* constant = llvm::dyn_cast<llvm::Constant>(value);
    const auto* splat = constant != nullptr
                            ? llvm::dyn_cast_or_null<llvm::ConstantInt>(constant->getSplatValue())
                            : nullptr;
    if (splat == nullptr || !fits(splat->getValue())) return std::nullopt;
    return Twin{splat->getValue(),
                llvm::ConstantInt::get(short_type(*value), splat->getValue().trunc(short_bits))};
  }

  static llvm::Type* short_type(const llvm::Value& value) {
    return value.getType()->getWithNewBitWidth(short_bits);
  }

  std::optional<Twin> shortened(llvm::Instruction& op) {
    if (llvm::isa<llvm::ZExtInst, llvm::SExtInst>(op)) {
      const auto code = llvm::cast<llvm::CastInst>(op).getOpcode();
      const unsigned bits = op.getOperand(0)->getType()->getScalarSizeInBits();
      if (bits != 8) return std::nullopt;
      return Twin{llvm::ConstantRange::getFull(bits).castOp(code, long_bits),
                  out_.CreateCast(code, op.getOperand(0), short_type(op))};
    }
    const auto* call = llvm::dyn_cast<llvm::IntrinsicInst>(&op);
    const bool is_abs = call != nullptr && call->getIntrinsicID() == llvm::Intrinsic::abs;
    if (!is_abs && !llvm::isa<llvm::BinaryOperator, llvm::MinMaxIntrinsic>(op)) return std::nullopt;
    const auto a = twin_of(op.getOperand(0)), b = is_abs ? a : twin_of(op.getOperand(1));
    if (!a || !b) return std::nullopt;

    if (call != nullptr) {
      const llvm::Intrinsic::ID id = call->getIntrinsicID();
      const llvm::ConstantRange range =
          is_abs ? a->range.abs() : llvm::ConstantRange::intrinsic(id, {a->range, b->range});
      if (!fits(range)) return std::nullopt;
      return Twin{range,
                  out_.CreateBinaryIntrinsic(id, a->value, is_abs ? out_.getFalse() : b->value)};
    }
    const auto code = llvm::cast<llvm::BinaryOperator>(op).getOpcode();
    const llvm::ConstantRange range = a->range.binaryOp(code, b->range);
    // These ops give the same low bits only for operands that are not negative.
    const bool looks_at_high_bits = code == llvm::Instruction::LShr || op.isIntDivRem();
    if (!fits(range) || (op.isShift() && b->range.getUnsignedMax().uge(short_bits)) ||
        (looks_at_high_bits && !(a->range.isAllNonNegative() && b->range.isAllNonNegative()))) {
      return std::nullopt;
    }
    return Twin{range, out_.CreateBinOp(code, a->value, b->value)};
  }

  llvm::IRBuilder<> out_;
  llvm::DenseMap<llvm::Value*, Twin> twins_;
};

}  // namespace

void shorten_lanes(llvm::Function& function) { Shortener(function.getContext()).run(function); }

}  // namespace cubist::cpu
