#include "ir/rewriter.hpp"
#include "opt/passes.hpp"
#include "schedule/passes.hpp"
#include "schedule/program.hpp"

#include <algorithm>

namespace cubist::schedule {
namespace {

using namespace ir;

class Normalizer : public Rewriter {
 public:
  using Rewriter::Rewriter;

  Hints hints;

 private:
  void visit(Op op) override {
    switch (op.code) {
      case Opcode::unit_id:
      case Opcode::unit_pos:
      case Opcode::lane_id:
      case Opcode::plane_id: return replace(op.result(), constant(Scalar::u32, 0));
      case Opcode::sync_cube: return;
      default: break;
    }
    if (op.code == CoreOp::block_hint) {
      const auto take = [](u32& hint, u64 asked) {
        hint = std::max(hint, static_cast<u32>(std::min<u64>(asked, UINT32_MAX)));
      };
      take(hints.stages, op.attribute("stages"));
      return take(hints.units, op.attribute("units"));
    }
    if (op.code == CoreOp::parameter && is_unit_stride(Field::from(op.attribute("field"))))
      return replace(op.result(), constant(type(op.result()), 1));
    keep(std::move(op));
  }

  bool is_unit_stride(Field field) const {
    if (field.part != Part::stride) return false;
    const Parameter& tensor = kernel.interface->parameters[field.parameter];
    return tensor.kind == ParameterKind::tensor && tensor.regularity.is_regular != 0 &&
           field.axis == tensor.passed_axis(tensor.tensor.rank - 1U);
  }
};

/// Puts what follows each `terminate_if` in a branch.
void nest_after_ends(Kernel& kernel) {
  std::vector<Op>& ops = kernel.body.ops;
  for (auto end = ops.end(); end != ops.begin();) {
    if ((--end)->code != Opcode::terminate_if) continue;
    end->code = Opcode::if_;
    end->regions.resize(2);
    end->regions[1].ops.assign(std::make_move_iterator(end + 1),
                               std::make_move_iterator(ops.end()));
    end = ops.erase(end + 1, ops.end()) - 1;
  }
}

}  // namespace

Hints normalize(Kernel& kernel) {
  opt::flatten_exits(kernel);
  opt::promote_variables(kernel);
  nest_after_ends(kernel);
  Normalizer normalizer(kernel);
  normalizer.run();
  for (Root& root : kernel.roots) {
    if (!root.address || root.address->is_of_log()) continue;
    const Parameter& parameter = kernel.interface->parameters[root.address->parameter];
    if (parameter.regularity.is_regular != 0) root.align = parameter.align;
  }
  return normalizer.hints;
}

}  // namespace cubist::schedule
