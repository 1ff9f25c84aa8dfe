// Where a launch's kernel and arguments come from: a call of a C++ function, or a Kernel.
#pragma once

#include "trace/placeholders.hpp"
#include "trace/trace.hpp"

#include <cubist/runtime/call.hpp>

namespace cubist::runtime {

namespace tracing = detail::trace;

/// A kernel's name, which may take long to find.
class Named {
 public:
  virtual std::string name() const = 0;

 protected:
  ~Named() = default;
};

class Source : public Named {
 public:
  /// The same for every launch of one kernel, and for no other.
  virtual u64 identity() const = 0;
  virtual void bind(Arguments& to) const = 0;
  /// The kernel for launches of this signature.
  virtual ir::Kernel specialise(const tracing::Signature& signature,
                                tracing::Scrutiny scrutiny) const = 0;

 protected:
  ~Source() = default;
};

class FunctionSource final : public Source {
 public:
  explicit FunctionSource(const detail::Call& call) : call_(call) {}

  u64 identity() const override { return call_.identity(); }
  std::string name() const override {
    return tracing::template_argument(call_.description(), "Kernel");
  }
  void bind(Arguments& to) const override { call_.bind(to); }
  ir::Kernel specialise(const tracing::Signature& signature,
                        tracing::Scrutiny scrutiny) const override {
    return tracing::trace_kernel(signature, [&] { call_.trace(); }, scrutiny).kernel;
  }

 private:
  const detail::Call& call_;
};

}  // namespace cubist::runtime
