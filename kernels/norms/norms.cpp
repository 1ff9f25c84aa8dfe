#include <cubist/kernels/norms.hpp>

#include "common/checks.hpp"
#include "common/formats.hpp"
#include "common/numbers.hpp"
#include "common/team.hpp"

#include <cmath>

namespace cubist::kernels {
namespace {

struct In : AnyFloat<> {};
struct Real : AnyFloat<> {};
struct Out : AnyFloat<> {};
struct Weight : AnyFloat<> {};
struct Bias : AnyFloat<> {};
using Values = Val<Vec<Real>>;

/// Of a line, that a unit keeps in its registers.
constexpr u32 most_held_bytes = 128;
/// Of a longer line, a unit takes so many vectors at once.
constexpr u32 streamed_items = 4;

struct Plan {
  ElementType type;
  Teams teams;
  /// Vectors for each member; 0 if the line is too long to keep.
  u32 items;
  /// Whether each plane has a run of the line to itself, as suits a core, which runs them in turn.
  bool has_runs;

  bool operator==(const Plan&) const = default;
};

Values square(const Values& x) { return x * x; }

/// A team's line. It is read once if it fits the registers, and else again for each pass. What it
/// gives for the whole line has one lane for each line in a vector.
class Line {
 public:
  using Change = std::function<Values(const Values&)>;

  Line(const View<const Vec<In>, 3>& in, const Plan& plan)
      : team_(plan.teams), source_(team_.line_of(in)), plan_(plan) {
    for (u32 item = 0; item < plan.items; ++item) held_.push_back(read(position(item)));
  }

  /// Takes what there is for each line to all the lanes of a vector.
  Values spread(const Values& value) const { return at_width(value, source_.width()); }

  Values first() const {
    const Values values(source_.read_checked(0));
    sync_plane();  // the line may be written in place
    return team_.form.are_across ? values : at_width(values, 1);
  }

  /// What the function captures must last as long as the line.
  void change(const Change& function) {
    for (Item& item : held_) item.value = function(item.value);
    changes_.push_back(function);
  }

  Values total(Combine combine, const Change& term = std::identity()) const {
    const Combiner op{combine};
    return team_.combine_each_lane(own_totals(op, {term})[0], op);
  }

  /// The sum of the values and that of their squares, in one pass.
  std::array<Values, 2> moments() const {
    const Combiner op{Combine::sum};
    const std::vector<Values> own = own_totals(op, {std::identity(), square});
    if (team_.form.are_across) return {team_.combine(own[0], op), team_.combine(own[1], op)};
    const Values both = team_.combine_each_lane(vec(own[0].extract(0), own[1].extract(0)), op);
    return {broadcast(both.extract(0), 1), broadcast(both.extract(1), 1)};
  }

  /// `finish` takes a value and its position.
  template <class Finish>
  void write(const View<Vec<Out>, 3>& out, const Finish& finish) const {
    const View<Vec<Out>, 1> line = team_.line_of(out);
    for_each_step([&](const Items& items) {
      for (const auto& [value, at] : items)
        line.write_checked(at, Val<Vec<Out>>(finish(value, at)));
    });
  }

 private:
  struct Item {
    Values value;
    U32 at;
  };
  using Items = std::vector<Item>;

  U32 position(u32 item) const {
    if (!plan_.has_runs) return team_.member + item * team_.form.size;
    return (plane_pos() * plan_.items + item) * plane_dim() + unit_pos_plane();
  }

  Item read(const U32& at) const {
    Values value(source_.read_checked(at));
    for (const Change& function : changes_) value = function(value);
    return {value, at};
  }

  void for_each_step(const std::function<void(const Items&)>& visit) const {
    if (!held_.empty()) return visit(held_);
    for (const U32& start : range(0, source_.shape(0), streamed_items * team_.form.size)) {
      Items items;
      for (u32 item = 0; item < streamed_items; ++item) {
        items.push_back(read(start + team_.member + item * team_.form.size));
      }
      visit(items);
    }
  }

