// A cube multiplies one block. It fetches a later step into its registers while it multiplies one
// from shared memory.
#include "common/numbers.hpp"
#include "matmul/factors.hpp"
#include "matmul/results.hpp"

namespace cubist::kernels::product {
namespace {

/// Of a plane's sums, in one pass through shared memory.
constexpr u32 strip_rows = 16;

struct Plan {
  ElementType sum_type;
  /// Of the block, and of one step.
  u32 rows, columns, depth;
  /// Of what one unit holds; or one plane, with a matrix unit.
  u32 own_rows, own_columns;
  /// The depth of the matrix unit's product; 0 without one.
  u32 unit_depth = 0;
  /// Without one: a unit's rows and columns come in runs of this length, and so many neighbouring
  /// units share their rows. With one, only its results do.
  u32 run = 1, neighbours = 1;
  /// In shared memory. One leaves room for deeper steps, and takes a second barrier.
  u32 stages = 2;
  /// Whether each product of the matrix unit starts from zero, and is then added to the sums.
  bool promotes = false;

  bool operator==(const Plan&) const = default;
  u32 holders() const { return rows / own_rows * (columns / own_columns); }
  /// The most that one load fetches.
  u32 lanes() const { return unit_depth != 0 ? std::min(depth, rows) : run; }
  /// Keeps the units that store along the depth in different banks.
  u32 padding() const { return run; }
};

/// Each unit adds outer products of a few rows and columns.
class UnitMultiplier {
 public:
  UnitMultiplier(const Plan& plan, bool /*is_a_depth_last*/, bool /*is_b_depth_last*/)
      : plan_(plan),
        a_(side_of(plan.rows, plan.own_rows)),
        b_(side_of(plan.columns, plan.own_columns)),
        sums_(std::size_t{plan.own_rows} * plan.own_columns) {
    const U32 strip = unit_pos() / plan.neighbours;
    a_.place = strip % a_.units;
    b_.place = strip / a_.units * plan.neighbours + unit_pos() % plan.neighbours;
  }

  void put(const FactorLoader<A>& a, const FactorLoader<B>& b, const U32& stage) const {
    put(a_, a, stage);
    put(b_, b, stage);
  }

  void multiply(const U32& stage) {
    for (const U32& k : range(plan_.depth).unroll(plan_.depth)) {
      const std::vector<Val<Sum>> left = read(a_, stage, k), right = read(b_, stage, k);
      for (std::size_t i = 0; i < sums_.size(); ++i) {
        sums_[i] += left[i / right.size()] * right[i % right.size()];
      }
    }
  }

  /// Calls `visit(sums, row, column)` for each `width` neighbours in a row.
  template <class Visit>
  void for_each(u32 width, const Visit& visit) const {
    for (u32 i = 0; i < sums_.size(); i += width) {
      visit(std::span(sums_).subspan(i, width), position(a_, i / plan_.own_columns),
            position(b_, i % plan_.own_columns));
    }
  }

 private:
  /// In shared memory, as {stages, depth, breadth}.
  struct Side {
    Slice<Sum> memory;
    u32 pitch, own, units;
    U32 place{};
  };

  Side side_of(u32 breadth, u32 own) const {
    const u32 pitch = breadth + plan_.padding();
    return {shared<Sum>(u64{plan_.stages} * plan_.depth * pitch), pitch, own, breadth / own};
  }

  U32 position(const Side& side, u32 i) const {
    return side.place * plan_.run + (i / plan_.run * side.units * plan_.run + i % plan_.run);
  }

  template <class T>
  void put(const Side& side, const FactorLoader<T>& loader, const U32& stage) const {
    const U32 first = stage * (plan_.depth * side.pitch);
    loader.for_each([&](const Val<Vec<T>>& stored, const U32& row, const U32& vector) {
      const Val<Vec<Sum>> values(stored);
      const u32 width = values.width();
      if (!loader.is_depth_last) {
        side.memory.vectorized(width)[first / width + row * (side.pitch / width) + vector] = values;
        return;
      }
      for (u32 lane = 0; lane < width; ++lane) {
        side.memory[first + (vector * width + lane) * side.pitch + row] = values.extract(lane);
      }
    });
  }

