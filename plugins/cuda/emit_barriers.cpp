#include "emit.hpp"

namespace cubist::cuda {

using namespace sdk;

void emit_barrier_op(Frame& frame, const Op& op) {
  if (code(op) == Opcode::sync_cluster)
    return frame.block("barrier.cluster.arrive; barrier.cluster.wait;");

  const std::string at = address_in(frame, attribute(op, "barrier_root"), op.operands[0], 8);
  const std::string& number = frame[operands(op).back()];
  switch (code(op)) {
    case Opcode::barrier_init:
      return frame.line("mbarrier.init.shared.b64 [{}], {}", at, attribute(op, "count"));
    case Opcode::barrier_arrive:
      if (frame.kernel.constant(op.operands[1]) == 0)
        return frame.line("mbarrier.arrive.shared.b64 _, [{}]", at);
      return frame.line("mbarrier.arrive.expect_tx.shared.b64 _, [{}], {}", at, number);
    case Opcode::barrier_expect:
      return frame.line("mbarrier.expect_tx.shared.b64 [{}], {}", at, number);
    case Opcode::barrier_complete:
      frame.line("fence.acq_rel.cta");
      return frame.line("mbarrier.complete_tx.shared.b64 [{}], {}", at, number);
    case Opcode::barrier_arrive_after_copies:
      return frame.line("cp.async.mbarrier.arrive.noinc.shared.b64 [{}]", at);
    case Opcode::barrier_arrive_remote:
      frame.line("mapa.shared::cluster.u32 {0}, {0}, {1}", at, number);
      return frame.line("mbarrier.arrive.shared::cluster.b64 _, [{}]", at);
    default: {
      const std::string again = frame.new_label(), has_ended = frame.new_register(Scalar::bool_);
      const std::string parity = frame.new_register(Scalar::u32);
      frame.line("and.b32 {}, {}, 1", parity, number);
      frame.place(again);
      frame.line("mbarrier.try_wait.parity.shared.b64 {}, [{}], {}", has_ended, at, parity);
      return frame.line("@!{} bra {}", has_ended, again);
    }
  }
}

}  // namespace cubist::cuda