  /// Of this unit's share, for each kind of term.
  std::vector<Values> own_totals(const Combiner& op, const std::vector<Change>& terms) const {
    const Values identity = op.identity<Real>(team_.form.are_across ? source_.width() : 1);
    std::vector<RunningTotal<Real>> totals(terms.size(), {op, identity});
    const auto take = [&](const Items& items, bool are_inside) {
      for (std::size_t kind = 0; kind < terms.size(); ++kind) {
        Values step = identity;
        for (const auto& [value, at] : items) {
          Values next = step;
          for (const Values& term : team_.lanes_of(terms[kind](value))) next = op(next, term);
          step = are_inside ? next : select(at < source_.shape(0), next, step);
        }
        totals[kind].add(step);
      }
    };
    if (plan_.has_runs && !held_.empty()) {
      // Most runs end inside the line, and a core pays for each check.
      If ((plane_pos() + 1) * (plan_.items * plane_dim()) <= source_.shape(0)) {
        take(held_, true);
      } else {
        take(held_, false);
      }
    } else {
      for_each_step([&](const Items& items) { take(items, false); });
    }
    std::vector<Values> values;
    for (const RunningTotal<Real>& total : totals) values.push_back(total.value);
    return values;
  }

  Team team_;
  View<const Vec<In>, 1> source_;
  Plan plan_;
  Items held_;
  std::vector<Change> changes_;
};

void softmax_lines(View<const Vec<In>, 3> in, View<Vec<Out>, 3> out, Plan plan) {
  bind_type<Real>(plan.type);
  Line line(in, plan);
  const Values highest = line.total(Combine::max);
  line.change([&](const Values& x) {
    // For 16 bits, its error is far below a last one.
    const std::optional<FastMath> scope = fast_math_if(size_of(element_type<Out>()) <= 2);
    return exp(x - line.spread(highest));
  });
  const Values sum = line.total(Combine::sum);
  // A fast `exp` need not keep a NaN, so the difference brings it back.
  // NOLINTNEXTLINE(misc-redundant-expression)
  const Values scale = line.spread((highest - highest) + 1 / sum);
  line.write(out, [&](const Values& power, const U32& /*at*/) { return power * scale; });
}

/// `share` is 1 over the length of a line.
///
/// A layer norm takes the corrected two-pass algorithm of Chan, Golub and LeVeque: it subtracts a
/// first estimate of the mean, and then finds the mean of the rest beside its squares.
void normalize_lines(View<const Vec<In>, 3> in, std::optional<View<const Vec<Weight>, 1>> weight,
                     std::optional<View<const Vec<Bias>, 1>> bias, View<Vec<Out>, 3> out,
                     U64 share_bits, U64 epsilon_bits, bool centres, Plan plan) {
  bind_type<Real>(plan.type);
  Line line(in, plan);
  const Val<Real> share = real_from_bits<Real>(share_bits);
  const auto scale_for = [&](const Values& variance) {
    return rsqrt(variance + real_from_bits<Real>(epsilon_bits));
  };
  const auto write = [&](const Line::Change& normalized) {
    line.write(out, [&](const Values& x, const U32& at) {
      Values result = normalized(x);
      if (weight) result *= line.spread(Values(weight->read_checked(at)));
      if (bias) result += line.spread(Values(bias->read_checked(at)));
      return result;
    });
  };
  if (!centres) {
    const Values scale = line.spread(scale_for(line.total(Combine::sum, square) * share));
    return write([&](const Values& x) { return x * scale; });
  }

  // Measured from one of them, the mean of equal values is exact, and cannot overflow.
  const Values origin = line.first();
  const auto from_origin = [&](const Values& x) { return (x - line.spread(origin)) * share; };
  const Values estimate = line.spread(origin + line.total(Combine::sum, from_origin));
  line.change([&](const Values& x) { return x - estimate; });
  const std::array<Values, 2> moments = line.moments();
  const Values rest = moments[0] * share;
  // Where the squares overflow, the variance must be infinite, and not a NaN.
  const Values variance = moments[1] * share - lang::min(square(rest), largest_finite(plan.type));
  const Values scale = scale_for(variance), shift = rest * scale;
  write([&](const Values& x) { return x * line.spread(scale) - line.spread(shift); });
}

/// 1, 2, 3, 4, 6, 8, 12 and so on, so that lines of like lengths share a kernel.
u64 usual_count(u64 count) { return round_up(count, std::max<u64>(std::bit_ceil(count) / 4, 1)); }

using Launch = Callback<void(const Device&, const Lines&, const AnyTensorBuffer& in,
                             const AnyTensorBuffer& out, const Plan&)>;

/// `most_lanes` suits the further tensors that are read along each line.
void for_lines(std::string_view name, const AnyTensorBuffer& x, u32 axis, u32 most_lanes,
               ElementType type, const AnyTensorBuffer& out, const Launch& launch) {
  const Machine machine(out);
  std::array<Strided, 2> both{x, out};
  both[0].keep_same_as_or_apart_from(out);
  for (Strided& tensor : both) tensor.move_last(axis);
  for_each_batch(both, 2, 1, [&](std::span<Strided> batch) {
    const AnyTensorBuffer from = batch[0].tensor(), to = batch[1].tensor();
    Lines lines(machine, {from, to}, {}, type);
    if (!lines.are_across()) lines.limit_width(most_lanes);
    const u32 most_items = most_held_bytes / size_of(type) / lines.width();
    Choice choice(machine, 2 * from.size() * size_of(x.type()));
    for (const u32 share : {2U, 1U, 4U}) {
      const u64 size = ceil_div(lines.length(), std::max(most_items / share, 1U));
      const Teams teams = lines.teams(machine, std::max(size, std::min<u64>(lines.length(), 8)));
      const u64 items = usual_count(ceil_div(lines.length(), teams.size));
      const bool has_runs = machine.is_cpu() && !teams.are_across && teams.count == 1;
      const Plan plan{type, teams, items <= most_items ? static_cast<u32>(items) : 0, has_runs};
      const auto run = [&, plan] {
        launch(machine.device, lines, lines.argument(from), lines.argument(to), plan);
      };
      if (choice.offer(run, "{} x {}", teams.size, plan.items)) return;
    }
    choice.tune(name, lines.key({size_of(x.type()), size_of(type)}));
  });
}

u32 checked_axis(const Checks& check, const AnyTensorBuffer& x, int axis,
                 const AnyTensorBuffer& out) {
  check.floats("x", x);
  check.floats("out", out);
  check.shape("out", out, x.shape());
  check.writable(out);
  return check.axis(axis, x);
}

void normalize(const Checks& check, bool centres, const AnyTensorBuffer& x,
               const NormOptions& options, const AnyTensorBuffer& out) {
  const u32 axis = checked_axis(check, x, options.axis, out);
  ElementType type = sum_type({x.type(), out.type()});
  u32 most_lanes = max_vector_width;
  const auto take = [&](std::string_view name, const std::optional<TensorArgument>& tensor) {
    std::optional<AnyTensorBuffer> row;
    if (!tensor) return row;
    check.floats(name, *tensor);
    check.shape(name, *tensor, {x.shape()[axis]});
    type = sum_type({type, tensor->type()});
    Strided given(*tensor);
    given.keep_apart_from(out);
    if (given.strides[0] != 1) given = contiguous(given.tensor());
    row.emplace(given.memory(), given.shape, Dims{1});
    most_lanes = common_width({*row}, most_lanes);
    return row;
  };
  const auto weight = take("weight", options.weight), bias = take("bias", options.bias);
  const f64 epsilon = rounded_to(type, options.epsilon);
  if (options.epsilon != 0 && !(epsilon > 0 && std::isfinite(epsilon))) {
    check.refuse("epsilon is {}; pass 0, or a positive number that {} holds", options.epsilon,
                 text(type));
  }
  if (out.empty()) return;
  const u64 share = bits_in(type, 1 / static_cast<f64>(x.shape()[axis]));
  for_lines("kernels::norm", x, axis, most_lanes, type, out,
            [&](const Device& device, const Lines& lines, const auto& from, const auto& to,
                const Plan& plan) {
              const auto vectors = [&](const std::optional<AnyTensorBuffer>& row) {
                return row ? std::optional(row->vectorized(lines.are_across() ? 1 : lines.width()))
                           : std::nullopt;
              };
              launch_own<normalize_lines>(device, lines.grid(plan.teams), from, vectors(weight),
                                          vectors(bias), to, share, bits_in(type, epsilon), centres,
                                          plan);
            });
}

}  // namespace

void softmax(const TensorArgument& x, int axis, const TensorArgument& out) {
  const Checks check("softmax");
  const u32 along = checked_axis(check, x, axis, out);
  if (out.empty()) return;
  for_lines("kernels::softmax", x, along, max_vector_width, sum_type({x.type(), out.type()}), out,
            [&](const Device& device, const Lines& lines, const auto& from, const auto& to,
                const Plan& plan) {
              launch_own<softmax_lines>(device, lines.grid(plan.teams), from, to, plan);
            });
}

void layer_norm(const TensorArgument& x, const NormOptions& options, const TensorArgument& out) {
  normalize(Checks("layer_norm"), true, x, options, out);
}

void layer_norm(const TensorArgument& x, const TensorArgument& out) { layer_norm(x, {}, out); }
void rms_norm(const TensorArgument& x, const TensorArgument& out) { rms_norm(x, {}, out); }

void rms_norm(const TensorArgument& x, const NormOptions& options, const TensorArgument& out) {
  normalize(Checks("rms_norm"), false, x, options, out);
}

}  // namespace cubist::kernels