  std::vector<Val<Sum>> read(const Side& side, const U32& stage, const U32& k) const {
    const u32 pitch = side.pitch / plan_.run;
    const U32 first = stage * (plan_.depth * pitch) + side.place + k * pitch;
    std::vector<Val<Sum>> values;
    for (u32 run = 0; run < side.own / plan_.run; ++run) {
      const Val<Vec<Sum>> lanes = side.memory.vectorized(plan_.run)[first + run * side.units];
      for (u32 lane = 0; lane < plan_.run; ++lane) values.push_back(lanes.extract(lane));
    }
    return values;
  }

  const Plan& plan_;
  Side a_, b_;
  std::vector<Val<Sum>> sums_;
};

/// Each plane multiplies fragments. The tiles lie as the factors do in memory.
class PlaneMultiplier {
 public:
  PlaneMultiplier(const Plan& plan, bool is_a_depth_last, bool is_b_depth_last)
      : plan_(plan),
        is_a_depth_last_(is_a_depth_last),
        is_b_depth_last_(is_b_depth_last),
        a_(tiles_of<A>(plan.rows, is_a_depth_last)),
        b_(tiles_of<B>(plan.columns, is_b_depth_last)),
        down_(plane_pos() / (plan.columns / plan.own_columns)),
        across_(plane_pos() % (plan.columns / plan.own_columns)),
        sums_(plan.own_rows, plan.own_columns) {}

  void put(const FactorLoader<A>& a, const FactorLoader<B>& b, const U32& stage) const {
    a.put(a_[stage]);
    b.put(b_[stage]);
  }

  void multiply(const U32& stage) {
    const Tile<A> a = is_a_depth_last_ ? a_[stage] : a_[stage].transposed();
    const Tile<B> b = is_b_depth_last_ ? b_[stage].transposed() : b_[stage];
    for (u32 k = 0; k < plan_.depth / plan_.unit_depth; ++k) {
      FragmentA<A> left(plan_.own_rows, plan_.unit_depth);
      FragmentB<B> right(plan_.unit_depth, plan_.own_columns);
      left.load(a.part(plan_.own_rows, plan_.unit_depth, down_, k));
      right.load(b.part(plan_.unit_depth, plan_.own_columns, k, across_));
      if (plan_.promotes) {
        Accumulator<Sum> term(plan_.own_rows, plan_.own_columns);
        mma(term, left, right);
        sums_ = sums_.map(term, std::plus());
      } else {
        mma(sums_, left, right);
      }
    }
  }

  /// The sums pass through shared memory in strips, so that a plane writes whole runs of a row.
  template <class Visit>
  void for_each(u32 width, const Visit& visit) const {
    const u32 rows = std::min(plan_.own_rows, strip_rows), vectors = plan_.own_columns / width;
    sync_cube();  // so that the strips can have the factors' memory
    const Tile<Sum> strip = Tiles<Sum>(plane_count(), rows, plan_.own_columns)[plane_pos()];
    for (u32 part = 0; part < plan_.own_rows / rows; ++part) {
      sums_.part(rows, plan_.own_columns, part, 0).store(strip);
      sync_plane();
      for (const U32& item : range(rows * vectors / plane_dim())) {
        const U32 number = item * plane_dim() + unit_pos_plane();
        const U32 row = number / vectors, vector = number % vectors;
        const Val<Vec<Sum>> run = strip.vectorized(width)[{row, vector}];
        std::vector<Val<Sum>> sums;
        for (u32 lane = 0; lane < width; ++lane) sums.push_back(run.extract(lane));
        visit(sums, down_ * plan_.own_rows + part * rows + row,
              across_ * plan_.own_columns + vector * width);
      }
      sync_plane();
    }
  }

 private:
  template <class T>
  Tiles<T> tiles_of(u32 breadth, bool is_depth_last) const {
    return is_depth_last ? Tiles<T>(plan_.stages, breadth, plan_.depth)
                         : Tiles<T>(plan_.stages, plan_.depth, breadth);
  }

