// The units that work on one line of a tensor together.
#pragma once

#include "choice.hpp"
#include "layout.hpp"

#include <cubist/kernels/map_kernel.hpp>
#include <cubist/kernels/reductions.hpp>

namespace cubist::kernels {

using detail::at_width;

/// A cube is `count` teams of `size` units. Both are powers of two.
struct Teams {
  u32 size, count;
  /// Whether memory runs across the lines. Neighbouring units are then in different teams, and a
  /// vector's lanes in different lines. Otherwise both lie along one line.
  bool are_across;

  bool operator==(const Teams&) const = default;
};

/// On the host: how teams take tensors that are {batch, lines, length}.
class Lines {
 public:
  /// Memory runs as in the first tensor. The vectors suit them all, and those of `results`, which
  /// have a length of their own and are scalars along the lines.
  Lines(const Tensors& tensors, const Tensors& results, ElementType sum, u32 width_limit = 16);
  /// Along lines of this shape, which counts vectors that the caller has made.
  explicit Lines(const Dims& shape) : shape_(shape), are_across_(false), width_(1) {}

  bool are_across() const { return are_across_; }
  u32 width() const { return width_; }
  /// Of a line, in vectors.
  u64 length() const { return are_across_ ? shape_[2] : shape_[2] / width_; }

  /// As near to that size as the lines allow.
  Teams teams(const Machine& machine, u64 size) const;
  /// Each line may be cut into parts, which lie along z.
  Grid grid(Teams teams, u64 parts = 1) const;
  /// The length of parts that keep the machine busy, as a multiple of `step`.
  u64 part_length(const Machine& machine, Teams teams, u64 step, u64 cubes_per_unit) const;

  // What a kernel takes, for `Team::line_of`.
  AnyTensorBuffer argument(const AnyTensorBuffer& tensor) const;
  AnyTensorBuffer result_argument(const AnyTensorBuffer& result) const;
  /// With that many for each line, in the order of memory that suits them.
  AnyTensorBuffer alloc_results(const Device& device, ElementType type, u64 count) const;

  std::vector<u64> key() const;

 private:
  /// Where memory runs across many lines, a core is fastest along a few whole rows at a time.
  bool goes_by_rows(const Machine& machine) const {
    return machine.is_cpu() && are_across_ && line_vectors() >= machine.usual_cube();
  }
  u64 line_vectors() const { return are_across_ ? shape_[1] / width_ : shape_[1]; }

  Dims shape_;
  bool are_across_;
  u32 width_;
};

/// In a kernel. A team lies in one plane or in several, and is then cut into `sections`.
class Team {
 public:
  explicit Team(Teams teams);

  const Teams form;
  const u32 section_size, sections = form.size / section_size;
  /// This unit in its team, and its team in the cube and in the batch.
  const U32 member, number, line;

  template <class T>
  View<T, 1> line_of(const View<T, 3>& view) const {
    return view.at(0, cube_pos_y()).at(form.are_across ? 1 : 0, line);
  }

  /// Gives every member the result for the line, in each lane that belongs to it. A `sync_cube()`
  /// must follow before the same call is reached again.
  template <class T, class Op>
  Val<Vec<T>> combine(const Val<Vec<T>>& own, const Op& op) const {
    Val<Vec<T>> value = form.are_across ? own : fold_lanes(own, op);
    for (u32 distance = 1; distance < section_size; distance *= 2) {
      value = op(value, plane_shuffle_xor(value, distance * spacing()));
    }
    const std::vector<Val<Vec<T>>> all = from_each_section(value);
    value = all[0];
    for (u32 section = 1; section < sections; ++section) value = op(value, all[section]);
    return at_width(value, own.width());
  }

  /// Of a value that is the same throughout each section. The same holds for a second call.
  template <class T>
  std::vector<Val<Vec<T>>> from_each_section(const Val<Vec<T>>& value) const {
    if (sections == 1) return {value};
    const Slice<Vec<T>> slots =
        shared<T>(u64{sections} * form.count * value.width()).vectorized(value.width());
    If (member % section_size == 0) {
      slots[member / section_size * form.count + number] = value;
    }
    sync_cube();
    std::vector<Val<Vec<T>>> all;
    for (u32 section = 0; section < sections; ++section) {
      all.push_back(slots[section * form.count + number]);
    }
    return all;
  }

  /// From one member to the next, in `unit_pos()`.
  u32 spacing() const { return form.are_across ? form.count : 1; }

 private:
  template <class T, class Op>
  static Val<Vec<T>> fold_lanes(const Val<Vec<T>>& value, const Op& op) {
    std::vector<Val<Vec<T>>> lanes;
    for (u32 lane = 0; lane < value.width(); ++lane)
      lanes.push_back(broadcast(value.extract(lane), 1));
    for (std::size_t half = lanes.size() / 2; half > 0; half /= 2) {
      for (std::size_t i = 0; i < half; ++i) lanes[i] = op(lanes[i], lanes[i + half]);
    }
    return lanes[0];
  }
};

/// One of the ways to combine numbers, as a function on device values. It keeps a NaN.
struct Combiner {
  Combine kind;

  template <class T>
  Val<Vec<T>> operator()(const Val<Vec<T>>& a, const Val<Vec<T>>& b) const {
    if (kind == Combine::sum) return a + b;
    if (kind == Combine::prod) return a * b;
    if (sdk::Type(element_type<T>()).is_integer()) {
      return kind == Combine::min ? lang::min(a, b) : lang::max(a, b);
    }
    using Float = AnyFloat<7>;  // T may stand for any number, and these take floats
    bind_type<Float>(element_type<T>());
    const Val<Vec<Float>> x(a), y(b);
    return Val<Vec<T>>(kind == Combine::min ? minimum(x, y) : maximum(x, y));
  }

  /// What changes nothing.
  template <class T>
  Val<Vec<T>> identity(u32 width) const {
    if (kind == Combine::min) return broadcast(highest_value<T>(), width);
    if (kind == Combine::max) return broadcast(lowest_value<T>(), width);
    return broadcast(Val<T>(kind == Combine::prod ? 1 : 0), width);
  }

  /// In the type of the result, and the identity outside the line.
  template <class T, class Stored>
  Val<Vec<T>> read(const View<const Vec<Stored>, 1>& line, const U32& position) const {
    const Val<Vec<T>> value(line.read_checked(position));
    if (kind == Combine::sum) return value;
    return select(line.is_in_bounds(position), value, identity<T>(line.width()));
  }
};

}  // namespace cubist::kernels
