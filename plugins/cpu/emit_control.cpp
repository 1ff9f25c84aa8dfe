#include "emit.hpp"

namespace cubist::cpu {

using namespace sdk;

namespace {

using Values = std::vector<llvm::Value*>;

/// Values that arrive at a block from several others.
class Merge {
 public:
  explicit Merge(const Frame& frame) : out_(frame.out), block_(frame.block()) {}

  llvm::BasicBlock* block() const { return block_; }

  /// From the present block, whose branch the caller adds.
  void add(const Values& values) {
    for (std::size_t i = 0; i < values.size(); ++i) {
      if (i == phis_.size()) phis_.push_back(Builder(block_).CreatePHI(values[i]->getType(), 2));
      llvm::cast<llvm::PHINode>(phis_[i])->addIncoming(values[i], out_.GetInsertBlock());
    }
  }

  void jump(const Values& values) {
    add(values);
    out_.CreateBr(block_);
  }

  const Values& enter() const {
    out_.SetInsertPoint(block_);
    return phis_;
  }

 private:
  Builder& out_;
  llvm::BasicBlock* block_;
  Values phis_;
};

/// Code inside one sweep. Lanes that part ways are masked, and a path that none takes is skipped.
class PlaneCode {
 public:
  explicit PlaneCode(Frame& frame) : frame_(frame), out_(frame.out) {}

  /// The op is one of the region's.
  void op(const Op& op, const Region& region) {
    note_location(frame_, op);
    if (code(op) == Opcode::loop) {
      if (frame_.strides.is_for_one_lane || !frame_.schedule.is_lane_by_lane(op)) return loop(op);
      return frame_.for_each_lane_of(op, [&] { loop(op); });
    }
    if (code(op) == Opcode::if_)
      return frame_.is_uniform(op.operands[0]) ? uniform_branch(op) : masked_branch(op);
    if ((code(op) == Opcode::load || code(op) == Opcode::load_if) &&
        (frame_.is_defined(op.results[0]) ||
         emit_neighbours(frame_, {&op, region.ops + region.op_count}))) {
      return;
    }
    if (code(op) == Opcode::sync_plane) return;  // the lanes already move together
    if (code(op) == Opcode::fence) return emit_fence(frame_, op);
    if (code(op) == Opcode::tile_mma) return emit_tile_product(frame_, op);
    llvm::Value* result = is_access(code(op))                            ? emit_access(frame_, op)
                          : info(code(op)).effect == CUBIST_EFFECT_PLANE ? emit_plane_op(frame_, op)
                                                                         : emit_pure(frame_, op);
    if (op.result_count != 0) frame_.define(op.results[0], result);
  }

 private:
  Values held_as(std::span<const Value> targets, std::span<const Value> sources) {
    Values values;
    for (std::size_t i = 0; i < targets.size(); ++i) {
      values.push_back(frame_.get_as(targets[i], sources[i]));
    }
    return values;
  }

  Values zeros(std::span<const Value> targets) const {
    Values values;
    for (Value target : targets)
      values.push_back(llvm::Constant::getNullValue(frame_.type_of(target)));
    return values;
  }

  void define(std::span<const Value> targets, const Values& values) {
    for (std::size_t i = 0; i < targets.size(); ++i) frame_.define(targets[i], values[i]);
  }

  Values run(const Region& region, std::span<const Value> results) {
    for (const Op& inner : ops(region)) op(inner, region);
    return held_as(results, yields(region));
  }

  void uniform_branch(const Op& op) {
    const std::array starts{frame_.block(), frame_.block()};
    Merge after(frame_);
    out_.CreateCondBr(frame_.get(op.operands[0]), starts[0], starts[1]);
    for (std::size_t side = 0; side < 2; ++side) {
      out_.SetInsertPoint(starts[side]);
      after.jump(run(op.regions[side], results(op)));
    }
    define(results(op), after.enter());
  }

