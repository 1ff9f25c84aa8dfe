// A product on blocks. The compiler makes a pipeline of it on a GPU, and packed panels on a CPU.
#include "matmul/results.hpp"

#include <cubist/blocks.hpp>
#include <cubist/kernels/elementwise.hpp>

#include <numeric>

namespace cubist::kernels::product {
namespace {

using namespace blocks;

/// A kernel's parameter that sees images as a matrix, with a row for each window.
struct UnfoldedImages {
  View<const A, 4> images;
  /// Of the windows in an image, and the runs in a pixel.
  Divisor<u32> height, width, runs;
  /// The channels in a run, which can then be one load.
  u32 run;
  Windows<2> windows;

  Coords<2> shape() const {
    return {images.shape(0) * height.value() * width.value(),
            runs.value() * (windows.size[0] * windows.size[1] * run)};
  }
  Val<A> read(const Coords<2>& at) const {
    const U32 line = at[0] / width, tap = at[1] / run / runs;
    const auto pixel = [&](u32 axis, const U32& window, const U32& offset) {
      return window * windows.stride[axis] + offset * windows.dilation[axis] -
             windows.padding[axis];
    };
    const Coords<4> place{line / height, pixel(0, line % height, tap / windows.size[1]),
                          pixel(1, at[0] % width, tap % windows.size[1]),
                          at[1] / run % runs * run + at[1] % run};
    return windows.padding == std::array{0U, 0U} ? images.read_unchecked(place)
                                                 : images.read_checked(place);
  }
};

struct Plan {
  Tiling tiling;
  ElementType sum_type;
  /// The factors are cast to that type first, where `dot` would add them in a narrower one.
  bool widens;
  bool is_a_depth_last, is_b_depth_last;

