// What the bits of each type mean. It shares no code and no table with Cubist, and rounds to a
// small float by searching a list of its values.
#pragma once

#include "harness/harness.hpp"

#include <array>

namespace cubist::conformance {

/// Holds every value of every type.
using Exact = long double;
static_assert(std::numeric_limits<Exact>::digits >= 64);

/// The bits of some values, each in the low end of a word.
using Patterns = std::vector<u64>;

struct TypeModel {
  enum class Kind { boolean, signed_integer, unsigned_integer, real };

  ElementType type;
  const char* name;
  u32 bits;
  Kind kind;

  bool is_float() const { return kind == Kind::real; }
  bool is_signed() const { return kind == Kind::signed_integer; }
  u64 mask() const { return ~u64{0} >> (64 - bits); }
};

const TypeModel& model_of(ElementType type);

/// For e2m1x2, this and all that follows is about its low half.
Exact value_of(ElementType type, u64 bits);
/// What a cast of a float with this value gives.
u64 nearest(ElementType type, Exact value);
/// What a cast gives.
u64 converted(ElementType from, u64 bits, ElementType to);

/// The least number that the device is sure to tell from zero, in ops on this type; 0 for all.
Exact least_kept(ElementType type);

/// While one lives, `value_of` and `nearest` on this thread take what is below that as a zero.
struct Flushing {
  Flushing();
  ~Flushing();
};

/// The ops that planes, atomics and the lanes of a vector are combined with.
enum class Combine { add, mul, min, max };
u64 combined(ElementType type, Combine how, u64 a, u64 b);

/// The finite values of a small float that have no sign, in order. Any other type has none.
const std::vector<Exact>& magnitudes_of(ElementType type);
inline bool is_small(ElementType type) { return !magnitudes_of(type).empty(); }
/// The bits that are written as 0, and ignored when read.
u64 unused_bits(ElementType type);

/// The same bits, or both a NaN.
bool is_same_value(ElementType type, u64 a, u64 b);
std::string to_text(ElementType type, u64 bits);

/// Of a small float.
Patterns every_pattern(ElementType type);
/// The most telling come first.
Patterns edge_patterns(ElementType type);
/// Adds the pattern and those on each side of it.
void add_around(Patterns& patterns, ElementType type, u64 bits);
/// In the type `from`: each place where rounding to the small float steps, and its neighbours.
Patterns around_ties(ElementType from, ElementType small);
/// Any bits, or a number of a moderate size.
u64 random_pattern(ElementType type, Random& random);

}  // namespace cubist::conformance
