// FlashAttention: a block of queries passes the keys, and never stores their scores.
#include "attention/attention.hpp"
#include "common/layout.hpp"

namespace cubist::kernels::flash {
namespace {

using namespace blocks;

constexpr f32 hidden = -std::numeric_limits<f32>::infinity();

struct Plan {
  /// Its rows count queries, and its depth keys.
  Tiling tiling;
  /// Padded. If the tiling has fewer columns, several cubes compute the same scores.
  u32 head_size;
  bool is_causal;
  /// Whether there are more keys than one run of a sum may have.
  bool is_long;

  bool operator==(const Plan&) const = default;
};

/// A matrix unit takes the weights in the type of the values. For a wider result, each weight is a
/// sum of so many of those.
u32 weight_pieces(ElementType in, ElementType out) {
  const u32 wanted = std::max(sdk::info(out).fraction_bits, 2U) - 1;
  return static_cast<u32>(ceil_div(wanted, sdk::info(in).fraction_bits + 1));
}

bool has_narrow_result() { return size_of(element_type<Out>()) <= 2; }

/// Turns the scores of rows into powers of two, which are about 0 for the highest.
class Exponents {
 public:
  Exponents(const Block<f32>& highest, const F32& scale)
      : top_(select(highest == hidden, 0, highest)),
        scale_(top_.map([&](const F32& top) {
          return select(is_huge(top, scale), exact_scale(top, scale), scale);
        })),
        base_(top_.map(scale_, [&](const F32& top, const F32& own) {
          return fma(-top, own, select(is_huge(top, scale), 0, F32(lift())));
        })) {}

  /// A narrow result does not show that the base is rounded, so one fused op does.
  Block<f32> of(const Block<f32>& scores) const {
    return has_narrow_result() ? fma(scores, scale_, base_) : (scores - top_) * scale_ + lift();
  }
  Block<f32> of_highest() const { return of(top_); }

 private:
  /// Added to all of them. In f16, many small weights would otherwise vanish.
  static f32 lift() { return element_type<In>() == ElementType::f16 ? 15 : 0; }

  /// From here on, the rounding of the base could overflow the weights.
  static Bool is_huge(const F32& top, const F32& scale) {
    return (abs(top) * scale >= 0x1p23f) & has_narrow_result();
  }
  /// So such a row takes a power of two. That changes its weights as a score's last bit would.
  static F32 exact_scale(const F32& top, const F32& scale) {
    const auto power_in = [](const F32& x) { return reinterpret<u32>(x) & 0x7f800000; };
    constexpr u32 most_product = (2 * 127 + 64U) << 23;
    return reinterpret<f32>(lang::min(power_in(scale), most_product - power_in(top)));
  }

  Block<f32> top_, scale_, base_;
};

Block<f32> power(const Block<f32>& exponents) {
  const std::optional<FastMath> scope = fast_math_if(has_narrow_result());
  return exp2(exponents);
}

/// The online softmax. Weights are relative to the highest score so far, so what was summed before
/// shrinks when that rises.
struct WeightedSums {
  explicit WeightedSums(const Tiling& t)
      : top(t.rows, 1, hidden), top_exponent(t.rows, 1), total(t.rows, 1), sum(t.rows, t.columns) {}

  void add(const Block<f32>& scores, const F32& scale, const auto& load_values) {
    const Block<f32> highest = max(top, row_max(scores));
    const Exponents exponents(highest, scale);
    Block<f32> weights = power(exponents.of(scores));
    shrink_to(highest, exponents);
    total += row_sum(weights);
    const Block<In> values = load_values();
    const u32 pieces = weight_pieces(element_type<In>(), element_type<Out>());
    if (pieces > 1 && capabilities().matrix_shapes.empty()) {
      sum += dot(weights, values);
      return;
    }
    for (u32 piece = 0; piece < pieces; ++piece) {
      const Block<In> rounded = cast<In>(weights);
      sum += dot(rounded, values);
      weights -= cast<f32>(rounded);
    }
  }

  void end_run(WeightedSums& run, const F32& scale) {
    shrink_to(run.top, Exponents(run.top, scale));
    flash::end_run(total, run.total);
    flash::end_run(sum, run.sum);
  }

  /// The factor is exactly 1 while the highest score stays, or each step would add an error.
  void shrink_to(const Block<f32>& highest, const Exponents& exponents) {
    const Block<f32> factor = power(exponents.of(top) - top_exponent);
    total *= factor;
    sum *= factor;
    top = highest;
    top_exponent = exponents.of_highest();
  }