  bool operator==(const Plan&) const = default;
};

/// Returns {breadth, depth}. A factor that has one matrix serves all of a batch.
template <class T>
Block<T> load_step(const View<const T, 3>& factor, bool is_depth_last, const U32& batch,
                   const U32& first, const U32& k, u32 breadth, u32 depth) {
  const U32 own = lang::min(batch, factor.shape(0) - 1);
  if (is_depth_last) return load(factor, {own, first, k}, {breadth, depth});
  return transpose(load(factor, {own, k, first}, {depth, breadth}));
}

/// It takes `a` or `images`. For split-K, `out` has `parts` matrices for each batch.
void multiply_blocks(std::optional<View<const A, 3>> a, std::optional<UnfoldedImages> images,
                     View<const B, 3> b, View<Out, 3> out, Finish finish, Divisor<u32> parts,
                     U32 steps_per_part, Plan plan) {
  bind_type<Sum>(plan.sum_type);
  const Tiling& t = plan.tiling;
  const U32 depth = b.shape(plan.is_b_depth_last ? 2 : 1), part_depth = steps_per_part * t.depth;
  for (const Coords<3>& at : blocks_of(out, t)) {
    const U32 batch = at[0] / parts, start = at[0] % parts * part_depth;
    Block<Sum> sum(t.rows, t.columns);
    for (const U32& k : range(start, lang::min(start + part_depth, depth), t.depth)) {
      const Block<A> left =
          images ? load(virtual_view<const A>(*images), {at[1], k}, {t.rows, t.depth})
                 : load_step(*a, plan.is_a_depth_last, batch, at[1], k, t.rows, t.depth);
      const Block<B> right =
          load_step(b, plan.is_b_depth_last, batch, at[2], k, t.columns, t.depth);
      sum += plan.widens ? dot<Sum>(cast<Sum>(left), transpose(cast<Sum>(right)))
                         : dot<Sum>(left, transpose(right));
    }
    store(out, at, sum.map([&](const Val<Sum>& value, const U32& row, const U32& column) {
      return finish(value, {at[0], at[1] + row, at[2] + column});
    }));
  }
}

bool widens(const Product& product) {
  const u32 widest = std::max({size_of(product.a.type()), size_of(product.b.type()), 4U});
  return size_of(product.sum_type) > widest ||
         is_float(product.sum_type) != is_float(product.a.type());
}

/// Whether they lie in a core's caches, and so can be larger than any registers hold. A GPU's
/// driver that runs on a CPU has no such blocks.
bool has_cached_blocks(const Machine& machine) {
  return matmul_tiling(machine.limits, ElementType::f32).rows > 128;
}

/// Otherwise a core reads it where it lies, and its blocks take no memory.
bool copies_a(const Product& product) {
  const auto is_large = [](const AnyTensorBuffer& x) {
    return x.buffer().size() * size_of(x.type()) > INT32_MAX;
  };
  return product.a.type() != product.sum_type ||
         (!product.windows && product.a.strides()[2] != 1) || is_large(product.a) ||
         is_large(product.b) || is_large(product.out);
}

bool multiplies_in_groups(const Machine& machine, const Product& product) {
  return machine.shape_for(product.a.type(), product.b.type(), product.sum_type, true) != nullptr;
}

/// As it lies in memory; it also sets whether its depth is then last. Groups multiply so much
/// faster that a copy pays, where they could not take the factor as it is.
AnyTensorBuffer stored_form(const AnyTensorBuffer& factor, bool is_for_groups,
                            bool& depth_is_last) {
  depth_is_last = is_depth_last(factor) || (is_for_groups && size_of(factor.type()) != 2);
  Strided once(factor);
  if (once.strides[0] == 0) once.shape[0] = 1;
  if (!depth_is_last) once.transpose();
  return is_for_groups && !factor.empty() ? for_tensor_map(once.tensor()) : once.tensor();
}

/// A core multiplies windows where they lie, if they need no check and no cast. So this gives the
/// images with their padding, which it takes out of the windows.
AnyTensorBuffer padded(const Product& product, Windows<2>& windows) {
  const auto [above, beside] = std::exchange(windows.padding, {});
  const AnyTensorBuffer& images = product.a;
  const Dims shape = images.shape();
  const ElementType type = images.type() == ElementType::f16 ? product.sum_type : images.type();
  if (above + beside == 0 && type == images.type()) return images;
  const AnyTensorBuffer whole = images.device().alloc_tensor(
      type, {shape[0], shape[1] + 2ULL * above, shape[2] + 2ULL * beside, shape[3]});
  if (above + beside != 0) fill(0, whole);
  cast(images, whole.slice({0, above, beside, 0}, shape));
  return whole;
}

struct Split {
  u64 parts, steps_per_part;
};

void launch(const Machine& machine, const Product& product, const Tiling& tiling, Split split) {
  Plan plan{tiling, product.sum_type, widens(product), true, true};
  const bool is_for_groups = multiplies_in_groups(machine, product);
  const AnyTensorBuffer b = stored_form(product.b, is_for_groups, plan.is_b_depth_last);
  const auto run = [&](const auto& a, const auto& images) {
    run_in_parts(
        product, split.parts, [&](const AnyTensorBuffer& out, const FinishArgument& finish) {
          launch_own<multiply_blocks>(machine.device, grid_of(out.shape(), tiling), a, images, b,
                                      out, finish, split.parts, split.steps_per_part, plan);
        });
  };
  if (!product.windows)
    return run(stored_form(product.a, is_for_groups, plan.is_a_depth_last), std::nullopt);
  Windows<2> windows = *product.windows;
  const AnyTensorBuffer images = has_cached_blocks(machine) ? padded(product, windows) : product.a;
  const Dims shape = images.shape();
  const auto channels = static_cast<u32>(std::gcd(shape[3], 16 / size_of(images.type())));
  run(std::nullopt,
      std::tuple(images, window_count(windows, 0, shape[1]), window_count(windows, 1, shape[2]),
                 std::max<u64>(shape[3] / channels, 1), channels, windows));
}

/// A way to cut a product into blocks and parts, with its rough time in a matrix unit's cycles.
struct Option {
  Tiling tiling;
  Split split;
  u64 cycles = UINT64_MAX;
};

bool offer(const Machine& machine, const Product& product, const Option& option, Choice& choice) {
  const Tiling& t = option.tiling;
  return choice.offer([&, option] { launch(machine, product, option.tiling, option.split); },
                      "blocks {} x {} x {} in {}", t.rows, t.columns, t.depth, option.split.parts);
}

class Cutter {
 public:
  Cutter(const Machine& machine, const Product& product)
      : batches_(product.batches()),
        rows_(product.rows()),
        columns_(product.columns()),
        depth_(product.depth()),
        is_cached_(has_cached_blocks(machine)),
        copies_a_(copies_a(product)),
        least_parts_(parts_for_short_runs(product)),
        cubes_at_once_(u64{machine.info.compute_units} *
                       (is_cached_ || multiplies_in_groups(machine, product) ? 1 : 2)) {}

  /// With `fills`, it has enough parts to keep the device busy.
  Option cut(const Tiling& t, bool fills) const {
    const u64 blocks = batches_ * ceil_div(rows_, t.rows) * ceil_div(columns_, t.columns);
    const u64 steps = ceil_div(depth_, t.depth);
    const u64 wanted = std::max(fills ? cubes_at_once_ / blocks : 1, least_parts_);
    const u64 steps_per_part = std::max(ceil_div(steps, wanted), least_steps);
    const u64 parts = std::max<u64>(ceil_div(steps, steps_per_part), 1);
    const u64 each = cycles_for(t, std::min(steps, steps_per_part));
    const u64 adding =
        parts > 1 ? 5000 + batches_ * rows_ * columns_ * parts / (is_cached_ ? 4 : 200) : 0;
    return {t, {parts, steps_per_part}, ceil_div(blocks * parts, cubes_at_once_) * each + adding};
  }

