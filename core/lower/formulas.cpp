#include "lower/formulas.hpp"

#include <algorithm>

namespace cubist::lower {
namespace {

using namespace ir;

thread_local math::Hardware traced_for;

/// The config may have the host lower them in spite of the target's flag.
bool takes_estimates(const Target& target) {
  Kernel sample;
  const Value x = sample.add_value(Scalar::f32);
  return std::ranges::all_of(std::array{Opcode::rsqrt, Opcode::exp2, Opcode::log2}, [&](auto code) {
    return target.takes(
        sample, {.code = code, .operands = {x}, .results = {x}, .precision = Precision::fast});
  });
}

}  // namespace

const math::Hardware& math::hardware() { return traced_for; }

FormulaTracer::FormulaTracer(Builder& builder, const Target& target, const Op& op)
    : Tracer(builder, {}) {
  const Type type = builder.type(op.result());
  const bool is_f32 = type.scalar == Scalar::f32;
  const Capabilities& has = target.capabilities;
  // A fast formula's own divisions and roots are estimates already.
  const bool is_fast = is_f32 && op.precision == Precision::fast;
  const bool is_close = !is_fast && target.has_close_estimates && takes_estimates(target);
  traced_for = {
      .refines_estimates = is_close || (!is_fast && target.lacks(CUBIST_GAP_DIVISION, type)),
      .has_close_estimates = is_close,
      .has_close_reciprocal = is_close && !target.lacks(CUBIST_GAP_DIVISION, Scalar::f32),
      .divides_by_roots = is_fast && target.has_close_estimates && takes_estimates(target) &&
                          target.lacks(CUBIST_GAP_DIVISION, type),
      .has_fma = !target.lacks(CUBIST_GAP_FMA, type),
      .keeps_subnormals = is_f32 ? has.keeps_f32_subnormals : has.keeps_f64_subnormals,
      .minds_latency = target.has_serial_planes};
}

}  // namespace cubist::lower
