#include "ir/rewriter.hpp"
#include "opt/passes.hpp"

#include <unordered_map>

namespace cubist::opt {
namespace {

using namespace ir;

class Fuser : public Rewriter {
 public:
  Fuser(Kernel& target, const std::function<bool(Type)>& has_fma)
      : Rewriter(target), has_fma_(has_fma), uses_(count_uses(target)) {}

 private:
  void visit(Op op) override {
    const bool may_fuse = op.precision != Precision::strict && op.results.size() == 1 &&
                          type(op.result()).is_float() && type(op.result()).is_base() &&
                          has_fma_(type(op.result()));
    // A product with other uses would be computed twice, and differently.
    if (may_fuse && op.code == Opcode::mul && uses_[op.result()] == 1) {
      products_.emplace(op.result(), op.operands);
    }
    if (may_fuse && (op.code == Opcode::add || op.code == Opcode::sub)) {
      for (std::size_t side = 0; side < 2; ++side) {
        const auto product = products_.find(op.operands[side]);
        if (product == products_.end()) continue;
        Values operands = product->second;
        operands.push_back(op.operands[1 - side]);
        if (op.code == Opcode::sub) {
          Value& subtracted = side == 0 ? operands[2] : operands[0];
          subtracted = apply(Opcode::neg, {subtracted});
        }
        return replace(op.result(), apply(Opcode::fma, operands));
      }
    }
    keep(std::move(op));
  }

  const std::function<bool(Type)>& has_fma_;
  std::vector<u32> uses_;
  std::unordered_map<Value, Values> products_;
};

}  // namespace

void fuse_multiply_adds(Kernel& kernel, const std::function<bool(Type)>& has_fma) {
  Fuser(kernel, has_fma).run();
  remove_dead_code(kernel);
}

}  // namespace cubist::opt
