#include "ir/rewriter.hpp"
#include "opt/passes.hpp"
#include "schedule/passes.hpp"

namespace cubist::schedule {
namespace {

using namespace ir;

class Dealer : public Rewriter {
 public:
  using Rewriter::Rewriter;

  void deal() {
    const Scalar wide = kernel.interface->is_large ? Scalar::u64 : Scalar::u32;
    const auto field = [&](Part part, u8 axis) {
      const Field own{.part = part, .axis = axis};
      const Scalar scalar = part == Part::unit_count ? wide : Scalar::u32;
      return convert(emit(opcode(CoreOp::parameter), scalar, {}, {own.bits()}), wide);
    };
    open();
    const Values counts{field(Part::cube_count, 0), field(Part::cube_count, 1),
                        field(Part::cube_count, 2)};
    const Value all = apply(Opcode::mul, {apply(Opcode::mul, {counts[0], counts[1]}), counts[2]});
    const Value cubes = field(Part::unit_count, 0);
    const u32 first = kernel.add_variable(wide), place = kernel.add_variable(wide);
    set(first, constant(wide, 0));
    set(place, convert(emit(Opcode::cube_id, Scalar::u32), wide));
    emit_loop(region([&] {
      Value number = apply(Opcode::add, {get(first), get(place)});
      emit_effect(Opcode::break_if, {apply(Opcode::le, {all, number})});
      emit_effect(opcode(CoreOp::any_order));
      // Rounds go there and back, which evens out work that grows with the cube's number.
      set(first, apply(Opcode::add, {get(first), cubes}));
      set(place, apply(Opcode::sub, {with(Opcode::sub, cubes, 1), get(place)}));
      // Most grids have one axis, and so need none of these slow divisions.
      const Value zero = constant(Scalar::u32, 0);
      const Values in_line{convert(number, Scalar::u32), zero, zero};
      Values in_grid;
      open();
      for (const Value count : counts) {
        in_grid.push_back(convert(apply(Opcode::rem, {number, count}), Scalar::u32));
        number = apply(Opcode::div, {number, count});
      }
      Region dividing = close(in_grid);
      position_ =
          emit_if(apply(Opcode::ne, {all, counts[0]}), std::move(dividing), {.yields = in_line});
      splice(kernel.body);
    }));
    kernel.body = close();
  }

 private:
  void visit(Op op) override {
    if (op.code == Opcode::cube_id) return replace(op.result(), position_[op.attribute("axis")]);
    keep(std::move(op));
  }

  Values position_;
};

}  // namespace

void make_persistent(Kernel& kernel) {
  Dealer(kernel).deal();
  opt::promote_variables(kernel);
}

}  // namespace cubist::schedule
