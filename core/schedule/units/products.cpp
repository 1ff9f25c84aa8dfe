#include "schedule/units/products.hpp"

namespace cubist::schedule::units {

using namespace ir;

namespace {

/// A plain product has so many multiply-adds in a row, at most, and a loop for the rest.
constexpr u32 most_unrolled_products = 2048;

Values joined(Values first, const Values& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Values part_of(const Values& values, u32 part, u32 parts) {
  const auto size = std::ssize(values) / parts;
  return {values.begin() + part * size, values.begin() + (part + 1) * size};
}

/// A loop in which `add(turn, sums)` changes the sums. It gives what they end as.
Values in_turns(Writer& out, u32 count, Values sums,
                const std::function<void(Value, Values&)>& add) {
  std::vector<u32> variables;
  for (const Value sum : sums) variables.push_back(out.variable(sum));
  const auto fetch = [&] {
    for (std::size_t i = 0; i < sums.size(); ++i) sums[i] = out.get(variables[i]);
  };
  out.count_to(count, 1, [&](Value turn) {
    fetch();
    add(turn, sums);
    for (std::size_t i = 0; i < sums.size(); ++i) out.set(variables[i], sums[i]);
  });
  fetch();
  return sums;
}

/// Some columns of a piece that is held as sums are, laid out as a first factor.
Values as_factor(Writer& out, const Values& held, u32 rows, Type a, u32 first, u32 columns) {
  return out.emit_many(Opcode::fragment_move, held.size() * columns / a.columns, a.element(), held,
                       {fragment_form(rows, columns, a.scalar, CUBIST_ROLE_A),
                        fragment_form(rows, a.columns, a.scalar, CUBIST_ROLE_C), 0, first});
}

/// A unit's elements of one factor for a few steps of the depth, by its own rows or columns.
class Strip {
 public:
  /// The tile's rows are those, and its columns are the depth.
  Strip(Writer& out, const Tile& tile, const Share& share, u32 axis, Scalar type)
      : out_(out),
        tile_(tile),
        own_(share.own.at(axis)),
        start_(share.start(out, axis)),
        run_(tile.is_down() ? share.run_length(axis, tile.longest_run())
                            : std::min(tile.longest_run(), 4U)),
        type_(type) {}

  u32 steps() const { return tile_.is_down() ? 1 : run_; }

  /// Ask for the steps in order, from a multiple of `steps()`.
  const Values& at(Value first, u32 step) {
    if (step % steps() == 0) {
      read_.assign(steps(), {});
      for (std::size_t i = 0; i < own_.size(); i += tile_.is_down() ? run_ : 1) {
        const Values run = tile_.read(out_, {{start_, first}, {own_[i], step}}, run_);
        for (u32 lane = 0; lane < run_; ++lane)
          read_[lane % steps()].push_back(out_.convert(run[lane], type_));
      }
    }
    return read_[step % steps()];
  }

 private:
  Writer& out_;
  Tile tile_;
  const std::vector<u32>& own_;
  Value start_;
  u32 run_;
  Scalar type_;
  std::vector<Values> read_;
};

}  // namespace

u64 fragment_form(u32 rows, u32 columns, Scalar scalar, cubist_matrix_role role) {
  return to_attribute(cubist_fragment_form{static_cast<u16>(rows), static_cast<u16>(columns),
                                           static_cast<u16>(scalar), static_cast<u16>(role)});
}

Values load_fragment(Writer& out, const Tile& tile, const Spot& spot, std::array<u32, 2> size,
                     cubist_matrix_role role) {
  const TileOperands part = tile.part(out, spot, size);
  return out.emit_many(Opcode::fragment_load, size[0] * size[1] / out.kernel.plane_dim,
                       tile.type.element(), {part.start, part.first_column},
                       {part.root, to_attribute(part.form),
                        fragment_form(size[0], size[1], tile.type.scalar, role)});
}

u32 bands_of(const Plan& plan, const Op& dot) {
  return plan.share(plan.program.type(dot.result())).own[0].back() / sdk::group_rows + 1;
}

Values multiply_in_groups(Writer& out, const Plan& plan, const Op& dot, const Factors& factors,
                          const Values& sums) {
  const Type type = plan.program.type(dot.result()), a = plan.factor(dot, 0);
  const Share share = plan.share(type);
  const u32 bands = bands_of(plan, dot), rows = share.piece(0);
  const Value zero = out.number(0);
  const Share::Place& last = share.places.back();
  const Value top = plan.groups > 1 ? out.times(share.digit(out, last), last.step) : zero;
  const TileOperands right = factors.b.part(out, {{zero, zero}}, {0, 0});
  std::vector<Values> held;
  for (u32 band = 0; band < bands && !factors.a; ++band)
    held.push_back(as_factor(out, part_of(factors.held, band, bands), rows, a, 0, a.columns));
  Values results;
  for (u32 band = 0; band < bands; ++band) {
    const TileOperands left =
        factors.a
            ? factors.a->part(out, {{top, zero}, {band * sdk::group_rows, 0}}, {sdk::group_rows, 0})
            : right;
    Values operands = joined({right.start, right.first_column, left.start, left.first_column},
                             part_of(sums, band, bands));
    if (!factors.a) operands = joined(std::move(operands), held[band]);
    results =
        joined(std::move(results),
               out.emit_many(Opcode::group_mma, sums.size() / bands, type.element(), operands,
                             {right.root, to_attribute(right.form), left.root,
                              factors.a ? to_attribute(left.form) : 0,
                              fragment_form(rows, type.columns, type.scalar, CUBIST_ROLE_C),
                              fragment_form(rows, a.columns, a.scalar, CUBIST_ROLE_A), a.columns}));
  }
  return results;
}

void multiply_in_planes(Writer& out, const Plan& plan, const Factors& factors,
                        std::span<PlaneProduct> products) {
  const Op& leader = *products[0].dot;
  const Type a = plan.factor(leader, 0);
  const Share of_leader = plan.share(plan.program.type(leader.result()));
  const u32 rows = of_leader.piece(0), depth = plan.plane_shape(leader)->depth;
  const Value top = of_leader.plane_start(out, 0);
  const auto add_step = [&](Value start, u32 k, std::span<Value> sums) {
    const Values first = factors.a ? load_fragment(out, *factors.a, {{top, start}, {0, k}},
                                                   {rows, depth}, CUBIST_ROLE_A)
                                   : as_factor(out, factors.held, rows, a, k, depth);
    for (const auto& [dot, b, before] : products) {
      const Type type = plan.program.type(dot->result());
      const Share share = plan.share(type);
      const u32 columns = share.piece(1);
      const Values second = load_fragment(out, b, {{start, share.plane_start(out, 1)}, {k, 0}},
                                          {depth, columns}, CUBIST_ROLE_B);
      const Values own(sums.begin(), sums.begin() + std::ssize(before));
      std::ranges::copy(
          out.emit_many(Opcode::fragment_mma, own.size(), type.element(),
                        joined(joined(own, first), second),
                        {fragment_form(rows, columns, type.scalar, CUBIST_ROLE_C),
                         fragment_form(rows, depth, a.scalar, CUBIST_ROLE_A),
                         fragment_form(depth, columns, b.type.scalar, CUBIST_ROLE_B)}),
          sums.begin());
      sums = sums.subspan(own.size());
    }
  };
  Values all;
  for (const PlaneProduct& product : products) all = joined(std::move(all), product.sums);
  const u32 unrolled = factors.a && plan.has_few_registers() ? depth : a.columns;
  all = in_turns(out, a.columns / unrolled, std::move(all), [&](Value turn, Values& now) {
    for (u32 k = 0; k < unrolled; k += depth) add_step(out.times(turn, unrolled), k, now);
  });
  auto next = all.begin();
  for (PlaneProduct& product : products) {
    for (Value& sum : product.sums) sum = *next++;
  }
}

Values multiply_in_units(Writer& out, const Plan& plan, const Op& dot, const Factors& factors,
                         Values sums) {
  const Type type = plan.program.type(dot.result());
  const Share share = plan.share(type);
  Strip a(out, factors.a.value_or(factors.b), share, 0, type.scalar),
      b(out, factors.b.transposed(), share, 1, type.scalar);
  const u32 depth = factors.b.type.rows;
  u32 unrolled = std::max(a.steps(), b.steps());
  const u32 most = plan.has_few_registers() ? most_unrolled_products / 32 : most_unrolled_products;
  while (depth % (2 * unrolled) == 0 && 2 * unrolled * share.size() <= most) unrolled *= 2;
  return in_turns(out, depth / unrolled, std::move(sums), [&](Value turn, Values& now) {
    const Value first = out.times(turn, unrolled);
    for (u32 step = 0; step < unrolled; ++step) {
      const Values &left = a.at(first, step), &right = b.at(first, step);
      for (std::size_t i = 0; i < now.size(); ++i)
        now[i] = out.add(out.apply(Opcode::mul, {left[i / right.size()], right[i % right.size()]}),
                         now[i]);
    }
  });
}

}  // namespace cubist::schedule::units
