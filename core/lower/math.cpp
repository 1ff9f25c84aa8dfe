#include "lang/tracer.hpp"
#include "lower/expand.hpp"
#include "lower/math/functions.hpp"
#include "lower/stages.hpp"

namespace cubist::lower {
namespace {

using namespace ir;

template <class T>
using Function = lang::Val<T> (*)(const lang::Val<T>&);

template <class T>
Function<T> function_for(Opcode code) {
  switch (code) {
    case Opcode::exp: return math::exponential<T>;
    case Opcode::log: return math::logarithm<T>;
    case Opcode::erf: return math::error_function<T>;
    case Opcode::tanh: return math::hyperbolic_tangent<T>;
    default: return nullptr;
  }
}

template <class T>
Value trace_function(Builder& out, const Op& op) {
  lang::detail::Tracer tracer(out, {});
  const lang::Val<T> first(tracer.add(op.operands.front())), last(tracer.add(op.operands.back()));
  const lang::Val<T> result =
      op.code == Opcode::frem ? math::remainder(first, last) : function_for<T>(op.code)(first);
  return tracer.read(result.handle());
}

}  // namespace

void lower_math(Kernel& kernel, const Target& target) {
  const auto selects = [](const Op& op) {
    return op.code == Opcode::frem || function_for<f32>(op.code) != nullptr;
  };
  expand_scalar_ops(kernel, target, selects, [](Builder& out, const Op& op) {
    return out.type(op.result()).scalar == Scalar::f32 ? trace_function<f32>(out, op)
                                                       : trace_function<f64>(out, op);
  });
}

}  // namespace cubist::lower
