#include "common/checks.hpp"
#include "common/numbers.hpp"
#include "reduce/reduce.hpp"

#include <cubist/kernels/elementwise.hpp>

namespace cubist::kernels {
namespace {

struct In : AnyNumber<> {};
struct Sum : AnyNumber<> {};
struct Out : AnyNumber<> {};
using Values = Val<Vec<Sum>>;
using Total = RunningTotal<Sum>;

struct Plan {
  Reduction reduction;
  bool is_exclusive;
  Teams teams;
  /// Vectors for each member, in one stretch of a line.
  u32 items;

  bool operator==(const Plan&) const = default;
  u32 stretch() const { return items * teams.size; }
};

/// A stretch of a line, scanned in a team's registers. Each section of the team has one run of it.
class Stretch {
 public:
  Stretch(const Team& team, const Plan& plan, const View<const Vec<In>, 1>& line, const U32& start)
      : team_(&team),
        op_{plan.reduction.combine},
        is_exclusive_(plan.is_exclusive),
        place_(team.member % team.section_size),
        first_(start + team.member / team.section_size * (plan.items * team.section_size) + place_),
        total_(identity(line.width())),
        before_section_(total_) {
    // The zeros past the end of the line come after all that is written.
    for (u32 item = 0; item < plan.items; ++item) {
      values_.emplace_back(line.read_checked(position(item)));
    }
    Values running = total_;
    for (Values& value : values_) {
      const Values through = scan_section(scan_lanes(value, plan.is_exclusive));
      const Values before = select(place_ == 0, identity(line.width()), shifted(through, 1));
      value = op_(at_width(op_(running, before), value.width()), value);
      running = op_(running, of_last_member(through));
    }
    const std::vector<Values> sections = team.from_each_section(running);
    for (u32 section = 0; section < team.sections; ++section) {
      before_section_ = select(team.member / team.section_size == section, total_, before_section_);
      total_ = op_(total_, sections[section]);
    }
  }

  const Values& total() const { return total_; }

  /// `carry` is the result for all that lies before the stretch.
  void write(const View<Vec<Out>, 1>& line, const Values& carry) const {
    const Values before = at_width(op_(carry, before_section_), line.width());
    for (u32 item = 0; item < values_.size(); ++item) {
      Val<Vec<Out>> result(op_(before, values_[item]));
      if (is_exclusive_ && item == 0) result = select(first_ == 0, at_start(result), result);
      line.write_checked(position(item), result);
    }
  }

 private:
  /// An exclusive scan does not start with the identity: that of a sum is -0, and that of another
  /// type of integer would wrap.
  Val<Vec<Out>> at_start(Val<Vec<Out>> result) const {
    if (team_->form.are_across) return broadcast(op_.of_nothing<Out>(), result.width());
    result.insert(0, op_.of_nothing<Out>());
    return result;
  }

  U32 position(u32 item) const { return first_ + item * team_->section_size; }
  Values identity(u32 width) const { return op_.identity<Sum>(team_->form.are_across ? width : 1); }

  /// In place. It gives the whole vector's result for each of its lines.
  Values scan_lanes(Values& value, bool is_exclusive) const {
    if (team_->form.are_across) {
      const Values own = value;
      if (is_exclusive) value = identity(own.width());
      return own;
    }
    Values running = at_width(value, 1);
    if (is_exclusive) value.insert(0, identity(1).extract(0));
    for (u32 lane = 1; lane < value.width(); ++lane) {
      const Values next = op_(running, broadcast(value.extract(lane), 1));
      value.insert(lane, (is_exclusive ? running : next).extract(0));
      running = next;
    }
    return running;
  }

  Values scan_section(Values value) const {
    for (u32 distance = 1; distance < team_->section_size; distance *= 2) {
      value = select(place_ >= distance, op_(shifted(value, distance), value), value);
    }
    return value;
  }

  Values shifted(const Values& value, u32 members) const {
    return team_->section_size == 1 ? value : plane_shuffle_up(value, members * team_->spacing());
  }

  Values of_last_member(const Values& value) const {
    const u32 last = (team_->section_size - 1) * team_->spacing();
    return last == 0 ? value : plane_shuffle(value, unit_pos_plane() | last);
  }

