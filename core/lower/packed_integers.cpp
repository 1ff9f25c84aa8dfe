// A small integer that is put into the fraction of a power of two becomes a float by a subtraction.
// A GPU does that several times as fast as it extracts the integer and converts it.
#include "ir/rewriter.hpp"
#include "lower/stages.hpp"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>

namespace cubist::lower {
namespace {

using namespace ir;

constexpr u32 most_bits = 8;
/// An integer is followed back through so many ops.
constexpr u32 most_steps = 12;

/// Some neighbouring bits of a value.
struct Bits {
  Value word;
  u32 start, count;
};

/// An integer that some bits of a 32-bit word hold.
struct Packed : Bits {
  bool is_signed;
  /// What is taken from it.
  u32 zero_point = 0;

  u32 mask() const { return (1U << count) - 1; }
  /// Flipping this bit, and then taking its value away, extends the sign.
  u32 sign_bit() const { return is_signed ? 1U << (count - 1) : 0; }
};

/// A float that is a packed integer, or its product with a small float.
struct Scaled {
  Packed integer;
  std::optional<Value> scale{};
};

class Unpacker : public Rewriter {
 public:
  Unpacker(Kernel& rewritten, const Target& target)
      : Rewriter(rewritten), target_(target), constants_(find_constants(kernel)) {
    // The ops are moved away as the kernel is rewritten, so all are matched before that.
    std::vector<const Op*> conversions;
    makers_.resize(kernel.types.size());
    walk(kernel.body, [&](const Op& op) {
      for (const Value result : op.results) makers_[result] = &op;
      if (op.code == Opcode::convert && type(op.result()).is_float()) conversions.push_back(&op);
    });
    for (const Op* op : conversions) match(*op);
  }

  bool has_work() const { return !matches_.empty(); }

 private:
  const Op* made_by(Value value, Opcode code) const {
    return makers_[value] != nullptr && makers_[value]->code == code ? makers_[value] : nullptr;
  }

  /// The first operand and the constant of an op of that code.
  std::optional<std::pair<Value, u64>> with_constant(Value value, Opcode code) const {
    const Op* op = made_by(value, code);
    if (op == nullptr || !constants_[op->operands[1]]) return std::nullopt;
    return std::pair(op->operands[0], constants_[op->operands[1]].value_or(0));
  }

  /// Traces some bits of an integer back to the value that they were first a part of.
  Bits origin_of(Bits bits) const {
    for (u32 step = 0; step < most_steps && makers_[bits.word] != nullptr; ++step) {
      const Op& op = *makers_[bits.word];
      Bits earlier = bits;
      if (const auto right = with_constant(bits.word, Opcode::shr); right && right->second < 32) {
        earlier.start += static_cast<u32>(right->second);
      } else if (const auto left = with_constant(bits.word, Opcode::shl);
                 left && left->second <= bits.start) {
        earlier.start -= static_cast<u32>(left->second);
      } else if (op.code != Opcode::convert && op.code != Opcode::bitcast) {
        break;
      }
      earlier.word = op.operands[0];
      const Type source = type(earlier.word);
      if (!source.is_integer() || source.bits() > 32 || earlier.start + bits.count > source.bits())
        break;
      bits = earlier;
    }
    return bits;
  }

  std::optional<Packed> packed(Value value, u32 steps = most_steps) const {
    const Type own = type(value);
    if (!own.is_integer() || own.is_vector() || own.bits() > 32 || steps == 0) return std::nullopt;
    const auto of = [&](Bits bits, bool is_signed) -> std::optional<Packed> {
      bits = origin_of(bits);
      if (bits.count - 1 >= most_bits || type(bits.word).bits() != 32) return std::nullopt;
      return Packed{bits, is_signed};
    };
    if (const auto mask = with_constant(value, Opcode::and_);
        mask && std::has_single_bit(mask->second + 1) && mask->second < own.mask()) {
      return of({mask->first, 0, static_cast<u32>(std::popcount(mask->second))}, false);
    }
    if (const auto shift = with_constant(value, Opcode::shr); shift && shift->second < own.bits()) {
      const auto start = static_cast<u32>(shift->second);
      return of({shift->first, start, own.bits() - start}, own.is_signed());
    }
    if (own.bits() == most_bits) return of({value, 0, most_bits}, own.is_signed());
    if (const auto less = with_constant(value, Opcode::sub);
        less && own.is_signed() && less->second <= 1U << most_bits) {
      std::optional<Packed> found = packed(less->first, steps - 1);
      if (!found || found->zero_point != 0) return std::nullopt;
      found->zero_point = static_cast<u32>(less->second);
      return found;
    }
    const Op* op = makers_[value];
    if (op == nullptr || (op->code != Opcode::convert && op->code != Opcode::bitcast))
      return std::nullopt;
    const std::optional<Packed> found = packed(op->operands[0], steps - 1);
    const bool keeps_value =
        found && (own.is_signed() || (!found->is_signed && found->zero_point == 0));
    return keeps_value ? found : std::nullopt;
  }

  /// If a lane of a conversion to that type is one.
  std::optional<Scaled> scaled(Value lane, Scalar to) const {
    const auto integer_in = [&](Value value) {
      const Op* convert = type(value) == Scalar::f32 ? made_by(value, Opcode::convert) : nullptr;
      return packed(convert != nullptr ? convert->operands[0] : value);
    };
    if (const std::optional<Packed> plain = integer_in(lane)) return Scaled{*plain};
    // Such a product is exact in f32, so it is rounded once either way.
    const Op* product = type(lane) == Scalar::f32 ? made_by(lane, Opcode::mul) : nullptr;
    for (u32 side = 0; side < 2 && product != nullptr; ++side) {
      const std::optional<Packed> integer = integer_in(product->operands[side]);
      const Op* scale = made_by(product->operands[1 - side], Opcode::convert);
      if (integer && scale != nullptr && type(scale->operands[0]) == to)
        return Scaled{*integer, scale->operands[0]};
    }
    return std::nullopt;
  }

