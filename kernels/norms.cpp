#include <cubist/kernels/norms.hpp>

#include "checks.hpp"
#include "numbers.hpp"
#include "team.hpp"

namespace cubist::kernels {
namespace {

using In = AnyFloat<0>;
using Real = AnyFloat<1>;
using Out = AnyFloat<2>;
using Weight = AnyFloat<3>;
using Bias = AnyFloat<4>;
using Values = Val<Vec<Real>>;

/// Of a line, that a unit keeps in its registers.
constexpr u32 most_held_bytes = 128;

struct Plan {
  ElementType type;
  Teams teams;
  /// Vectors for each member; 0 if the line is too long to keep.
  u32 items;
  /// Whether each plane has a run of the line to itself, as suits a core, which runs them in turn.
  bool has_runs;

  bool operator==(const Plan&) const = default;
};

/// A team's line. It is read once if it fits the registers, and else again for each pass.
class Line {
 public:
  using Change = std::function<Values(const Values&)>;

  Line(const View<const Vec<In>, 3>& in, const Plan& plan)
      : team(plan.teams), source_(team.line_of(in)), plan_(plan) {
    for (u32 item = 0; item < plan.items; ++item) {
      held_.emplace_back(source_.read_checked(position(item)));
    }
  }

  const Team team;

  Val<Real> length() const {
    return Val<Real>(source_.shape(0)) * (team.form.are_across ? 1 : source_.width());
  }

  Values first() const {
    const Values values(source_.read_checked(0));
    sync_plane();  // the line may be written in place
    return derived(values, std::identity());
  }

  /// What the function captures must last as long as the line.
  void change(const Change& function) {
    for (Values& value : held_) value = function(value);
    changes_.push_back(function);
  }

  Values total(Combine combine, const Change& term = std::identity()) const {
    const Combiner op{combine};
    Values own = op.identity<Real>(source_.width());
    for_each([&](const Values& value, const U32& at) {
      own = select(at < source_.shape(0), op(own, term(value)), own);
    });
    return team.combine(own, op);
  }

  /// Of a total, once for each line and not for each lane.
  Values derived(const Values& total, const Change& function) const {
    return team.form.are_across ? function(total)
                                : at_width(function(at_width(total, 1)), total.width());
  }

  /// `finish` takes a value and its position.
  template <class Finish>
  void write(const View<Vec<Out>, 3>& out, const Finish& finish) const {
    const View<Vec<Out>, 1> line = team.line_of(out);
    for_each([&](const Values& value, const U32& at) {
      line.write_checked(at, Val<Vec<Out>>(finish(value, at)));
    });
  }

 private:
  U32 position(u32 item) const {
    if (!plan_.has_runs) return team.member + item * team.form.size;
    return (plane_pos() * plan_.items + item) * plane_dim() + unit_pos_plane();
  }

  void for_each(const std::function<void(const Values&, const U32&)>& visit) const {
    for (u32 item = 0; item < held_.size(); ++item) visit(held_[item], position(item));
    if (!held_.empty()) return;
    for (const U32& start : range(0, source_.shape(0), team.form.size).unroll(4)) {
      const U32 at = start + team.member;
      Values value(source_.read_checked(at));
      for (const Change& function : changes_) value = function(value);
      visit(value, at);
    }
  }

