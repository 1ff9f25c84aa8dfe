#include "ir/rewriter.hpp"
#include "ir/uniformity.hpp"
#include "lower/stages.hpp"

namespace cubist::lower {
namespace {

using namespace ir;

/// All that a wait waits for has then been done before any unit comes to it.
bool whole_cube_waits(Kernel& kernel) {
  bool is_whole = true;
  Uniformity(kernel).walk(kernel.body, [&](const Op& op, Uniformity::Control control) {
    is_whole &= op.code != Opcode::barrier_wait || control.level == CUBIST_CUBE_UNIFORM;
  });
  return is_whole;
}

// A barrier's first word has the parity as its top bit, and below it what the phase still lacks:
// the arrivals in these steps, plus the bytes. Adding its second word starts the next phase.
constexpr u32 arrival = 1 << 20;
constexpr u32 parity = 1U << 31;

class Expander : public Rewriter {
 public:
  explicit Expander(Kernel& rewritten)
      : Rewriter(rewritten), is_whole_(whole_cube_waits(rewritten)) {}

 private:
  void visit(Op op) override {
    if (!sdk::is_barrier_op(op.code)) return keep(std::move(op));
    location = op.location;
    if (is_whole_) {
      if (op.code == Opcode::barrier_wait) emit_effect(Opcode::sync_cube);
      return;
    }
    switch (op.code) {
      case Opcode::barrier_init:
        emit_effect(Opcode::store, {op.operands[0], number(op.attribute("count") * arrival)},
                    word(op, 0));
        return emit_effect(Opcode::store,
                           {op.operands[0], number(op.attribute("count") * arrival + parity)},
                           word(op, 1));
      case Opcode::barrier_wait:
        return emit_effect(opcode(CoreOp::barrier_poll),
                           {op.operands[0], with(Opcode::and_, op.operands[1], 1)},
                           {op.attribute("barrier_root")});
      case Opcode::barrier_expect: return add(op, op.operands[1]);
      case Opcode::barrier_arrive: return add(op, with(Opcode::sub, op.operands[1], arrival));
      case Opcode::barrier_complete:
        return add(op, apply(Opcode::sub, {number(0), op.operands[1]}));
      default: return add(op, number(0 - u64{arrival}));
    }
  }

  Value number(u64 value) { return constant(Scalar::u32, value); }
  static Attributes word(const Op& op, u64 which) {
    return {op.attribute("barrier_root"), 8, 4 * which, 4};
  }

  void add(const Op& op, Value change) {
    const Value index = op.operands[0];
    emit_effect(Opcode::fence, {}, {CUBIST_ORDER_RELEASE, CUBIST_SCOPE_CUBE});
    const Value old = emit(Opcode::atomic_add, Scalar::u32, {index, change}, word(op, 0));
    const Value lacks = with(Opcode::and_, apply(Opcode::add, {old, change}), parity - 1);
    const Value has_ended = with(Opcode::eq, lacks, 0);
    emit_if(has_ended, region([&] {
              const Value next = emit(Opcode::load, Scalar::u32, {index}, word(op, 1));
              emit(Opcode::atomic_add, Scalar::u32, {index, next}, word(op, 0));
            }));
  }

  bool is_whole_;
};

}  // namespace

void lower_barrier_objects(Kernel& kernel, const Target& target) {
  if (!target.takes_barrier_objects()) Expander(kernel).run();
}

}  // namespace cubist::lower
