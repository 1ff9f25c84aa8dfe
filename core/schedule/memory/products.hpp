// Products of blocks in memory: a few rows at a time pass a packed panel, with their sums in
// registers.
#pragma once

#include "lower/target.hpp"
#include "schedule/elements.hpp"
#include "schedule/memory/homes.hpp"

namespace cubist::schedule::memory {

struct Method {
  /// What `a` and `b` are converted to, and what they are added in.
  Scalar a, b, sum;
  /// The steps of the depth in each word that is multiplied.
  u32 packed = 1;
  /// The rows whose sums are in registers at once, and the columns of a panel.
  u32 rows = 1, panel = 1;
  /// The plugin multiplies whole tiles.
  bool is_whole = false;

  bool operator==(const Method&) const = default;
  Scalar word() const { return packed == 1 ? b : Scalar::u32; }
};

/// With one lane it is plain arithmetic, one sum at a time.
Method method_for(const lower::Target& target, u32 lanes, Type a, Type b);

/// Gives the elements of a run.
using Source = std::function<Values(const Run&)>;

/// Copies the right factor into panels, each of which has a word for each of its columns, for one
/// step after the other. If `form` is down, each lane reads such runs of its own column.
Home pack(Writer& out, Homes& homes, u32 lanes, const Method& method, Type b, const Source& source,
          RunForm form);

/// Stores `a * b`, plus `start` if there is one. That may be the result's own home.
void multiply(Writer& out, u32 lanes, const Method& method, const Home& a, const Home& packed,
              const std::optional<Home>& start, const Home& result);

}  // namespace cubist::schedule::memory
