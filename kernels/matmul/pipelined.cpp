// One cube on each compute unit takes block after block. One unit loads tiles ahead through tensor
// maps, and the other groups multiply them.
#include "common/numbers.hpp"
#include "common/pipeline.hpp"
#include "matmul/factors.hpp"
#include "matmul/results.hpp"

namespace cubist::kernels::product {
namespace {

constexpr u32 band_rows = 64;
/// One step takes this much of each row of a factor: one panel of the widest swizzle.
constexpr u32 step_bytes = 128;

struct Block {
  /// The groups that multiply, and the bands of rows that each of them has.
  u32 groups, bands, columns;

  bool operator==(const Block&) const = default;
  u32 rows() const { return groups * bands * band_rows; }
};

struct Plan {
  ElementType sum_type;
  Block block;
  u32 stages;
  /// Results leave through a tile of so many columns; with 0, straight from the registers.
  u32 out_columns;
  bool is_a_depth_last, is_b_depth_last;
  std::optional<Windows<2>> windows;

  bool operator==(const Plan&) const = default;
};

template <class T>
struct Stages {
  Stages(u32 count, u32 breadth, bool depth_is_last)
      : is_depth_last(depth_is_last),
        tiles(count, is_depth_last ? breadth : depth, is_depth_last ? depth : breadth) {}

  u32 depth = step_bytes / size_of(element_type<T>());
  bool is_depth_last;
  Tiles<T> tiles;

  /// As {breadth, depth}.
  Tile<T> operator[](const U32& step) const {
    return is_depth_last ? tiles[step] : tiles[step].transposed();
  }

  /// A factor with one matrix serves all of a batch.
  void load(const TensorMap<const T, 3>& map, const Barrier& barrier, const U32& step,
            const U32& batch, const U32& first, const U32& k) const {
    map.load(
        barrier, tiles[step],
        {lang::min(batch, map.shape(0) - 1), is_depth_last ? first : k, is_depth_last ? k : first});
  }
};

/// One group's rows of a block.
class Bands {
 public:
  Bands(const Block& block, const U32& group)
      : first_(group * block.bands),
        sums_(block.bands, Accumulator<Sum>(band_rows, block.columns, HeldBy::group)) {}

  /// Its tiles are in use until the next call has returned, or until `group_wait()`.
  void add(const Tile<A>& a, const Tile<B>& b) {
    for (u32 band = 0; band < sums_.size(); ++band) group_mma(sums_[band], rows_of(a, band), b);
    group_wait(static_cast<u32>(sums_.size()));
  }

  /// Its tiles are free when it returns.
  void add_precisely(const Tile<A>& a, const Tile<B>& b) {
    for (u32 band = 0; band < sums_.size(); ++band) {
      Accumulator<Sum> term(band_rows, b.columns(), HeldBy::group);
      group_mma(term, rows_of(a, band), b);
      group_wait();
      sums_[band] = sums_[band].map(term, std::plus());
    }
  }

  void store(const TensorMap<Out, 3>& out, const std::optional<Tile<Out>>& tile,
             const Finish& finish, const Share& share) const {
    const u32 columns = tile ? tile->columns() : sums_[0].columns();
    for (u32 band = 0; band < sums_.size(); ++band) {
      for (u32 piece = 0; piece < sums_[0].columns() / columns; ++piece) {
        const U32 top = share.row + (first_ + band) * band_rows,
                  left = share.column + piece * columns;
        const auto finished = [&](const Val<Sum>& sum, const U32& row, const U32& column) {
          return finish.before_cast(sum, {share.slot, top + row, left + column});
        };
        const Accumulator<Out> results =
            sums_[band].part(band_rows, columns, 0, piece).map(finished).cast<Out>();
        if (tile) {
          send_through(*tile, results, [&] { out.store(*tile, {share.slot, top, left}); });
        } else {
          results.store(out.view().at(0, share.slot), {top, left});
        }
      }
    }
  }

 private:
  Tile<A> rows_of(const Tile<A>& a, u32 band) const {
    return a.part(band_rows, a.columns(), first_ + band, 0);
  }

