// Scalar, divisor and slice parameters.
#include <cubist/trace/parameters.hpp>

#include "trace/term.hpp"

#include <algorithm>

namespace cubist::detail::trace {

using ir::Part;

ir::Value read_field(ir::Builder& out, ir::Field field, Scalar type) {
  return out.emit(opcode(ir::CoreOp::parameter), type, {}, {field.bits()});
}

Handle parameter_field(u32 index, Part part, u32 axis, Scalar type) {
  Tracer& tracer = Tracer::at();
  return tracer.add(
      read_field(tracer.out, {static_cast<u16>(index), part, static_cast<u8>(axis)}, type));
}

u32 global_root(ir::Kernel& kernel, ir::Root root) {
  const auto found = std::ranges::find(kernel.roots, root.address, &ir::Root::address);
  if (found == kernel.roots.end()) return kernel.add_root(std::move(root));
  return static_cast<u32>(found - kernel.roots.begin());
}

DivisorData divisor_of(u32 index, Part value, u32 run, Scalar type) {
  const Scalar bits = ir::integer(ir::Type(type).bits(), false);
  return {parameter_field(index, value, run, type),
          parameter_field(index, Part::multiplier, run, bits),
          parameter_field(index, Part::first_shift, run, bits),
          parameter_field(index, Part::second_shift, run, bits)};
}

u32 next_parameter() { return Tracer::at().parameters_taken++; }

Scalar parameter_type(u32 index) { return Tracer::at().signature.parameters[index].scalar; }

Handle scalar_parameter(u32 index) {
  return parameter_field(index, Part::value, 0, parameter_type(index));
}

Handle slice_parameter(u32 index) {
  Tracer& tracer = Tracer::at();
  const ir::Parameter& parameter = tracer.signature.parameters[index];
  const LaunchShape& shape = tracer.signature.shape;
  const auto number = static_cast<u16>(index);
  Span span{.element = parameter.element(),
            .struct_size = parameter.struct_size,
            .align = parameter.align,
            .is_checked = shape.is_checked};
  span.root = global_root(tracer.out.kernel, {.align = parameter.align,
                                              .address = ir::Field{number, Part::address},
                                              .is_read_only = parameter.is_read_only,
                                              .is_unaliased = shape.is_unaliased});
  span.length =
      read_field(tracer.out, {number, Part::length}, shape.is_large ? Scalar::u64 : Scalar::u32);
  if (shape.is_large) span.large_parameter = index;
  return tracer.add_span(span);
}

DivisorData divisor_parameter(u32 index) {
  return divisor_of(index, Part::value, 0, parameter_type(index));
}

// After Granlund and Montgomery, "Division by invariant integers using multiplication".
Handle quotient(Handle dividend, const DivisorData& divisor) {
  const Term x(dividend);
  const ir::Type type = x.type();
  const Term size = x.with(Opcode::abs).as(ir::integer(type.bits(), false));
  const Term high = size.with(Opcode::mul_hi, Term(divisor.multiplier));
  const Term sum = high + ((size - high) >> Term(divisor.first_shift));
  const Term magnitude = (sum >> Term(divisor.second_shift)).as(type.scalar);
  if (!type.is_signed()) return magnitude.handle();
  const Term negated = magnitude.like(0) - magnitude;
  return ((x ^ Term(divisor.value)) < 0U).choose(negated, magnitude).handle();
}

}  // namespace cubist::detail::trace
