// The units that work on one line of a tensor together.
#pragma once

#include "common/choice.hpp"
#include "common/combining.hpp"
#include "common/layout.hpp"

#include <cubist/kernels/reductions.hpp>

namespace cubist::kernels {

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
  Lines(const Machine& machine, TensorList tensors, TensorList results, ElementType sum);
  /// Along lines of this shape, which counts vectors that the caller has made.
  explicit Lines(const Dims& shape) : shape_(shape), are_across_(false), width_(1) {}

  bool are_across() const { return are_across_; }
  u32 width() const { return width_; }
  /// The limit is a power of two.
  void limit_width(u32 limit) { width_ = std::min(width_, limit); }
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

  /// For tuning, with further numbers at its end.
  std::vector<u64> key(std::initializer_list<u64> more) const;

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

  /// Whether each team of this cube has a line in the view.
  template <class T>
  Bool all_have_lines(const View<T, 3>& view) const {
    return cube_pos_x() < view.shape(form.are_across ? 2 : 1) / form.count;
  }

  /// Cuts a vector of the tensor into those that have one lane for each line.
  template <class T>
  std::vector<Val<Vec<T>>> lanes_of(const Val<Vec<T>>& value) const {
    if (form.are_across) return {value};
    std::vector<Val<Vec<T>>> lanes;
    for (u32 lane = 0; lane < value.width(); ++lane) {
      lanes.push_back(broadcast(value.extract(lane), 1));
    }
    return lanes;
  }

  /// Combines the lanes that lie in one line.
  template <class T, class Op>
  Val<Vec<T>> by_line(const Val<Vec<T>>& value, const Op& op) const {
    return as_tree(lanes_of(value), op);
  }

  /// Gives every member the result for the line, in each lane that belongs to it. A `sync_cube()`
  /// must follow before the same call is reached again.
  template <class T, class Op>
  Val<Vec<T>> combine(const Val<Vec<T>>& own, const Op& op) const {
    return at_width(combine_each_lane(by_line(own, op), op), own.width());
  }

  /// The same, but the lanes stay apart.
  template <class T, class Op>
  Val<Vec<T>> combine_each_lane(const Val<Vec<T>>& own, const Op& op) const {
    const Val<Vec<T>> value = among_neighbours(own, section_size, op);
    // A member that read several lanes from every section would crowd its registers.
    const bool reads_alone = form.are_across || value.width() == 1;
    const u32 sharers = reads_alone ? 1 : std::min(sections, section_size);
    return among_neighbours(as_tree(from_each_section(value, sharers), op), sharers, op);
  }

  /// Of a value that is the same throughout each section. The same holds for a second call. So many
  /// neighbouring members share the sections out among them.
  template <class T>
  std::vector<Val<Vec<T>>> from_each_section(const Val<Vec<T>>& value, u32 sharers = 1) const {
    if (sections == 1) return {value};
    const Slice<Vec<T>> slots =
        shared<T>(u64{sections} * form.count * value.width()).vectorized(value.width());
    If (member % section_size == 0) {
      slots[member / section_size * form.count + number] = value;
    }
    sync_cube();
    std::vector<Val<Vec<T>>> all;
    for (u32 section = 0; section < sections; section += sharers) {
      all.push_back(slots[(section + member % sharers) * form.count + number]);
    }
    return all;
  }

  /// From one member to the next, in `unit_pos()`.
  u32 spacing() const { return form.are_across ? form.count : 1; }

 private:
  /// Within each run of so many members.
  template <class T, class Op>
  Val<Vec<T>> among_neighbours(Val<Vec<T>> value, u32 members, const Op& op) const {
    for (u32 distance = 1; distance < members; distance *= 2) {
      value = op(value, plane_shuffle_xor(value, distance * spacing()));
    }
    return value;
  }
};

}  // namespace cubist::kernels
