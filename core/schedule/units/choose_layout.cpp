#include "lower/matrix/products.hpp"
#include "schedule/units/opaque_sums.hpp"

#include <algorithm>
#include <bit>

namespace cubist::schedule::units {
namespace {

using namespace ir;
namespace matrix = lower::matrix;

using Sizes = std::array<u32, 2>;

/// The registers that a unit's blocks should take, beside a matrix unit, in plain products, and in
/// a kernel that waits for memory.
constexpr u32 matrix_words = 200, product_words = 72, streaming_words = 16;
/// A compute unit has so many schedulers, each of which needs a plane.
constexpr u32 least_planes = 4;

Layout lanes_of(const cubist_matrix_shape& shape, u32 plane_dim) {
  Layout layout;
  for (const matrix::Position step :
       matrix::layout_of(shape, CUBIST_ROLE_C, plane_dim, {}).lane_steps)
    layout.digits.push_back({2, step.row != 0 ? 0U : 1U, step.row + step.column});
  return layout;
}

/// How far a layout's digits reach on each axis.
Sizes span_of(const Layout& layout, Sizes least = {1, 1}) {
  for (const Digit& digit : layout.digits)
    least.at(digit.axis) = std::max(least.at(digit.axis), digit.step * digit.count);
  return least;
}

/// Cuts a block into one piece for each plane, which is a multiple of `grain`. Pieces that are
/// square read the least of the factors, and those with whole rows need no other plane for a
/// reduction. So many blocks of this size lie side by side.
void add_planes(Layout& layout, u32 planes, Sizes piece, Sizes grain, bool keeps_rows,
                u32 across = 1) {
  Sizes pieces{1, 1};
  for (u32 count = 1; count < planes; count *= 2) {
    const auto splits = [&](u32 axis) { return piece.at(axis) % (2 * grain.at(axis)) == 0; };
    const u32 wanted = keeps_rows || piece[0] >= across * piece[1] ? 0 : 1;
    const u32 axis = splits(wanted) ? wanted : 1 - wanted;
    if (!splits(axis)) return;
    piece.at(axis) /= 2;
    layout.digits.push_back({2, axis, grain.at(axis), pieces.at(axis) *= 2});
  }
}

class Chooser {
 public:
  Chooser(const Plan& plan, u64 words, u32 wanted_units)
      : plan_(plan), program_(plan.program), words_(words), wanted_units_(wanted_units) {
    for (const Op* op : program_.block_ops()) {
      const bool is_held = is_map(*op) && !(plan.loads.contains(op));
      if (is_held && size_of_map(*op).element_count() > largest_.element_count())
        largest_ = size_of_map(*op);
      keeps_rows_ |= is_held && reads_some_columns(*op);
      if (op->code == CoreOp::block_reduce) {
        keeps_rows_ |= program_.type(op->result()).columns == 1;
        const Type whole = program_.type(op->operands[0]);
        if (whole.element_count() > largest_.element_count()) largest_ = whole;
      }
      if (is_dot(*op) && (dot_ == nullptr || work_of(*op) > work_of(*dot_))) dot_ = op;
    }
    for (const Op* op : program_.block_ops()) keeps_rows_ |= is_dot(*op) && wants_held_factor(*op);
  }

  Layout choose() const {
    if (dot_ == nullptr) return for_streaming();
    const Type sums = program_.type(dot_->result()), a = plan_.factor(*dot_, 0);
    const Sizes size{sums.rows, sums.columns};
    const cubist_matrix_shape* shape =
        matrix::plane_shape(plan_.target, {a.scalar, plan_.factor(*dot_, 1).scalar, sums.scalar},
                            {size[0], size[1]}, a.columns);
    Layout layout;
    Sizes grain;
    if (shape != nullptr) {
      layout = lanes_of(*shape, plan_.plane_dim());
      grain = {shape->rows, shape->columns};
    } else {
      const u32 run_bytes = plan_.has_few_registers() && keeps_rows_ ? 8 : 16;
      // Eight neighbours read a whole line of `b`, and the same element of `a`.
      const auto run = static_cast<u32>(align_after(run_bytes / sums.bytes(), sums.columns));
      layout = layout_for_runs(plan_.plane_dim(),
                               Type::block(sums.scalar, size[0], align_after(8ULL * run, size[1])),
                               1, run);
      const u32 rows_run = size[0] % (span_of(layout)[0] * run) == 0 ? run : 1;
      for (Digit& digit : layout.digits) digit.step *= digit.axis == 0 ? rows_run : 1;
      grain = span_of(layout, {rows_run, run});
    }
    u32 count = planes(shape != nullptr ? matrix_words : product_words, least_planes);
    // With whole rows, a plane also holds a whole step of the second factor.
    if (shape != nullptr && keeps_rows_ && plan_.has_few_registers() &&
        2 * largest_.columns * shape->depth * a.bytes() / 4 / plan_.plane_dim() >
            plan_.target.capabilities.max_registers) {
      count = std::min(2 * count,
                       std::bit_floor(plan_.target.capabilities.max_cube_dim) / plan_.plane_dim());
    }
    while (shape != nullptr && plan_.target.has_opaque_matrices && count > 1 &&
           4 * OpaqueSums::scratch(*shape, count).bytes() >
               plan_.target.capabilities.max_shared_bytes) {
      count /= 2;
    }
    const auto across =
        std::ranges::count_if(program_.sharing_first_factor(*dot_),
                              [&](const Op* other) { return work_of(*other) == work_of(*dot_); });
    // Planes that the scores have no room for still take a share of attention's wider sums.
    const bool has_wider =
        keeps_rows_ && largest_.rows == size[0] && largest_.columns % size[1] == 0;
    add_planes(layout, count, {size[0], has_wider ? largest_.columns : size[1]}, grain, keeps_rows_,
               static_cast<u32>(across));
    return layout;
  }

