#include "emit.hpp"

namespace cubist::cpu {

using namespace sdk;

namespace {

using Values = std::vector<llvm::Value*>;

bool has_barrier(const Op& op) {
  return contains(op, [](const Op& inner) { return code(inner) == Opcode::sync_cube; });
}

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

  void op(const Op& op) {
    note_location(frame_, op);
    if (code(op) == Opcode::loop) return loop(op);
    if (code(op) == Opcode::if_) {
      return frame_.kernel.is_plane_uniform(op.operands[0]) ? uniform_branch(op)
                                                            : masked_branch(op);
    }
    if (code(op) == Opcode::sync_plane) return;  // the lanes already move together
    if (code(op) == Opcode::fence) return emit_fence(frame_, op);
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
    for (const Op& inner : ops(region)) op(inner);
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
      return code(inner) == Opcode::break_if && !frame_.kernel.is_plane_uniform(inner.operands[0]);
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
        this->op(inner);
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

/// Code around barriers. The host has proven that its control flow is the same for the whole cube.
class CubeCode {
 public:
  explicit CubeCode(Frame& frame) : frame_(frame), out_(frame.out) {}

  void run() {
    const Region& body = frame_.kernel.body();
    llvm::BasicBlock* end = frame_.block();
    const Op* barriers_end = body.ops + body.op_count;
    while (barriers_end != body.ops && !has_barrier(barriers_end[-1])) --barriers_end;
    for (const Op& next : ops(body)) {
      if (code(next) != Opcode::terminate_if) {
        op(next);
        continue;
      }
      const bool barrier_follows = &next < barriers_end;
      frame_.enter_sweep();
      frame_.terminate(frame_.wide(next.operands[0]), barrier_follows ? end : nullptr);
    }
    frame_.leave_sweep();
    out_.CreateBr(end);
    out_.SetInsertPoint(end);
  }

 private:
  void op(const Op& op) {
    if (code(op) == Opcode::sync_cube) return frame_.leave_sweep();
    if (has_barrier(op)) return code(op) == Opcode::loop ? loop(op) : branch(op);
    if (op.region_count == 0 && frame_.can_run_between_sweeps(op)) {
      return frame_.between_sweeps([&] { frame_.define(op.results[0], emit_pure(frame_, op)); });
    }
    if (frame_.defer(op)) return;
    const auto planes = frame_.is_in_sweep() ? std::nullopt : planes_in(op);
    frame_.enter_sweep(planes.value_or(UINT32_MAX));
    PlaneCode(frame_).op(op);
    if (planes) frame_.leave_sweep();
  }

  /// For an `if` that only the first units enter, as in a tree, how many planes those are.
  std::optional<std::uint32_t> planes_in(const Op& op) const {
    const Reader& kernel = frame_.kernel;
    if (code(op) != Opcode::if_ || op.result_count != 0 || op.regions[1].op_count != 0)
      return std::nullopt;
    const Op* test = kernel.maker(op.operands[0]);
    if (test == nullptr ||
        (code(*test) != Opcode::lt && code(*test) != Opcode::le && code(*test) != Opcode::eq)) {
      return std::nullopt;
    }
    const Op* unit = kernel.maker(test->operands[0]);
    const auto bound = kernel.constant(test->operands[1]);
    if (unit == nullptr || code(*unit) != Opcode::unit_id || !bound) return std::nullopt;
    const std::uint64_t last = code(*test) == Opcode::lt && bound > 0U ? *bound - 1 : *bound;
    return static_cast<std::uint32_t>(
        std::min<std::uint64_t>(last / frame_.plane_dim + 1, kernel->plane_count));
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
      for (const Op& inner : ops(op.regions[side])) this->op(inner);
      frame_.assign(results(op), yields(op.regions[side]));
      out_.CreateBr(after);
    }
    out_.SetInsertPoint(after);
    frame_.receive(results(op));
  }

  void loop(const Op& op) {
    const Region& body = op.regions[0];
    frame_.assign(parameters(body), operands(op));
    llvm::BasicBlock *top = frame_.block(), *after = frame_.block();
    out_.CreateBr(top);
    out_.SetInsertPoint(top);
    frame_.receive(parameters(body));
    for (const Op& inner : ops(body)) {
      if (code(inner) != Opcode::break_if) {
        this->op(inner);
        continue;
      }
      const auto sides = fork(inner.operands[0]);
      frame_.assign(results(op), operands(inner).subspan(1));
      out_.CreateBr(after);
      out_.SetInsertPoint(sides[1]);
    }
    frame_.assign(parameters(body), yields(body));
    out_.CreateBr(top);
    out_.SetInsertPoint(after);
    frame_.receive(results(op));
  }

  Frame& frame_;
  Builder& out_;
};

}  // namespace

void emit_cube(Frame& frame) { CubeCode(frame).run(); }

std::uint64_t local_stride(const Reader& kernel) {
  const bool planes_take_turns = std::ranges::any_of(ops(kernel.body()), has_barrier);
  return planes_take_turns ? llvm::alignTo(kernel->local_bytes * kernel->plane_dim, 128) : 0;
}

}  // namespace cubist::cpu
