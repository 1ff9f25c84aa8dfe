#pragma once

#include "ir/builder.hpp"

namespace cubist::ir {

/// Rebuilds a kernel op by op, in program order. Most passes are one of these.
class Rewriter : public Builder {
 public:
  using Builder::Builder;
  virtual ~Rewriter() = default;

  void run() { rewrite(kernel.body); }

  /// Makes all later uses of `old` use `replacement`.
  void replace(Value old, Value replacement);
  void replace(const Values& old, const Values& replacements);

 protected:
  /// Takes an op whose operands are up to date, and appends whatever stands for it.
  virtual void visit(Op op) = 0;

  /// Appends the op as it is, but for its regions, which are rewritten.
  void keep(Op op);
  void rewrite(Region& region);
  /// Visits a region's ops as part of the open region, and returns what it yields.
  Values splice(Region& region);
  Value current(Value value) const;

 private:
  Values replacements_;
};

}  // namespace cubist::ir