  View<const Vec<In>, 1> source_;
  Plan plan_;
  std::vector<Values> held_;
  std::vector<Change> changes_;
};

void softmax_lines(View<const Vec<In>, 3> in, View<Vec<Out>, 3> out, Plan plan) {
  bind_type<Real>(plan.type);
  Line line(in, plan);
  const Values highest = line.total(Combine::max);
  line.change([&](const Values& x) {
    // For 16 bits, its error is far below a last one.
    const std::optional<FastMath> scope = fast_math_if(size_of(element_type<Out>()) <= 2);
    return exp(x - highest);
  });
  // A fast `exp` need not keep a NaN, so the difference brings it back.
  // NOLINTNEXTLINE(misc-redundant-expression)
  const Values scale =
      (highest - highest) +
      line.derived(line.total(Combine::sum), [](const Values& sum) { return 1 / sum; });
  line.write(out, [&](const Values& power, const U32& /*at*/) { return power * scale; });
}

void normalize_lines(View<const Vec<In>, 3> in, std::optional<Slice<const Vec<Weight>>> weight,
                     std::optional<Slice<const Vec<Bias>>> bias, View<Vec<Out>, 3> out, F32 epsilon,
                     bool centres, Plan plan) {
  bind_type<Real>(plan.type);
  Line line(in, plan);
  const Val<Real> share = 1 / line.length();
  std::optional<Values> origin, mean;
  // So that the mean of equal values is exact. That of 16-bit ones is without this.
  if (centres && size_of(element_type<In>()) > 2) {
    origin.emplace(line.first());
    line.change([&](const Values& x) { return x - *origin; });
  }
  if (centres) {
    mean.emplace(line.derived(line.total(Combine::sum),
                              [&](const Values& sum) { return sum / line.length(); }));
    line.change([&](const Values& x) { return x - *mean; });
  }
  const Values squares = line.total(Combine::sum, [](const Values& x) { return x * x; });
  const Values scale = line.derived(
      squares, [&](const Values& sum) { return rsqrt(sum * share + Val<Real>(epsilon)); });
  line.write(out, [&](const Values& x, const U32& at) {
    Values result = x * scale;
    if (weight) result *= at_width(Values((*weight)[at]), x.width());
    if (bias) result += at_width(Values((*bias)[at]), x.width());
    return result;
  });
}

/// 1, 2, 3, 4, 6, 8, 12 and so on, so that lines of like lengths share a kernel.
u64 usual_count(u64 count) { return round_up(count, std::max<u64>(std::bit_ceil(count) / 4, 1)); }

using Launch = std::function<void(const Lines&, const AnyTensorBuffer& in,
                                  const AnyTensorBuffer& out, const Plan&)>;

/// `along` are further tensors that are read along each line.
void for_lines(std::string_view name, const AnyTensorBuffer& x, u32 axis, const Tensors& along,
               const AnyTensorBuffer& out, const Launch& launch) {
  const Machine machine(out);
  const ElementType type = sum_type({x.type(), out.type()});
  const Tensors both{with_axis_last(same_as_or_apart_from(out, x), axis),
                     with_axis_last(out, axis)};
  for_each_batch(both, 2, 1, [&](const Tensors& batch) {
    Lines lines(batch, {}, type);
    if (!lines.are_across()) lines = Lines(batch, {}, type, common_width(along));
    const u32 most_items = most_held_bytes / size_of(type) / lines.width();
    std::vector<Candidate> candidates;
    for (const u32 share : {2U, 1U, 4U}) {
      const u64 size = ceil_div(lines.length(), std::max(most_items / share, 1U));
      const Teams teams = lines.teams(machine, std::max(size, std::min<u64>(lines.length(), 8)));
      const u64 items = usual_count(ceil_div(lines.length(), teams.size));
      const bool has_runs = machine.is_cpu() && !teams.are_across && teams.count == 1;
      const Plan plan{type, teams, items <= most_items ? static_cast<u32>(items) : 0, has_runs};
      const std::string title = fmt::format("{} x {}", teams.size, plan.items);
      if (std::ranges::count(candidates, title, &Candidate::name) != 0) continue;
      candidates.push_back(
          {title,
           [&, plan] { launch(lines, lines.argument(batch[0]), lines.argument(batch[1]), plan); }});
    }
    std::vector<u64> key = lines.key();
    key.push_back(size_of(x.type()));
    machine.run_best(name, key, 2 * batch[0].size() * size_of(x.type()), candidates);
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
  Tensors along;
  const auto take = [&](std::string_view name, const std::optional<TensorArgument>& tensor) {
    if (!tensor) return std::optional<AnyBuffer>();
    check.floats(name, *tensor);
    check.shape(name, *tensor, {x.shape()[axis]});
    return std::optional(along.emplace_back(contiguous(apart_from(out, *tensor))).buffer());
  };
  const auto weight = take("weight", options.weight), bias = take("bias", options.bias);
  if (out.empty()) return;
  for_lines("kernels::norm", x, axis, along, out,
            [&](const Lines& lines, const auto& from, const auto& to, const Plan& plan) {
              const auto vectors = [&](std::optional<AnyBuffer> buffer) {
                if (buffer && !lines.are_across()) buffer = buffer->vectorized(lines.width());
                return buffer;
              };
              out.buffer().device().launch<normalize_lines>(lines.grid(plan.teams), from,
                                                            vectors(weight), vectors(bias), to,
                                                            options.epsilon, centres, plan);
            });
}

}  // namespace

void softmax(const TensorArgument& x, int axis, const TensorArgument& out) {
  const u32 along = checked_axis(Checks("softmax"), x, axis, out);
  if (out.empty()) return;
  for_lines("kernels::softmax", x, along, {}, out,
            [&](const Lines& lines, const auto& from, const auto& to, const Plan& plan) {
              out.buffer().device().launch<softmax_lines>(lines.grid(plan.teams), from, to, plan);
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