  /// Whether both can be made at once, in their own type.
  bool are_pair(const Scaled& low, const Scaled& high, Type pair) const {
    const u32 room = 1U << info(pair.scalar).fraction_bits;
    for (const Packed& own : {low.integer, high.integer}) {
      if (own.mask() >= room || own.sign_bit() + own.zero_point > room) return false;
    }
    Kernel sample{.plane_dim = kernel.plane_dim};
    const Value value = sample.add_value(pair);
    return std::ranges::all_of(std::array{Opcode::sub, Opcode::mul}, [&](Opcode code) {
      return target_.takes(sample, {code, {value, value}, {value}});
    });
  }

  void match(const Op& convert) {
    const Type to = type(convert.result());
    if (!to.is_vector()) {
      const std::optional<Packed> integer = packed(convert.operands[0]);
      if (integer && to.bits() <= 32) matches_[convert.result()] = {{*integer}};
      return;
    }
    const Op* pair = made_by(convert.operands[0], Opcode::construct);
    if (pair == nullptr || to.lanes != 2 || to.bits() != 16) return;
    const std::optional<Scaled> low = scaled(pair->operands[0], to.scalar),
                                high = scaled(pair->operands[1], to.scalar);
    if (!low || !high || low->scale.has_value() != high->scale.has_value()) return;
    if (!low->scale || are_pair(*low, *high, to)) matches_[convert.result()] = {*low, *high};
  }

  void visit(Op op) override {
    const auto found = op.code == Opcode::convert ? matches_.find(op.result()) : matches_.end();
    if (found == matches_.end()) return keep(std::move(op));
    location = op.location;
    precision = Precision::strict;
    const Type to = type(op.result());
    const std::vector<Scaled>& lanes = found->second;
    if (to.is_vector() && are_pair(lanes[0], lanes[1], to))
      return replace(op.result(), as_pair(lanes[0], lanes[1], to));
    Values floats;
    for (const Scaled& lane : lanes) floats.push_back(as_f32(lane.integer));
    replace(op.result(), convert(construct(floats), to.scalar));
  }

  Value word_of(const Packed& integer) { return bitcast(current(integer.word), Scalar::u32); }

  /// The integer stays where it is, and the power of two gives its lowest bit the weight 1.
  Value as_f32(Packed integer) {
    constexpr u32 fraction_bits = 23;
    Value word = word_of(integer);
    if (integer.start + integer.count > fraction_bits) {
      word = with(Opcode::shr, word, 16);
      integer.start -= 16;
    }
    const double power = std::exp2(fraction_bits - integer.start);
    const Value sum = with(Opcode::xor_, with(Opcode::and_, word, integer.mask() << integer.start),
                           float_bits(Scalar::f32, power) | integer.sign_bit() << integer.start);
    return apply(Opcode::sub, {bitcast(sum, Scalar::f32),
                               real(Scalar::f32, power + integer.sign_bit() + integer.zero_point)});
  }

  /// A word with an integer at the start of each half, and anything above those.
  Value spread(const Packed& low, const Packed& high) {
    const auto shifted = [&](const Packed& integer, u64 mask) {
      return with(Opcode::and_, with(Opcode::shr, word_of(integer), integer.start), mask);
    };
    if (low.word != high.word || high.start != low.start + low.count)
      return apply(Opcode::or_, {shifted(low, 0xff), with(Opcode::shl, shifted(high, 0xff), 16)});
    const u32 distance = 16 - low.count;
    if (low.count + high.count <= 8)
      return with(Opcode::mul, shifted(low, 0xff), 1 + (1U << distance));
    const Value both = shifted(low, 0xffff);
    return apply(Opcode::or_, {both, with(Opcode::shl, both, distance)});
  }

  Value as_pair(const Scaled& low, const Scaled& high, Type to) {
    const double power = std::exp2(info(to.scalar).fraction_bits);
    const auto halves = [&](const auto& bits) {
      return bits(low.integer) | bits(high.integer) << 16;
    };
    const Value word = with(
        Opcode::xor_,
        with(Opcode::and_, spread(low.integer, high.integer), halves(std::mem_fn(&Packed::mask))),
        halves(
            [&](const Packed& own) { return float_bits(to.element(), power) | own.sign_bit(); }));
    Values sums, bases;
    for (const Scaled* lane : {&low, &high}) {
      const Value half = with(Opcode::shr, word, 16 * sums.size());
      sums.push_back(bitcast(convert(half, Scalar::u16), to.scalar));
      bases.push_back(
          real(to.element(), power + lane->integer.sign_bit() + lane->integer.zero_point));
    }
    const Value integers = apply(Opcode::sub, {construct(sums), construct(bases)});
    if (!low.scale || !high.scale) return integers;
    return apply(Opcode::mul, {integers, construct({current(*low.scale), current(*high.scale)})});
  }

  const Target& target_;
  std::vector<std::optional<u64>> constants_;
  std::vector<const Op*> makers_;
  /// The lanes of the conversions that are replaced, by their results.
  std::map<Value, std::vector<Scaled>> matches_;
};

}  // namespace

void lower_packed_integers(Kernel& kernel, const Target& target) {
  Unpacker unpacker(kernel, target);
  if (!unpacker.has_work()) return;
  unpacker.run();
  opt::optimize(kernel);
}

}  // namespace cubist::lower
