#include "random/ranges.hpp"

namespace cubist::conformance::random {
namespace {

constexpr std::array arithmetic{Opcode::add, Opcode::add, Opcode::sub,  Opcode::sub, Opcode::mul,
                                Opcode::div, Opcode::rem, Opcode::shl,  Opcode::shr, Opcode::min,
                                Opcode::max, Opcode::or_, Opcode::and_, Opcode::xor_};
constexpr std::array comparisons{Opcode::lt, Opcode::lt, Opcode::le, Opcode::eq, Opcode::ne};

class Chain {
 public:
  Chain(Values& values, Dice& dice)
      : values_(values),
        out_(values.out),
        dice_(dice),
        type_(dice.one_in(2) ? Scalar::u32 : values.draw_type(dice, CUBIST_CLASS_INTEGER).scalar) {}

  void run() {
    known_ = {start(), start()};
    values_.keep(dice_, steps(3 + dice_.below(4), 2));
  }

 private:
  Value start() {
    const Value any = values_.operand(dice_, Scalar::u32);
    const std::array starts{values_.unit, out_.emit(Opcode::lane_id, Scalar::u32), any,
                            out_.with(Opcode::and_, any, 7), out_.with(Opcode::rem, any, 5)};
    return out_.convert(dice_.pick(starts), type_.scalar);
  }

  /// Numbers are near the ends of the ranges, where a bound that is off by one shows.
  Value operand() {
    if (!dice_.one_in(3)) return dice_.pick(known_);
    const std::array<u64, 8> edges{
        0, 1, 4, 7, out_.kernel.plane_dim, values_.program.units_in_cube(), 0, type_.mask() / 2};
    const u64 edge = dice_.pick(edges);
    return out_.constant(type_, edge + dice_.below(3) - 1);
  }

  Value apply(Opcode code) { return out_.apply(code, {known_.back(), operand()}); }

  Value condition() {
    const Value test = apply(dice_.pick(comparisons));
    if (!dice_.one_in(4)) return test;
    const Value other = out_.apply(Opcode::lt, {operand(), operand()});
    return out_.apply(dice_.one_in(2) ? Opcode::and_ : Opcode::or_, {test, other});
  }

  Value branch(u32 depth) {
    const Value test = condition();
    const auto side = [&] {
      const ir::Values outside = known_;
      out_.open();
      const Value result = steps(1 + dice_.below(2), depth - 1);
      known_ = outside;
      return out_.close({result});
    };
    ir::Region first = side(), second = side();
    return out_.emit_if(test, std::move(first), std::move(second))[0];
  }

  Value step(u32 depth) {
    switch (dice_.below(8)) {
      case 0: return out_.apply(Opcode::select, {condition(), operand(), operand()});
      case 1: {
        const u32 bits = 8U << dice_.below(4);
        const Value other = out_.convert(known_.back(), ir::integer(bits, dice_.one_in(2)));
        return out_.convert(other, type_.scalar);
      }
      case 2: return depth > 0 ? branch(depth) : out_.apply(Opcode::not_, {known_.back()});
      default: return apply(dice_.pick(arithmetic));
    }
  }

  /// A wrong range shows in a comparison, so one comes before each step.
  Value steps(u32 count, u32 depth) {
    for (u32 i = 0; i < count; ++i) {
      values_.count(condition());
      known_.push_back(step(depth));
    }
    values_.count(condition());
    return known_.back();
  }

  Values& values_;
  ir::Builder& out_;
  Dice& dice_;
  Type type_;
  ir::Values known_;
};

}  // namespace

void compute_in_ranges(Values& values, Dice& dice) { Chain(values, dice).run(); }

}  // namespace cubist::conformance::random
