// The math library, for f32 and f64. It is written in the kernel language, without branches on the
// common path, so that it runs as well on SIMD lanes as on a GPU. Each family has a file.
#pragma once

#include <cubist/lang/val.hpp>

#include <functional>
#include <vector>

namespace cubist::lower::math {

using sdk::Opcode;

/// A function of one or two device values, without their types.
class Formula {
  using Handle = cubist::detail::trace::Handle;

 public:
  template <class X>
  Formula(X (*function)(const X&))
      : trace_([=](Handle x, Handle /*y*/) { return function(X(x)).handle(); }) {}

  template <class X, class Y>
  Formula(X (*function)(const X&, const Y&))
      : trace_([=](Handle x, Handle y) { return function(X(x), Y(y)).handle(); }) {}

  Handle operator()(Handle first, Handle last) const { return trace_(first, last); }

 private:
  std::function<Handle(Handle, Handle)> trace_;
};

struct Polyfill {
  Opcode code;
  Formula in_f32;
  Formula in_f64;
  /// For a fast f32 op. The divisions, roots and math functions in it are fast too, and it counts
  /// on a target's own being a few bits better than their bound, as those of hardware are.
  Formula fast = in_f32;
};

std::vector<Polyfill> algebraic_functions();
std::vector<Polyfill> exponentials();
std::vector<Polyfill> logarithms();
std::vector<Polyfill> powers();
std::vector<Polyfill> trigonometric_functions();
std::vector<Polyfill> inverse_trigonometric_functions();

}  // namespace cubist::lower::math
