// Operators for the tracer's own arithmetic.
#pragma once

#include "trace/tracer.hpp"

namespace cubist::detail::trace {

/// A value as it is now. A host number beside it takes its type, and a scalar its width.
class Term {
 public:
  explicit Term(Handle handle) : Term(Tracer::at().read(handle)) {}
  static Term of(Scalar type, u64 bits) { return Term(out().constant(type, bits)); }

  ir::Value value() const { return value_; }
  ir::Type type() const { return out().type(value_); }
  /// A new variable that starts as this.
  Handle handle() const { return Tracer::at().add(value_); }

  Term as(Scalar to) const { return Term(convert(out(), value_, to)); }
  Term like(u64 bits) const { return Term(out().constant(type(), bits)); }
  Term with(Opcode code) const { return Term(out().apply(code, {value_})); }
  Term with(Opcode code, Term other) const {
    if (other.type().lanes != type().lanes)
      other.value_ = out().broadcast(other.value_, type().lanes);
    return Term(out().apply(code, {value_, other.value_}));
  }
  Term with(Opcode code, u64 bits) const { return with(code, like(bits)); }
  Term choose(Term then, Term otherwise) const {
    return Term(out().select(value_, then.value_, otherwise.value_));
  }

  Term operator+(auto other) const { return with(Opcode::add, other); }
  Term operator-(auto other) const { return with(Opcode::sub, other); }
  Term operator*(auto other) const { return with(Opcode::mul, other); }
  Term operator/(auto other) const { return with(Opcode::div, other); }
  Term operator%(auto other) const { return with(Opcode::rem, other); }
  Term operator&(auto other) const { return with(Opcode::and_, other); }
  Term operator|(auto other) const { return with(Opcode::or_, other); }
  Term operator^(auto other) const { return with(Opcode::xor_, other); }
  Term operator<<(auto other) const { return with(Opcode::shl, other); }
  Term operator>>(auto other) const { return with(Opcode::shr, other); }
  Term operator<(auto other) const { return with(Opcode::lt, other); }
  Term operator<=(auto other) const { return with(Opcode::le, other); }
  Term operator~() const { return with(Opcode::not_); }
  Term equals(auto other) const { return with(Opcode::eq, other); }
  Term is_at_least(u64 bits) const { return like(bits) <= *this; }

 private:
  explicit Term(ir::Value value) : value_(value) {}
  static ir::Builder& out() { return Tracer::at().out; }

  ir::Value value_;
};

inline Term truth(bool holds) { return Term::of(Scalar::bool_, holds ? 1 : 0); }
inline Term word(u64 number) { return Term::of(Scalar::u32, number); }

/// A device loop of u32 indices, with a positive step.
template <class Body>
void count_up(Term begin, Term end, u32 step, Site where, const Body& body) {
  const Bounds bounds{.begin = begin.handle(),
                      .end = end.handle(),
                      .step = word(step).handle(),
                      .direction = 1,
                      .is_unit_step = step == 1,
                      .where = where};
  for (CountedLoop loop(bounds); loop != CountedLoop::End(); ++loop)
    body(copy(loop.counter(), where));
}

}  // namespace cubist::detail::trace
