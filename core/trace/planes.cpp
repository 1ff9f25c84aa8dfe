
#include "trace/tracer.hpp"

namespace cubist::detail::trace {

using ir::Value;

Handle elect(Site where) {
  Tracer& tracer = Tracer::at(where);
  return tracer.add(tracer.out.emit(Opcode::plane_elect, Scalar::bool_));
}

Handle holds_in_any(Handle condition, Site where) {
  Tracer& tracer = Tracer::at(where);
  const Value holds = tracer.read(condition);
  return tracer.add(tracer.out.emit(Opcode::plane_any, Scalar::bool_, {holds}));
}

Handle ballot(Handle condition, Site where) {
  Tracer& tracer = Tracer::at(where);
  const Scalar mask = tracer.plane_dim() > 32 ? Scalar::u64 : Scalar::u32;
  const Value bits = tracer.out.emit(Opcode::ballot, mask, {tracer.read(condition)});
  return tracer.add(tracer.out.convert(bits, Scalar::u64));
}

Handle scan(Opcode code, Handle value, bool is_exclusive, Site where) {
  Tracer& tracer = Tracer::at(where);
  const Value own = tracer.read(value);
  return tracer.add(tracer.out.emit(code, tracer.out.type(own), {own}, {is_exclusive ? 1U : 0U}));
}

Handle shuffle(Handle value, Shuffle kind, Handle amount, Site where) {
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

}  // namespace cubist::detail::trace
