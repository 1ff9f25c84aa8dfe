// A team takes a few columns of `b`, or one for each lane, and multiplies them with all rows of
// `a`.
#include "common/numbers.hpp"
#include "common/team.hpp"
#include "matmul/results.hpp"

namespace cubist::kernels::product {
namespace {

using Sums = Val<Vec<Sum>>;

struct Plan {
  ElementType sum_type;
  Teams teams;
  /// At least those of `a`.
  u32 rows;
  /// The lines of `b` that a team takes, a whole grid apart.
  u32 lines;
  /// The most terms in a run of a sum; 0 where a unit has no more than that.
  u32 run;

  bool operator==(const Plan&) const = default;
  /// So many loads from each line are under way in a unit.
  u32 items() const { return std::max((rows <= 2 ? 4U : 2U) / lines, 1U); }
};

/// The values of `a` that go with that vector of `b`, in vectors of `width`.
Sums a_for(const View<const Vec<A>, 1>& row, const U32& position, u32 width, bool are_across) {
  if (are_across) return at_width(Sums(row.read_checked(position)), width);
  std::vector<Val<Sum>> lanes;
  for (u32 piece = 0; piece < width / row.width(); ++piece) {
    const Sums values(row.read_checked(position * (width / row.width()) + piece));
    for (u32 lane = 0; lane < row.width(); ++lane) lanes.push_back(values.extract(lane));
  }
  return vec(lanes);
}

template <class T>
void multiply_lines(const View<const Vec<A>, 3>& a, const View<const Vec<T>, 3>& b,
                    const View<Out, 3>& out, const Finish& finish, const U32& part_length,
                    const Plan& plan) {
  const Team team(plan.teams);
  const bool are_across = plan.teams.are_across;
  const U32 batch = cube_pos_y(), part = cube_pos_z();
  const U32 end = lang::min((part + 1) * part_length, team.line_of(b).shape(0));
  const auto line = [&](u32 i) { return team.line + i * plan.teams.count * cube_count_x(); };

  std::vector<Sums> sums(std::size_t{plan.lines} * plan.rows,
                         broadcast(Val<Sum>(), are_across ? b.width() : 1));
  const auto add_step = [&](const U32& start) {
    for (u32 item = 0; item < plan.items(); ++item) {
      const U32 position = start + team.member + item * plan.teams.size;
      for (u32 i = 0; i < sums.size(); ++i) {
        // What is read twice here is loaded once.
        const Sums left =
            a_for(a.at(0, batch).at(0, i % plan.rows), position, b.width(), are_across);
        const Sums right(
            b.at(0, batch).at(are_across ? 1 : 0, line(i / plan.rows)).read_checked(position));
        if (are_across) {
          sums[i] += left * right;
          continue;
        }
        for (u32 lane = 0; lane < b.width(); ++lane)
          sums[i] += left.extract(lane) * right.extract(lane);
      }
    }
  };
  const u32 step = plan.items() * plan.teams.size;
  if (plan.run == 0) {
    for (const U32& start : range(part * part_length, end, step)) add_step(start);
  } else {
    const u32 run = plan.run / (plan.items() * (are_across ? 1 : b.width())) * step;
    std::vector<Sums> totals = sums;
    for (const U32& first : range(part * part_length, end, run)) {
      for (const U32& start : range(first, lang::min(first + run, end), step)) add_step(start);
      for (u32 i = 0; i < sums.size(); ++i) end_run(totals[i], sums[i]);
    }
    sums = totals;
  }

  for (u32 i = 0; i < sums.size(); ++i) {
    const Sums total = team.combine(sums[i], std::plus());
    If (team.member == 0) {
      for (u32 lane = 0; lane < total.width(); ++lane) {
        const Coords<3> at{batch * cube_count_z() + part, i % plan.rows,
                           line(i / plan.rows) * total.width() + lane};
        out.write_checked(at, finish(total.extract(lane), at));
      }
    }
    if (team.sections > 1) sync_cube();  // so that the sums can have the same shared memory
  }
}

void multiply_skinny(View<const Vec<A>, 3> a, View<const Vec<B>, 3> b, View<Out, 3> out,
                     Finish finish, U32 part_length, Plan plan) {
  bind_type<Sum>(plan.sum_type);
  multiply_lines(a, b, out, finish, part_length, plan);
}

void multiply_skinny_quantized(View<const Vec<A>, 3> a, QuantizedLines b, View<Out, 3> out,
                               Finish finish, U32 part_length, Plan plan) {
  struct Real : AnyFloat<> {};
  bind_type<Sum>(plan.sum_type);
  bind_type<Real>(plan.sum_type);
  multiply_lines(a, b.view<Real>(), out, finish, part_length, plan);
}

/// Each candidate has a copy of `launch(grid, out, finish, part_length, plan)`.
template <class Launch>
void offer_plans(const Machine& machine, const Product& product, const Lines& lines,
                 const Launch& launch, Choice& choice) {
  const u32 plane = std::max(machine.limits.plane_dim, 8U);
  const u64 size = lines.are_across() ? machine.usual_cube() : plane;
  struct Way {
    u64 members;
    u32 cubes_per_unit, lines;
  };
  // Several lines share the loads of `a`, and give a core's prefetcher more streams.
  const u32 several = machine.is_cpu() && product.rows() <= 2 ? 8 : product.rows() <= 4 ? 4 : 2;
  std::array<Way, 3> ways{{{size, 4, 1}, {4 * size, 16, 1}, {size, 4, several}}};
  if (machine.is_cpu()) std::ranges::rotate(ways, ways.end() - 1);
  for (const Way& way : ways) {
    if (way.lines > 1 && lines.are_across()) continue;
    const u64 members = way.members, cubes_per_unit = way.cubes_per_unit;
    const Teams teams = lines.teams(machine, std::min(members, lines.length()));
    Plan plan{product.sum_type, teams, power_within(product.rows(), 1, most_skinny_rows), way.lines,
              0};
    const u64 step = u64{plan.items()} * teams.size;
    const u64 length = std::max(lines.part_length(machine, teams, step, cubes_per_unit), 2 * step);
    const u64 parts = std::max<u64>(ceil_div(lines.length(), length), 1);
    if (product.depth() / (parts * teams.size) > product.run()) plan.run = short_run;
    Grid grid = lines.grid(teams, parts);
    grid.cube_count.x = (grid.cube_count.x - 1) / way.lines + 1;
    const auto run = [=, &product] {
      run_in_parts(product, parts, [&](const auto& out, const auto& finish) {
        launch(grid, out, finish, length, plan);
      });
    };
    if (choice.offer(run, "skinny {} x {} x {}", members, cubes_per_unit, way.lines)) return;
  }
}

}  // namespace

void offer_skinny(const Machine& machine, const Product& product, Choice& choice) {
  const Lines lines(machine, {product.b}, {}, product.sum_type);
  const auto launch = [&, lines](const Grid& grid, const auto& out, const auto& finish,
                                 u64 part_length, const Plan& plan) {
    const u32 width = lines.are_across() ? 1 : common_width({product.a}, lines.width());
    launch_own<multiply_skinny>(machine.device, grid, product.a.vectorized(width),
                                lines.argument(product.b), out, finish, part_length, plan);
  };
  offer_plans(machine, product, lines, launch, choice);
}

void multiply_quantized(const Product& product, const AnyTensorBuffer& scales, Coding coding) {
  const Machine machine(product.out);
  const QuantizedArgument b = quantized_argument(product.b, scales, coding, 32);
  const u32 width = common_width({product.a}, b.words.width() * values_per_byte(coding.type));
  const auto launch = [&](const Grid& grid, const auto& out, const auto& finish, u64 part_length,
                          const Plan& plan) {
    launch_own<multiply_skinny_quantized>(machine.device, grid, product.a.vectorized(width), b, out,
                                          finish, part_length, plan);
  };
  Choice choice(machine, product.b.size());
  offer_plans(machine, product, Lines(b.words.shape()), launch, choice);
  if (choice.has_run()) return;
  choice.tune("kernels::matmul, quantised",
              {bucket(product.rows()), bucket(product.columns()), bucket(product.depth()),
               static_cast<u64>(coding.type)});
}

}  // namespace cubist::kernels::product
