#include <cubist/lang/plane.hpp>
#include <cubist/lang/topology.hpp>

#include "lang/tracer.hpp"

namespace cubist::lang {

using detail::Tracer;
using ir::Opcode;
using ir::Scalar;
using ir::Value;

Bool plane_elect(Where where) {
  Tracer& tracer = Tracer::at(where);
  return Bool(tracer.add(tracer.out.emit(Opcode::plane_elect, Scalar::bool_)));
}

Bool plane_any(detail::Operand<bool> condition) {
  Tracer& tracer = Tracer::at(condition.where);
  const Value holds = tracer.read(condition.handle);
  return Bool(tracer.add(tracer.out.emit(Opcode::plane_any, Scalar::bool_, {holds})));
}

Bool plane_all(detail::Operand<bool> condition) {
  condition.handle = detail::apply(Opcode::not_, {condition.handle}, condition.where);
  return Bool(detail::apply(Opcode::not_, {plane_any(condition).handle()}, condition.where));
}

U64 plane_ballot(detail::Operand<bool> condition) {
  Tracer& tracer = Tracer::at(condition.where);
  const Scalar mask = plane_dim() > 32 ? Scalar::u64 : Scalar::u32;
  const Value bits = tracer.out.emit(Opcode::ballot, mask, {tracer.read(condition.handle)});
  return U64(tracer.add(tracer.out.convert(bits, Scalar::u64)));
}

void sync_plane(Where where) { Tracer::at(where).out.emit_effect(Opcode::sync_plane); }

namespace detail {

Handle scan(Opcode code, Handle value, bool is_exclusive, Where where) {
  Tracer& tracer = Tracer::at(where);
  const Value own = tracer.read(value);
  return tracer.add(tracer.out.emit(code, tracer.out.type(own), {own}, {is_exclusive ? 1U : 0U}));
}

Handle shuffle(Handle value, Shuffle kind, Handle amount, Where where) {
  Tracer& tracer = Tracer::at(where);
  ir::Builder& out = tracer.out;
  Value source = tracer.read(amount);
  if (kind != Shuffle::from) {
    const Value lane = out.emit(Opcode::lane_id, Scalar::u32);
    // A distance past every plane must not wrap around to a lane that exists.
    const Value distance = out.apply(Opcode::min, {source, out.constant(Scalar::u32, 64)});
    source = kind == Shuffle::flipped
                 ? out.apply(Opcode::xor_, {lane, source})
                 : out.apply(kind == Shuffle::up ? Opcode::sub : Opcode::add, {lane, distance});
  }
  const Value own = tracer.read(value);
  return tracer.add(out.emit(Opcode::shuffle, out.type(own), {own, source}));
}

}  // namespace detail
}  // namespace cubist::lang