  Values run_for(llvm::Value* lanes, const Region& region, std::span<const Value> results) {
    if (region.op_count == 0) return run(region, results);
    llvm::Value* outer = std::exchange(frame_.mask, frame_.both(frame_.mask, lanes));
    llvm::BasicBlock* start = frame_.block();
    Merge after(frame_);
    after.add(zeros(results));
    out_.CreateCondBr(frame_.any(frame_.mask), start, after.block());
    out_.SetInsertPoint(start);
    after.jump(run(region, results));
    frame_.mask = outer;
    return after.enter();
  }

  void masked_branch(const Op& op) {
    llvm::Value* condition = frame_.wide(op.operands[0]);
    const Values then = run_for(condition, op.regions[0], results(op));
    const Values otherwise = run_for(out_.CreateNot(condition), op.regions[1], results(op));
    for (std::size_t i = 0; i < then.size(); ++i) {
      frame_.define(op.results[i], out_.CreateSelect(condition, then[i], otherwise[i]));
    }
  }

  /// Where lanes leave at different times, it also carries the mask and the results so far.
  void loop(const Op& op) {
    const Region& body = op.regions[0];
    const bool diverges = std::ranges::any_of(ops(body), [&](const Op& inner) {
      return code(inner) == Opcode::break_if && !frame_.is_uniform(inner.operands[0]);
    });
    llvm::Value* outer = frame_.mask;
    Values taken = zeros(results(op));
    Merge top(frame_), after(frame_);
    const auto repeat = [&](std::span<const Value> sources) {
      Values carried = held_as(parameters(body), sources);
      if (diverges) {
        carried.insert(carried.end(), taken.begin(), taken.end());
        carried.push_back(frame_.mask != nullptr
                              ? frame_.mask
                              : out_.CreateVectorSplat(frame_.plane_dim, out_.getTrue()));
      }
      top.jump(carried);
    };

    repeat(operands(op));
    const Values carried = top.enter();
    define(parameters(body), carried);
    if (diverges) {
      taken.assign(carried.begin() + body.parameter_count, carried.end() - 1);
      frame_.mask = carried.back();
    }
    for (const Op& inner : ops(body)) {
      if (code(inner) != Opcode::break_if) {
        this->op(inner, body);
        continue;
      }
      const Values offered = held_as(results(op), operands(inner).subspan(1));
      llvm::Value* ends = diverges ? leave(frame_.wide(inner.operands[0]), offered, taken)
                                   : frame_.get(inner.operands[0]);
      after.add(diverges ? taken : offered);
      llvm::BasicBlock* goes_on = frame_.block();
      out_.CreateCondBr(ends, after.block(), goes_on);
      out_.SetInsertPoint(goes_on);
    }
    repeat(yields(body));
    frame_.mask = outer;
    const Values& left_with = after.enter();
    define(results(op), left_with.empty() ? taken : left_with);  // it may never end
  }

  /// Gives whether those were the last lanes.
  llvm::Value* leave(llvm::Value* lanes, const Values& offered, Values& taken) {
    // Lanes that stay take theirs again later, so this need not wait for the condition.
    for (std::size_t i = 0; i < taken.size(); ++i) {
      taken[i] = out_.CreateSelect(frame_.mask, offered[i], taken[i]);
    }
    frame_.mask = frame_.both(frame_.mask, out_.CreateNot(lanes));
    return out_.CreateNot(frame_.any(frame_.mask));
  }

  Frame& frame_;
  Builder& out_;
};

/// Code that the planes go through in step. Its control flow is the same for the whole cube.
class CubeCode {
 public:
  explicit CubeCode(Frame& frame) : frame_(frame), out_(frame.out) {}

  /// Builds the ops before the interior's `if`, and gives that `if`.
  const Op& run_up_to_interior() {
    const Op& interior = *frame_.schedule.interior();
    for (const Op& before : std::span(frame_.kernel.body().ops, &interior))
      op(before, frame_.kernel.body());
    return interior;
  }

