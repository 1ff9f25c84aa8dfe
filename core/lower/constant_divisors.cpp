// Multiplies by a reciprocal, by the method of Granlund and Montgomery.
#include "ir/rewriter.hpp"
#include "lower/stages.hpp"
#include "opt/weight.hpp"

#include <bit>
#include <map>

namespace cubist::lower {
namespace {

using namespace ir;

__extension__ using Wide = unsigned __int128;

class Division {
 public:
  /// The divisor is at least 2.
  Division(Builder& out, Value x, u64 divisor)
      : out_(out),
        x_(x),
        type_(out.type(x)),
        divisor_(divisor),
        shift_(static_cast<u32>(std::bit_width(divisor - 1)) - 1),
        power_(Wide{1} << (type_.bits() + shift_)) {}

  Value of_unsigned() {
    const Wide factor = (power_ - 1) / divisor_ + 1;
    if (factor * divisor_ - power_ <= Wide{1} << shift_) return down(times(factor), shift_);
    // The factor needs one more bit than the type has.
    const Value part = times((((Wide{2} << shift_) - divisor_) << type_.bits()) / divisor_ + 1);
    return down(sum(down(out_.apply(Opcode::sub, {x_, part}), 1), part), shift_);
  }

  Value of_signed() {
    if (std::has_single_bit(divisor_))
      return down(sum(x_, highest_bits(down(x_, type_.bits() - 1), shift_ + 1)), shift_ + 1);
    // The longer factor has its top bit set, so its product lacks one `x`.
    const Wide factor = power_ / 2 / divisor_ + 1;
    const Value floor = factor * divisor_ - power_ / 2 <= Wide{1} << shift_
                            ? down(times(factor), shift_ - 1)
                            : down(sum(times(power_ / divisor_ + 1), x_), shift_);
    return sum(floor, highest_bits(x_, 1));
  }

 private:
  Value sum(Value a, Value b) { return out_.apply(Opcode::add, {a, b}); }
  Value down(Value a, u32 count) { return out_.with(Opcode::shr_unchecked, a, count); }
  Value times(Wide factor) { return out_.with(Opcode::mul_hi, x_, static_cast<u64>(factor)); }

  Value highest_bits(Value a, u32 count) {
    const Value bits = out_.convert(a, integer(type_.bits(), false));
    return out_.convert(down(bits, type_.bits() - count), type_.scalar);
  }

  Builder& out_;
  Value x_;
  Type type_;
  u64 divisor_;
  u32 shift_;
  Wide power_;
};

class Multiplier : public Rewriter {
 public:
  using Rewriter::Rewriter;

  bool has_changed = false;

 private:
  void visit(Op op) override {
    if (op.code == Opcode::constant) constants_[op.result()] = op.attribute("bits");
    if (op.code != Opcode::div_unchecked || !constants_.contains(op.operands[1]))
      return keep(std::move(op));
    const Type own = type(op.result());
    const u64 bits = constants_.at(op.operands[1]);
    const bool is_negative = own.is_signed() && bits > own.mask() >> 1;
    const u64 size = is_negative ? (0 - bits) & own.mask() : bits;
    if (size < 2) return keep(std::move(op));

    Division division(*this, op.operands[0], size);
    const Value quotient = own.is_signed() ? division.of_signed() : division.of_unsigned();
    replace(op.result(), is_negative ? apply(Opcode::sub, {constant(own, 0), quotient}) : quotient);
    has_changed = true;
  }

  std::map<Value, u64> constants_;
};

}  // namespace

void lower_constant_divisors(Kernel& kernel, const Target& target) {
  const auto divides = [](const Op& op) { return op.code == Opcode::div_unchecked; };
  if (!opt::has_op(kernel.body, divides)) return;
  Multiplier multiplier(kernel);
  multiplier.run();
  if (!multiplier.has_changed) return;
  lower_integers(kernel, target);
  lower_arithmetic(kernel, target);
  optimize_lowered(kernel, target);
}

}  // namespace cubist::lower