  const Team* team_;
  Combiner op_;
  bool is_exclusive_;
  U32 place_, first_;
  Values total_, before_section_;
  std::vector<Values> values_;
};

/// A team goes through one part of its line. `carries` has the result for what lies before each.
void scan_parts(View<const Vec<In>, 3> in, View<Vec<Out>, 3> out,
                std::optional<View<const Vec<Sum>, 3>> carries, U32 part_length, Plan plan) {
  bind_type<Sum>(plan.reduction.type);
  const Team team(plan.teams);
  const Combiner op{plan.reduction.combine};
  const U32 part = cube_pos_z();
  const U32 end = lang::min((part + 1) * part_length, in.shape(plan.teams.are_across ? 1 : 2));
  Total carry{op, op.identity<Sum>(plan.teams.are_across ? in.width() : 1)};
  if (carries) {
    carry.value = select(part == 0, carry.value, team.line_of(*carries).read_checked(part));
  }
  for (const U32& start : range(part * part_length, end, plan.stretch())) {
    const Stretch stretch(team, plan, team.line_of(in), start);
    stretch.write(team.line_of(out), carry.value);
    carry.add(stretch.total());
    if (team.sections > 1) sync_cube();
  }
}

/// How the cubes of one line take its stretches, in order, and tell each other their totals.
///
/// The slots start as zeros. The first counts the stretches taken, and stretch i posts in slot
/// i + 1: its own total; or, where it ends a round of `cube_dim()`, the result for all so far. So a
/// cube needs one slot for each unit, and adds them in the same order in every run.
class Chain {
 public:
  Chain(const View<u64, 1>& slots, Combiner op) : slots_(slots), op_(op) {}

  Bool has(const U32& number) const { return number + 1 < slots_.shape(0); }
  static Bool ends_round(const U32& number) { return (number + 1) % cube_dim() == 0; }

  U32 take_number() const {
    If (unit_pos() == 0) {
      ticket_[0] = U32(slots_.atomic(0).fetch_add(1));
    }
    sync_cube();
    return ticket_[0];
  }

  void post(const Bool& is_due, const U32& number, const Total& total) const {
    If (is_due && unit_pos() == 0 && has(number)) {
      slots_.atomic(number + 1).store(packed(total));
    }
  }

  /// Waits for all that lies before a stretch. The team is the whole cube, of several planes.
  Total before(const Team& team, const U32& number) const {
    const U32 own = number - number % cube_dim() + unit_pos();
    const Values identity = op_.identity<Sum>(1);
    U64 word = packed({op_, identity});
    If (own > 0 && own <= number) {
      word = slots_.atomic(own).load();
      While (word == 0) {
        word = slots_.atomic(own).load();
      }
    }
    // The earlier rounds are added last, so that each is rounded once, and that is made up for.
    If (unit_pos() == 0) {
      earlier_rounds_[0] = word;
    }
    const Values round = team.combine(select(unit_pos() == 0, identity, unpacked(word).value), op_);
    Total total = unpacked(earlier_rounds_[0]);
    total.add(round);
    return total;
  }

 private:
  /// The lowest bit of the excess says that the slot has been posted.
  static U64 packed(const Total& total) {
    const U32 value = reinterpret<u32>(total.value.extract(0));
    return U64(value) | U64(reinterpret<u32>(total.excess.extract(0)) | 1) << 32;
  }

  Total unpacked(const U64& word) const {
    const Values value = broadcast(reinterpret<Sum>(U32(word)), 1);
    return {op_, value, broadcast(reinterpret<Sum>(U32(word >> 32) & ~1U), 1)};
  }

  View<u64, 1> slots_;
  Combiner op_;
  Slice<u32> ticket_ = shared<u32>(1);
  Slice<u64> earlier_rounds_ = shared<u64>(1);
};

/// One pass over memory. A cube reads its next stretch before it finishes one, so the totals that
/// it then needs have mostly been posted. It waits only for cubes that are running.
void scan_chained(View<const Vec<In>, 3> in, View<Vec<Out>, 3> out, View<u64, 3> slots, Plan plan) {
  require_feature(Feature::cube_progress);
  bind_type<Sum>(plan.reduction.type);
  const Team team(plan.teams);
  const Combiner op{plan.reduction.combine};
  const Chain chain(team.line_of(slots), op);
  const auto start = [&](const U32& number) {
    Stretch stretch(team, plan, team.line_of(in), number * plan.stretch());
    chain.post(!Chain::ends_round(number), number, {op, stretch.total()});
    return stretch;
  };

  U32 number = chain.take_number();
  Stretch held = start(number);
  While (chain.has(number)) {
    const U32 next_number = chain.take_number();
    const Stretch next = start(next_number);
    Total total = chain.before(team, number);
    const Values carry = total.value;
    total.add(held.total());
    chain.post(Chain::ends_round(number), number, total);
    held.write(team.line_of(out), carry);
    number = next_number;
    held = next;
  }
}

struct Job {
  AnyTensorBuffer x, out;
  Reduction reduction;
  bool is_exclusive;
  Machine machine{out};
  Lines lines{machine, {x, out}, {}, reduction.type};