  /// A query that sees no key gives zeros.
  Block<Out> result() const {
    const std::optional<FastMath> scope = fast_math_if(has_narrow_result());
    return cast<Out>(sum * select(total == 0, 0, recip(total)));
  }

  Block<f32> top, top_exponent, total, sum;
};

void attend_blocks(View<const In, 4> q, View<const In, 4> k, View<const In, 4> v, View<Out, 4> out,
                   F32 scale, Plan plan) {
  const Tiling& t = plan.tiling;
  for (const Coords<4>& at : blocks_of(out, t)) {
    const Queries own(q, k, at, plan.is_causal);
    const Block<In> queries =
        load(q, {own.batch, own.head, own.first, 0}, {t.rows, plan.head_size});
    WeightedSums run(t);
    const auto attend_to = [&](const U32& begin, const U32& end) {
      for (const U32& key : range(begin, end, t.depth)) {
        const auto rows_of = [&](const View<const In, 4>& tensor, const U32& column, u32 columns) {
          return load(tensor, {own.batch, own.key_head, key, column}, {t.depth, columns});
        };
        const Block<u32> numbers = column_numbers(t.depth) + key;
        const Block<bool> is_seen =
            plan.is_causal
                ? numbers + own.query_count <= row_numbers(t.rows) + (own.first + own.key_count)
                : numbers < own.key_count;
        run.add(select(is_seen, dot(queries, transpose(rows_of(k, 0, plan.head_size))), hidden),
                scale, [&] { return rows_of(v, at[3], t.columns); });
      }
    };
    const U32 end = own.end_for(own.first + (t.rows - 1));
    if (!plan.is_long) {
      attend_to(0, end);
      store(out, at, run.result());
      continue;
    }
    WeightedSums all(t);
    const u32 length = std::max(run_keys(element_type<Out>()) / t.depth, 1U) * t.depth;
    for (const U32& begin : range(0, end, length)) {
      attend_to(begin, lang::min(begin + length, end));
      all.end_run(run, scale);
    }
    store(out, at, all.result());
  }
}

}  // namespace

void offer_blocked(const Machine& machine, const Job& job, Choice& choice) {
  const ElementType type = job.q.type();
  if (job.type() != ElementType::f32 || size_of(type) == 1 || job.head_size() > 256) return;
  const bool has_groups = machine.shape_for(type, type, ElementType::f32, true) != nullptr;
  const auto size = static_cast<u32>(round_up(job.head_size(), 32));
  const u32 stored_size =
      machine.shape_for(type, type, ElementType::f32, false) != nullptr ? size_of(type) : 4;
  // The smallest blocks have 16 queries, keys and values, and their weights.
  if (3 * 16 * size * (stored_size + 1) + 2560 > machine.limits.max_shared_bytes) return;
  const bool is_long = job.is_long(machine);
  Tiling usual = attention_tiling(machine.limits, type, size);
  usual.rows = power_within(job.q.shape()[2], std::min(usual.rows, 64U), usual.rows);
  usual.depth = power_within(job.k.shape()[2], std::min(usual.depth, 64U), usual.depth);
  // The runs that have ended take a second set of sums, for which fewer keys leave registers.
  // So do the pieces of the weights for a wider result.
  const bool has_more_blocks = is_long || job.out.type() != type;
  if (has_more_blocks && has_groups && size > 64) usual.depth = 64;
  if (!machine.has_many_registers()) {
    const bool is_crowded = !machine.holds(64) && (has_more_blocks || size > 128);
    usual.columns = std::min(size, is_crowded ? 64U : 128U);
    if (is_crowded && is_long) usual.depth = std::min(usual.depth, 16U);
  }
  Tiling other = usual;
  if (!has_groups || has_more_blocks || size > 128) {
    other.rows = std::max(usual.rows / 2, std::min(usual.rows, 64U));
  } else if (size <= 64) {
    other.rows = 3 * 64, other.units = 3 * group_dim;
  } else {
    other.depth = 160;
  }
  for (Tiling tiling : {usual, other}) {
    tiling.units = std::min(tiling.units, 2 * tiling.rows);
    const auto run = [&, has_groups, plan = Plan{tiling, size, job.is_causal, is_long}] {
      const auto fitted = [&](const AnyTensorBuffer& x) {
        return has_groups ? for_tensor_map(x) : x;
      };
      launch_own<attend_blocks>(machine.device, grid_of(job.out.shape(), plan.tiling),
                                fitted(job.q), fitted(job.k), fitted(job.v), job.out,
                                static_cast<f32>(job.binary_scale()), plan);
    };
    if (choice.offer(run, "blocks {} x {}", tiling.rows, tiling.depth)) return;
  }
}

}  // namespace cubist::kernels::flash
