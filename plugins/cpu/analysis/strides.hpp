#pragma once

#include <cubist/sdk/reader.hpp>

namespace cubist::cpu {

/// Finds the values that are `first + lane * stride` across a plane, with a constant stride. They
/// are kept as one scalar, and as indices they make one vector access of a plane's accesses.
/// Uniform values of any type have the stride 0.
class Strides {
 public:
  using Stride = std::optional<std::int64_t>;

  explicit Strides(const sdk::Reader& kernel);

  Stride of(sdk::Value value) const { return is_for_one_lane ? 0 : strides_[value]; }
  /// Whether the value has a term that differs by lane and is scaled, as the start of a row is.
  bool is_spread(sdk::Value value, int depth = 6) const;
  /// Whether the value differs by lane only through the quotient of a position and a row's length.
  bool is_row(sdk::Value value, int depth = 4) const;

  /// While this is set, code is for one unit at a time.
  bool is_for_one_lane = false;

 private:
  void region(const sdk::Region& region);
  void op(const sdk::Op& op);
  Stride of_plain_op(const sdk::Op& op) const;
  // These two say whether a value lost its stride.
  bool join(sdk::Value value, Stride stride);
  bool carry(const sdk::Region& body);

  const sdk::Reader& kernel_;
  std::vector<Stride> strides_;
  std::vector<bool> is_seen_;
};

}  // namespace cubist::cpu
