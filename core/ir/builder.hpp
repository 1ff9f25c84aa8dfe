#pragma once

#include "ir/kernel.hpp"

#include <deque>
#include <functional>

namespace cubist::ir {

/// Appends ops to the innermost of a stack of open regions. It checks nothing: see `verify`.
class Builder {
 public:
  explicit Builder(Kernel& target) : kernel(target) {}

  Kernel& kernel;
  /// Given to each new op.
  Location location;
  Precision precision = Precision::standard;

  Type type(Value value) const { return kernel.types[value]; }

  void open(std::size_t expected_ops = 0) { open_.emplace_back().ops.reserve(expected_ops); }
  Region close(Values yields = {});
  std::size_t depth() const { return open_.size(); }
  const Region& innermost() const { return open_.back(); }

  /// Builds a whole region.
  template <class Build>
  Region region(const Build& build) {
    open();
    build();
    return close();
  }

  /// Builds at the present end of the open region that was innermost at `depth`.
  template <class Build>
  void append_at(std::size_t outer_depth, const Build& build) {
    for (Op& op : region(build).ops) open_[outer_depth - 1].ops.push_back(std::move(op));
  }

  /// Throws `unsupported` past `max_ops` or `max_depth`.
  void append(Op op);
  Value emit(Opcode code, Type result, Values operands = {}, Attributes attributes = {});
  void emit_effect(Opcode code, Values operands = {}, Attributes attributes = {});
  /// The results take the types of what the regions yield.
  Values emit_if(Value condition, Region then, Region otherwise = {});
  /// A loop that carries no values.
  void emit_loop(Region body, u64 unroll = 0);
  /// A `block_map`, with its result if it has one.
  Values emit_map(u64 rows, u64 columns, Region body);
  /// The same, where `build(row, column)` builds the region and gives its yields.
  Values emit_map(u64 rows, u64 columns, const std::function<Values(Value, Value)>& build);
  /// A `block_at`.
  Value element(Value block, Value row, Value column);

  /// An op whose result has the type T of its signature, or is a bool if it compares.
  Value apply(Opcode code, Values operands);
  /// As `apply`, with a constant of the value's type on the right.
  Value with(Opcode code, Value value, u64 bits);
  /// The same bits in every lane.
  Value constant(Type type, u64 bits);
  /// The float that is nearest to `value`, likewise.
  Value real(Type type, double value);
  Value select(Value condition, Value a, Value b);
  /// A vector of these scalars; of one, that scalar.
  Value construct(const Values& lanes);
  Value broadcast(Value scalar, u32 lanes);
  Value extract(Value vector, u32 lane);
  /// A `convert`, unless the value has that type already.
  Value convert(Value value, Scalar to);
  /// A `bitcast`, likewise.
  Value bitcast(Value value, Scalar to);
  Value get(u32 variable);
  void set(u32 variable, Value value);

 private:
  Op make(Opcode code, Values operands, Attributes attributes = {}) const;

  std::deque<Region> open_;
  u32 op_count_ = 0;
};

/// The bits of the float that is nearest to `value`.
u64 float_bits(Type type, double value);
double float_value(Type type, u64 bits);

}  // namespace cubist::ir
