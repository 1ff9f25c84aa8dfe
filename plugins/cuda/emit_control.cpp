#include "emit.hpp"
#include "proxy_fences.hpp"

#include <algorithm>
#include <utility>

namespace cubist::cuda {

using namespace sdk;

namespace {

bool is_plane_op(const Op& op) { return family(code(op)) == Family::plane; }

bool needs_mask(std::span<const Op> code_run) {
  return std::ranges::any_of(code_run, [](const Op& op) { return contains(op, is_plane_op); });
}

class Control {
 public:
  explicit Control(Frame& frame) : frame_(frame), fences_(frame) {}

  void run() {
    const std::span<const Op> body = ops(frame_.kernel.body());
    std::size_t masked_end = body.size();
    while (masked_end > 0 && !contains(body[masked_end - 1], is_plane_op)) --masked_end;
    for (std::size_t i = 0; i < body.size(); ++i) {
      if (code(body[i]) != Opcode::terminate_if) {
        op(body[i]);
        continue;
      }
      const Value condition = body[i].operands[0];
      if (i < masked_end) frame_.mask = mask_for(body.subspan(masked_end - 1), condition, false);
      emit_last_wait(frame_, fmt::format("@{} ", frame_[condition]));
      frame_.line("@{} exit", frame_[condition]);
    }
    emit_last_wait(frame_);
    // A cube must outlast what the others send it.
    if (frame_.has(Opcode::barrier_arrive_remote) || frame_.has(Opcode::tensor_multicast)) {
      emit_barrier_op(frame_, {.code = CUBIST_OP_SYNC_CLUSTER});
    }
    frame_.line("ret");
  }

 private:
  void op(const Op& op) {
    frame_.note_location(op);
    if (op.region_count == 0) fences_.before(op);
    switch (family(code(op))) {
      case Family::control: return code(op) == Opcode::loop ? loop(op) : branch(op);
      case Family::sync:
        if (code(op) == Opcode::fence) return emit_fence(frame_, op);
        return frame_.line("barrier.sync{} 0",
                           attribute(op, "arrival") == CUBIST_ARRIVAL_ALL ? ".aligned" : "");
      case Family::assembly: return emit_assembly(frame_, op);
      case Family::barrier:
      case Family::cluster: return emit_barrier_op(frame_, op);
      case Family::matrix:
      case Family::matrix_unit: return emit_matrix_op(frame_, op);
      case Family::copy:
      case Family::tensor_copy: return emit_copy(frame_, op);
      case Family::plane: return emit_plane_op(frame_, op);
      case Family::memory:
      case Family::atomic: return emit_access(frame_, op);
      default: return emit_pure(frame_, op);
    }
  }

  void ballot(const std::string& into, Value condition, bool holds) {
    frame_.line("vote.sync.ballot.b32 {}, {}{}, {}", into, holds ? "" : "!", frame_[condition],
                frame_.mask);
  }

  /// The mask of code that runs where the condition is `holds`. It is only right if that is needed.
  std::string mask_for(std::span<const Op> guarded, Value condition, bool holds) {
    if (frame_.kernel.is_plane_uniform(condition) || !needs_mask(guarded)) return frame_.mask;
    std::string lanes = frame_.new_register(Scalar::u32);
    ballot(lanes, condition, holds);
    return lanes;
  }

  void jump_if(Value condition, bool holds, const std::string& label) {
    frame_.line("@{}{} bra{} {}", holds ? "" : "!", frame_[condition],
                frame_.kernel.is_plane_uniform(condition) ? ".uni" : "", label);
  }

  void assign(std::span<const Value> targets, std::span<const Value> sources) {
    std::set<std::string> changed;
    for (std::size_t i = 0; i < targets.size(); ++i) {
      if (frame_[targets[i]] != frame_[sources[i]]) changed.insert(frame_[targets[i]]);
    }
    std::vector<std::string> read;
    for (Value source : sources) {
      read.push_back(frame_[source]);
      if (!changed.contains(read.back())) continue;
      read.back() = frame_.new_register(frame_.kernel.type(source));
      frame_.move(frame_.kernel.type(source), read.back(), frame_[source]);
    }
    for (std::size_t i = 0; i < targets.size(); ++i) {
      frame_.move(frame_.kernel.type(targets[i]), frame_[targets[i]], read[i]);
    }
  }

  void branch(const Op& op) {
    const Value condition = op.operands[0];
    const std::array masks{mask_for(ops(op.regions[0]), condition, true),
                           mask_for(ops(op.regions[1]), condition, false)};
    const auto side = [&](std::size_t which) {
      std::string outer = std::exchange(frame_.mask, masks.at(which));
      for (const Op& inner : ops(op.regions[which])) this->op(inner);
      assign(results(op), yields(op.regions[which]));
      frame_.mask = std::move(outer);
    };
    const bool has_else = op.regions[1].op_count != 0 || op.result_count != 0;
    const std::string otherwise = frame_.new_label(), after = frame_.new_label();
    jump_if(condition, false, has_else ? otherwise : after);
    const bool was_due = fences_.is_due;
    side(0);
    const bool is_due_after_first = std::exchange(fences_.is_due, was_due);
    if (has_else) {
      frame_.line("bra.uni {}", after);
      frame_.place(otherwise);
      side(1);
    }
    fences_.is_due |= is_due_after_first;
    frame_.place(after);
  }

  void loop(const Op& op) {
    const Region& body = op.regions[0];
    const auto diverges = [&](const Op& inner) {
      return code(inner) == Opcode::break_if && !frame_.kernel.is_plane_uniform(inner.operands[0]);
    };
    const bool carries_mask = std::ranges::any_of(ops(body), diverges) && needs_mask(ops(body));
    const std::string outer = frame_.mask, top = frame_.new_label(), after = frame_.new_label();
    if (carries_mask) {
      frame_.mask = frame_.new_register(Scalar::u32);
      frame_.move(Scalar::u32, frame_.mask, outer);
    }
    fences_.before_loop(op);
    const bool may_be_due = fences_.is_due;
    assign(parameters(body), operands(op));
    frame_.place(top);
    if (attribute(op, "unroll") == 1) frame_.line(".pragma \"nounroll\"");
    for (const Op& inner : ops(body)) {
      if (code(inner) != Opcode::break_if) {
        this->op(inner);
        continue;
      }
      if (carries_mask && diverges(inner)) ballot(frame_.mask, inner.operands[0], false);
      assign(results(op), operands(inner).subspan(1));  // units that stay set them again
      jump_if(inner.operands[0], true, after);
    }
    assign(parameters(body), yields(body));
    frame_.line("bra.uni {}", top);
    frame_.place(after);
    frame_.mask = outer;
    fences_.is_due = may_be_due;
  }

  Frame& frame_;
  ProxyFences fences_;
};

}  // namespace

void emit_cube(Frame& frame) { Control(frame).run(); }

}  // namespace cubist::cuda