  const Plan& plan_;
  bool is_a_depth_last_, is_b_depth_last_;
  Tiles<A> a_;
  Tiles<B> b_;
  U32 down_, across_;
  Accumulator<Sum> sums_;
};

template <class Multiplier>
void multiply_tiles(Factor<A> a, Factor<B> b, View<Vec<Out>, 3> out, Finish finish, Shares shares,
                    Plan plan) {
  bind_type<Sum>(plan.sum_type);
  const Share share = shares[cube_pos()];
  FactorLoader<A> left(a, share.batch, share.row, plan.rows, plan.depth);
  FactorLoader<B> right(b, share.batch, share.column, plan.columns, plan.depth);
  Multiplier multiplier(plan, a.is_depth_last, b.is_depth_last);

  const auto fetch = [&](const U32& step) {
    left.fetch_step(step);
    right.fetch_step(step);
  };
  // What is fetched in one turn is stored in the next, so that no compiler can put the loads off.
  const u32 stages = plan.stages;
  fetch(share.first_step);
  if (stages > 1) {
    multiplier.put(left, right, share.first_step % stages);
    fetch(share.first_step + 1);
  }
  for (const U32& step : range(share.first_step, share.end_step).unroll(1)) {
    sync_cube();
    multiplier.put(left, right, (step + 1) % stages);
    fetch(step + stages);
    if (stages == 1) sync_cube();
    multiplier.multiply(step % stages);
  }
  const u32 width = out.width();
  multiplier.for_each(width, [&](std::span<const Val<Sum>> sums, const U32& i, const U32& j) {
    const U32 row = share.row + i, column = share.column + j;
    Val<Vec<Out>> results = broadcast(Val<Out>(), width);
    for (u32 lane = 0; lane < width; ++lane) {
      results.insert(lane, finish(sums[lane], {share.slot, row, column + lane}));
    }
    out.write_checked({share.slot, row, column / width}, results);
  });
}

u64 shared_bytes(const Product& product, const Plan& plan) {
  const u64 per_depth =
      plan.unit_depth != 0
          ? plan.rows * size_of(product.a.type()) + plan.columns * size_of(product.b.type())
          : (plan.rows + plan.columns + 2 * plan.padding()) * size_of(plan.sum_type);
  return per_depth * plan.depth * plan.stages;
}

/// The registers for what a unit fetches in one step. Each vector takes an address too, and an
/// image's takes more, so factors that have no wide vectors take the most. Bytes get unpacked.
u32 fetched_words(const Product& product, const Plan& plan, u32 cube_dim) {
  const auto words = [&](const FactorArgument& factor, u32 breadth) {
    const u32 elements = breadth * plan.depth / cube_dim;
    return elements / factor.tensor.width() * (factor.unfolding ? 4 : 2) +
           (size_of(factor.tensor.type()) == 1 ? elements / 2 : 0);
  };
  return words(a_argument(product, plan.lanes()), plan.rows) +
         words(matrix_argument(product.b, plan.lanes()), plan.columns);
}

/// The largest blocks first.
std::vector<Plan> plans_for(const Machine& machine, const Product& product) {
  const ElementType sum = product.sum_type, a = product.a.type(), b = product.b.type();
  const u32 plane = machine.limits.plane_dim, run = 16 / size_of(sum);
  const MatrixShape* shape = machine.shape_for(a, b, sum, false);
  const bool promotes = shape != nullptr && adds_roughly(a);
  if (shape == nullptr && adds_roughly(a) && adds_roughly(b)) {
    shape = machine.shape_for(ElementType::f16, ElementType::f16, sum, false);
  }
  if (shape != nullptr && size_of(sum) == 4) {
    const u32 side = std::max({plane, shape->rows, shape->columns});
    const u32 k = shape->depth, depth = std::max(64 / size_of(a), k);
    // Promotion takes a second set of sums, and each byte takes a register until it is packed.
    const bool is_crowded = promotes || !machine.holds(4 * side * side / plane) ||
                            (size_of(a) == 1 && !machine.has_many_registers());
    const u32 wide = is_crowded ? side : 2 * side;
    std::vector<Plan> plans{
        {sum, 4 * side, 4 * side, depth, 2 * side, wide, k, run, 1, 2, promotes},
        {sum, 4 * side, 4 * side, 2 * depth, 2 * side, wide, k, run, 1, 1, promotes},
        {sum, 2 * side, 2 * side, depth, side, side, k, run, 1, 2, promotes}};
    std::erase_if(plans, [&](const Plan& plan) {
      const u32 sums = plan.own_rows * plan.own_columns / plane * (promotes ? 2 : 1);
      return !machine.has_many_registers() &&
             !machine.holds(sums + fetched_words(product, plan, plan.holders() * plane));
    });
    plans.push_back({sum, 2 * side, 2 * side, k, side, side, k, run, 1, 2, promotes});
    return plans;
  }
  const u32 own = 2 * run;
  std::vector<Plan> plans{{sum, 16 * own, 16 * own, 8, 2 * own, own, 0, run, 8},
                          {sum, 16 * own, 16 * own, 8, own, own, 0, run, 8},
                          {sum, 8 * own, 8 * own, 8, own, own, 0, run, 8},
                          {sum, 8 * run, 8 * run, 16, run, run, 0, run, 8}};
  // Not every GPU multiplies and adds integers at once, so some of those products wait in
  // registers. One of 64 bits may be made of several.
  const auto fits = [&](const Plan& plan) {
    const u32 sums = plan.own_rows * plan.own_columns;
    const u32 waiting = is_float(sum) ? 0 : size_of(sum) == 8 ? 3 * sums : sums / 4;
    const u32 words = (sums + waiting + plan.own_rows + plan.own_columns) * size_of(sum) / 4;
    return machine.holds(
        words + (machine.has_many_registers() ? 0 : fetched_words(product, plan, plan.holders())));
  };
  if (!fits(plans.back())) plans.back().depth = 8;
  std::erase_if(plans, [&](const Plan& plan) { return plan.own_rows > run && !fits(plan); });
  return plans;
}

}  // namespace

void offer_tiled(const Machine& machine, const Product& product, Choice& choice) {
  const u64 units = machine.info.compute_units;
  const auto cube_of = [&](const Plan& plan) {
    return plan.holders() * (plan.unit_depth != 0 ? machine.limits.plane_dim : 1);
  };
  std::vector<Plan> plans = plans_for(machine, product);
  std::erase_if(plans, [&](const Plan& plan) {
    return shared_bytes(product, plan) > machine.limits.max_shared_bytes ||
           cube_of(plan) > machine.limits.max_cube_dim;
  });
  const Sharer sharer(product);
  // Blocks that would leave compute units idle, or be mostly empty, go last.
  const auto fills = std::ranges::find_if(plans, [&](const Plan& plan) {
    return sharer.shares(plan.rows, plan.columns, 0, 0).count >= units &&
           plan.rows < 2 * product.rows() && plan.columns < 2 * product.columns();
  });
  std::ranges::rotate(plans, fills != plans.end() ? fills : plans.end() - 1);

  for (const Plan& plan : plans) {
    const SharesArgument shares =
        sharer.shares(plan.rows, plan.columns, ceil_div(product.depth(), plan.depth), 2 * units);
    const Grid grid{.cube_count = {shares.count}, .cube_dim = {cube_of(plan)}, .checked = false};
    const auto launch = [&, plan, shares, grid](const AnyTensorBuffer& out,
                                                const FinishArgument& finish) {
      const FactorArgument a = a_argument(product, plan.lanes());
      const FactorArgument b = matrix_argument(product.b, plan.lanes());
      const AnyTensorBuffer vectors = out.vectorized(common_width({out}, plan.run));
      if (plan.unit_depth != 0) {
        launch_own<multiply_tiles<PlaneMultiplier>>(machine.device, grid, a, b, vectors, finish,
                                                    shares, plan);
      } else {
        launch_own<multiply_tiles<UnitMultiplier>>(machine.device, grid, a, b, vectors, finish,
                                                   shares, plan);
      }
    };
    const auto run = [&product, shares, launch] { run_in_parts(product, shares.parts, launch); };
    choice.offer(run, "tiled {} x {} x {} by {} x {} in {}", plan.rows, plan.columns, plan.depth,
                 plan.own_rows, plan.own_columns, shares.parts);
    if (choice.has_run()) return;
  }
}

}  // namespace cubist::kernels::product
