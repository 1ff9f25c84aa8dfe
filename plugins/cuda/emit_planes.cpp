#include "emit.hpp"

namespace cubist::cuda {

using namespace sdk;

void emit_plane_op(Frame& frame, const Op& op) {
  if (code(op) == Opcode::sync_plane) return frame.line("bar.warp.sync {}", frame.mask);
  const std::string &result = frame[op.results[0]], &value = frame[op.operands[0]];
  switch (code(op)) {
    case Opcode::ballot:
      return frame.line("vote.sync.ballot.b32 {}, {}, {}", result, value, frame.mask);
    case Opcode::plane_any:
      return frame.line("vote.sync.any.pred {}, {}, {}", result, value, frame.mask);
    case Opcode::shuffle_unchecked:
      return frame.line("shfl.sync.idx.b32 {}, {}, {}, 31, {}", result, value,
                        frame[op.operands[1]], frame.mask);
    default:
      return frame.line("redux.sync.{}.{} {}, {}, {}", info(applied_by(code(op))).name,
                        suffix(frame.kernel.type(op.results[0])), result, value, frame.mask);
  }
}

}  // namespace cubist::cuda