  /// Each member holds up to so many numbers.
  Plan plan_for(u32 numbers) const { return plan_for(numbers, machine.usual_cube()); }

  Plan plan_for(u32 numbers, u32 most_members) const {
    const u32 most_items = std::max(numbers / lines.width(), 1U);
    const u64 least = lines.are_across() ? 1 : std::min<u64>(lines.length(), 8);
    const u64 size = std::max(ceil_div(lines.length(), most_items), least);
    const Teams teams = lines.teams(machine, std::min<u64>(size, most_members));
    return {reduction, is_exclusive, teams,
            power_within(ceil_div(lines.length(), teams.size), 1, most_items)};
  }

  /// Long lines are first reduced in parts.
  void run_in_parts(const Plan& plan) const {
    // The reduction takes a part in steps of 4 vectors for each member.
    const u64 part_length = lines.part_length(machine, plan.teams, 4ULL * plan.stretch(), 8);
    const u64 parts = ceil_div(lines.length(), part_length);
    std::optional<AnyTensorBuffer> carries;
    if (parts > 1) {
      const AnyTensorBuffer totals =
          reduce_parts(machine, lines, plan.teams, part_length, x, reduction);
      const Job rest{totals, totals, reduction, true};
      rest.launch(rest.plan_for(16), std::nullopt, parts, 1);
      carries = lines.result_argument(totals);
    }
    launch(plan, carries, part_length, parts);
  }

  void launch(const Plan& plan, const std::optional<AnyTensorBuffer>& carries, u64 part_length,
              u64 parts) const {
    launch_own<scan_parts>(machine.device, lines.grid(plan.teams, parts), lines.argument(x),
                           lines.argument(out), carries, part_length, plan);
  }

  bool can_chain(const Plan& plan) const {
    return machine.limits.has(Feature::cube_progress) && !lines.are_across() &&
           machine.limits.has(Feature::global_atomic64) && size_of(reduction.type) == 4 &&
           lines.length() > plan.stretch();
  }

  void run_chained(const Plan& plan) const {
    const u64 stretches = ceil_div(lines.length(), plan.stretch());
    const AnyTensorBuffer slots =
        lines.alloc_results(machine.device, ElementType::u64, stretches + 1);
    fill(0, slots);
    constexpr u64 cubes_per_unit = 4;  // as many as might run at once
    const u64 cubes = std::min(stretches, cubes_per_unit * machine.info.compute_units);
    launch_own<scan_chained>(machine.device, lines.grid(plan.teams, cubes), lines.argument(x),
                             lines.argument(out), slots, plan);
  }
};

void scan_batch(const Job& job) {
  Choice choice(job.machine, 2 * job.x.size() * size_of(job.x.type()));
  for (const u32 members : {job.machine.usual_cube(), 2 * job.machine.usual_cube()}) {
    const Plan plan = job.plan_for(32, members);
    if (plan.teams.size != members || !job.can_chain(plan)) continue;
    if (choice.offer([&, plan] { job.run_chained(plan); }, "chained, {} units", members)) return;
  }
  if (choice.offer([&] { job.run_in_parts(job.plan_for(16)); }, "in parts")) return;
  choice.tune("kernels::scan", job.lines.key({size_of(job.x.type()), size_of(job.reduction.type)}));
}

}  // namespace

void scan(const TensorArgument& x, int axis, const TensorArgument& out) { scan(x, axis, {}, out); }

void scan(const TensorArgument& x, int axis, const ScanOptions& options,
          const TensorArgument& out) {
  const Checks check("scan");
  const u32 along = check.axis(axis, x);
  check.numbers("x", x);
  is_float(x.type()) ? check.floats("out", out) : check.numbers("out", out);
  check.shape("out", out, x.shape());
  check.writable(out);
  if (out.empty()) return;
  const Reduction reduction = reduction_for(options.combine, x, out.type());
  std::array<Strided, 2> both{x, out};
  both[0].keep_same_as_or_apart_from(out);
  for (Strided& tensor : both) tensor.move_last(along);
  for_each_batch(both, 2, 1, [&](std::span<Strided> batch) {
    scan_batch({batch[0].tensor(), batch[1].tensor(), reduction, options.exclusive});
  });
}

}  // namespace cubist::kernels