 private:
  /// A part of fewer steps would cost more to add up than it saves.
  static constexpr u64 least_steps = 4;

  /// Of one block, which is then stored.
  u64 cycles_for(const Tiling& t, u64 steps) const {
    const u64 area = u64{t.rows} * t.columns;
    if (!is_cached_) {
      // A step waits for the matrix unit or for the cache.
      const u64 bytes = 3 * (std::clamp<u64>(rows_, 16, t.rows) + t.columns) - 128;
      return steps * std::max(area / 32, bytes) + area / 16 + 500;
    }
    // A core skips what overhangs the result, and copies the factors as well as multiplying them.
    const u64 rows = rows_ / ceil_div(rows_, t.rows),
              columns =
                  round_up(columns_ / ceil_div(columns_, t.columns), std::min(t.columns, 64U));
    return steps * t.depth * (rows * columns + 20 * columns + (copies_a_ ? 20 : 4) * rows) / 32 +
           rows * t.columns / 4 + 500;
  }

  u64 batches_, rows_, columns_, depth_;
  bool is_cached_, copies_a_;
  u64 least_parts_, cubes_at_once_;
};

}  // namespace

void offer_blocked(const Machine& machine, const Product& product, Choice& choice) {
  using Sizes = std::initializer_list<std::pair<u32, u32>>;
  static const Sizes for_gpus{{128, 256}, {256, 128}, {128, 192}, {128, 128},
                              {128, 64},  {64, 128},  {64, 64},   {32, 32}},
      for_cpus{{2048, 64}, {1024, 128}, {512, 64},  {512, 128}, {256, 256},
               {256, 64},  {128, 256},  {128, 128}, {64, 64},   {32, 32}};
  const ElementType a = product.a.type(), b = product.b.type();
  const ElementType widest = widens(product) ? product.sum_type : size_of(a) >= size_of(b) ? a : b;
  const Tiling usual = matmul_tiling(machine.limits, widest);
  const u64 least = multiplies_in_groups(machine, product) ? 64 : 32;
  const u64 rows = std::max(product.rows(), least), columns = std::max(product.columns(), least);
  const bool is_cached = has_cached_blocks(machine);
  const u64 most_sums =
      is_cached ? (copies_a(product) ? 256 << 10 : 512 << 10) / size_of(product.sum_type)
                : usual.rows * usual.columns;
  // Most of a block should lie inside the result, unless that is narrow and long.
  const auto suits = [&](const Tiling& t) {
    const u64 area = u64{t.rows} * t.columns;
    return t.rows >= least && area <= most_sums && area < 2 * rows * columns &&
           t.rows < 2 * std::max<u64>(rows, 64) && t.columns < 2 * std::max<u64>(columns, 64);
  };
  const Cutter cutter(machine, product);
  std::array<Option, 20> options;
  auto end = options.begin();
  for (const auto& [height, width] : is_cached ? for_cpus : for_gpus) {
    Tiling tiling{.rows = height, .columns = width, .depth = usual.depth, .units = usual.units};
    if (!suits(tiling)) continue;
    // A narrow panel stays in the cache for a longer step.
    if (is_cached)
      tiling.depth = power_within(product.depth(), 32,
                                  width > 128 ? usual.depth : 2048 / size_of(product.sum_type));
    const Option few = *end++ = cutter.cut(tiling, false);
    if (few.split.parts * few.split.steps_per_part <= 4) continue;
    const Option many = cutter.cut(tiling, true);
    if (many.split.parts > few.split.parts) *end++ = many;
  }
  constexpr std::ptrdiff_t most_tried = 4;
  for (auto next = options.begin(); next != end && next - options.begin() < most_tried; ++next) {
    std::iter_swap(next, std::ranges::min_element(next, end, {}, &Option::cycles));
    if (offer(machine, product, *next, choice)) return;
    // Whether a unit should hold many sums, or many units a longer step, depends on the compiler.
    if (next == options.begin() && usual.units != 0) {
      const Tiling other{next->tiling.rows, next->tiling.columns, 2 * usual.depth};
      offer(machine, product, cutter.cut(other, next->split.parts > 1), choice);
    }
  }
}

}  // namespace cubist::kernels::product