  void run(const Region& body, const Op* first) {
    llvm::BasicBlock* end = frame_.block();
    const Op* barriers_end = body.ops + body.op_count;
    while (barriers_end != body.ops && !frame_.schedule.is_in_step(barriers_end[-1]))
      --barriers_end;
    for (const Op& next : std::span(first, body.ops + body.op_count)) {
      if (code(next) != Opcode::terminate_if) {
        op(next, body);
        continue;
      }
      if (is_settled(next.operands[0])) {
        const auto sides = fork(next.operands[0]);
        out_.CreateBr(end);
        out_.SetInsertPoint(sides[1]);
        continue;
      }
      const bool barrier_follows = &next < barriers_end;
      frame_.enter_sweep();
      if (!barrier_follows && frame_.is_uniform(next.operands[0])) {
        frame_.skip_plane_if(frame_.get(next.operands[0]));
        continue;
      }
      frame_.terminate(frame_.wide(next.operands[0]), barrier_follows ? end : nullptr);
    }
    frame_.leave_sweep();
    out_.CreateBr(end);
    out_.SetInsertPoint(end);
  }

 private:
  /// Whether the whole cube can branch on the condition here, without ending a sweep for that.
  bool is_settled(Value condition) const {
    return may_add_sweep() && frame_.kernel.is_cube_uniform(condition);
  }

  /// Planes that share one copy of their local arrays must each run from start to end.
  bool may_add_sweep() const {
    return !frame_.is_in_sweep() && (frame_.kernel->local_bytes == 0 || frame_.local_stride() != 0);
  }

  void op(const Op& op, const Region& region) {
    if (code(op) == Opcode::sync_cube) return frame_.leave_sweep();
    if (frame_.schedule.is_in_step(op))
      return code(op) == Opcode::loop ? loop(op, region) : branch(op);
    if (code(op) == Opcode::if_ && op.result_count == 0 && is_settled(op.operands[0]))
      return branch(op);
    if (op.region_count == 0 && frame_.can_run_between_sweeps(op)) {
      return frame_.between_sweeps([&] { frame_.define(op.results[0], emit_pure(frame_, op)); });
    }
    if (frame_.defer(op)) return;
    llvm::Value* planes = may_add_sweep() ? planes_in(op) : nullptr;
    frame_.enter_sweep(planes);
    const Op* test = planes != nullptr ? frame_.kernel.maker(op.operands[0]) : nullptr;
    const std::uint64_t bound = test != nullptr && code(*test) == Opcode::lt
                                    ? frame_.kernel.constant(test->operands[1]).value_or(0)
                                    : 0;
    if (bound != 0 && bound % frame_.plane_dim == 0) {  // all their lanes enter
      for (const Op& inner : ops(op.regions[0])) PlaneCode(frame_).op(inner, op.regions[0]);
    } else if (bound != 0 && bound < frame_.plane_dim && frame_.mask == nullptr) {
      frame_.mask = frame_.first_lanes(static_cast<std::uint32_t>(bound));
      for (const Op& inner : ops(op.regions[0])) PlaneCode(frame_).op(inner, op.regions[0]);
      frame_.mask = nullptr;
    } else {
      PlaneCode(frame_).op(op, region);
    }
    if (planes != nullptr) frame_.leave_sweep();
  }

  /// For an `if` that only the first units enter, as in a tree, how many planes those may be.
  llvm::Value* planes_in(const Op& op) const {
    const Reader& kernel = frame_.kernel;
    if (frame_.inputs.row != nullptr || code(op) != Opcode::if_ || op.result_count != 0 ||
        op.regions[1].op_count != 0)
      return nullptr;
    const Op* test = kernel.maker(op.operands[0]);
    if (test == nullptr ||
        (code(*test) != Opcode::lt && code(*test) != Opcode::le && code(*test) != Opcode::eq)) {
      return nullptr;
    }
    const Op* unit = kernel.maker(test->operands[0]);
    if (unit == nullptr || code(*unit) != Opcode::unit_id ||
        !kernel.is_cube_uniform(test->operands[1]))
      return nullptr;
    llvm::Value* last = out_.CreateSub(frame_.get(test->operands[1]),
                                       out_.getInt32(code(*test) == Opcode::lt ? 1 : 0));
    llvm::Value* plane = out_.CreateUDiv(last, out_.getInt32(frame_.plane_dim));
    llvm::Value* all = out_.getInt32(kernel->plane_count);
    return out_.CreateSelect(out_.CreateICmpULT(plane, all),
                             out_.CreateAdd(plane, out_.getInt32(1)), all);
  }