 private:
  /// Whether a map reads a part of a block, which whole rows would leave in the registers.
  bool reads_some_columns(const Op& map) const {
    return std::ranges::any_of(map.regions[0].ops, [&](const Op& op) {
      return op.code == CoreOp::block_at && program_.part_start(op, map) &&
             program_.type(op.operands[0]).columns > size_of_map(map).columns &&
             !plan_.loads.contains(program_.maker(op.operands[0]));
    });
  }

  /// A thin first factor outside the main loop, as LoRA has, may as well pass through a tile.
  bool wants_held_factor(const Op& dot) const {
    const bool is_minor =
        program_.parent(dot) != program_.parent(*dot_) && plan_.factor(dot, 0).columns <= 16;
    return !plan_.loads.contains(program_.maker(dot.operands[0])) &&
           !plan_.target.has_opaque_matrices && !is_minor;
  }

  u64 work_of(const Op& dot) const {
    return u64{program_.type(dot.result()).element_count()} * plan_.factor(dot, 0).columns;
  }

  u32 planes(u32 words_each, u32 least, u32 most_units = UINT32_MAX) const {
    const Capabilities& device = plan_.target.capabilities;
    if (plan_.has_few_registers()) {
      words_each = std::min(words_each, std::max(device.max_registers, 64U) / 2 - 16);
    } else if (device.max_registers == 0 && device.plane_dim < 32) {
      words_each = streaming_words;  // such planes are a CPU's vectors, which have few registers
    }
    // A block that is only passed through takes no register, but has code for each of its elements.
    const u64 needed =
        (std::max<u64>(words_, largest_.element_count()) + words_each - 1) / words_each;
    const u64 units = wanted_units_ != 0
                          ? std::bit_floor(wanted_units_)
                          : std::max<u64>(std::bit_ceil(std::min<u64>(needed, most_units)),
                                          u64{least} * device.plane_dim);
    return static_cast<u32>(std::min<u64>(units, std::bit_floor(device.max_cube_dim)) /
                            device.plane_dim);
  }

  /// Lanes lie along the rows, with one wide access each.
  Layout for_streaming() const {
    const Sizes size{largest_.rows, largest_.columns};
    u32 narrowest = 4;
    walk(program_.kernel.body, [&](const Op& op) {
      if (op.family() == Family::memory && program_.kernel.roots[op.root()].space == Space::global)
        narrowest = std::min(narrowest, type_of(program_.kernel, op).value_or(Type()).bytes());
    });
    auto run = static_cast<u32>(align_after(16 / narrowest, size[1]));
    while (run > 1 && largest_.element_count() < run * plan_.plane_dim()) run /= 2;
    Layout layout = layout_for_runs(plan_.plane_dim(), largest_, 1, run);
    const u32 usual = plan_.target.capabilities.preferred_cube_dim;
    add_planes(layout, std::max(planes(streaming_words, 1, usual), planes(product_words, 1)), size,
               span_of(layout, {1, run}), true);
    return layout;
  }

  const Plan& plan_;
  const Program& program_;
  u64 words_;
  u32 wanted_units_;
  const Op* dot_ = nullptr;
  Type largest_ = Type::block(Scalar::bool_, 1, 1);
  bool keeps_rows_ = false;
};

}  // namespace

Layout layout_for_groups(const lower::Target& target, u32 groups) {
  const u32 plane_dim = target.capabilities.plane_dim, planes = sdk::group_dim / plane_dim;
  Layout layout = lanes_of(
      *std::ranges::find(target.matrix_shapes, 1U, &cubist_matrix_shape::is_group), plane_dim);
  layout.digits.push_back({planes, 0, sdk::group_rows / planes});
  if (groups > 1) layout.digits.push_back({groups, 0, sdk::group_rows, groups});
  return layout;
}

Layout layout_for_planes(const Plan& plan, u64 words, u32 wanted_units) {
  return Chooser(plan, words, wanted_units).choose();
}

}  // namespace cubist::schedule::units
