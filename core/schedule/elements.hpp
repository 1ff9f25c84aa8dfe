// Writes the code of a `block_map` for a run of neighbouring elements. What they share is computed
// once, and their accesses become one vector where that is known to be aligned.
#pragma once

#include "schedule/program.hpp"
#include "schedule/writer.hpp"

namespace cubist::schedule {

/// So many values of 4 bits are one wide load.
inline constexpr u32 longest_run = 32;

/// How the elements of a run lie.
struct RunForm {
  u32 length = 1;
  /// Down a column, and not along a row.
  bool is_down = false;

  bool operator==(const RunForm&) const = default;
};

/// It starts at a multiple of its length, which is a power of two.
struct Run {
  Value row, column;
  RunForm form{};
};

/// Gives a block's element for the run's element `index`.
using ElementReader = std::function<Value(const Op& element, Value row, Value column, u32 index)>;

class Elements {
 public:
  /// `scalars` stand for the values from outside the map.
  Elements(Writer& out, const Program& program, const Values& scalars, const Op& map, Run run,
           const ElementReader& read = {}, bool skips_stores = false);

  /// One of the map's values, for each element of the run.
  Values of(Value value);
  Values results() { return of(map_.regions[0].yields[0]); }

  /// The one load that gives all the results, in order and unchanged, if there is such.
  const Op* whole_load() const;
  u32 load_count() const { return load_count_; }
  /// The registers that all those loads fill.
  u32 loaded_words() const { return loaded_words_; }
  /// Whether some access goes from one element to the next in memory, as the run does.
  bool is_consecutive() const { return is_consecutive_; }

 private:
  /// A value in each element: `base` plus that element's offset, or else `each`.
  struct Lanes {
    Value base = 0;
    /// Empty if they are all 0.
    std::vector<u64> offsets{};
    /// A power of two that divides `base`.
    u64 multiple = 1;
    Values each{};

    bool is_same() const { return offsets.empty() && each.empty(); }
    /// Whether adding an offset only fills low bits that are 0, so that nothing carries.
    bool is_tidy() const;
  };

  Lanes lanes_of(Value value) const;
  Value at(const Lanes& lanes, u32 index);
  void write_region(const Region& region);
  void write(const Op& op);
  void write_control(const Op& op);
  Values write_one(const Op& op, u32 index);
  Values copy(const Op& op, Values operands);
  void append(Op op);
  std::optional<Lanes> stepped(const Op& op);
  std::optional<Lanes> divided(const Op& op, const Lanes& x, u64 divisor, bool is_remainder);
  bool write_wide_access(const Op& op);
  bool write_in_pairs(const Op& op);

  Writer& out_;
  const Program& program_;
  const Values& scalars_;
  const Op& map_;
  const ElementReader& read_;
  bool skips_stores_;
  /// The elements that are being written, which are one at a time if the map has control flow.
  u32 first_ = 0, length_;
  std::map<Value, Lanes> values_;
  std::map<Value, Op> whole_loads_;
  u32 load_count_ = 0, loaded_words_ = 0;
  bool is_consecutive_ = false;
};

/// Neighbours as one value for a store. Narrow ones are joined into words.
Value to_vector(Writer& out, Values elements);

/// The form in which a map has the fewest loads, for runs of 16 bytes or of `most_length` elements.
RunForm best_run(Writer& out, const Program& program, const Op& map, u32 most_length = 1);
u32 loaded_words(Writer& out, const Program& program, const Op& map, RunForm form);
/// Whether runs of that form are one aligned load each.
bool is_plain_copy(Writer& out, const Program& program, const Op& map, RunForm form);

}  // namespace cubist::schedule