  /// Goes on in the first of the two blocks that it gives.
  std::array<llvm::BasicBlock*, 2> fork(Value condition) {
    frame_.leave_sweep();
    const std::array sides{frame_.block(), frame_.block()};
    out_.CreateCondBr(frame_.get(condition), sides[0], sides[1]);
    out_.SetInsertPoint(sides[0]);
    return sides;
  }

  void branch(const Op& op) {
    const auto sides = fork(op.operands[0]);
    llvm::BasicBlock* after = frame_.block();
    for (std::size_t side = 0; side < 2; ++side) {
      out_.SetInsertPoint(sides[side]);
      for (const Op& inner : ops(op.regions[side])) this->op(inner, op.regions[side]);
      frame_.assign(results(op), yields(op.regions[side]));
      out_.CreateBr(after);
    }
    out_.SetInsertPoint(after);
    frame_.receive(results(op));
  }

  /// Values go on from one loop to the next in their places, since each copy would be a sweep.
  void loop(const Op& op, const Region& around) {
    const Region& body = op.regions[0];
    for (std::uint32_t i = 0; i < op.operand_count; ++i) {
      const Op* maker = frame_.kernel.maker(op.operands[i]);
      if (frame_.schedule.uses_of(op.operands[i]) == 1 && maker != nullptr &&
          maker->region_count != 0 && frame_.schedule.is_in_step(*maker) &&
          std::ranges::any_of(ops(around), [&](const Op& other) { return &other == maker; })) {
        frame_.share_home(body.parameters[i], op.operands[i]);
      }
    }
    frame_.assign(parameters(body), operands(op));
    const auto is_exit = [](const Op& inner) { return code(inner) == Opcode::break_if; };
    if (std::ranges::count_if(ops(body), is_exit) == 1) {
      const auto offered = operands(*std::ranges::find_if(ops(body), is_exit)).subspan(1);
      for (std::uint32_t i = 0; i < op.result_count; ++i) {
        if (std::ranges::count(parameters(body), offered[i]) == 1 &&
            std::ranges::count(offered, offered[i]) == 1)
          frame_.share_home(op.results[i], offered[i]);
      }
    }
    llvm::BasicBlock *top = frame_.block(), *after = frame_.block();
    out_.CreateBr(top);
    out_.SetInsertPoint(top);
    frame_.receive(parameters(body));
    const bool was_in_step = std::exchange(frame_.is_in_step, true);
    const bool took_long_steps = frame_.takes_long_steps;
    frame_.takes_long_steps |= frame_.schedule.takes_long_steps(op);
    for (const Op& inner : ops(body)) {
      if (code(inner) != Opcode::break_if) {
        this->op(inner, body);
        continue;
      }
      const auto sides = fork(inner.operands[0]);
      frame_.assign(results(op), operands(inner).subspan(1));
      out_.CreateBr(after);
      out_.SetInsertPoint(sides[1]);
    }
    frame_.assign(parameters(body), yields(body));
    frame_.is_in_step = was_in_step;
    frame_.takes_long_steps = took_long_steps;
    out_.CreateBr(top);
    out_.SetInsertPoint(after);
    frame_.receive(results(op));
  }

  Frame& frame_;
  Builder& out_;
};

}  // namespace

void emit_cube(Frame& frame) { CubeCode(frame).run(frame.kernel.body(), frame.kernel.body().ops); }

llvm::Value* emit_interior_test(Frame& frame) {
  const Op& interior = CubeCode(frame).run_up_to_interior();
  frame.leave_sweep();
  return frame.get(interior.operands[0]);
}

void emit_interior(Frame& frame) {
  CubeCode cube(frame);
  const Region& inside = cube.run_up_to_interior().regions[0];
  cube.run(inside, inside.ops);
}

void emit_edge(Frame& frame) {
  CubeCode cube(frame);
  cube.run(frame.kernel.body(), &cube.run_up_to_interior() + 2);  // past its `terminate_if` too
}

}  // namespace cubist::cpu