  U32 first_;
  std::vector<Accumulator<Sum>> sums_;
};

/// It takes `a` or `images`. With those, `b` is {taps, columns, channels}.
void multiply_pipelined(std::optional<TensorMap<const A, 3>> a,
                        std::optional<TensorMap<const A, 4>> images, TensorMap<const B, 3> b,
                        TensorMap<Out, 3> out, Finish finish, Shares shares, Plan plan) {
  bind_type<Sum>(plan.sum_type);
  const Block block = plan.block;
  const Stages<A> left(plan.stages, block.rows(), plan.is_a_depth_last);
  const Stages<B> right(plan.stages, block.columns, plan.is_b_depth_last);
  std::optional<Tiles<Out>> exits;
  if (plan.out_columns != 0) exits.emplace(block.groups, band_rows, plan.out_columns);
  const Pipeline pipeline(plan.stages, block.groups);
  U32 turn;  // counts the stages that this group has been through

  const auto load = [&] {
    for (const U32& number : range(cube_pos(), shares.count, cube_count())) {
      const Share share = shares[number];
      const U32 steps_per_tap =
          images ? (images->shape(3) + left.depth - 1) / left.depth : shares.steps;
      for (const U32& step : range(share.first_step, share.end_step).unroll(1)) {
        const Barrier filled = pipeline.fill(turn, left.tiles[0].bytes() + right.tiles[0].bytes());
        if (images) {
          const U32 tap = step / steps_per_tap, channel = step % steps_per_tap * left.depth;
          images->load_im2col(filled, left.tiles[turn], *plan.windows, share.row, tap, channel);
          right.load(b, filled, turn, tap, share.column, channel);
        } else {
          left.load(*a, filled, turn, share.batch, share.row, step * left.depth);
          right.load(b, filled, turn, share.batch, share.column, step * left.depth);
        }
        turn += 1;
      }
    }
  };
  const auto multiply = [&](const U32& group) {
    const bool is_precise = adds_roughly(element_type<A>());
    for (const U32& number : range(cube_pos(), shares.count, cube_count())) {
      const Share share = shares[number];
      Bands bands(block, group);
      for (const U32& step : range(share.first_step, share.end_step).unroll(1)) {
        pipeline.wait(turn);
        if (is_precise) {
          bands.add_precisely(left[turn], right[turn].transposed());
          pipeline.free(turn);
        } else {
          bands.add(left[turn], right[turn].transposed());
          pipeline.free(turn - 1, step > share.first_step);
        }
        turn += 1;
      }
      if (!is_precise) {
        group_wait();
        pipeline.free(turn - 1);
      }
      bands.store(out, exits ? std::optional((*exits)[group]) : std::nullopt, finish, share);
    }
  };
  split_roles(load, multiply);
}

/// As a tensor map takes it. It also sets whether its depth is then last. Only 16-bit factors may
/// lie the other way for a matrix unit.
AnyTensorBuffer stored_form(const AnyTensorBuffer& factor, bool& depth_is_last) {
  depth_is_last = is_depth_last(factor) || size_of(factor.type()) != 2;
  Strided once(factor);
  if (once.strides[0] == 0) once.shape[0] = 1;
  if (!depth_is_last) once.transpose();
  AnyTensorBuffer stored = once.tensor();
  if (!suits_tensor_map(stored)) stored = for_tensor_map(stored);
  return stored;
}

u64 taps_of(const Product& product) {
  return product.windows ? u64{product.windows->size[0]} * product.windows->size[1] : 1;
}

void launch(const Machine& machine, const Product& product, Block block,
            const SharesArgument& shares, const AnyTensorBuffer& out,
            const FinishArgument& finish) {
  Plan plan{.sum_type = product.sum_type,
            .block = block,
            .is_a_depth_last = true,
            .windows = product.windows};
  const u32 out_size = size_of(out.type());
  if (suits_tensor_map(out) && product.columns() * out_size % 16 == 0) {
    plan.out_columns = std::min(1U << std::countr_zero(block.columns), 256 / out_size);
  }
  const u32 room = machine.limits.max_shared_bytes - pipeline_spare_bytes -
                   block.groups * band_rows * plan.out_columns * out_size;
  plan.stages = std::min(room / ((block.rows() + block.columns) * step_bytes), 12U);

  const Grid grid{.cube_count = {std::min<u64>(shares.count, machine.info.compute_units)},
                  .cube_dim = {(1 + block.groups) * group_dim}};
  const auto run = [&](const auto& a, const auto& images, const AnyTensorBuffer& b) {
    const AnyTensorBuffer stored = stored_form(b, plan.is_b_depth_last);
    launch_own<multiply_pipelined>(machine.device, grid, a, images, stored, out, finish, shares,
                                   plan);
  };
  if (product.windows) {
    const Dims filters{product.columns(), taps_of(product), product.a.shape()[3]};
    return run(std::nullopt, for_tensor_map(product.a),
               product.b.reshape(filters).permute({1, 0, 2}));
  }
  run(stored_form(product.a, plan.is_a_depth_last), std::nullopt, product.b);
}

/// In cycles, roughly: a step waits for the matrix unit or for the cache, and a share then stores.
struct Estimate {
  u64 compute_units, rows, results;

