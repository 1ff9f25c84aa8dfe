// How a product in memory is done, and how its factors are packed for that.
#pragma once

#include "lower/target.hpp"
#include "schedule/elements.hpp"
#include "schedule/memory/homes.hpp"

namespace cubist::schedule::memory {

struct Method {
  u32 lanes = 1;
  /// What `a` and `b` are converted to, and what they are added in.
  Scalar a, b, sum;
  /// The steps of the depth in each word that is multiplied.
  u32 packed = 1;
  /// Of the sums that are in registers at once.
  u32 rows = 1, columns = 1;
  /// The plugin multiplies whole tiles.
  bool is_whole = false;
  /// The instructions for pairs of bf16 take subnormals as zero, so tiny values must go another
  /// way.
  bool watches_tiny_values = false;
  /// VNNI multiplies unsigned bytes with signed ones. Flipping the top bits of `a` gives it the
  /// other sign, and adds these very bytes to it.
  u32 flipped_bits = 0;

  bool operator==(const Method&) const = default;
  Scalar word() const { return packed == 1 ? sum : Scalar::u32; }
  u64 signs() const { return (a == Scalar::i8 ? 1U : 0U) | (b == Scalar::i8 ? 2U : 0U); }
};

/// With one lane it is plain arithmetic, one sum at a time.
Method method_for(const lower::Target& target, u32 lanes, Type a, Type b, ir::Precision precision);

/// The form of a `tile_mma`'s tile, as an attribute.
u64 tile_attribute(Scalar scalar, u32 pitch_bytes);

/// Notes whether the words that it is shown hold a float that is tiny, and not zero.
class TinyWatch {
 public:
  /// Of pairs of bf16. From 2^-56 on, every product is a multiple of the least normal f32.
  static TinyWatch of_factors(Writer& out) { return {out, 0x80008000, (127 - 56) * 0x00800080}; }
  /// Of f32. From 2^-103 on, each is such a multiple itself.
  static TinyWatch of_sums(Writer& out) { return {out, 0x80000000, (127 - 103) << 23}; }

  void see(Value word) const;
  /// In any lane.
  Value has_seen_one() const;

 private:
  TinyWatch(Writer& out, u32 signs, u32 least_safe)
      : out_(out), signs_(signs), least_safe_(least_safe), seen_(out.variable(out.number(0))) {}

  Writer& out_;
  u32 signs_, least_safe_;
  /// A variable, whose sign bits tell.
  u32 seen_;
};

/// A factor as words.
struct Factor {
  Home home;
  /// If the method watches for that.
  std::optional<Value> has_tiny_value{};
  /// Whether the home has a left factor's transpose.
  bool is_transposed = false;
};

/// Gives the elements of a run.
using Source = std::function<Values(const Run&)>;

/// Copies the left factor, so that row follows row. With `by_columns`, what the source computes
/// from a column is computed once.
Factor pack_rows(Writer& out, Homes& homes, const Method& method, Type a, const Source& source,
                 Count rows, bool by_columns = false);

/// Copies the right factor into panels, each of which has a word for each of its columns, for one
/// step after the other. If `form` is down, each lane reads such runs of its own column.
Factor pack_panels(Writer& out, Homes& homes, const Method& method, Type b, const Source& source,
                   RunForm form, Count needed_columns);

}  // namespace cubist::schedule::memory
