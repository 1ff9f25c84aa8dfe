#include "interpreter.hpp"

#include "evaluate.hpp"
#include "tile_ops.hpp"

#include <cubist/sdk/float_environment.hpp>

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace cubist::reference {
namespace {

/// Units that stand at the same instruction.
struct Path {
  u64 next;
  Mask units;
};

/// The path that is furthest behind always runs. Since control is structured, units then meet again
/// at the end of each region, and no stack of masks is needed.
struct Batch {
  u32 first_unit;
  std::vector<u64> registers;
  /// The one that is furthest behind comes last.
  std::vector<Path> paths;
  Mask at_barrier = 0;
  /// The barrier object that holds it up, and a unit that waits there.
  std::optional<std::pair<Barriers::Name, Event>> wait{};

  void send(Mask units, u64 target) {
    if (units == 0) return;
    auto after = paths.end();
    while (after != paths.begin() && after[-1].next < target) --after;
    if (after != paths.begin() && after[-1].next == target) {
      after[-1].units |= units;
    } else {
      paths.insert(after, {target, units});
    }
  }
};

class Interpreter {
 public:
  Interpreter(const Program& program, const cubist_launch& launch, bool reports_missed,
              FaultLog& log)
      : program_(program),
        code_(program.instructions),
        layout_(program.layout),
        arguments_(static_cast<const u8*>(launch.arguments)),
        reports_missed_(reports_missed && layout_.is_traced != 0),
        order_(layout_.unit_count()),
        faults_(program, log),
        accesses_(program, launch, order_, faults_),
        barriers_(order_, faults_),
        copies_(arguments_, order_, accesses_, barriers_),
        matrices_(layout_, order_, accesses_, faults_) {
    for (u32 first = 0; first < layout_.unit_count(); first += layout_.batch_dim) {
      batches_.push_back(
          {first, std::vector<u64>(u64{layout_.register_count} * layout_.batch_dim)});
    }
  }

  void run_cube(u32 number, std::array<u32, 3> id) {
    cube_id_ = id;
    order_.start_cube(number);
    accesses_.start_cube();
    copies_.start_cube();
    matrices_.start_cube();
    finished_unit_.reset();
    for (Batch& batch : batches_) {
      const u32 count = std::min(layout_.batch_dim, layout_.unit_count() - batch.first_unit);
      batch.send(first_units(count), 0);
    }
    do {
      for (bool is_busy = true; std::exchange(is_busy, false);) {
        for (Batch& batch : batches_) is_busy |= take_turn(batch);
        is_busy |= barriers_.take_news();
      }
      require_no_waits();
    } while (pass_barrier());
    barriers_.end_cube();
    matrices_.end_cube(layout_.unit_count());
  }

 private:
  struct Barrier {
    u64 instruction;
    Event first_arrival;
  };

  Event event(const Batch& batch, Mask units, const Instruction& op) const {
    return order_.event(batch.first_unit + first_of(units), op.place);
  }

  /// Runs until no unit can go on, or for some iterations of a loop, in which the units may be
  /// waiting for another batch. Says whether there is more to run.
  bool take_turn(Batch& batch) {
    iterations_left_ = 16;
    batch.wait.reset();
    while (!batch.paths.empty() && iterations_left_ > 0 && !batch.wait) {
      auto [next, units] = batch.paths.back();
      batch.paths.pop_back();
      for (; units != 0 && next < code_.size(); ++next) {
        if (!batch.paths.empty() && batch.paths.back().next <= next) break;
        units = step(batch, next, units);
      }
      if (units != 0 && next == code_.size()) {
        finished_unit_ = finished_unit_.value_or(batch.first_unit + first_of(units));
      } else {
        batch.send(units, next);
      }
    }
    return !batch.paths.empty() && !batch.wait;
  }

  void require_no_waits() {
    std::vector<std::pair<Barriers::Name, Event>> waits;
    for (const Batch& batch : batches_) {
      if (batch.wait) waits.push_back(*batch.wait);
    }
    if (!waits.empty()) barriers_.report_stall(waits);
  }

  /// Returns the units that go on to the next instruction.
  Mask step(Batch& batch, u64 at, Mask active) {
    const Instruction& op = code_[at];
    const auto lanes = [&](Register name) {
      return batch.registers.data() + u64{name} * layout_.batch_dim;
    };
    const Operands in{lanes(op.result), lanes(op.operands[0]), lanes(op.operands[1]),
                      lanes(op.operands[2]), active};
    const auto jump = [&](Mask units) {
      batch.send(units, op.link());
      return active & ~units;
    };
    switch (op.step) {
      case Step::compute: compute(batch, op, in); break;
      case Step::input: input(batch, op, in); break;
      case Step::plane: evaluate_in_planes(op, in, layout_.plane_dim); break;
      case Step::access: access(batch, op, in); break;
      case Step::note_bounds: note_bounds(batch, op, in); break;
      case Step::fence:
        for_each_unit(active, [&](u32 lane) {
          order_.fence(batch.first_unit + lane, sdk::attribute(op, "order"),
                       sdk::attribute(op, "scope"));
        });
        break;
      case Step::sync_plane:
        for (u32 first = 0; first < layout_.batch_dim; first += layout_.plane_dim) {
          order_.sync_plane(batch.first_unit + first,
                            (active >> first) & first_units(layout_.plane_dim));
        }
        break;
      case Step::sync_cube: wait_at_barrier(batch, at, active); return 0;
      case Step::tile: return tile_op(batch, at, active);
      case Step::settle:
        for_each_unit(active, [&](u32 lane) {
          matrices_.settle(lanes(op.operands[0])[lane],
                           order_.event(batch.first_unit + lane, op.place));
        });
        break;
      case Step::terminate_if: return active & ~in.where(in.a);
      case Step::repeat: --iterations_left_; return jump(active);
      case Step::jump: return jump(active);
      case Step::jump_if: return jump(in.where(in.a));
      case Step::jump_unless: return jump(active & ~in.where(in.a));
    }
    return active;
  }

  /// A batch is then one plane.
  Mask tile_op(Batch& batch, u64 at, Mask active) {
    const Instruction& op = code_[at];
    const TileCall call{
        op,    program_.tile_ops[op.link()], program_, batch.registers.data(), batch.first_unit,
        active};
    if (sdk::is_matrix_op(op.code)) {
      matrices_.run(call);
    } else if (op.code != Opcode::barrier_wait) {
      for_each_unit(active, [&](u32 lane) { copies_.run(call, lane); });
    } else if (!may_pass(batch, call)) {
      batch.send(active, at);
      return 0;
    }
    return active;
  }

  bool may_pass(Batch& batch, const TileCall& call) {
    const auto name = [&](u32 lane) {
      return Barriers::Name(call.attribute("barrier_root"), call.value(0, lane));
    };
    const auto own = [&](u32 lane) { return order_.event(batch.first_unit + lane, call.op.place); };
    for_each_unit(call.active, [&](u32 lane) {
      if (batch.wait || barriers_.has_ended(name(lane), call.word(1, lane), own(lane))) return;
      batch.wait = {name(lane), own(lane)};
    });
    if (batch.wait) return false;
    for_each_unit(call.active, [&](u32 lane) { barriers_.pass(name(lane), own(lane)); });
    return true;
  }

  void compute(const Batch& batch, const Instruction& op, const Operands& in) {
    try {
      evaluate(op, in);
    } catch (const std::domain_error& error) {
      faults_.broken_promise(event(batch, in.active, op), error.what());
    }
  }

  void input(const Batch& batch, const Instruction& op, const Operands& in) const {
    const auto by_unit = [&](const auto& value) {
      for_each_unit(in.active, [&](u32 lane) { in.result[lane] = value(batch.first_unit + lane); });
    };
    u64 value = 0;
    switch (op.code) {
      case Opcode::unit_id: return by_unit([](u32 unit) { return unit; });
      case Opcode::plane_id: return by_unit([&](u32 unit) { return unit / layout_.plane_dim; });
      case Opcode::lane_id: return by_unit([&](u32 unit) { return unit % layout_.plane_dim; });
      case Opcode::unit_pos: {
        const std::array<u32, 3>& dim = layout_.cube_dim;
        const u64 axis = sdk::attribute(op, "axis");
        const u32 stride = std::array{1U, dim[0], dim[0] * dim[1]}[axis], size = dim[axis];
        return by_unit([&](u32 unit) { return unit / stride % size; });
      }
      case Opcode::cube_id: value = cube_id_[sdk::attribute(op, "axis")]; break;
      case Opcode::argument:
        std::memcpy(&value, arguments_ + sdk::attribute(op, "offset"),
                    Type(op.result_type).bytes());
        break;
      default: value = sdk::attribute(op, "bits");
    }
    const u32 leading = first_of(~in.active);
    std::fill_n(in.result, leading, value);
    for_each_unit(in.active & ~first_units(leading), [&](u32 lane) { in.result[lane] = value; });
  }

  void access(const Batch& batch, const Instruction& op, Operands in) {
    if (op.code == Opcode::load_if || op.code == Opcode::store_if) {
      const Mask missed = in.active & ~in.where(op.code == Opcode::load_if ? in.b : in.c);
      for_each_unit(missed, [&](u32 lane) { in.result[lane] = 0; });
      in.active &= ~missed;
    }
    accesses_.run(op, in, batch.first_unit);
  }

  void note_bounds(const Batch& batch, const Instruction& op, const Operands& in) {
    const Mask outside = in.active & ~in.where(in.a);
    if (outside == 0) return;
    if (sdk::attribute(op, "checked") == 0) return faults_.outside_slice(event(batch, outside, op));
    if (reports_missed_) faults_.missed(event(batch, outside, op));
  }

  void wait_at_barrier(Batch& batch, u64 at, Mask units) {
    const Event arrival = event(batch, units, code_[at]);
    if (!barrier_) barrier_ = {at, arrival};
    if (barrier_->instruction != at) faults_.barriers_differ(barrier_->first_arrival, arrival);
    batch.at_barrier |= units;
  }

  /// Once no unit can go on. Says whether any were waiting.
  bool pass_barrier() {
    if (!barrier_) return false;
    if (finished_unit_ && layout_.is_traced != 0) {
      faults_.barrier_skipped(barrier_->first_arrival, *finished_unit_);
    }
    order_.sync_cube();
    for (Batch& batch : batches_) {
      batch.send(std::exchange(batch.at_barrier, 0), barrier_->instruction + 1);
    }
    barrier_.reset();
    return true;
  }

  const Program& program_;
  const std::vector<Instruction>& code_;
  const Layout& layout_;
  const u8* arguments_;
  bool reports_missed_;
  Order order_;
  Faults faults_;
  Accesses accesses_;
  Barriers barriers_;
  Copies copies_;
  Matrices matrices_;
  std::vector<Batch> batches_;
  std::array<u32, 3> cube_id_{};
  std::optional<Barrier> barrier_;
  /// One that has reached the kernel's end without terminating.
  std::optional<u32> finished_unit_;
  u32 iterations_left_ = 0;
};

}  // namespace

void interpret(const Program& program, const cubist_launch& launch, bool reports_missed,
               FaultLog& log) try {
  const sdk::DefaultFloatEnvironment environment;
  Interpreter interpreter(program, launch, reports_missed, log);
  u32 number = 0;
  for (u32 z = 0; z < launch.cube_count[2]; ++z) {
    for (u32 y = 0; y < launch.cube_count[1]; ++y) {
      for (u32 x = 0; x < launch.cube_count[0]; ++x) interpreter.run_cube(number++, {x, y, z});
    }
  }
} catch (const Halt&) {
  return;  // the log says why
}

}  // namespace cubist::reference