  u64 operator()(const SharesArgument& shares) const {
    const u64 area = u64{shares.rows} * shares.columns;
    const u64 step =
        std::max(area / 32, 3 * (std::min<u64>(shares.rows, rows) + shares.columns) - 128);
    const u64 waves = ceil_div(shares.count, compute_units);
    return waves * (std::min(shares.steps, shares.steps_per_part) * step + area / 16 + 500) +
           (shares.parts > 1 ? 5000 + results * shares.parts / 200 : 0);
  }
};

bool suits(const Machine& machine, const Product& product) {
  const ElementType type = product.a.type();
  if (machine.shape_for(type, product.b.type(), product.sum_type, true) == nullptr ||
      machine.limits.max_shared_bytes < 200 << 10 || product.depth() == 0) {
    return false;
  }
  if (!product.windows) return true;
  // A step takes one tap, so it needs the channels to fill it. The rest are limits of copy engines.
  const Windows<2>& windows = *product.windows;
  const auto fits = [&](u32 axis) {
    return windows.stride.at(axis) <= 8 && windows.padding.at(axis) < 128 &&
           u64{windows.size.at(axis) - 1} * windows.dilation.at(axis) < 128;
  };
  return product.a.shape()[3] * size_of(type) >= step_bytes / 4 && fits(0) && fits(1) &&
         !product.a.empty();
}

}  // namespace

void offer_pipelined(const Machine& machine, const Product& product, Choice& choice) {
  if (!suits(machine, product)) return;
  const u64 taps = taps_of(product);
  const u64 steps = taps * ceil_div(product.depth() / taps * size_of(product.a.type()), step_bytes);
  static constexpr std::array<Block, 7> blocks{
      {{2, 1, 256}, {2, 2, 128}, {2, 1, 192}, {2, 1, 128}, {2, 1, 64}, {1, 1, 128}, {1, 1, 64}}};
  // Rough sums take a second set, for which the largest blocks have no room.
  const std::size_t too_large = adds_roughly(product.a.type()) ? 3 : 0;

  struct Option {
    Block block;
    SharesArgument shares;
    u64 cycles;
  };
  std::array<Option, 2 * blocks.size()> options;
  auto end = options.begin();
  const Sharer sharer(product);
  const Estimate estimate{machine.info.compute_units, product.rows(), product.out.size()};
  for (const Block& block : std::span(blocks).subspan(too_large)) {
    const SharesArgument few = sharer.shares(block.rows(), block.columns, steps, 0);
    *end++ = {block, few, estimate(few)};
    if (few.steps_per_part == Sharer::least_steps) continue;
    const SharesArgument many =
        sharer.shares(block.rows(), block.columns, steps, machine.info.compute_units);
    if (many.parts > few.parts) *end++ = {block, many, estimate(many)};
  }
  constexpr u32 most_tried = 4;
  for (u32 tried = 0; tried < most_tried; ++tried) {
    Option& best = *std::ranges::min_element(options.begin(), end, {}, &Option::cycles);
    best.cycles = UINT64_MAX;
    const auto run = [&, best] {
      run_in_parts(product, best.shares.parts, [&](const auto& out, const auto& finish) {
        launch(machine, product, best.block, best.shares, out, finish);
      });
    };
    if (choice.offer(run, "pipelined {} x {} in {}", best.block.rows(), best.block.columns,
                     best.shares.parts))
      return;
  }
}

}  // namespace cubist::kernels::product
