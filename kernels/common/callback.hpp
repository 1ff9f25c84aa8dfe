#pragma once

#include <functional>

namespace cubist::kernels {

/// A parameter for something to call. It only refers to that, and so allocates nothing.
template <class Signature>
struct Callback : std::function<Signature> {
  template <class Function>
  Callback(const Function& callee) : std::function<Signature>(std::cref(callee)) {}
};

}  // namespace cubist::kernels
